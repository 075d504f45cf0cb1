"""Reviewing a pull request, and posting the review on it as one body and inline comments.

What has been posted is read from the forge each time, so a rerun on another machine repeats nothing either.
A marker counts only as a text's first line, where no quoted text can stand.

All text is shortened first and then escaped as Markdown, because a later cut could end inside a code span
and turn an @name into a real mention. Whatever may describe the user's machine (a seat's error, a check's
output, a warning) is counted, not shown. The exception is the output of a failing test, which ran in the
sandbox; the names of home folders are removed from it.
"""

import asyncio
import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from demur.cases.project import Project
from demur.cases.report import spent
from demur.errors import DemurError, Stopped
from demur.features.review import finding_report
from demur.features.review.fingerprints import fingerprints
from demur.features.review.protocol.outcome import STANDING, Claim, Followed, Position, Proof, Review, reaches
from demur.features.review.report import report
from demur.forges.forge import (
    Anchor,
    AnchorRefusedError,
    Change,
    Comment,
    Forge,
    ForgeError,
    Line,
    NoAnswerError,
    Notify,
    find_forge,
)
from demur.reports import markdown
from demur.reports.blocks import Block, Bullets, Paragraph, Section, Span, Text, View, literal, section, spans
from demur.subjects.repo.compare import diff_between, subject_from_change
from demur.subjects.repo.freeze import Selection
from demur.subjects.repo.repository import Repository
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.diff import FileChange, parse_diff
from demur.subjects.text.masking.api import mask
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Snapshot, Subject
from demur.system.environment import secret_values
from demur.system.git import GitError, printable
from demur.text import counted, listed

LOOKS_AFTER_NO_ANSWER = 3
PAUSE = 1.0
Statement = TypeVar("Statement", Claim, Position)

MOST_BYTES = 65_000
"""GitHub takes 65,536 characters in a body or a comment."""
MOST_COMMENTS = 50
"""GitHub names no limit, but times out on long reviews and counts each comment against the rate limit."""
MOST_LISTED = 20
_LENGTHS = (4000, 1000, 200, 40)
_HOME = re.compile(r"/(?:home|Users)/[^/\s]+")
_MARKER = re.compile(r"<!-- demur state=([\w-]*) review=(\w*) findings=([\w,]*) -->")


class Marker(NamedTuple):
    """A hidden first line in everything that demur posts, from which a later run learns what is there."""

    state: str = ""
    """The verdict, and whether it was complete."""
    review: str = ""
    """A digest of the commit, the state and every finding."""
    findings: Sequence[str] = ()
    """The fingerprints of those that this text shows."""

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _MARKER.match(text)
        return cls(found[1], found[2], found[3].split(",")) if found else cls()

    def above(self, text: str) -> str:
        findings = ",".join(self.findings)
        return f"<!-- demur state={self.state} review={self.review} findings={findings} -->\n\n{text}"


class Draft(NamedTuple):
    """A review that is ready to post."""

    body: str
    comments: Sequence[Anchor]
    new: int
    """How many findings had not been posted before."""


class PostFailed(Stopped):
    """The review is finished and stored, but may not be on the pull request."""

    def __init__(self, message: str, review: Review) -> None:
        super().__init__(message)
        self.review = review


class PullRequest:
    """A pull request under review. Call `freeze` first: the other methods use the change that it read."""

    _change: Change
    description: str
    """Its title and description, masked."""

    def __init__(self, forge: Forge, notify: Notify | None) -> None:
        self._forge, self._notify = forge, notify
        self.selection = Selection(paths=(forge.url,))
        """It is known by its address, as a diff file is by its path, so that marks outlast a push."""

    async def freeze(self, project: Project, others: Selection) -> Subject:
        """Read the change as a subject. Nothing is fetched into the user's repository."""
        if others != Selection():
            raise DemurError("--pr chooses what to review. Give no path, --base or other subject with it.")
        project.store.create()
        label = self._forge.label
        try:
            self._change = await asyncio.to_thread(self._forge.fetch_change)
        except ForgeError as error:
            raise DemurError(f"cannot read {label}: {error}") from None
        secrets = secret_values((*project.config.key_names, *self._forge.token_names))
        self.description = mask(self._change.description, secrets)[0]
        return await asyncio.to_thread(
            _build_subject, self._change, label, project.cwd, project.store.snapshot_dir, secrets
        )

    @property
    def base(self) -> str:
        """The commit into which it would be merged."""
        return self._change.base

    def warnings(self, subject: Subject) -> tuple[str, ...]:
        if subject.snapshot:
            return ()
        return (
            "The seats saw only the diff, since the pull request's commits are not here. For the whole tree, "
            f"run in a clone: git fetch REMOTE {self._forge.head_ref} {self._change.base}",
        )

    async def post(self, review: Review) -> None:
        """Post whatever is new in the review, and tell `notify` what was done. May raise `PostFailed`."""
        try:
            message = await asyncio.to_thread(self._post_what_is_new, review)
        except ForgeError as error:
            cost = (
                "no seat is called" if review.complete else "the seats are asked again, as it is incomplete"
            )
            raise PostFailed(
                f"posting to {self._forge.label} failed: {error} Case {review.case} is kept. To retry, run "
                f"the same command again, without --fresh: nothing is posted twice, and {cost}.",
                review,
            ) from None
        if self._notify:
            self._notify(message)

    def _post_what_is_new(self, review: Review) -> str:
        if not review.closed:
            return "nothing is posted while the case is open. When it has closed, run this command again."
        head, diff = self._change.head, self._change.diff
        earlier = self._forge.own_comments()
        posted = {finding for comment in earlier for finding in Marker.parse(comment.body).findings}
        draft = draft_review(review, head, diff, posted)
        if last := self._last_review(earlier):
            old, new = Marker.parse(last.body), Marker.parse(draft.body)
            if old.review == new.review or (old.state == new.state and not draft.new):
                return f"nothing new to post. The review is at {last.url}"
        try:
            return f"posted the review: {self._send(draft).url}"
        except AnchorRefusedError:
            url = self._send(draft_review(review, head, diff, posted, inline=False)).url
            name = self._forge.name
            return f"{name} refused the inline comments, so the findings are in the review's body: {url}"

    def _last_review(self, comments: Sequence[Comment]) -> Comment | None:
        """The body of demur's newest review of the reviewed commit."""
        for comment in reversed(comments):
            if comment.commit == self._change.head and Marker.parse(comment.body).review:
                return comment
        return None

    def _send(self, draft: Draft) -> Comment:
        """If no answer comes, look for the review and do not send it again: it may still be being stored."""
        try:
            return self._forge.post(self._change.head, draft.body, draft.comments)
        except NoAnswerError:
            for attempt in range(LOOKS_AFTER_NO_ANSWER):
                time.sleep(PAUSE * attempt)
                last = self._last_review(self._forge.own_comments())
                if last and Marker.parse(last.body) == Marker.parse(draft.body):
                    return last
            raise


def find_pull_request(
    pr: int | str | None, github_url: str | None, cwd: Path, *, post: bool, notify: Notify | None = None
) -> PullRequest | None:
    """Return the pull request that the options name, if any, having checked all that needs no request."""
    if pr is None:
        if post or github_url:
            flag = "--post" if post else "--github-url"
            raise DemurError(f"{flag} needs a pull request. Add --pr NUMBER.")
        return None
    forge = find_forge(pr, github_url, cwd, notify)
    if post and not forge.has_token:
        names = listed(forge.token_names, "or")
        raise DemurError(f"--post needs a token that may write to pull requests. Set {names}.")
    return PullRequest(forge, notify)


def _build_subject(
    change: Change, label: str, cwd: Path, snapshot_dir: Path, secrets: Sequence[str]
) -> Subject:
    if not change.diff.strip() and not change.skipped:
        raise DemurError(f"nothing to review: {label} changes no file. Check the number.")
    diff, skipped = change.diff, change.skipped
    snapshot = _find_snapshot(change, label, cwd, snapshot_dir)
    trees = SnapshotStore.holding(snapshot_dir, snapshot) if snapshot else None
    if trees and snapshot and snapshot.base and (skipped or any(file.binary for file in parse_diff(diff))):
        # The forge left some content out, and the commits here have it, unless this is a partial clone.
        with suppress(GitError):
            diff, skipped = diff_between(trees, snapshot.base, snapshot.tree)
    title = f"pull request {label} at {change.head[:7]}"
    return subject_from_change(diff, trees, snapshot, title=title, skipped=skipped, known_secrets=secrets)


def _find_snapshot(change: Change, label: str, cwd: Path, snapshot_dir: Path) -> Snapshot | None:
    """The head commit's tree, if the local clone has all of it.

    demur's own object store is asked, since it ignores replaced commits and never fetches anything.
    """
    try:
        repository = Repository.open(cwd, snapshot_dir)
        repository.snapshots.git("cat-file", "commit", change.base)
        tree = repository.snapshots.git("cat-file", "commit", change.head).split(maxsplit=2)[1]
        repository.snapshots.git("rev-list", "--objects", "--quiet", tree)
    except (GitError, OSError):
        return None
    return Snapshot(
        root=printable(str(repository.root)),
        tree=tree,
        base=repository.ask("merge-base", change.base, change.head),
        commit=change.head,
        branch=f"pull request {label}",
    )


def draft_review(
    review: Review, commit: str, diff: str, posted: Collection[str], *, inline: bool = True
) -> Draft:
    """Write the body and the inline comments, leaving out the findings whose fingerprints are in `posted`."""
    fingerprint_of = fingerprints((*review.claims, *review.dismissed))
    live = [claim for claim in review.claims if claim.status in (*STANDING, "contested")]
    live.sort(key=finding_report.rank)
    new = [claim for claim in live if fingerprint_of[claim.id] not in posted]
    changes = parse_diff(diff) if inline else []
    comments: list[Anchor] = []
    rest = []
    for claim in new:
        lines = _lines_in_diff(claim.place, changes)
        if lines and len(comments) < MOST_COMMENTS:
            text = Marker(findings=[fingerprint_of[claim.id]]).above(_finding_text(claim))
            comments.append(Anchor(*lines, body=text))
        else:
            rest.append(claim)
    state = review.verdict + ("" if review.complete else "-incomplete")
    failing = finding_report.still_failing(review)
    names = [
        *sorted(fingerprint_of[claim.id] for claim in live),
        *(f"{old.case}/{old.id}" for old in failing),
    ]
    digest = sha256(" ".join([commit, state, *names]).encode()).hexdigest()
    counts = (len(comments), "on the diff"), (len(rest), "below"), (len(live) - len(new), "posted earlier")
    body = _markdown(_summary(review, commit, [f"{number} {where}" for number, where in counts if number]))
    # Kept for the marker's fixed part, and for the count of what does not fit.
    room, shown = MOST_BYTES - len(body.encode()) - 500, []
    left = 0
    for text in map(_failing_text, failing):
        size = len(text.encode()) + 1
        if size <= room - MOST_BYTES // 2:
            body, room = f"{body}\n{text}", room - size
        else:
            left += 1
    for claim in rest:
        text = _finding_text(claim)
        size = len(f"\n{text},{fingerprint_of[claim.id]}".encode())
        if size <= room:
            body, room = f"{body}\n{text}", room - size
            shown.append(fingerprint_of[claim.id])
    left += len(rest) - len(shown)
    if left:
        more = f"{counted(left, 'more finding')} did not fit here. See them with "
        body += "\n" + _markdown([Paragraph([more, literal(f"demur show {review.case}")])])
    return Draft(Marker(state, digest[:32], shown).above(body), comments, len(new))


def _lines_in_diff(place: Place | None, changes: Sequence[FileChange]) -> tuple[str, Line, Line] | None:
    """The path, first line and last line for an inline comment. None unless both lines are in one hunk."""
    if place is None or place.line is None:
        return None
    first, last = place.line, place.end_line or place.line
    matching = [change for change in changes if change.path == place.file]
    if not matching and place.side == "old":
        matching = [change for change in changes if change.old_path == place.file]
    for change in matching:
        for hunk in change.hunks:
            lines: dict[int | None, Line] = {}
            for line in hunk.lines:
                number = line.old if place.side == "old" else line.new
                if line.marker == "-" and place.side == "old":
                    lines[number] = Line(line.old, "old")
                elif line.marker == " " or (line.marker == "+" and place.side != "old"):
                    # An unchanged line is addressed on the new side, even in a quote of the old one.
                    lines[number] = Line(line.new, "new")
            if first in lines and last in lines:
                return change.path, lines[first], lines[last]
    return None


def _summary(review: Review, commit: str, counts: list[str]) -> list[Block]:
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
    for finding in finding_report.unsettled(review):
        gaps.append(
            ["The test of a finding in ", literal(_cut(finding.file, 200)), " settled nothing this time."]
        )
    more = [f"And {len(gaps) - MOST_LISTED:,} more."] if gaps[MOST_LISTED:] else []
    return [*gaps[:MOST_LISTED], *more] or ["See the notice above."]


def _finding_text(claim: Claim) -> str:
    """Every text is cut to the same length, so that a long side cannot crowd out the other."""
    for length in _LENGTHS:
        update = {
            "title": _cut(claim.title, 300),
            "positions": tuple(_shortened(position, length) for position in claim.positions),
            "proof": claim.proof and _public_proof(claim.proof, length),
        }
        short = _shortened(claim, length).model_copy(update=update)
        describe = finding_report.disagreement if claim.status == "contested" else finding_report.finding
        shown = describe(short, View())
        text = _markdown([shown])
        if len(text.encode()) <= MOST_BYTES // 2:
            return text
    return _markdown([Section(shown.title, [Paragraph("It is too long to show here. See the full report.")])])


def _failing_text(finding: Followed) -> str:
    length = _LENGTHS[0]
    update = {
        "title": _cut(finding.title, 300),
        "proof": finding.proof and _public_proof(finding.proof, length),
        "rerun": finding.rerun
        and finding.rerun.model_copy(update={"output": _output_tail(finding.rerun.output, length)}),
    }
    return _markdown([finding_report.failing(finding.model_copy(update=update), View())])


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


def _markdown(blocks: Sequence[Block]) -> str:
    return markdown.draw(blocks, 0, False)
