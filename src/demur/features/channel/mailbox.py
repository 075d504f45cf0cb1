"""The mailbox: every read and write of a channel goes through here.

Writers hold the lock and first repair what a crash left. Readers take no lock unless there is something
to repair, and give the true state even where they may not write.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from demur.features.channel import folder, lock, rules, writing
from demur.features.channel.layout import DEFAULT_CAP, Layout, read_settings
from demur.features.channel.model import Archived, Entry, Finding, Overtaken, Refused, Signal, Verification
from demur.features.channel.snapshot import Snapshot


@contextmanager
def _explained(root: Path) -> Iterator[None]:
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
        with _explained(Path(root)):
            return cls(folder.create(Path(root).absolute(), config, label))

    @classmethod
    def find(cls, root: Path | str, channel: str | None = None) -> "Mailbox":
        with _explained(Path(root)):
            return cls(folder.choose(Path(root).absolute(), channel))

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
                    f" {rules.standing(now.signal, self._settings)} Read what is new, then post again."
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
        from demur.features.channel.verifying import verify

        with _explained(self.root), ExitStack() as stack:
            try:
                now, repairs = stack.enter_context(self._writing())
            except OSError:  # A read-only copy can still be checked.
                now, repairs = stack.enter_context(self._snapshot()), []
            return verify(now, repairs)

    def compact(self, keep_days: float = 14, dry_run: bool = False) -> list[Archived]:
        from demur.features.channel.compacting import compact

        if dry_run:
            with _explained(self.root), self._snapshot() as now:
                return compact(now, keep_days, dry_run)
        with _explained(self.root), self._writing() as (now, _):
            return compact(now, keep_days, dry_run)

    def migrate(self, label: str | None = None) -> "Mailbox":
        """Give an unnamed channel a name. Use the mailbox that is returned from then on."""
        if self.name:
            raise Refused(f"this channel is already named {self.name!r}. There is nothing to migrate.")
        with _explained(self.root), self._writing():
            name = folder.migrate(self._layout, label)
        return self.find(self.root, name)

    def _append(self, compose: Callable[[Snapshot, int, str], Entry]) -> Entry:
        with _explained(self.root), self._writing() as (now, _):
            entry = compose(now, now.signal.seq + 1, time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()))
            if entry.type != "close":
                rules.check_cap(now.signal, self._settings, now.open_thread)
            writing.commit(now, entry)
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
        with lock.held(self._layout, patience):
            folder.remember_default(self._layout)
            while True:
                with self._snapshot() as now:
                    if not now.remains:
                        yield now, writing.catch_up(now)
                        return
                    writing.cut_remains(now)

    @contextmanager
    def _reading(self) -> Iterator[Snapshot]:
        with _explained(self.root), self._snapshot() as now:
            if not now.needs_repair:
                yield now
                return
        with suppress(OSError, lock.Busy), self._writing(patience=0.1):
            pass
        with _explained(self.root), self._snapshot() as now:
            yield now
