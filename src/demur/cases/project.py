"""The folder, config and store in which a case is held, and the seats that sit on it.

Everything that can be wrong with a request is found before its case opens, so bad input calls no seat.
"""

import asyncio
import math
import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from demur.cases.budget import Budget
from demur.cases.calls import Calls, SeatPool
from demur.cases.floor import LiveFloor
from demur.cases.outcome import Outcome
from demur.cases.progress import Listener, Progress
from demur.cases.protocol import AnyProtocol, BriefT, OutcomeT, Protocol, SeatInfo
from demur.cases.queries import QueryContext
from demur.cases.replies import readable
from demur.cases.reuse import (
    find_cached_case,
    finds_the_same,
    fingerprint,
    is_signed_locally,
    signed,
    timeouts_aside,
)
from demur.cases.run import load_outcome, run
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.record import Record
from demur.cases.store.store import Store
from demur.config.load import load_config
from demur.config.reviewers import refuse_edited_reviewers
from demur.config.settings import Config
from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.kinds import build_seat
from demur.seats.seat import Seat, SeatSettings
from demur.subjects.repo.checks import CheckSettings
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.text.diff import decode_diff
from demur.subjects.text.masking import mask
from demur.subjects.text.subject import Snapshot, Subject
from demur.system.environment import secret_values
from demur.system.git import repository_root

if TYPE_CHECKING:
    from demur.subjects.text.subject import Origin

PathLike = str | os.PathLike[str]


class CaseSettings(NamedTuple):
    """Who sits on a case, what it may run, and what it may spend."""

    seats: Mapping[str, SeatSettings]
    checks: Mapping[str, CheckSettings] = {}
    max_cost: float | None = None
    origin: "Origin | None" = None
    """Where the subject may be read again."""


class Shared(NamedTuple):
    """What a case is given by the batch that it belongs to."""

    seats: Mapping[str, Seat]
    scripted: Collection[str]
    lines: SeatPool
    budget: Budget


class Project:
    def __init__(
        self, cwd: PathLike | None, config: PathLike | None = None, store: PathLike | None = None
    ) -> None:
        self.cwd = Path(cwd or ".").absolute()
        if not self.cwd.is_dir():
            raise DemurError(f"{self.cwd} is not a folder. Name the project's folder.")
        self._config = None if config is None else self.cwd / config
        self.store = Store.locate(self.cwd, None if store is None else self.cwd / store)

    @cached_property
    def config(self) -> Config:
        return load_config(self.cwd, self._config)

    async def freeze(self, selection: Selection) -> Subject:
        self.store.create()
        secrets = secret_values(self.config.key_names)
        return await asyncio.to_thread(
            freeze, selection, cwd=self.cwd, vault=self.store.vault, known_secrets=secrets
        )

    @asynccontextmanager
    async def seated(self, terms: CaseSettings, shared: Shared | None = None) -> AsyncIterator["Sitting"]:
        sitting = Sitting(self, terms, shared)
        try:
            yield sitting
        finally:
            await sitting.calls.close()

    def terms_of(self, opened: Opened) -> CaseSettings:
        """A record names the commands to run, and the paths to read, only if this machine wrote it."""
        if any(str(each.get("model")).startswith("scripted:") for each in opened.seats.values()):
            raise DemurError(
                f"case {opened.case} has an eval's scripted seat, so only its eval can go on with it. "
                "Run that `demur eval` again, with --requests DIR if a seat waits."
            )
        if is_signed_locally(opened):
            from demur.subjects.text.subject import Origin

            seats = {name: SeatSettings.model_validate(each) for name, each in opened.seats.items()}
            checks = {name: CheckSettings.model_validate(each) for name, each in opened.checks.items()}
            origin = Origin.model_validate(opened.brief["origin"]) if opened.brief.get("origin") else None
            return CaseSettings(seats, checks, opened.max_cost, origin=origin)
        outside = {name for name, each in opened.seats.items() if each.get("model") == "external"}
        if strangers := sorted(opened.seats.keys() - outside - self.config.seats.keys()):
            raise DemurError(
                f"case {opened.case} was not opened on this machine, so its seats must come from your own "
                f"config. Define {' and '.join(strangers)} under [seats], or pass --config FILE."
            )
        own = self.config.choose_seats(names) if (names := sorted(opened.seats.keys() - outside)) else {}
        waiting = {name: SeatSettings(model="external") for name in outside}
        return CaseSettings(own | waiting, self.config.choose_checks(list(opened.checks)), opened.max_cost)


class Sitting:
    """Seats that are built and checked, and ready to open a case or go on with one."""

    def __init__(self, project: Project, terms: CaseSettings, shared: Shared | None = None) -> None:
        self._project, self._store, self._terms = project, project.store, terms
        self._budget = shared.budget if shared else None
        own = [each.api_key_env for each in terms.seats.values() if each.api_key_env]
        key_names = (*project.config.key_names, *own)
        built, scripted = (shared.seats, shared.scripted) if shared else ({}, ())
        self.seats = {n: built.get(n) or build_seat(n, each, key_names) for n, each in terms.seats.items()}
        called = {name: seat for name, seat in self.seats.items() if name not in scripted}
        self.warnings = (*project.config.warnings, *budget_warnings(terms.max_cost, called))
        self._secrets = secret_values(key_names)
        self.calls = Calls(self.seats, self._secrets, shared.lines if shared else None, scripted)
        self._workspace = QueryContext(project.store.vault, terms.checks, key_names, origin=terms.origin)

    async def prepare(self) -> None:
        """In turn, so that two downloads do not share one progress bar."""
        for name in self.seats:
            await self.calls.prepare(name)

    def masked(self, text: str) -> str:
        """The user's own words, made fit to send and to record."""
        return mask(readable(text), self._secrets)[0].strip()

    def info(self, name: str) -> SeatInfo:
        seat = self.seats[name]
        return SeatInfo(
            name=name,
            model=seat.model,
            lab=seat.lab,
            context_tokens=seat.context_tokens,
            max_output_tokens=seat.max_output_tokens,
            too_small_to_trust=seat.too_small_to_trust,
            explores=seat.explores,
        )

    def opening(self, rules: AnyProtocol, brief: Frozen, title: str) -> Opened:
        """The first entry of a case on these terms, as yet with no id."""
        fields = brief.model_dump(mode="json")
        self._check_reviewers(fields)
        return Opened(
            case="",
            protocol=rules.name,
            version=rules.version,
            title=title,
            brief=fields,
            seats=_tables(self._terms.seats),
            checks=_tables(self._terms.checks),
            max_cost=self._terms.max_cost,
            warnings=self.warnings,
        )

    def _check_reviewers(self, brief: Mapping[str, Any]) -> None:
        subject = brief.get("subject")
        frozen = subject.get("snapshot") if isinstance(subject, dict) else None
        snapshot = Snapshot.model_validate(frozen) if frozen else None
        if root := repository_root(Path(snapshot.root) if snapshot else self._project.cwd):
            configs = self._project.config.always_trusted
            refuse_edited_reviewers(self._terms.seats, configs, root, self._store.vault, snapshot)

    async def open(
        self,
        rules: Protocol[BriefT, OutcomeT],
        brief: BriefT,
        title: str,
        progress: Listener | None,
        *,
        fresh: bool = False,
    ) -> OutcomeT:
        """Hold a new case, unless a complete one on the same terms is in the store."""
        opened = self.opening(rules, brief, title)
        key = fingerprint(opened)
        twin = None if fresh else find_cached_case(key, self._store)
        outcome = load_outcome(twin) if twin else None
        if twin and outcome and outcome.complete and await finds_the_same(twin, opened, self._workspace):
            return cast(OutcomeT, outcome.model_copy(update={"reused": True}))
        # A case that a timeout closed cannot be resumed, so its rerun takes the answers that did come.
        if not fresh:
            lender = twin.opened.case if twin and _timed_out(outcome) else None
            if lender := lender or (None if twin else self._store.recall(timeouts_aside(opened))):
                opened = opened.model_copy(update={"lenders": (lender,)})
        # After Ctrl-C, people run the same command again as often as they resume.
        if twin and self._was_interrupted(twin, opened):
            with self._store.open(twin.opened.case) as record:
                ended = load_outcome(History(record.entries))
                return cast(OutcomeT, ended or await run(record, self.floor(record, progress)))
        with self._store.open(self._store.new_case()) as record:
            record.append(signed(opened.model_copy(update={"case": record.case})))
            self._store.remember(key, record.case)
            outcome = await run(record, self.floor(record, progress))
            if _timed_out(outcome):
                self._store.remember(timeouts_aside(opened), record.case)
            return cast(OutcomeT, outcome)

    def _was_interrupted(self, twin: History, opened: Opened) -> bool:
        """The whole brief must be the same, since the case goes on with its own tree and earlier findings."""
        left = not (twin.closed or twin.pending() or self._store.is_running(twin.opened.case))
        # A field that the twin's version did not have is no difference.
        return left and twin.opened.brief.items() <= opened.brief.items()

    def floor(self, record: Record, progress: Listener | None, lenders: Sequence[str] = ()) -> LiveFloor:
        history = History(record.entries)
        if not history.closed:
            self._check_reviewers(history.opened.brief)
        if progress:
            progress(Progress(record.case, "opened", detail=history.opened.title))
        budget = self._budget or Budget(self._terms.max_cost, history.spent())
        lending = self._lending([*history.opened.lenders, *lenders])
        return LiveFloor(record, self.calls, self._workspace, budget, progress, lending)

    def _lending(self, cases: Sequence[str]) -> list[History]:
        """A case that is gone, damaged or another machine's lends nothing."""
        histories = []
        for case in dict.fromkeys(cases):
            with suppress(DemurError):
                histories.append(History(self._store.read(case)))
        return [each for each in histories if is_signed_locally(each.opened)]


def select(paths: Sequence[PathLike], text: str | bytes | None, **choice: Any) -> Selection:
    if isinstance(text, bytes) and (text := decode_diff(text)) is None:
        raise DemurError("the input is binary. Give a diff or a document as plain text.")
    return Selection(paths=tuple(os.fspath(path) for path in paths), text=text, **choice)


def listed(names: Sequence[str]) -> list[str]:
    """One name where a list is expected is that name, not its letters."""
    return [names] if isinstance(names, str) else list(names)


def budget_warnings(limit: float | None, seats: Mapping[str, Seat]) -> list[str]:
    if limit is None:
        return []
    if not (math.isfinite(limit) and limit >= 0):
        raise DemurError(f"--max-cost {limit} is no amount. Give US dollars, such as --max-cost 0.50")
    unpriced = [seat for seat in seats.values() if seat.price(1, 1) is None]
    for seat in unpriced:
        if seat.metered:
            raise DemurError(
                f"seat {seat.name}: its price is unknown, so --max-cost cannot hold. Add "
                "price = { input = 3, output = 15 } (US dollars for a million tokens) to its table."
            )
    return [f"--max-cost does not limit {seat.name}, which has no price." for seat in unpriced]


def _timed_out(outcome: Outcome | None) -> bool:
    return outcome is not None and any(each.cause == "timeout" for each in outcome.failures)


def _tables(settings: Mapping[str, Frozen]) -> dict[str, dict[str, Any]]:
    return {name: each.model_dump(mode="json", exclude_unset=True) for name, each in settings.items()}
