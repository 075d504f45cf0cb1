"""The mailbox, through which a channel is made, found, renamed, read and written.

Writers take the lock and first repair what a crash left. Readers take no lock unless there is something to
repair. A channel exists once its config does, so the config is written last. The channel that was alone in
a folder stays the default there, whichever tool adds another.
"""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from demur.features.channel import disk, rules, snapshot
from demur.features.channel import disk as lock
from demur.features.channel.disk import (
    DEFAULT_CAP,
    SLUG,
    Layout,
    as_json_bytes,
    as_settings,
    check_slug,
    read_config,
    read_settings,
)
from demur.features.channel.log import Chain, backwards
from demur.features.channel.maintenance import compact, verify
from demur.features.channel.models import Archived, Entry, Finding, Overtaken, Refused, Signal, Verification
from demur.features.channel.snapshot import Snapshot
from demur.subjects.repo.own_channels import note_channel_files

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
        with lock.locked_for_writing(unnamed):
            _finish_migration(unnamed)
    here = channels(root)
    if not here:
        raise Refused(
            f"there is no channel in {root}. Check --root, or run: demur channel init --parties A,B"
        )
    names = ", ".join(other.name or UNNAMED for other in here)
    if channel is not None:
        chosen = [other for other in here if (other.name or UNNAMED) == channel]
        if not chosen:
            raise Refused(f"there is no channel {channel!r} in {root}. Pass --channel with one of: {names}.")
    elif len(here) == 1 or here[0].name is None:
        chosen = here[:1]
    else:
        chosen = [other for other in here if other.default.exists()]
        if len(chosen) != 1:
            raise Refused(f"{root} holds more than one channel. Pass --channel with one of: {names}.")
    if here[0].name is not None and unnamed.side.exists():
        _adopt_side_folder(chosen[0], unnamed)
    return chosen[0]


def remember_default(layout: Layout) -> None:
    if layout.name and not layout.default.exists() and len(channels(layout.root)) == 1:
        layout.make_side()
        layout.default.touch()


def create(root: Path, config: dict[str, Any], label: str | None) -> Layout:
    as_settings(config)
    layout = Layout(root, None if label is None else _new_name(root, label))
    root.mkdir(parents=True, exist_ok=True)
    _check_no_conflict(layout, label)
    for other in channels(root):
        remember_default(other)
    with lock.locked_for_writing(layout):
        _check_no_conflict(layout, label)
        layout.log.touch()
        if not layout.signal.exists():
            disk.replace(layout.signal, as_json_bytes(Signal().as_json()), durable=False)
        disk.replace(layout.config, as_json_bytes({**config, **_naming(layout)}))
    remember_default(layout)
    note_channel_files(layout.files())
    return layout


def _check_no_conflict(layout: Layout, label: str | None) -> None:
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
    if layout.signal.exists() and layout.signal.read_bytes() != as_json_bytes(Signal().as_json()):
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
    disk.replace(new.config, as_json_bytes({**_naming(new), **read_config(old), "name": name}))
    old.config.unlink()


def _adopt_side_folder(layout: Layout, unnamed: Layout) -> None:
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


@contextmanager
def _refusing_os_errors(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(
            f"cannot use {error.filename or root}: {error.strerror or error}."
            " Check the path, its permissions and the free space, then see: demur channel status"
        ) from None


class Mailbox:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._settings = settings = read_settings(layout)
        self.root = layout.root
        self.name = layout.name  # None in the layout of CHANNEL.md and signal.json
        self.log_path = layout.log
        self.signal_path = layout.signal
        self.parties = settings.parties
        self.supervisor = settings.supervisor
        self.thread_cap = settings.thread_cap
        self.project = settings.project
        self.brokered = settings.brokered

    @classmethod
    def create(
        cls,
        root: Path | str,
        parties: Iterable[str],
        supervisor: str = "owner",
        thread_cap: int = DEFAULT_CAP,
        label: str | None = None,
    ) -> "Mailbox":
        config = {"parties": list(parties), "supervisor": supervisor, "thread_cap": thread_cap}
        with _refusing_os_errors(Path(root)):
            return cls(create(Path(root).absolute(), config, label))

    @classmethod
    def find(cls, root: Path | str, channel: str | None = None) -> "Mailbox":
        with _refusing_os_errors(Path(root)):
            return cls(choose(Path(root).absolute(), channel))

    def side_file(self, name: str) -> Path:
        """A place for state that belongs to this channel. Git ignores it, and `migrate` takes it along."""
        with suppress(OSError):
            self._layout.make_side()
        return self._layout.side / name

    def signal(self) -> Signal:
        with self._reading() as now:
            return now.signal

    def post(
        self,
        sender: str,
        type: str,  # noqa: A002
        thread: str,
        body: str,
        *,
        refs: str = "",
        force: bool = False,
        after: int | None = None,
        resolved: Iterable[dict[str, Any]] = (),
    ) -> Entry:
        """With `after`, raises `Overtaken` unless that is still the number of the last entry."""
        refs = "" if refs.strip() == "-" else refs.strip()
        rules.check_sender(sender, self._settings)
        rules.check_heading(type, thread, refs)
        body = rules.clean_body(body)
        facts = json.loads(json.dumps(list(resolved)))

        def compose(now: Snapshot, number: int, stamp: str) -> Entry:
            if after is not None and after != now.signal.seq:
                raise Overtaken(
                    f"the channel is at MSG-{now.signal.seq}, not MSG-{after}."
                    f" {rules.describe_turn(now.signal, self._settings)} Read what is new, then post again."
                )
            rules.check_turn(now.signal, self._settings, sender, type, thread, force)
            return Entry(number, stamp, sender, type, thread, refs, body, None, facts)

        return self._append(compose)

    def correct(self, number: int, sender: str, body: str) -> Entry:
        """Add an entry that points at an earlier one. It needs no turn, and leaves the turn where it was.

        It joins the open thread as `info`. With none open it is a `close` of the corrected entry's
        thread, the one type that opens nothing for any reader of the log.
        """
        rules.check_sender(sender, self._settings)
        body = rules.clean_body(body)

        def compose(now: Snapshot, new: int, stamp: str) -> Entry:
            old = next((entry for entry in now.since(number - 1) if entry.number == number), None)
            if old is None:
                raise Refused(f"there is no MSG-{number} to correct. See: demur channel read --since 0")
            kind, thread = ("info", now.signal.thread) if now.signal.thread else ("close", old.thread)
            return Entry(new, stamp, sender, kind, thread, f"corrects:{old.id}", body, number)

        return self._append(compose)

    def thread(self, slug: str | None = None) -> list[Entry]:
        """The open thread since it was opened; or, reading the whole record, every entry under `slug`."""
        with self._reading() as now:
            if slug is None:
                return now.with_resolved(now.open_thread())
            return now.with_resolved([entry for entry in now.everything() if entry.thread == slug])

    def since(self, number: int) -> list[Entry]:
        """Every entry above `number`, archived or not."""
        with self._reading() as now:
            return now.with_resolved(now.since(number))

    def corrections(self, entries: Iterable[Entry]) -> dict[int, list[int]]:
        """For each of these entries that has been corrected, the numbers of its corrections."""
        numbers = {entry.number for entry in entries}
        links: dict[int, list[int]] = {}
        if numbers:
            with self._reading() as now:
                for entry in now.since(min(numbers)):
                    if entry.corrects in numbers and entry.corrects < entry.number:
                        links.setdefault(entry.corrects, []).append(entry.number)
        return links

    def verify(self) -> Verification:
        with _refusing_os_errors(self.root), ExitStack() as stack:
            try:
                now, repairs = stack.enter_context(self._writing())
            except OSError:  # A read-only copy can still be checked.
                now, repairs = stack.enter_context(self._snapshot()), []
            return verify(now, repairs)

    def compact(self, keep_days: float = 14, dry_run: bool = False) -> list[Archived]:
        if dry_run:
            with _refusing_os_errors(self.root), self._snapshot() as now:
                return compact(now, keep_days, dry_run)
        with _refusing_os_errors(self.root), self._writing() as (now, _):
            return compact(now, keep_days, dry_run)

    def migrate(self, label: str | None = None) -> "Mailbox":
        """Give an unnamed channel a name. Use the mailbox that is returned from then on."""
        if self.name:
            raise Refused(f"this channel is already named {self.name!r}. There is nothing to migrate.")
        with _refusing_os_errors(self.root), self._writing():
            name = migrate(self._layout, label)
        return self.find(self.root, name)

    def _append(self, compose: Callable[[Snapshot, int, str], Entry]) -> Entry:
        with _refusing_os_errors(self.root), self._writing() as (now, _):
            entry = compose(now, now.signal.seq + 1, time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()))
            if entry.type != "close":
                rules.check_cap(now.signal, self._settings, now.open_thread)
            snapshot.commit(now, entry)
            return entry

    def _check_still_here(self) -> None:
        if not self._layout.config.exists():
            raise Refused(f"{self._layout.config} is gone: the channel was moved or renamed. Open it again.")

    def _snapshot(self) -> closing[Snapshot]:
        self._check_still_here()
        return closing(Snapshot(self._layout, self._settings))

    @contextmanager
    def _writing(self, patience: float | None = None) -> Iterator[tuple[Snapshot, list[Finding]]]:
        self._check_still_here()
        with disk.locked_for_writing(self._layout, patience):
            remember_default(self._layout)
            while True:
                with self._snapshot() as now:
                    if not now.remains:
                        yield now, snapshot.catch_up(now)
                        return
                    snapshot.remove_partial_entry(now)

    @contextmanager
    def _reading(self) -> Iterator[Snapshot]:
        with _refusing_os_errors(self.root), self._snapshot() as now:
            if not now.needs_repair:
                yield now
                return
        with suppress(OSError, disk.LockBusy), self._writing(patience=0.1):
            pass
        with _refusing_os_errors(self.root), self._snapshot() as now:
            yield now
