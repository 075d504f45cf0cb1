"""One claim of a review, with what each seat said about it in its own words.

A found quote shows that the text exists, not that the claim is right, so nothing here says more. A
test's command is drawn as code to read, never as a line for the reader's shell, since a model wrote it.
"""

import shlex
from collections.abc import Sequence

from demur.cases.outcome import Mark
from demur.features.review.protocol.outcome import (
    SEVERITIES,
    Claim,
    Dropped,
    Followed,
    Position,
    Proof,
    Review,
    Severity,
    reaches,
)
from demur.reports.blocks import Block, Code, Paragraph, Section, Sides, Span, Text, Tone, View, literal
from demur.reports.locations import excerpt, file_line, where
from demur.reports.text import one_line
from demur.text import counted, listed

LAST_LINES = 20


def rank(claim: Claim) -> tuple[bool, int]:
    """Reproduced first, and then the gravest."""
    return not claim.reproduced, SEVERITIES.index(claim.severity)


def still_failing(review: Review) -> list[Followed]:
    return _rerun(review, "still_there")


def unsettled(review: Review) -> list[Followed]:
    """Earlier findings that count, and whose tests gave no answer this time."""
    return [each for each in _rerun(review, "inconclusive") if reaches(each.severity, review.fail_on)]


def command(proof: Proof) -> str:
    return one_line(shlex.join(proof.command))


def result(proof: Proof) -> tuple[str, str]:
    """The result in a word or two, and what it means."""
    if proof.result == "reproduced":
        return "Reproduced:", f"a test by {proof.seat} passes before the change and fails with it."
    caveat = "That does not refute the claim."
    if proof.result == "not_reproduced":
        return "Not reproduced:", f"a test by {proof.seat} passes with the change. {caveat}"
    cause = f" ({proof.cause.strip().rstrip('.')})" if proof.cause.strip() else ""
    return "Inconclusive:", f"a test by {proof.seat} settled nothing{cause}. {caveat}"


def attempt(proof: Proof | None, view: View) -> list[Block]:
    if proof is None:
        return []
    word, meaning = result(proof)
    shown = _test(proof, proof.output, view)
    if proof.base_output.strip():
        shown.append(view.fold(Span("Its output before the change.", "quiet"), [Code(proof.base_output)]))
    if proof.result == "reproduced":
        return [Paragraph([Span(word, "bad"), f" {meaning}"]), *shown]
    folded = view.fold(Span("The test, its command and its output.", "quiet"), shown)
    return [Paragraph([Span(word, "strong"), f" {meaning}"]), folded]


def is_theater(review: Review) -> bool:
    """Whether to say so. Beside a finding that a test reproduced, it would read as doubt about that."""
    return review.theater and not any(claim.reproduced for claim in review.claims)


def failing(finding: Followed, view: View) -> Section:
    """The title opens with no id, since that id may be another claim's in this review."""
    again = f" It was raised again as {finding.claim}." if finding.claim else ""
    said = f" it reproduced {finding.id} of case {finding.case}, and was run again.{again}"
    blocks: list[Block] = [
        Paragraph(file_line(finding.file, finding.line)),
        Paragraph([Span("Its test still fails:", "bad"), said]),
    ]
    if finding.proof and finding.rerun:
        blocks += _test(finding.proof, finding.rerun.output, view)
    return Section(f"Earlier {finding.severity}: {' '.join(finding.title.split())}", blocks)


def _rerun(review: Review, outcome: str) -> list[Followed]:
    dismissed = {claim.id for claim in review.dismissed}
    found = [
        each
        for each in review.earlier
        if each.rerun and each.rerun.result == outcome and not (each.dismissed or each.claim in dismissed)
    ]
    return sorted(found, key=lambda each: SEVERITIES.index(each.severity))


def _test(proof: Proof, output: str, view: View) -> list[Block]:
    blocks: list[Block] = [
        Paragraph([Span("Test ", "quiet"), literal(proof.file), Span(":", "quiet")]),
        Code(proof.content.rstrip("\r\n")),
        Paragraph(Span("Command:", "quiet")),
        Code(command(proof)),
    ]
    if not output.strip():
        return [*blocks, Paragraph(Span("No output.", "quiet"))]
    lines = output.rstrip().split("\n")
    blocks.append(Paragraph(Span("Output:", "quiet")))
    if earlier := lines[:-LAST_LINES]:
        summary = Span(f"{counted(len(earlier), 'earlier line')}, then:", "quiet")
        blocks.append(view.fold(summary, [Code("\n".join(earlier))]))
    return [*blocks, Code("\n".join(lines[-LAST_LINES:]))]


_TONES: dict[Severity, Tone] = {"blocker": "bad", "major": "warn", "minor": "quiet"}
_FATES = {
    "raised_again": "Still there: raised again",
    "not_raised": "Its quoted code is still there, but nobody raised it",
    "code_gone": "Its quoted code is gone",
    "not_read": "Not in this subject, or not read by every seat",
    "fixed": "Fixed: its test now passes",
    "still_there": "Still there: its test still fails",
}
_VERBS = {
    "claim": "claims",
    "agree": "agrees",
    "dispute": "disputes",
    "unsure": "is unsure",
    "maintain": "maintains",
    "revise": "revises",
    "withdraw": "withdraws",
}


def finding(claim: Claim, view: View) -> Section:
    """Agreement is summed up in the status; any doubt, revision or other severity is shown in full."""
    blocks = [*_opening(claim), Paragraph(claim.reason), *attempt(claim.proof, view)]
    for position in claim.positions:
        differs = position.severity not in (None, claim.severity)
        told = position.stance == "claim" and position.reason == claim.reason
        if _was_merged_from_elsewhere(position, claim):
            blocks += _merged(position, claim, view)
        elif told and differs:
            blocks.append(Paragraph(f"{position.seat} raised it as {position.severity}."))
        elif not told and (view.everything or differs or position.stance not in ("claim", "agree")):
            blocks += _said(position)
    return Section(_title(claim.id, claim.severity, claim.title), blocks)


def _was_merged_from_elsewhere(position: Position, claim: Claim) -> bool:
    """Whether this is another author's claim with its own title or lines, which merging must not hide."""
    if position.stance != "claim" or position.title is None:
        return False
    return (position.title, position.place) != (claim.title, claim.place)


def _merged(position: Position, claim: Claim, view: View) -> list[Block]:
    """Its title and place, and its reason too unless it is about the same lines at the same severity."""
    title = " ".join((position.title or "").split())
    lead = Span(f"{position.seat} raised it as ({position.severity}):", "strong")
    if position.place is None or position.place.overlaps(claim.place):
        in_full = view.everything or position.severity != claim.severity
        return [Paragraph([lead, f" {title}"]), *([Paragraph(position.reason)] if in_full else [])]
    return [Paragraph([lead, f" {title}, at ", *where(position.place)]), Paragraph(position.reason)]


def disagreement(claim: Claim, view: View) -> Section:
    held = [each for each in claim.positions if each.stance in ("claim", "agree", "maintain", "revise")]
    against = [each for each in claim.positions if each.stance == "dispute" or _rates_otherwise(each)]
    held = [each for each in held if each not in against]
    rest = [each for each in claim.positions if each.stance in ("unsure", "withdraw")]
    sides = Sides(
        Section("For", _all_said(held) or [Paragraph(claim.reason)]), Section("Against", _all_said(against))
    )
    merged = [each for each in claim.positions if _was_merged_from_elsewhere(each, claim)]
    titles = [_merged(position, claim, view)[0] for position in merged]
    blocks = [*_opening(claim), *titles, *attempt(claim.proof, view), sides, *_all_said(rest)]
    return Section(_title(claim.id, claim.severity, claim.title), blocks)


def _rates_otherwise(position: Position) -> bool:
    return position.stance == "agree" and position.severity is not None


def dropped(claim: Dropped) -> Section:
    status = f"Raised by {claim.seat}, who dropped it when its quote was not found."
    blocks: list[Block] = [
        Paragraph(literal(claim.file)),
        Paragraph(Span(status, "quiet")),
        Code(claim.quote),
        Paragraph(claim.reason),
    ]
    return Section(_title("", claim.severity, claim.title), blocks)


def followed(finding: Followed, last: str | None, now: Claim | None) -> Text:
    fate = _FATES[finding.fate]
    if finding.fate == "not_raised" and finding.edited:
        fate = "Its code was edited, and nobody raised it"
    if now:
        aside = "dismissed" if now.marked == "dismissed" else "withdrawn" if now.status == "withdrawn" else ""
        fate += f" as {now.id}" + (f", which is {aside}" if aside else "")
    if rerun := finding.rerun:
        if rerun.result == "inconclusive":
            cause = f" ({rerun.cause.strip().rstrip('.')})" if rerun.cause.strip() else ""
            fate += f". Its test settled nothing this time{cause}"
        elif finding.fate == "raised_again":
            tested = _FATES[rerun.result]
            fate = f"{tested}. A seat raised it again" + fate.removeprefix(_FATES["raised_again"])
        else:
            fate = _FATES[rerun.result]
    origin = "" if finding.case == last else f" of case {finding.case}"
    marked = f", marked {finding.mark.mark}" if finding.mark else ""
    return [
        f"{finding.id}{origin}{marked}: {' '.join(finding.title.split())} (",
        file_line(finding.file, finding.line),
        "). ",
        Span(f"{fate}.", "strong"),
    ]


def _title(name: str, severity: Severity, title: str) -> Text:
    return [f"{name} ", Span(f"{severity}:", _TONES[severity]), " " + " ".join(title.split())]


def _opening(claim: Claim) -> list[Block]:
    place = claim.place
    return [
        Paragraph(where(place) if place else file_line(claim.file, claim.line)),
        Paragraph(Span(_status(claim), "quiet")),
        *([Paragraph(Span(_marked(claim.mark), "strong"))] if claim.mark else []),
        excerpt(place) if place else Code(claim.quote, claim.line),
    ]


def _marked(mark: Mark) -> str:
    counts = " (it counts until a review no longer finds it)" if mark.mark == "fixed" else ""
    return f"Marked {mark.mark}{counts}" + (f": {mark.reason}" if mark.reason else ".")


def _status(claim: Claim) -> str:
    def seats(stance: str, *, with_evidence: bool = False) -> str:
        chosen = [each for each in claim.positions if each.stance == stance]
        return listed(
            list({each.seat: 0 for each in chosen if each.evidence == "found" or not with_evidence})
        )

    raised = f"Raised by {listed(claim.raised_by)}"
    if claim.marked == "dismissed" and claim.first and not any(each.round for each in claim.positions):
        return f"{raised}; not cross-examined. It repeats {claim.first}."
    agreed = f"{seats('agree')} agreed, with no evidence" if seats("agree") else "no other seat confirmed it"
    confirmers = seats("agree", with_evidence=True) or "another seat"
    disputers = seats("dispute") or "another seat"
    denied = any(each.stance == "dispute" and not each.severity_only for each in claim.positions)
    contest = f"disputed by {disputers}, and not settled" if denied else "the seats disagree on its severity"
    return {
        "independent": f"{raised} independently. Quote found.",
        "confirmed": f"{raised}; confirmed by {confirmers}. Quote found.",
        "unchallenged": f"{raised}; {agreed}. Quote found.",
        "contested": f"{raised}; {contest}. Quote found.",
        "withdrawn": f"{raised}; withdrawn after a dispute.",
        "unsupported": f"{raised}; unsupported: its quote was not found.",
    }[claim.status]


def _all_said(positions: Sequence[Position]) -> list[Block]:
    return [block for position in positions for block in _said(position)]


def _said(position: Position) -> list[Block]:
    verb = "disputes only the severity" if position.severity_only else _VERBS[position.stance]
    weight = f" ({position.severity})" if position.severity else ""
    words = Paragraph([Span(f"{position.seat} {verb}{weight}:", "strong"), f" {position.reason}"])
    if position.stance == "claim":
        return [words]
    if position.evidence == "found" and position.place:
        return [
            words,
            Paragraph([Span("Quote found at ", "quiet"), *where(position.place)]),
            excerpt(position.place),
        ]
    note = {
        "found": "Quote found:",
        "echo": "Its quote only repeats the claim's.",
        "absent": "Its quote was not found:",
        "none": "It gave no quote.",
    }[position.evidence]
    quoted = [Code(position.quote)] if position.quote and note.endswith(":") else []
    return [words, Paragraph(Span(note, "quiet")), *quoted]
