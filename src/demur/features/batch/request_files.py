"""A waiting request as files: `SEAT/NAME.md` to read, `NAME.json` for scripts, `NAME.reply.json` to write.

The name and the page hold nothing that an API seat would not be sent, so neither gives its case away.
A file is replaced or removed only while it still holds what demur wrote.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from demur.cases.outcome import Pending
from demur.errors import DemurError
from demur.system.files import read_text, write_atomically

REPLY = ".reply.json"
_OBJECT = re.compile(r"[0-9a-f]{16}-[\w-]+\.json")
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
_REFUSED = "> The reply beside this file cannot be used: "
_IGNORE = b"# Made by demur.\n*\n"


@dataclass(frozen=True)
class RequestFiles:
    folder: Path
    request: Pending

    @property
    def name(self) -> str:
        return f"{_digest(self.request.case, self.request.turn)}-{_safe(self.request.kind)}"

    def path(self, suffix: str) -> Path:
        return self.folder / _safe(self.request.seat) / f"{self.name}{suffix}"

    def write(self) -> None:
        if not os.path.lexists(self.path(".json")):
            text = json.dumps(self.request.model_dump(mode="json"), indent=2)
            write_atomically(self.path(".json"), f"{text}\n".encode())
        page = _text(self.path(".md"))
        # What was wrong with a reply is said for as long as that reply is there.
        if page is None or (page.startswith(_REFUSED) and not os.path.lexists(self.path(REPLY))):
            self._write_page("")

    def refuse(self, problem: str) -> None:
        self._write_page(f"{_REFUSED}{' '.join(problem.split())}. Correct it.\n\n")

    def remove(self) -> None:
        if self._page_is_ours():
            remove(self.path(".md"))
        if _request_in(self.path(".json")) == self.request:
            remove(self.path(".json"))

    def _write_page(self, heading: str) -> None:
        if not os.path.lexists(self.path(".md")) or self._page_is_ours():
            write_atomically(self.path(".md"), (heading + self._page()).encode(errors="replace"))

    def _page_is_ours(self) -> bool:
        """An editor may have changed its white space."""
        text = _text(self.path(".md")) or ""
        page = text.partition("\n")[2] if text.startswith(_REFUSED) else text
        return page.split() == self._page().split()

    def _page(self) -> str:
        request = self.request
        return (
            f"# System\n\n{request.system}\n\n# Prompt\n\n{request.prompt}\n\n"
            f"# Reply schema\n\n```json\n{json.dumps(request.reply_schema, indent=2)}\n```\n\n"
            f"Write your reply, one JSON object in that schema, beside this file as {self.name}{REPLY}\n"
        )


def written_in(folder: Path) -> list[RequestFiles]:
    """The requests that demur wrote here: each is known by lying under its own digest."""
    paths = (path for path in _files(folder) if _OBJECT.fullmatch(path.name))
    found = ((path, RequestFiles(folder, request)) for path in paths if (request := _request_in(path)))
    return [files for path, files in found if files.path(".json") == path]


def replies_in(folder: Path) -> list[Path]:
    """All that looks meant as a reply, so that a misnamed one is not passed over in silence."""
    return [path for path in _files(folder) if ".reply" in path.name.lower()]


def claim(folder: Path) -> None:
    """Keep a folder that holds nothing of the user's out of git, and so out of the next review."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        empty = not any(folder.iterdir())
    except OSError as error:
        raise _unusable(folder, error) from None
    if empty:
        write_atomically(folder / ".gitignore", _IGNORE)


def release(folder: Path) -> None:
    with suppress(OSError):
        ignore = folder / ".gitignore"
        if list(folder.iterdir()) == [ignore] and ignore.read_bytes() == _IGNORE:
            ignore.unlink()


def remove(path: Path) -> None:
    """A seat's folder goes with its last file. What cannot be removed now is tried again by the next run."""
    with suppress(OSError):
        path.unlink()
        path.parent.rmdir()


def _files(folder: Path) -> list[Path]:
    try:
        top = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise _unusable(folder, error) from None
    below = (path for each in top for path in each.glob("[!.]*"))
    return sorted(filter(os.path.isfile, [*top, *below]))


def _unusable(folder: Path, error: OSError) -> DemurError:
    return DemurError(f"--requests {folder}: {error.strerror}. Name a folder that you can read and write.")


def _text(path: Path) -> str | None:
    try:
        return read_text(path, "request file") if os.path.isfile(path) else None  # noqa: PTH113 (never raises)
    except DemurError:
        return None


def _request_in(path: Path) -> Pending | None:
    try:
        return Pending.model_validate_json(_text(path) or "")
    except ValueError:
        return None


def _safe(name: str) -> str:
    """The name itself wherever every system takes it. Otherwise a digest keeps two names apart."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60]
    if safe == name and name and not _DEVICE.fullmatch(name):
        return name
    return f"{safe or 'seat'}-{_digest(name)[:6]}"


def _digest(*parts: str) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:16]
