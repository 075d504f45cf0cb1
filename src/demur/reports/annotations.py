"""An outcome or an audit as remarks at files and lines, for the formats that tools read.

A remark is made only of what still stands. Whatever kept the work from being whole is a gap, so that an
empty list of remarks never passes for a clean result. Nothing here is escaped: each format does that.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from demur.cases.outcome import Outcome
from demur.cases.report import View, awaited
from demur.features.counter_read.protocol.outcome import CounterRead
from demur.features.debate.protocol.outcome import Debate
from demur.features.review import finding_report
from demur.features.review.protocol.outcome import Claim, Followed, Review, reaches
from demur.features.trim.protocol.outcome import Proposal, Trim
from demur.reports.blocks import Block, Code, Fold, Paragraph, Section, Sides, Text, spans
from demur.reports.fingerprints import fingerprints, numbered
from demur.subjects.text.queries import Place

if TYPE_CHECKING:
    from demur.features.audit.results import Audit

Level = Literal["error", "warning", "note"]
LEVELS: tuple[Level, ...] = ("error", "warning", "note")


class Location(NamedTuple):
    file: str = "."
    """`.` is the project as a whole."""
    line: int | None = None
    end_line: int | None = None


class Annotation(NamedTuple):
    rule: str
    level: Level
    title: str
    body: str
    spot: Location
    fingerprint: str
    id: str = ""
    dismissed: str | None = None
    """Why a person dismissed it."""
    evidence: tuple[tuple[Location, str], ...] = ()
    reproduced: bool = False


class Annotations(NamedTuple):
    name: str
    """The protocol, or `audit`."""
    case: str
    verdict: str
    exit_code: int
    complete: bool
    remarks: list[Annotation]
    """The reproduced and then the gravest first, so that a limit cuts off the least."""
    gaps: list[str]
    warnings: list[str]


def of_outcome(outcome: Outcome) -> Annotations:
    found = [*_remarks(outcome), *_failed_checks(outcome)]
    gaps = list(_gaps(outcome))
    complete = outcome.complete and outcome.closed
    if not complete and not gaps:
        gaps = ["See the warnings, or the full report."]
    # A counter-reading can be whole in spite of a turn that failed.
    warnings = [*(gaps if complete else []), *outcome.warnings]
    found.sort(key=lambda each: (not each.reproduced, LEVELS.index(each.level)))
    about = (outcome.protocol, outcome.case, outcome.verdict, outcome.exit_code)
    return Annotations(*about, complete, found, [] if complete else gaps, warnings)


def of_audit(audit: "Audit") -> Annotations:
    files = [posixpath.normpath(posixpath.join(each.project, each.file)) for each in audit.findings]
    # A message holds counts of days and lines, which move while the fault stays.
    keys = [(each.kind, file, each.reference or "") for each, file in zip(audit.findings, files, strict=True)]
    found = [
        Annotation(f"audit/{each.kind.replace('_', '-')}", "warning", each.message, "", spot, fingerprint)
        for each, file, fingerprint in zip(audit.findings, files, numbered(keys), strict=True)
        for spot in [Location(file, None if each.file == "." else each.line)]
    ]
    gaps = [f"{each.project} was not audited: {each.error}" for each in audit.projects if each.error]
    gaps += [f"Not read in {each.project}: {path}." for each in audit.projects for path in each.unread]
    verdict = "fail" if found else "pass" if audit.complete else "incomplete"
    return Annotations("audit", "", verdict, audit.exit_code, audit.complete, found, gaps, [])


def _remarks(outcome: Outcome) -> Iterable[Annotation]:
    match outcome:
        case Review():
            every = (*outcome.claims, *outcome.dismissed)
            prints = fingerprints(every)
            shown = [claim for claim in every if claim.status not in ("withdrawn", "unsupported")]
            shown.sort(key=finding_report.rank)
            return _with_failing([_claim(claim, outcome, prints[claim.id]) for claim in shown], outcome)
        case CounterRead():
            return _keyed(_objections(outcome))
        case Trim():
            return _keyed(_proposals(outcome))
        case Debate():
            return _keyed(_dissent(outcome))
    return []


def _claim(claim: Claim, review: Review, fingerprint: str) -> Annotation:
    contested = claim.status == "contested"
    told = finding_report.disagreement(claim, View()) if contested else finding_report.finding(claim, View())
    level: Level = "note" if claim.severity == "minor" else "warning"
    if reaches(claim.severity, review.fail_on):
        level = "warning" if contested else "error"
    evidence = tuple(
        (_spot(each.place), f"Quoted by {each.seat}.")
        for each in claim.positions
        if each.evidence == "found" and each.place and each.stance != "claim"
    )
    title = f"{'Contested ' + claim.severity if contested else claim.severity.title()}: {claim.title}"
    if claim.reproduced:
        title = f"Reproduced, {title[0].lower()}{title[1:]}"
    spot = _spot(claim.place) if claim.place else Location(claim.file, claim.line)
    dismissed = (claim.mark.reason or "Dismissed.") if claim.mark and claim.marked == "dismissed" else None
    body = "\n".join(_lines(told.blocks))
    # One rule for every status: code scanning opens a new alert when the rule changes.
    remark = Annotation(
        "review/finding", level, title, body, spot, fingerprint, claim.id, dismissed, evidence
    )
    return remark._replace(reproduced=claim.reproduced and dismissed is None)


def _with_failing(remarks: list[Annotation], review: Review) -> list[Annotation]:
    """A finding whose test still fails keeps its fingerprint, so that its alert stays the same one."""
    held = list(remarks)
    for finding in finding_report.still_failing(review):
        (remark,) = _keyed([_failing(finding, review)])
        key = finding.fingerprint or remark.fingerprint
        other = next((each for each in held if each.fingerprint == key), None)
        if other:
            held.remove(other)
        if other and other.id == finding.claim:
            level = min(remark.level, other.level, key=LEVELS.index)
            remark = other._replace(level=level, body=f"{other.body}\n\n{remark.body}", reproduced=True)
        elif other:
            held.append(other._replace(fingerprint=remark.fingerprint))
        held.append(remark._replace(fingerprint=key))
    return held


def _failing(finding: Followed, review: Review) -> Annotation:
    level: Level = "note" if finding.severity == "minor" else "warning"
    if reaches(finding.severity, review.fail_on):
        level = "warning" if finding.status == "contested" else "error"
    title = f"Still failing, {finding.severity}: {finding.title}"
    body = "\n".join(_lines(finding_report.failing(finding, View()).blocks))
    spot, name = Location(finding.file, finding.line), f"{finding.case}/{finding.id}"
    return Annotation("review/finding", level, title, body, spot, name, name, reproduced=True)


def _objections(case: CounterRead) -> Iterator[Annotation]:
    """What was parked is for the owner alone, and these formats are for CI."""
    for each in case.objections:
        answer = f"{case.builder} chose to {each.action} it: {each.reason}" if each.action else "Unanswered."
        level: Level = "note" if case.verdict == "closed" else "warning"
        body, key = f"If it is right: {each.if_right}\n{answer}", each.quote
        dismissed = (
            (each.mark.reason or "Dismissed.") if each.mark and each.mark.mark == "dismissed" else None
        )
        yield Annotation(
            "counter-read/objection", level, each.point, body, _spot(each.place), key, each.id, dismissed
        )
    if case.verdict in ("hold", "rework", "drop"):
        reason = case.decision.reason if case.decision else ""
        yield Annotation(
            "counter-read/decision", "error", f"{case.verdict.title()}: {case.ending}", reason, Location(), ""
        )


def _proposals(trim: Trim) -> Iterator[Annotation]:
    for each in trim.proposals:
        if each.status in ("accepted", "contested"):
            said = [f"{one.seat} ({one.stance}): {one.reason}" for one in each.positions]
            texts = [f"{name}: {text}" for name, text in (("Old", each.old), ("New", each.new)) if text]
            title = f"{each.status.title()} proposal ({each.action}): {each.reason}"
            body = "\n".join(filter(None, [*texts, *said, each.note]))
            yield Annotation(
                "trim/proposal", "note", title, body, _edited(trim, each), each.old or each.new, each.id
            )
    if trim.verdict == "over_budget":
        title = f"The instructions would have {trim.after.lines} lines, and the budget is {trim.max_lines}."
        yield Annotation("trim/over-budget", "error", title, "", Location(trim.file), "")


def _edited(trim: Trim, proposal: Proposal) -> Location:
    for edit in proposal.edits:
        if edit.path:
            return Location(edit.path, min(edit.start + 1, edit.end) or 1, edit.end or 1)
    return Location(trim.file)


def _dissent(debate: Debate) -> Iterator[Annotation]:
    turns = {turn.number: turn for turn in debate.turns}
    for each in debate.dissent:
        title = f"{each.seat} still disagrees with {each.against}."
        sides = [turns[number] for number in (each.target, each.turn) if number in turns]
        body = "\n".join(f"{turn.seat}, turn {turn.number}: {turn.text}" for turn in sides) or each.text
        place = next((turn.place for turn in reversed(sides) if turn.place), None)
        yield Annotation(
            "debate/dissent", "warning", title, body, _spot(place) if place else Location(), each.text
        )
    for demand in debate.unmet_demands:
        title = f"{demand.seat} asked for evidence that never came: {demand.text}"
        yield Annotation("debate/unmet-demand", "warning", title, "", Location(), demand.text, demand.id)
    if debate.answer:
        change = f"What would change it: {debate.what_would_change_it}" if debate.what_would_change_it else ""
        yield Annotation("debate/answer", "note", debate.answer, change, Location(), debate.question)


def _failed_checks(outcome: Outcome) -> list[Annotation]:
    return _keyed(
        Annotation(
            "check/failed",
            "error",
            f"Check {each.name} failed: {each.detail}",
            each.output,
            Location(),
            each.name,
        )
        for each in getattr(outcome, "checks", ())
        if each.result == "failed" and not getattr(each, "before_revision", False)
    )


def _keyed(remarks: Iterable[Annotation]) -> list[Annotation]:
    """Each comes with the text that identifies it in place of its fingerprint."""
    every = list(remarks)
    prints = numbered((each.rule, each.spot.file, each.fingerprint) for each in every)
    return [each._replace(fingerprint=fingerprint) for each, fingerprint in zip(every, prints, strict=True)]


def _gaps(outcome: Outcome) -> Iterator[str]:
    if outcome.notice:
        yield outcome.notice
    if outcome.waiting:
        yield f"There is {awaited(outcome)}."
    elif not outcome.closed:
        yield "The case has not finished."
    for failure in outcome.failures:
        yield f"Seat {failure.seat} failed on {failure.turn}: {failure.reason}"
    for check in getattr(outcome, "checks", ()):
        if check.result == "could_not_run":
            yield f"Check {check.name} could not run: {check.detail}"
    skipped = outcome.coverage.skipped if isinstance(outcome, Review) else getattr(outcome, "skipped", ())
    yield from (f"Not read: {each.file}: {each.reason}" for each in skipped if not each.harmless)
    yield from getattr(outcome, "gaps", ())
    if isinstance(outcome, Review):
        for claim in outcome.claims:
            if claim.status == "unsupported" and reaches(claim.severity, outcome.fail_on):
                yield f"The quote of {claim.id} was not found: {claim.title}"
        for each in finding_report.unsettled(outcome):
            yield f"The test of {each.id} of case {each.case} settled nothing this time: {each.title}"


def _spot(place: Place) -> Location:
    """The number of a removed line would point at other code, so such a remark is on the file."""
    return Location(place.file) if place.side == "old" else Location(place.file, place.line, place.end_line)


def _lines(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Paragraph():
                yield _words(block.text)
            case Code():
                yield from (f"    {line}" for line in block.text.split("\n"))
            case Fold():
                yield f"{_words(block.summary)} (See demur show --all.)"
            case Sides():
                yield from _lines(block)
            case Section():
                yield from ("", f"{_words(block.title)}:", *_lines(block.blocks))


def _words(text: Text) -> str:
    return "".join(span.text for span in spans(text))
