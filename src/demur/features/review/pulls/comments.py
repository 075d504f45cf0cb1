"""The visible text of the summary comment and of the threads.

All text is shortened first and then escaped as Markdown, because a later cut could end inside a code span
and turn an @name into a real mention. Whatever may describe the user's machine (a seat's error, a check's
output, a warning) is counted, not shown. The exception is the output of a failing test, which ran in the
sandbox; the names of home folders are removed from it.
"""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from demur.cases.report import spent
from demur.features.review import finding_report
from demur.features.review.followup.shared import SharedFinding
from demur.features.review.protocol.outcome import Claim, Position, Proof, Review, Suggestion, reaches
from demur.features.review.report import report
from demur.reports import markdown
from demur.reports.blocks import Block, Bullets, Paragraph, Section, Span, Text, View, literal, section, spans
from demur.text import counted, listed

Statement = TypeVar("Statement", Claim, Position)

MOST_LISTED = 20
HOW_TO_DISMISS = "If it is wrong, anyone with write access can reply `/demur dismiss REASON`."
_LENGTHS = (4000, 1000, 200, 40)
_HOME = re.compile(r"/(?:home|Users)/[^/\s]+")
_COMMAND = re.compile(r"^([ \t]*)(?=/[a-z])", re.IGNORECASE | re.MULTILINE)
_PLAIN_URL = re.compile(r"https?://[\w.:/#~%-]+", re.ASCII)


def write_markdown(blocks: Sequence[Block]) -> str:
    """Markdown in which no line starts as a command to demur or to GitLab does."""
    return _COMMAND.sub(r"\1\\", markdown.draw(blocks, 0, False))


def write_summary(
    review: Review,
    commit: str,
    findings: Sequence[SharedFinding],
    urls: Mapping[str, str],
    room: int,
) -> str:
    """The verdict and the list, in at most `room` characters. `urls` has each finding's thread, by key."""
    claims: dict[str, list[Claim]] = {"open": [], "fixed": [], "dismissed": []}
    for finding in findings:
        claims[finding.status].append(finding.claim)
    claims["open"] = sorted((claim for claim in review.claims if claim.is_open), key=finding_report.rank)
    pieces = []
    for status, listed_claims in claims.items():
        lines = [_list_item(claim, urls.get(claim.first or "")) for claim in listed_claims]
        pieces += [f"\n### {status.capitalize()}\n\n", *lines] if lines else []
    if review.suggestions:
        pieces.append(_fold_suggestions(review.suggestions))
    pieces += [f"\n{_describe(claim, room // 4)}" for claim in claims["open"] if claim.first not in urls]

    text = write_markdown(_verdict(review, commit))
    footer = write_markdown(
        [Paragraph(["The rest did not fit here. See ", literal(f"demur show {review.case}")])]
    )
    for piece in pieces:
        if len(text) + len(piece) + len(footer) >= room:
            return f"{text}\n{footer}"
        text += piece
    return text


def write_finding(claim: Claim, room: int) -> str:
    """The first comment of a finding's thread."""
    return f"{_describe(claim, room - len(HOW_TO_DISMISS) - 1)}\n{HOW_TO_DISMISS}"


def write_reply(finding: SharedFinding, commit: str, room: int) -> str:
    """The reply that says that a finding is fixed, dismissed, open again or more serious."""
    claim = finding.claim
    lead: list[str | Span] = [f"{claim.id} at commit ", literal(commit[:7])]
    if finding.status == "dismissed":
        return write_markdown([Paragraph([Span(f"{claim.id} is dismissed", "strong"), _reason(claim)])])
    if finding.status == "fixed":
        short = claim.model_copy(update={"rechecks": [_shortened(said, 1000) for said in claim.rechecks]})
        return write_markdown([Paragraph([*lead, " is closed."]), *finding_report.why_fixed(short)])
    return f"{write_markdown([Paragraph([*lead, ' is open:'])])}\n{write_finding(claim, room - 100)}"


def _reason(claim: Claim) -> str:
    return f": {_cut(claim.mark.reason, 500)}" if claim.mark and claim.mark.reason else "."


def _list_item(claim: Claim, url: str | None) -> str:
    short = claim.model_copy(update={"title": _cut(claim.title, 200)})
    words: list[str | Span] = [*spans(finding_report.one_line_summary(short))]
    if claim.marked == "dismissed":
        words.append(Span(_reason(claim)))
    elif claim.status == "contested":
        words.append(Span(", contested"))
    link = f" [thread]({url})" if url and _PLAIN_URL.fullmatch(url) else ""
    return f"{write_markdown([Bullets([words])]).rstrip()}{link}\n"


def _fold_suggestions(suggestions: Sequence[Suggestion]) -> str:
    short = (
        point.model_copy(update={"title": _cut(point.title, 200), "reason": _cut(point.reason, 500)})
        for point in suggestions
    )
    items = write_markdown([Bullets([finding_report.suggestion(point) for point in short])])
    title = f"{counted(len(suggestions), 'suggestion')}, which the verdict does not count"
    return f"\n<details>\n<summary>{title}</summary>\n\n{items}\n</details>\n"


def _verdict(review: Review, commit: str) -> list[Block]:
    headline = spans(report(review, View()).headline)
    seats = listed(
        [f"{reply.seat} ({reply.model})" if reply.model else reply.seat for reply in review.sealed]
    )
    read = f". {counted(len(review.coverage.read), 'file')} read; the panel was {_cut(seats, 500)}."
    lead: list[Block] = [Paragraph(["Commit ", literal(commit[:7]), read])]
    if excluded := review.coverage.excluded:
        names = [piece for file in excluded[:MOST_LISTED] for piece in (", ", literal(_cut(file, 200)))][1:]
        more = f" and {len(excluded) - MOST_LISTED:,} more" if excluded[MOST_LISTED:] else ""
        lead.append(Paragraph(["Excluded: ", *names, f"{more}."]))
    if review.checks:
        results = [f"{check.name} {check.result.replace('_', ' ')}" for check in review.checks]
        lead.append(Paragraph(_cut(f"Checks: {', '.join(results)}.", 1000)))
    if finding_report.is_theater(review):
        lead.append(
            Paragraph("No seat quoted evidence while checking the findings, so their agreement shows little.")
        )
    if not review.complete:
        lead += section("This review is incomplete", [Bullets(_gaps(review))])
    warned = f" Its full report has {counted(len(review.warnings), 'warning')}." if review.warnings else ""
    lead.append(Paragraph(["Case ", literal(review.case), f": {spent(review.usage)}.{warned}"]))
    notice: list[Block] = [Paragraph(Span(_cut(review.notice, 1000), "warn"))] if review.notice else []
    return [*notice, Section([f"demur {review.verdict.replace('_', ' ').upper()}: ", *headline], lead)]


def _gaps(review: Review) -> list[Text]:
    failed = dict.fromkeys((failure.seat, failure.cause.replace("_", " ")) for failure in review.failures)
    gaps: list[Text] = [
        *(f"Seat {seat} failed a turn ({cause})." for seat, cause in failed),
        *(f"Check {check.name} could not run." for check in review.checks if check.result == "could_not_run"),
    ]
    for skip in review.coverage.skipped:
        if not skip.harmless:
            gaps.append(["Not read: ", literal(_cut(skip.file, 200)), f" ({_cut(skip.reason, 200)})"])
    for claim in review.claims:
        if claim.status == "unsupported" and reaches(claim.severity, review.fail_on):
            gaps.append(["The quote of a claim about ", literal(_cut(claim.file, 200)), " was not found."])
    more = [f"And {len(gaps) - MOST_LISTED:,} more."] if gaps[MOST_LISTED:] else []
    return [*gaps[:MOST_LISTED], *more] or ["See the notice above."]


def _describe(claim: Claim, room: int) -> str:
    """Every text is cut to the same length, so that a long side cannot crowd out the other."""
    for length in _LENGTHS:
        update = {
            "title": _cut(claim.title, 300),
            "positions": tuple(_shortened(position, length) for position in claim.positions),
            "rechecks": tuple(_shortened(position, length) for position in claim.rechecks),
            "rerun": claim.rerun
            and claim.rerun.model_copy(update={"output": _output_tail(claim.rerun.output, length)}),
            "proof": claim.proof and _public_proof(claim.proof, length),
        }
        short = _shortened(claim, length).model_copy(update=update)
        describe = finding_report.disagreement if claim.status == "contested" else finding_report.finding
        shown = describe(short, View())
        text = write_markdown([shown])
        if len(text) <= room:
            return text
    return write_markdown(
        [Section(shown.title, [Paragraph("It is too long to show here. See the full report.")])]
    )


def _public_proof(proof: Proof, length: int) -> Proof:
    """The proof as it may be posted. Why a test could not run is left out, as it may describe the machine."""
    update = {
        "content": _cut(proof.content, length),
        "cause": _cut(_HOME.sub("~", proof.cause), length),
        "output": _output_tail(proof.output, length) if proof.result != "inconclusive" else "(not posted)",
        "base_output": "",
    }
    return proof.model_copy(update=update)


def _output_tail(output: str, length: int) -> str:
    output = _HOME.sub("~", output)
    return output if len(output) <= length else f"(shortened) … {output[-length:]}"


def _shortened(statement: Statement, length: int) -> Statement:
    place = statement.place and statement.place.model_copy(
        update={"excerpt": _cut(statement.place.excerpt, length)}
    )
    quote = statement.quote and _cut(statement.quote, length)
    return statement.model_copy(
        update={"reason": _cut(statement.reason, length), "quote": quote, "place": place}
    )


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]} … (shortened)"
