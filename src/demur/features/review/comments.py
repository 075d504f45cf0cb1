"""A review as GitHub takes it: one body, and comments on lines of the diff.

All text goes through `markdown`, and is shortened before that: a cut afterwards could end inside code and
bring a mention to life. A marker counts only as a text's first line, where no quoted text can stand.
Whatever may describe the user's machine (a seat's error, a check's output, a warning) is counted, not shown.
The exception is the output of a failing test, which ran in the sandbox; it loses the names of home folders.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple, TypeVar

from demur.cases.report import spent
from demur.features.review import finding_report
from demur.features.review.fingerprints import fingerprints
from demur.features.review.protocol.outcome import STANDING, Claim, Followed, Position, Proof, Review, reaches
from demur.features.review.report import report
from demur.reports import markdown
from demur.reports.blocks import Block, Bullets, Paragraph, Section, Span, Text, View, literal, section, spans
from demur.subjects.text.diff import FileChange, parse_diff
from demur.subjects.text.queries import Place
from demur.text import counted, listed

Said = TypeVar("Said", Claim, Position)

MOST_BYTES = 65_000
"""GitHub takes 65,536 characters in a body or a comment."""
MOST_COMMENTS = 50
"""GitHub names no limit, but times out on long reviews and counts each comment against the rate limit."""
MOST_LISTED = 20
_LENGTHS = (4000, 1000, 200, 40)
_HOME = re.compile(r"/(?:home|Users)/[^/\s]+")
_MARKER = re.compile(r"<!-- demur state=([\w-]*) review=(\w*) findings=([\w,]*) -->")


class Marker(NamedTuple):
    state: str = ""
    """The verdict, and whether it was complete."""
    review: str = ""
    """A digest of the commit, the state and every finding."""
    findings: Sequence[str] = ()
    """The fingerprints of those that this text shows."""

    @classmethod
    def of(cls, text: str | None) -> "Marker":
        found = _MARKER.match(text or "")
        return cls(found[1], found[2], found[3].split(",")) if found else cls()

    def above(self, text: str) -> str:
        findings = ",".join(self.findings)
        return f"<!-- demur state={self.state} review={self.review} findings={findings} -->\n\n{text}"


class Draft(NamedTuple):
    body: str
    comments: Sequence[Mapping[str, object]]
    new: int
    """How many findings had not been posted before."""


def draft(review: Review, commit: str, diff: str, posted: Collection[str], *, inline: bool = True) -> Draft:
    prints = fingerprints((*review.claims, *review.dismissed))
    live = [claim for claim in review.claims if claim.status in (*STANDING, "contested")]
    live.sort(key=finding_report.rank)
    new = [claim for claim in live if prints[claim.id] not in posted]
    changes = parse_diff(diff) if inline else []
    comments: list[Mapping[str, object]] = []
    rest = []
    for claim in new:
        if len(comments) < MOST_COMMENTS and (anchor := _anchor(claim.place, changes)):
            comments.append({**anchor, "body": Marker(findings=[prints[claim.id]]).above(_finding(claim))})
        else:
            rest.append(claim)
    state = review.verdict + ("" if review.complete else "-incomplete")
    failing = finding_report.still_failing(review)
    names = [*sorted(prints[each.id] for each in live), *(f"{each.case}/{each.id}" for each in failing)]
    digest = sha256(" ".join([commit, state, *names]).encode()).hexdigest()
    counts = (len(comments), "on the diff"), (len(rest), "below"), (len(live) - len(new), "posted earlier")
    body = _drawn(_summary(review, commit, [f"{number} {where}" for number, where in counts if number]))
    # Kept for the marker's fixed part, and for the count of what does not fit.
    room, shown = MOST_BYTES - len(body.encode()) - 500, []
    left = 0
    for text in map(_failing, failing):
        if (size := len(text.encode()) + 1) <= room - MOST_BYTES // 2:
            body, room = f"{body}\n{text}", room - size
        else:
            left += 1
    for claim in rest:
        text = _finding(claim)
        if (size := len(f"\n{text},{prints[claim.id]}".encode())) <= room:
            body, room = f"{body}\n{text}", room - size
            shown.append(prints[claim.id])
    if left := left + len(rest) - len(shown):
        more = f"{counted(left, 'more finding')} did not fit here. See them with "
        body += "\n" + _drawn([Paragraph([more, literal(f"demur show {review.case}")])])
    return Draft(Marker(state, digest[:32], shown).above(body), comments, len(new))


def _anchor(place: Place | None, changes: Sequence[FileChange]) -> dict[str, object] | None:
    """GitHub refuses the whole review unless both ends of every comment are in one hunk."""
    if place is None or place.line is None:
        return None
    first, last, old = place.line, place.end_line or place.line, place.side == "old"
    named = [each for each in changes if each.path == place.file]
    for change in named or [each for each in changes if old and each.old_path == place.file]:
        for hunk in change.hunks:
            lines = {
                line.old if old else line.new: line
                for line in hunk.lines
                if line.marker != ("+" if old else "-")
            }
            if first in lines and last in lines:
                # An unchanged line is addressed on the right, also in a quote of the old side.
                start, end = (
                    (line.old, "LEFT") if line.marker == "-" else (line.new, "RIGHT")
                    for line in (lines[first], lines[last])
                )
                span = {"start_line": start[0], "start_side": start[1]} if first < last else {}
                return {"path": change.path, "line": end[0], "side": end[1], **span}
    return None


def _summary(review: Review, commit: str, counts: list[str]) -> list[Block]:
    headline = spans(report(review, View()).headline)
    seats = listed([f"{each.seat} ({each.model})" if each.model else each.seat for each in review.sealed])
    read = f". {counted(len(review.coverage.read), 'file')} read; the panel was {_cut(seats, 500)}."
    lead: list[Block] = [Paragraph(["Commit ", literal(commit[:7]), read])]
    if counts:
        lead.append(Paragraph(f"Findings: {', '.join(counts)}."))
    if review.checks:
        results = [f"{check.name} {check.result.replace('_', ' ')}" for check in review.checks]
        lead.append(Paragraph(_cut(f"Checks: {', '.join(results)}.", 1000)))
    if finding_report.is_theater(review):
        lead.append(Paragraph("No response brought evidence of its own, so give the debate no weight."))
    if not review.complete:
        lead += section("This review is incomplete", [Bullets(_gaps(review))])
    warned = f" Its full report has {counted(len(review.warnings), 'warning')}." if review.warnings else ""
    lead.append(Paragraph(["Case ", literal(review.case), f": {spent(review.usage)}.{warned}"]))
    notice: list[Block] = [Paragraph(Span(_cut(review.notice, 1000), "warn"))] if review.notice else []
    return [*notice, Section([f"demur {review.verdict.replace('_', ' ').upper()}: ", *headline], lead)]


def _gaps(review: Review) -> list[Text]:
    failed = dict.fromkeys((each.seat, each.cause.replace("_", " ")) for each in review.failures)
    gaps: list[Text] = [
        *(f"Seat {seat} failed a turn ({cause})." for seat, cause in failed),
        *(f"Check {each.name} could not run." for each in review.checks if each.result == "could_not_run"),
    ]
    for skip in review.coverage.skipped:
        if not skip.harmless:
            gaps.append(["Not read: ", literal(_cut(skip.file, 200)), f" ({_cut(skip.reason, 200)})"])
    for claim in review.claims:
        if claim.status == "unsupported" and reaches(claim.severity, review.fail_on):
            gaps.append(["The quote of a claim about ", literal(_cut(claim.file, 200)), " was not found."])
    for each in finding_report.unsettled(review):
        gaps.append(
            ["The test of a finding in ", literal(_cut(each.file, 200)), " settled nothing this time."]
        )
    more = [f"And {len(gaps) - MOST_LISTED:,} more."] if gaps[MOST_LISTED:] else []
    return [*gaps[:MOST_LISTED], *more] or ["See the notice above."]


def _finding(claim: Claim) -> str:
    """Every text is cut to the same length, so that a long side cannot crowd out the other."""
    for length in _LENGTHS:
        update = {
            "title": _cut(claim.title, 300),
            "positions": tuple(_shortened(each, length) for each in claim.positions),
            "proof": claim.proof and _posted(claim.proof, length),
        }
        short = _shortened(claim, length).model_copy(update=update)
        shown = (finding_report.disagreement if claim.status == "contested" else finding_report.finding)(
            short, View()
        )
        if len((text := _drawn([shown])).encode()) <= MOST_BYTES // 2:
            return text
    return _drawn([Section(shown.title, [Paragraph("It is too long to show here. See the full report.")])])


def _failing(finding: Followed) -> str:
    length = _LENGTHS[0]
    update = {
        "title": _cut(finding.title, 300),
        "proof": finding.proof and _posted(finding.proof, length),
        "rerun": finding.rerun
        and finding.rerun.model_copy(update={"output": _end(finding.rerun.output, length)}),
    }
    return _drawn([finding_report.failing(finding.model_copy(update=update), View())])


def _posted(proof: Proof, length: int) -> Proof:
    """What kept a test from running is likely to be about the machine."""
    update = {
        "content": _cut(proof.content, length),
        "cause": _cut(_HOME.sub("~", proof.cause), length),
        "output": _end(proof.output, length) if proof.result != "inconclusive" else "(not posted)",
        "base_output": "",
    }
    return proof.model_copy(update=update)


def _end(output: str, length: int) -> str:
    output = _HOME.sub("~", output)
    return output if len(output) <= length else f"(shortened) … {output[-length:]}"


def _shortened(said: Said, length: int) -> Said:
    place = said.place and said.place.model_copy(update={"excerpt": _cut(said.place.excerpt, length)})
    quote = said.quote and _cut(said.quote, length)
    return said.model_copy(update={"reason": _cut(said.reason, length), "quote": quote, "place": place})


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]} … (shortened)"


def _drawn(blocks: Sequence[Block]) -> str:
    return markdown.draw(blocks, 0, False)
