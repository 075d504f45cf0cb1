"""The channels of a folder: making one, choosing one, and giving an unnamed one a name.

A channel exists once its config does, so the config is always written last. The channel that was alone
in a folder stays the default there, whichever tool adds another.
"""

import os
import re
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from demur.features.channel import disk, lock
from demur.features.channel.chain import Chain
from demur.features.channel.layout import SLUG, Layout, as_file, as_settings, check_slug, read_config
from demur.features.channel.log import backwards
from demur.features.channel.model import Refused, Signal

UNNAMED = "legacy"


def channels(root: Path) -> list[Layout]:
    """The unnamed channel comes first."""
    names = sorted(path.name.removesuffix(".debate.json") for path in root.glob("*.debate.json"))
    unnamed = Layout(root, None)
    named = [Layout(root, name) for name in names if SLUG.fullmatch(name)]
    return [unnamed, *named] if unnamed.config.exists() else named


def choose(root: Path, channel: str | None) -> Layout:
    unnamed = Layout(root, None)
    if unnamed.migration.exists() and unnamed.config.exists():
        with lock.held(unnamed):
            _finish_migration(unnamed)
    here = channels(root)
    if not here:
        raise Refused(
            f"there is no channel in {root}. Check --root, or run: demur channel init --parties A,B"
        )
    names = ", ".join(each.name or UNNAMED for each in here)
    if channel is not None:
        chosen = [each for each in here if (each.name or UNNAMED) == channel]
        if not chosen:
            raise Refused(f"there is no channel {channel!r} in {root}. Pass --channel with one of: {names}.")
    elif len(here) == 1 or here[0].name is None:
        chosen = here[:1]
    else:
        chosen = [each for each in here if each.default.exists()]
        if len(chosen) != 1:
            raise Refused(f"{root} holds more than one channel. Pass --channel with one of: {names}.")
    if here[0].name is not None and unnamed.side.exists():
        _inherit(chosen[0], unnamed)
    return chosen[0]


def remember_default(layout: Layout) -> None:
    if layout.name and not layout.default.exists() and len(channels(layout.root)) == 1:
        layout.make_side()
        layout.default.touch()


def create(root: Path, config: dict[str, Any], label: str | None) -> Layout:
    as_settings(config)
    layout = Layout(root, None if label is None else _new_name(root, label))
    root.mkdir(parents=True, exist_ok=True)
    _check_room(layout, label)
    for each in channels(root):
        remember_default(each)
    with lock.held(layout):
        _check_room(layout, label)
        layout.log.touch()
        if not layout.signal.exists():
            disk.replace(layout.signal, as_file(Signal().as_json()), durable=False)
        disk.replace(layout.config, as_file({**config, **_naming(layout)}))
    remember_default(layout)
    return layout


def _check_room(layout: Layout, label: str | None) -> None:
    for other in channels(layout.root):
        # The other tool cannot address an unnamed channel that has a neighbour.
        if label is None or other.name is None or other.name.rpartition("-")[0] == label:
            raise Refused(
                f"{layout.root} already has a channel ({other.config.name}), which is unchanged."
                " Post to it, or give the new one its own folder with --root."
            )
    for path in (layout.log, layout.chain):
        if path.exists() and path.stat().st_size:
            raise Refused(
                f"{path} exists, but {layout.config.name} does not. Restore that file, or use another --root."
            )
    if layout.signal.exists() and layout.signal.read_bytes() != as_file(Signal().as_json()):
        raise Refused(f"{layout.signal} exists and would be overwritten. Move it, or use another --root.")


def _new_name(root: Path, label: str) -> str:
    check_slug(label, "label")
    while True:
        name = f"{label}-{int.from_bytes(os.urandom(4)) % 100_000:05}"
        if not Layout(root, name).config.exists():
            return name


def _repository(root: Path) -> Path | None:
    home = root.resolve()
    return next((folder for folder in (home, *home.parents) if (folder / ".git").exists()), None)


def _naming(layout: Layout) -> dict[str, str]:
    if layout.name is None:
        return {}
    project = _repository(layout.root)
    return {"name": layout.name, **({"project": str(project)} if project else {})}


def migrate(old: Layout, label: str | None) -> str:
    """The caller holds the lock. The new name is recorded first, so that the next command can finish."""
    if label is None:
        home = _repository(old.root) or old.root.resolve().parent
        label = re.sub("[^a-z0-9]+", "-", home.name.lower()).strip("-") or "channel"
    name = _new_name(old.root, label)
    (old.side / "default").touch()
    disk.replace(old.migration, name.encode())
    _finish_migration(old)
    return name


def _finish_migration(old: Layout) -> None:
    if not old.config.exists():
        return
    name = old.migration.read_text(encoding="utf-8")
    check_slug(name, f"the name in {old.migration},")
    new = Layout(old.root, name)
    moves = [(old.log, new.log), (old.signal, new.signal), (old.index, new.index)]
    moves += [(path, path.with_name(name + path.name.removeprefix(old.stem))) for path in old.archives()]
    for source, target in moves:
        with suppress(FileNotFoundError):
            source.rename(target)
    disk.replace(new.config, as_file({**_naming(new), **read_config(old), "name": name}))
    old.config.unlink()


def _inherit(layout: Layout, unnamed: Layout) -> None:
    """Either tool's `migrate` leaves the side folder under the old name. It follows its own entries."""
    if layout.side.exists():
        return
    if disk.read(unnamed.migration) != layout.stem.encode():
        with closing(Chain(unnamed)) as chain:
            entries = (entry for path in (layout.log, *layout.archives()) for entry in backwards(path))
            if not any(map(chain.vouches_for, entries)):
                return
    with suppress(OSError):  # Read-only, or another command has just done it.
        unnamed.side.rename(layout.side)
        layout.migration.unlink(missing_ok=True)
