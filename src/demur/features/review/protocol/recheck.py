"""Asking whether the findings of earlier reviews are fixed. This runs beside the sealed round.

A finding closes only if its test now passes, or if every seat says `fixed` and quotes text that code finds in
the present work or among the lines removed since. Text that was evidence of the fault, and is still there,
is no such quote.

However small a request must be, it has its findings whole, with their code as it is now and the other uses of
their names. Only the diff is shortened.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from demur.cases.prompts import listing, paragraphs
from demur.cases.protocol import SeatInfo, Turn
from demur.cases.sizing import ask_to_fit, cut
from demur.features.review.protocol import lookups, requests
from demur.features.review.protocol.brief import OpenFinding
from demur.features.review.protocol.outcome import Position
from demur.features.review.protocol.plan import window
from demur.features.review.protocol.queries import SymbolMatch
from demur.features.review.protocol.replies import Rechecked, RecheckReply
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.diff import FileChange, Hunk, parse_diff
from demur.subjects.text.fences import fence
from demur.subjects.text.parts import fill
from demur.subjects.text.queries import FindQuotes, Place, Quote
from demur.subjects.text.quotes import Locator, adds_evidence, locate_in_file
from demur.subjects.text.subject import Subject

_LONGEST_DIFF = 24_000
_SHORTEST_DIFF = 2000
_FRAMING = 400
"""Characters of the fence around a diff, and of the note that it was shortened."""
_MOST_IN_A_REQUEST = 60_000
"""Characters of findings."""


class Batch(NamedTuple):
    """The findings that are rechecked together, and what was looked up for them."""

    name: str
    findings: Sequence[OpenFinding]
    matches: Mapping[str, Sequence[SymbolMatch]]


async def prepare_rechecks(state: ReviewState) -> list[Batch]:
    """The requests for every finding that is due and that no test has just decided."""
    due = [
        finding
        for finding in state.brief.earlier.open
        if finding.due and _test_result(state, finding) not in ("fixed", "still_there")
    ]
    if not due:
        return []
    sizes = [len(requests.show_open_finding(finding)) for finding in due]
    matches = await lookups.look_up_findings(state.floor, state.brief, due)
    return [
        Batch("recheck" if number == 1 else f"recheck-{number}", due[group], matches)
        for number, group in enumerate(fill(sizes, min(_room(state) // 2, _MOST_IN_A_REQUEST)), 1)
    ]


def _room(state: ReviewState) -> int:
    return min(state.room(seat, requests.prompt("recheck")) for seat in state.brief.panel)


def _turn(state: ReviewState, key: str, seat: SeatInfo, batch: Batch) -> Turn[RecheckReply]:
    task = requests.task(state.brief, seat, requests.prompt("recheck"))
    ids = [finding.claim.id for finding in batch.findings]
    findings = paragraphs(*map(requests.show_open_finding, batch.findings))
    found = lookups.show_matches([batch.matches.get(name, ()) for name in ids], _room(state) // 8)
    spare = window(seat) - len(requests.basic_system(state.brief) + task + findings + found) - _FRAMING
    diffs = _diffs(state, batch.findings)
    room = max(min(_room(state) // 4, _LONGEST_DIFF, spare), _SHORTEST_DIFF)
    changes = [_show_changes(diff, batch.findings, room // len(diffs)) for diff in diffs]
    material = paragraphs(findings, *(changes or ["Nothing has changed since."]), found)
    return state.turn(key, "recheck", seat, material, task, RecheckReply, {"claim": ids})


def _show_changes(diff: str, findings: Sequence[OpenFinding], room: int) -> str:
    """If the diff must be cut, the findings' own files come first, and in each the hunks nearest to them."""
    if len(diff) > room:
        files = {finding.claim.file for finding in findings}
        files |= {site.file for finding in findings for site in finding.sites}
        changes = sorted(
            parse_diff(diff), key=lambda change: files.isdisjoint((change.path, change.old_path))
        )
        diff = "".join(_nearest_first(change, findings).text for change in changes)
    return fence("what has changed since", cut(diff, room))


def _nearest_first(change: FileChange, findings: Sequence[OpenFinding]) -> FileChange:
    claims = [finding.claim for finding in findings if finding.claim.file in (change.path, change.old_path)]
    numbers = [claim.line for claim in claims if claim.line]

    def distance(hunk: Hunk) -> int:
        return min((abs(line.old - number) for line in hunk.lines for number in numbers), default=0)

    return change._replace(hunks=tuple(sorted(change.hunks, key=distance)))


async def recheck(state: ReviewState, batch: Batch, seat: SeatInfo) -> None:
    """Ask one seat about one batch, and add what it said to the state."""
    key = f"{batch.name}/{seat.name}"

    def build(sized: SeatInfo, findings: Sequence[OpenFinding]) -> Turn[RecheckReply]:
        return _turn(state, key, sized, batch._replace(findings=findings))

    answers = await ask_to_fit(state.floor, seat, batch.findings, build)
    by_id: dict[str, Rechecked] = state.collect_responses(answers, lambda finding: finding.claim.id)
    answered = [finding.claim.id for answer in answers if answer.reply for finding in answer.items]
    if missing := [name for name in answered if name not in by_id]:
        state.warnings.add(f"Seat {seat.name} gave no response on {listing(missing)} in the recheck.")
    for finding in batch.findings:
        if response := by_id.get(finding.claim.id):
            text = (response.quote or "").strip()
            place = await _locate(state, f"{key}/{finding.claim.id}", finding, text) if text else None
            state.rechecks[finding.claim.id, seat.name] = Position(
                seat=seat.name,
                round=0,
                stance=response.stance,
                reason=response.reason,
                quote=text or None,
                place=place,
                evidence=_evidence(finding, text, place),
            )


def answers_on(state: ReviewState, finding: OpenFinding) -> list[Position]:
    keys = [(finding.claim.id, seat.name) for seat in state.brief.panel]
    return [state.rechecks[key] for key in keys if key in state.rechecks]


def was_checked(state: ReviewState, finding: OpenFinding) -> bool:
    """Whether its test gave a result, or every seat answered."""
    tested = _test_result(state, finding) in ("fixed", "still_there")
    return tested or len(answers_on(state, finding)) == len(state.brief.panel)


def is_fixed(state: ReviewState, finding: OpenFinding) -> bool:
    if _test_result(state, finding) in ("fixed", "still_there"):
        return _test_result(state, finding) == "fixed"
    trusted = not any(seat.too_small_to_trust for seat in state.brief.panel)
    shown = all(
        answer.stance == "fixed" and answer.evidence == "found" for answer in answers_on(state, finding)
    )
    return trusted and was_checked(state, finding) and shown


def _test_result(state: ReviewState, finding: OpenFinding) -> str | None:
    rerun = state.reruns.get(finding.claim.id)
    return rerun.result if rerun else None


def _diffs(state: ReviewState, findings: Sequence[OpenFinding]) -> list[str]:
    diffs = (state.brief.earlier.diffs.get(finding.changes) for finding in findings)
    return list(dict.fromkeys(filter(None, diffs)))


async def _locate(state: ReviewState, key: str, finding: OpenFinding, text: str) -> Place | None:
    """Where the quote stands in the present work, or in the changes since the finding was raised."""
    quote = Quote(text=text, file=finding.claim.file, line=finding.claim.line)
    subject = state.brief.subject
    for diff in _diffs(state, [finding]):
        if place := Locator(Subject(kind="diff", title="", diff=diff)).locate(quote):
            return place if place.line is not None or "deleted file" in place.excerpt else None
    if subject.kind == "documents":
        places = (locate_in_file(document.path, document.text, quote) for document in subject.documents)
        if place := next(filter(None, places), None):
            return place
    if subject.snapshot:
        found = await state.floor.query(key, FindQuotes(snapshot=subject.snapshot, quotes=(quote,)))
        return found.places[0]
    place = Locator(subject).locate(quote)
    return place if place and place.side == "new" else None


def _evidence(
    finding: OpenFinding, text: str, place: Place | None
) -> Literal["found", "echo", "absent", "none"]:
    if not text:
        return "none"
    if place is None:
        return "absent"
    unchanged = [(site.quote, None) for site in finding.sites if site.still_there]
    return "found" if adds_evidence(text, place, unchanged) else "echo"
