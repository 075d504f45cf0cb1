"""One finding as report blocks: what goes wrong, where, how to fix it, and what each seat said.

A found quote shows that the text exists, not that the claim is right, so nothing here says more.
A test's command is drawn as code to read, never as a line for the reader's shell, since a model wrote it.
"""

import shlex
from collections.abc import Sequence

from demur.features.review.protocol.outcome import (
    SEVERITIES,
    Claim,
    Dropped,
    Followed,
    Position,
    Proof,
    Review,
    Severity,
    Suggestion,
    reaches,
)
from demur.reports.blocks import Block, Code, Paragraph, Section, Sides, Span, Text, Tone, View, literal
from demur.reports.locations import excerpt, file_line, where
from demur.reports.text import one_line
from demur.text import counted, listed

LAST_LINES = 20

_TONES: dict[Severity, Tone] = {"blocker": "bad", "major": "warn", "minor": "quiet"}
_VERBS = {
    "claim": "claims",
    "agree": "agrees",
    "dispute": "disputes",
    "unsure": "is unsure",
    "maintain": "maintains",
    "revise": "revises",
    "withdraw": "withdraws",
    "fixed": "says that it is fixed",
    "open": "says that it is not fixed",
}
_FATES = {
    "raised_again": "Still there: raised again",
    "not_raised": "Its quoted code is still there, but nobody raised it",
    "code_gone": "Its quoted code is gone",
    "not_read": "Not in this subject, or not read by every seat",
    "fixed": "Fixed: its test now passes",
    "still_there": "Still there: its test still fails",
}


def rank(claim: Claim) -> tuple[bool, int]:
    """A sort key: reproduced findings first, and then the most serious."""
    return not claim.reproduced, SEVERITIES.index(claim.severity)


def heading(claim: Claim) -> Text:
    return _title(claim.id, claim.severity, claim.title)


def one_line_summary(claim: Claim) -> Text:
    return [*_title(claim.id, claim.severity, claim.title), " (", file_line(claim.file, claim.line), ")"]


def finding(claim: Claim, view: View) -> Section:
    """A finding that nobody disputes. Plain agreement is one line; any doubt is shown in full."""
    revisions = [position.reason for position in claim.positions if position.stance == "revise"]
    reason = revisions[-1] if revisions and claim.is_open else claim.reason
    blocks = [*_place(claim), Paragraph(reason), *_rule(claim)]
    for position in claim.positions:
        differs = position.severity not in (None, claim.severity)
        if _was_merged(position, claim):
            blocks += _merged(position, claim, view)
        elif position.reason == reason:
            blocks += [Paragraph(f"{position.seat} rated it {position.severity}.")] if differs else []
        elif view.everything or differs or position.stance not in ("claim", "agree"):
            blocks += _said(position)
        elif position.place and _adds_place(position, claim):
            is_author = position.seat in claim.raised_by
            blocks += [Paragraph(["See also ", *where(position.place)])] if is_author else _said(position)
    blocks += [*_fix(claim), *attempt(claim.proof, view), *_rechecks(claim, view), *_standing(claim)]
    return Section(heading(claim), blocks)


def disagreement(claim: Claim, view: View) -> Section:
    """A contested finding, with both sides in their own words."""
    against = [position for position in claim.positions if _is_against(position)]
    others = [position for position in claim.positions if position not in against]
    held = [position for position in others if position.stance not in ("unsure", "withdraw")]
    rest = [position for position in others if position not in held]
    sides = Sides(
        Section("For", describe_positions(held) or [Paragraph(claim.reason)]),
        Section("Against", describe_positions(against)),
    )
    titles = [
        _merged(position, claim, view)[0] for position in claim.positions if _was_merged(position, claim)
    ]
    blocks = [*_place(claim), *_rule(claim), *titles, sides, *describe_positions(rest), *_fix(claim)]
    blocks += [*attempt(claim.proof, view), *_rechecks(claim, view), *_standing(claim)]
    return Section(heading(claim), blocks)


def fixed(claim: Claim, view: View) -> Section:
    """A finding that this review closed, with the evidence."""
    blocks: list[Block] = [Paragraph(file_line(claim.file, claim.line))]
    blocks += [Paragraph(claim.reason), *describe_positions(claim.rechecks)] if view.everything else []
    return Section(heading(claim), [*blocks, *why_fixed(claim)])


def why_fixed(claim: Claim) -> list[Block]:
    if claim.rerun and claim.rerun.result == "fixed":
        return [Paragraph([Span("Fixed:", "good"), " its test now passes."])]
    seats = listed([answer.seat for answer in claim.rechecks])
    reason = claim.rechecks[0].reason if claim.rechecks else ""
    return [Paragraph([Span(f"Fixed, as checked by {seats}:", "good"), f" {reason}"])]


def suggestion(point: Suggestion) -> Text:
    return [
        file_line(point.file, point.line),
        " ",
        Span(_squeezed(point.title).rstrip("."), "strong"),
        f". {point.reason}",
    ]


def dropped(claim: Dropped) -> Section:
    status = f"Raised by {claim.seat}, who dropped it when its quote was not found."
    blocks: list[Block] = [
        Paragraph(literal(claim.file)),
        Code(claim.quote),
        Paragraph(claim.reason),
        Paragraph(Span(status, "quiet")),
    ]
    return Section(_title("", claim.severity, claim.title), blocks)


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _title(name: str, severity: Severity, title: str) -> list[str | Span]:
    return [f"{name} ", Span(f"{severity}:", _TONES[severity]), f" {_squeezed(title)}"]


def _place(claim: Claim) -> list[Block]:
    if claim.place is None:
        return [Paragraph(file_line(claim.file, claim.line)), Code(claim.quote, claim.line)]
    return [Paragraph(where(claim.place)), excerpt(claim.place)]


def _rule(claim: Claim) -> list[Block]:
    return [Paragraph([Span("The project's rule:", "strong"), f" {claim.rule}"])] if claim.rule else []


def _fix(claim: Claim) -> list[Block]:
    return [Paragraph([Span("Fix:", "strong"), f" {claim.fix}"])] if claim.fix and claim.is_open else []


def _adds_place(position: Position, claim: Claim) -> bool:
    """Whether an examiner agreed and found code that nobody before it had quoted."""
    if not (position.stance == "agree" and position.evidence == "found" and position.place):
        return False
    before = claim.positions[: claim.positions.index(position)]
    authors = [said for said in claim.positions if said.stance == "claim"]
    quoted = [claim.place, *(said.place for said in (*authors, *before))]
    return not any(map(position.place.overlaps, quoted))


def _is_against(position: Position) -> bool:
    rates_otherwise = position.stance == "agree" and position.severity is not None
    return position.stance == "dispute" or rates_otherwise


def _was_merged(position: Position, claim: Claim) -> bool:
    """Whether this is another author's claim under its own title, which merging must not hide."""
    return position.stance == "claim" and position.title not in (None, claim.title)


def _merged(position: Position, claim: Claim, view: View) -> list[Block]:
    """Its title and place, and its reason too unless it is about the same lines at the same severity."""
    title = _squeezed(position.title or "")
    differs = position.severity != claim.severity
    lead = Span(f"{position.seat} calls it{f' {position.severity}' if differs else ''}:", "strong")
    if position.place is None or position.place.overlaps(claim.place):
        in_full = view.everything or differs
        return [Paragraph([lead, f" {title}"]), *([Paragraph(position.reason)] if in_full else [])]
    return [Paragraph([lead, f" {title}, at ", *where(position.place)]), Paragraph(position.reason)]


def _rechecks(claim: Claim, view: View) -> list[Block]:
    """Why an earlier finding is still open. Seats that say the same are shown once."""
    if claim.rerun and claim.rerun.result == "still_there":
        return [Paragraph(Span("Its test still fails.", "bad")), *_output(claim.rerun.output, view)]
    by_stance = {answer.stance: answer for answer in reversed(claim.rechecks)}
    return describe_positions(claim.rechecks if view.everything else list(by_stance.values()))


def _standing(claim: Claim) -> list[Block]:
    blocks: list[Block] = [Paragraph(Span(_status(claim), "quiet"))]
    if claim.mark:
        note = " (it counts until a review has rechecked it)" if claim.marked == "fixed" else ""
        reason = f": {claim.mark.reason}" if claim.mark.reason else "."
        blocks.append(Paragraph(Span(f"Marked {claim.marked}{note}{reason}", "strong")))
    return blocks


def _status(claim: Claim) -> str:
    def seats(stance: str, *, with_evidence: bool = False) -> str:
        said = [position for position in claim.positions if position.stance == stance]
        names = (position.seat for position in said if position.evidence == "found" or not with_evidence)
        return listed(list(dict.fromkeys(names)))

    raised = f"Raised by {listed(claim.raised_by)}"
    denied = any(position.stance == "dispute" and not position.severity_only for position in claim.positions)
    match claim.status:
        case "independent":
            return f"{raised} independently."
        case "confirmed":
            return f"{raised}; confirmed by {seats('agree', with_evidence=True) or 'another seat'}."
        case "unchallenged" if seats("agree"):
            return f"{raised}; {seats('agree')} agreed, but quoted no further evidence."
        case "unchallenged":
            return f"{raised}; no other seat confirmed it."
        case "contested" if denied:
            return f"{raised}; disputed by {seats('dispute')}, and not settled."
        case "contested":
            return f"{raised}; the seats disagree on its severity."
        case "withdrawn":
            return f"{raised}; withdrawn after a dispute."
        case "unsupported":
            return f"{raised}; unsupported: its quote was not found."


def describe_positions(positions: Sequence[Position]) -> list[Block]:
    return [block for position in positions for block in _said(position)]


def _said(position: Position) -> list[Block]:
    verb = "disputes only the severity" if position.severity_only else _VERBS[position.stance]
    severity = f" ({position.severity})" if position.severity else ""
    words = Paragraph([Span(f"{position.seat} {verb}{severity}:", "strong"), f" {position.reason}"])
    if position.stance == "claim":
        return [words]
    if position.evidence == "found" and position.place:
        return [words, Paragraph(where(position.place)), excerpt(position.place)]
    if position.stance == "open":
        return [words]
    note = {
        "found": "Quote found:",
        "echo": f"{position.seat} quoted only the text that the finding already quotes.",
        "absent": f"{position.seat} quoted text that was not found:",
        "none": f"{position.seat} quoted no evidence for this.",
    }[position.evidence]
    quoted = [Code(position.quote)] if position.quote and note.endswith(":") else []
    return [words, Paragraph(Span(note, "quiet")), *quoted]


def command(proof: Proof) -> str:
    return one_line(shlex.join(proof.command))


def result(proof: Proof) -> tuple[str, str]:
    """A test's result in a word or two, and what it means."""
    if proof.result == "reproduced":
        return "Reproduced:", f"a test by {proof.seat} passes before the change and fails with it."
    caveat = "That does not refute the claim."
    if proof.result == "not_reproduced":
        return "Not reproduced:", f"a test by {proof.seat} passes with the change. {caveat}"
    cause = f" ({proof.cause.strip().rstrip('.')})" if proof.cause.strip() else ""
    return "Inconclusive:", f"a test by {proof.seat} settled nothing{cause}. {caveat}"


def attempt(proof: Proof | None, view: View) -> list[Block]:
    """A seat's test and what it showed. Only one that reproduced the fault is shown unfolded."""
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


def _test(proof: Proof, output: str, view: View) -> list[Block]:
    return [
        Paragraph([Span("Test ", "quiet"), literal(proof.file), Span(":", "quiet")]),
        Code(proof.content.rstrip("\r\n")),
        Paragraph(Span("Command:", "quiet")),
        Code(command(proof)),
        *_output(output, view),
    ]


def _output(output: str, view: View) -> list[Block]:
    if not output.strip():
        return [Paragraph(Span("No output.", "quiet"))]
    lines = output.rstrip().split("\n")
    blocks: list[Block] = [Paragraph(Span("Output:", "quiet"))]
    if earlier := lines[:-LAST_LINES]:
        summary = Span(f"{counted(len(earlier), 'earlier line')}, then:", "quiet")
        blocks.append(view.fold(summary, [Code("\n".join(earlier))]))
    return [*blocks, Code("\n".join(lines[-LAST_LINES:]))]


def is_theater(review: Review) -> bool:
    """Whether to warn that the debate had no evidence. Beside a reproduced finding, that would mislead."""
    return review.theater and not any(claim.reproduced for claim in review.claims)


# A review that was stored in format 1 before branches had a list of findings says only this of earlier ones.


def still_failing(review: Review) -> list[Followed]:
    return _rerun(review, "still_there")


def unsettled(review: Review) -> list[Followed]:
    """Earlier findings that count, and whose tests gave no answer this time."""
    return [old for old in _rerun(review, "inconclusive") if reaches(old.severity, review.fail_on)]


def _rerun(review: Review, outcome: str) -> list[Followed]:
    dismissed = {claim.id for claim in review.dismissed}
    counted_ones = [old for old in review.earlier if not (old.dismissed or old.claim in dismissed)]
    found = [old for old in counted_ones if old.rerun and old.rerun.result == outcome]
    return sorted(found, key=lambda old: SEVERITIES.index(old.severity))


def failing(old: Followed, view: View) -> Section:
    """The title opens with no id, since that id may be another claim's in this review."""
    again = f" It was raised again as {old.claim}." if old.claim else ""
    said = f" it reproduced {old.id} of case {old.case}, and was run again.{again}"
    blocks: list[Block] = [
        Paragraph(file_line(old.file, old.line)),
        Paragraph([Span("Its test still fails:", "bad"), said]),
    ]
    if old.proof and old.rerun:
        blocks += _test(old.proof, old.rerun.output, view)
    return Section(f"Earlier {old.severity}: {_squeezed(old.title)}", blocks)


def followed(old: Followed) -> Text:
    fate = _FATES[old.fate] + (f" as {old.claim}" if old.claim else "")
    if old.rerun and old.rerun.result == "inconclusive":
        fate += ". Its test settled nothing this time"
        fate += f" ({old.rerun.cause})" if old.rerun.cause else ""
    elif old.rerun:
        fate = _FATES[old.rerun.result]
    marked = f", marked {old.mark.mark}" if old.mark else ""
    name = f"{old.id} of case {old.case}{marked}: {_squeezed(old.title)} ("
    return [name, file_line(old.file, old.line), "). ", Span(f"{fate}.", "strong")]
