"""Where a channel's files are, and what its config says.

The shared files have the names that PyPI `debate` gives them. All that demur adds lies in one side
folder, which that tool ignores.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demur.features.channel.model import Refused

SLUG = re.compile(r"[a-z0-9][a-z0-9-]*")
DEFAULT_CAP = 12
FORMAT = 1
"""A config with no `demur_format` is in the first. None is written, so the file stays that of `debate`."""
_IGNORE = "# Commit the chain with the log. The rest belongs to one machine.\n*\n" + "".join(
    f"!{name}\n" for name in (".gitignore", "chain.jsonl", "head.json", "default", "set-aside-*")
)


class Layout:
    def __init__(self, root: Path, name: str | None) -> None:
        prefix = f"{name}." if name else ""
        self.root = root
        self.name = name
        self.stem = name or "CHANNEL"
        self.config = root / f"{prefix}debate.json"
        self.log = root / (f"{name}.channel.md" if name else "CHANNEL.md")
        self.signal = root / f"{prefix}signal.json"
        self.lock = root / f"{name or ''}.lock"
        self.archive = root / "archive"
        self.index = self.archive / (f"{name}-INDEX.md" if name else "INDEX.md")
        self.side = root / f"{self.stem}.demur"
        self.chain = self.side / "chain.jsonl"
        self.head = self.side / "head.json"
        self.intent = self.side / "intent.json"
        self.default = self.side / "default"
        self.migration = self.side / "migration"

    def archives(self) -> list[Path]:
        """Oldest month first."""
        return sorted(self.archive.glob(f"{self.stem}-[0-9][0-9][0-9][0-9]-[0-9][0-9].md"))

    def make_side(self) -> None:
        with suppress(FileExistsError):
            self.side.mkdir()
            (self.side / ".gitignore").write_text(_IGNORE, encoding="utf-8")


@dataclass(frozen=True, slots=True)
class Settings:
    parties: tuple[str, str]
    supervisor: str
    thread_cap: int
    project: Path | None
    brokered: bool


def check_slug(value: object, what: str) -> None:
    if not isinstance(value, str) or not SLUG.fullmatch(value):
        raise Refused(f"{what} {value!r} is not a slug. Use lower-case letters, digits and dashes.")


def as_settings(config: dict[str, Any]) -> Settings:
    parties, supervisor = config.get("parties"), config.get("supervisor")
    cap, project = config.get("thread_cap", DEFAULT_CAP), config.get("project")
    version = config.get("managed_version")
    if not isinstance(parties, list) or len(parties) != 2 or parties[0] == parties[1]:
        raise Refused(f"a channel needs two different parties, not {parties!r}. Name two: claude,codex.")
    for party in parties:
        check_slug(party, "party")
    check_slug(supervisor, "supervisor")
    if supervisor in parties:
        raise Refused(f"the supervisor {supervisor!r} is also a party. Give the supervisor a third name.")
    if not isinstance(cap, int) or cap < 2:
        raise Refused(f"the thread cap is {cap!r}. Use a whole number, 2 or more.")
    if version not in (None, 1, 2):
        raise Refused(f"managed_version is {version!r}. Use 1 (parties post) or 2 (brokered).")
    if not isinstance(project, str | None):
        raise Refused(f"project is {project!r}. Use the path of the repository.")
    home = Path(project) if project else None
    return Settings((parties[0], parties[1]), str(supervisor), cap, home, version == 2)


def read_config(layout: Layout) -> dict[str, Any]:
    try:
        config = json.loads(layout.config.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Refused(f"{layout.config} is not JSON ({error}). Repair or restore it.") from None
    if not isinstance(config, dict):
        raise Refused(f"{layout.config} is not a JSON object. Repair or restore it.")
    if isinstance(version := config.get("demur_format"), int) and version > FORMAT:
        raise Refused(
            f"{layout.config} is in format {version}, and this demur reads {FORMAT}. Upgrade demur."
        )
    return config


def read_settings(layout: Layout) -> Settings:
    config = read_config(layout)
    if layout.name and config.get("name") != layout.name:
        raise Refused(f"{layout.config} has the name {config.get('name')!r}. Set it to {layout.name!r}.")
    try:
        return as_settings(config)
    except Refused as error:
        raise Refused(f"{layout.config}: {error}") from None


def as_file(value: dict[str, Any]) -> bytes:
    return json.dumps(value, indent=2).encode()
