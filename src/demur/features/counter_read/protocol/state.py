"""Where a counter-reading stands, and the outcome that code makes of it.

What was parked enters only the closing outcome, so a waiting case can be handed to its builder.
"""

from collections.abc import Sequence
from typing import Any

from demur.cases.prompts import listing, panel_warnings, too_small_notice
from demur.cases.protocol import Floor
from demur.errors import DemurError
from demur.features.counter_read.protocol.models import Brief
from demur.features.counter_read.protocol.outcome import (
    Checked,
    CounterRead,
    Decision,
    Objection,
    Round,
    Unsent,
    Verdict,
)
from demur.features.counter_read.protocol.queries import (
    LookUpMentions,
    Mentions,
    NamedFiles,
    ReadNamedFiles,
    Refreeze,
    Refrozen,
)
from demur.features.counter_read.protocol.requests import plan, share
from demur.subjects.text.queries import RunCheck
from demur.subjects.text.subject import Subject


class CounterReadState:
    def __init__(self, floor: Floor, brief: Brief) -> None:
        self.floor, self.brief = floor, brief
        self.subject = brief.subject
        """The work as it was last frozen."""
        self.plan = plan(brief.subject, brief.reader)
        """The work as the reader is shown it."""
        self.checks: dict[str, Checked] = {}
        self.mentions = Mentions()
        self.named_files = NamedFiles()
        self.rounds: list[Round] = []
        self.objections: list[Objection] = []
        self.decision: Decision | None = None
        self.parked: list[str] = []
        self.unsent: list[Unsent] = []
        self.unread: str | None = None
        """Why the second round could not be held."""
        self._warnings: list[str] = []
        self.show()

    async def gather_facts(self) -> None:
        await self._run(self.brief.checks, "check")
        if self.brief.account:
            self.mentions = await self.floor.query("mentions", LookUpMentions(account=self.brief.account))
        await self._read_named_files("named-files")
        self.show()

    async def _read_named_files(self, key: str) -> None:
        documents, snapshot = self.subject.documents, self.subject.snapshot
        if self.brief.shows_named_files and documents:
            query = ReadNamedFiles(plan=documents, snapshot=snapshot, room=share(self.brief.reader) * 3 // 4)
            self.named_files = await self.floor.query(key, query)

    async def refreeze_work(self) -> Refrozen:
        """Freeze the work anew, and note on the last objection whether it changed."""
        number, snapshot = len(self.rounds), self.subject.snapshot
        query = Refreeze(since=snapshot.base if snapshot else None)
        now = await self.floor.query(f"round-{number}/work", query)
        changed = True if now.empty else None
        if now.subject:
            changed = _content(now.subject) != _content(self.subject)
        accepted = self.objections[-1].action == "accept"
        self.amend(work_changed=changed, changed_outcome=accepted and bool(changed))
        if now.problem:
            fix = " Name a file to have a revision read." if now.piped else ""
            self._warnings.append(f"The work could not be read again: {now.problem}.{fix}")
        self.subject = now.subject or self.subject
        if changed:
            stale = {"before_revision": True}
            self.checks = {name: check.model_copy(update=stale) for name, check in self.checks.items()}
        if changed and now.subject:
            await self._run(list(self.checks), f"round-{number}/check")
            await self._read_named_files(f"round-{number}/named-files")
        self.show()
        return now

    async def prepare_second_round(self) -> None:
        now = await self.refreeze_work()
        self.unread = None if now.piped else now.problem
        try:
            self.plan = plan(self.subject, self.brief.reader)
        except DemurError as error:
            self.unread = "it has outgrown the reader"
            self._warnings.append(f"The work could not be read again: {error}")

    def amend(self, **fields: Any) -> None:
        """Add to what is known of the last objection."""
        self.objections[-1] = self.objections[-1].model_copy(update=fields)
        self.show()

    def show(self) -> None:
        self.floor.so_far(self._outcome("incomplete", complete=False))

    def end(self, verdict: Verdict, ending: str, held_on: str | None = None) -> CounterRead:
        """`verdict` is what the seats came to. A failed check or a gap keeps it from being `closed`."""
        failed = [name for name, check in self.checks.items() if check.result == "failed"]
        gaps = self._gaps()
        if verdict == "closed" and failed:
            verdict, ending = "fail", f"{ending} But a check failed: {listing(failed)}."
        elif verdict == "closed" and gaps:
            verdict, ending = "incomplete", f"{ending} But {listing(gaps)}."
        sent = {objection.point for objection in self.objections}
        parked = {
            "ending": ending,
            "parked": tuple(dict.fromkeys(point for point in self.parked if point and point not in sent)),
            "unsent": tuple(dict.fromkeys(unsent for unsent in self.unsent if unsent.point not in sent)),
            "held_on": held_on,
        }
        return self._outcome(verdict, complete=not gaps and verdict != "incomplete").model_copy(update=parked)

    async def _run(self, names: Sequence[str], key: str) -> None:
        results = await self.floor.together(
            self.floor.query(f"{key}/{name}", RunCheck(name=name, snapshot=self.subject.snapshot))
            for name in names
        )
        self.checks |= {check.name: Checked(**dict(check)) for check in results}

    def _gaps(self) -> list[str]:
        gaps = {
            "a turn failed": self.floor.failures,
            "a check could not run": any(check.result == "could_not_run" for check in self.checks.values()),
            "some of the work went unread": any(not skip.harmless for skip in self.plan.skipped),
            "the work as it now stands was not read": self.unread,
            "the reader is too small to trust": self.brief.reader.too_small_to_trust,
        }
        return [gap for gap, holds in gaps.items() if holds]

    def _outcome(self, verdict: Verdict, *, complete: bool) -> CounterRead:
        brief = self.brief
        return CounterRead(
            verdict=verdict,
            complete=complete,
            title=brief.subject.title,
            notice=too_small_notice([brief.reader]),
            warnings=tuple(dict.fromkeys((*self._input_warnings(), *self._warnings))),
            reader=brief.reader.name,
            reader_model=brief.reader.model,
            reader_lab=brief.reader.lab,
            builder=brief.builder.name,
            rounds=tuple(self.rounds),
            objections=tuple(self.objections),
            decision=self.decision,
            checks=tuple(self.checks.values()),
            mentions=self.mentions.mentions,
            named_files=self.named_files.mentions,
            skipped=self.plan.skipped,
            goal=brief.goal,
            streak=brief.streak,
        )

    def _input_warnings(self) -> list[str]:
        brief, parts, masked = self.brief, len(self.plan.parts), self.subject.masked
        cautions = {
            f"This is a new case on work that case {brief.repeats} had already read.": brief.repeats,
            f"The work was read in {parts} parts, so the reader never saw it whole.": parts > 1,
            f"The account was cut to fit seat {brief.reader.name}.": (
                len(brief.account or "") > share(brief.reader)
            ),
            f"{self.mentions.left_out} more names in the account are not listed.": self.mentions.left_out,
            f"{masked} {'secret was' if masked == 1 else 'secrets were'} masked in the work.": masked,
        }
        return [
            *panel_warnings([brief.reader, brief.builder]),
            *(warning for warning, holds in cautions.items() if holds),
        ]


def _content(subject: Subject) -> tuple[object, ...]:
    return subject.diff, subject.generated, subject.documents, subject.skipped
