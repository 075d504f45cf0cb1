"""Bringing a pull request's comments into line with a finished review.

Each step reads what is there and writes only the difference, so a run that is repeated posts nothing twice.
No forge has a lock, so two runs can still post at the same moment. Each then reads again, and deletes what
repeats an earlier comment. The summary is written last: until then the threads hold any new findings.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from demur.features.review import finding_report
from demur.features.review.followup.findings import key_of, listed_in
from demur.features.review.followup.history import ReviewHistory
from demur.features.review.followup.shared import Checkpoint, SharedFinding, Status
from demur.features.review.protocol.claims import is_lower
from demur.features.review.protocol.conclusion import MOST_SUGGESTIONS
from demur.features.review.protocol.outcome import Claim, Review, Suggestion
from demur.features.review.pulls import comments
from demur.features.review.pulls.anchors import anchor_on_file, anchor_on_lines
from demur.features.review.pulls.discussion import Discussion, FindingThread, are_twins, gist, renumber
from demur.features.review.pulls.markers import FINDING, FIX, SUMMARY, Markers, PostedFix, State, compact
from demur.features.review.pulls.other_accounts import pass_on_dismissals
from demur.features.review.pulls.suggested_changes import SuggestedChange
from demur.forges.forge import AnchorRefusedError, Change, Forge, ForgeError, NoAnswerError, ReviewThread
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.fences import digest

PAUSE = 2.0
"""Seconds to wait after a lost answer, since the forge may still be storing the comment."""
MOST_ROUNDS = 8
MOST_NEW_THREADS = 50
"""In one run, because of the forges' rate limits. The next run posts more."""
_LENGTHS = (2000, 500, 120)
_MOST_STATE = 40_000
"""Characters of the summary comment that its marker may take."""


@dataclass
class Poster:
    """Posts the review of one commit."""

    forge: Forge
    change: Change
    markers: Markers
    read: Callable[[], Discussion]
    before: Discussion
    """What was there when the review began."""
    checkpoint: Checkpoint
    """The one that the review is if it is complete, but for its case."""
    history: ReviewHistory
    mask: Callable[[str], str]
    _new_threads: int = 0
    _refused: set[str] = field(default_factory=set)
    _answered: set[str] = field(default_factory=set)
    _notes: dict[str, None] = field(default_factory=dict)
    _may_resolve: bool = True

    def __post_init__(self) -> None:
        self._diff = parse_diff(self.change.diff)

    def post(self, review: Review, fixes: Sequence[SuggestedChange]) -> tuple[Review, str]:
        """Post until a fresh reading needs no write. Returns the review and a message for the user.

        If the review passed, but another run has meanwhile posted a finding that fails it, it has that too.
        """
        if not review.closed:
            return review, "nothing is posted while the case is open. When it closes, run this command again."
        has_written = has_lost_answer = False
        for _ in range(MOST_ROUNDS):
            now = self.read()
            if self._is_overtaken(now):
                return (
                    review,
                    "nothing more is posted, since a later commit has been reviewed in the meantime.",
                )
            try:
                if not self._write_next(review, fixes, now):
                    break
            except NoAnswerError:
                if has_lost_answer:
                    raise
                has_lost_answer = True
                time.sleep(PAUSE)
            has_written = True
        else:
            raise ForgeError("its comments keep changing.")
        done = "posted the review:" if has_written else "nothing new to post. The review is at"
        listed = self._as_listed(review, self._merge(review, now), now)
        passed_on = self._pass_on_dismissals(listed)
        message = " ".join([done, now.summary.url if now.summary else "", *self._notes, *passed_on])
        return listed if listed.exit_code and not review.exit_code else review, message

    def _pass_on_dismissals(self, review: Review) -> list[str]:
        """A dismissal is passed on only while the code around it is as it was when it was made."""
        keys = {claim.first for claim in review.dismissed}
        dismissed = [
            dismissal.claim
            for dismissal in self.history.list_dismissals()
            if dismissal.unchanged and dismissal.claim.first in keys
        ]
        return pass_on_dismissals(self.forge, self.markers, self.change.head, dismissed, self.mask)

    def _is_overtaken(self, now: Discussion) -> bool:
        if now.state is None or now.state == self.before.state or now.state.commit == self.change.head:
            return False
        return self.forge.fetch_change().head != self.change.head

    def _write_next(self, review: Review, fixes: Sequence[SuggestedChange], now: Discussion) -> bool:
        """Do the first step that has anything to write. False if none has."""
        for thread, comment in now.repeats:
            if thread:
                self.forge.delete_from_thread(thread, comment)
            else:
                self.forge.delete_comment(comment)
        findings = self._merge(review, now)
        written = [self._update_thread(finding, now) for finding in findings]
        if not any(written):
            written = [self._suggest(fix, now) for fix in fixes]
        return any(written) or self._update_summary(review, findings, now)

    def _merge(self, review: Review, now: Discussion) -> list[SharedFinding]:
        """The review's findings joined with the posted ones, with the most serious first."""
        merged, last_id = dict(now.findings), max(now.last_id, review.last_id or 0)
        fixed = self.history.fixed_here | {key_of(claim, review.case): claim for claim in review.fixed}
        ours: dict[str, tuple[Claim, Status]] = {
            key: (claim, "fixed") for key, claim in fixed.items() if key in merged
        }
        for key, claim in listed_in(review).items():
            if claim.mark and claim.mark.reason:
                # `demur mark` reads no config, so it does not know which variables hold the seats' keys.
                mark = claim.mark.model_copy(update={"reason": self.mask(claim.mark.reason)})
                claim = claim.model_copy(update={"mark": mark})
            ours[key] = claim, "open" if claim.is_open else "dismissed"
        for key, (claim, status) in ours.items():
            if key in merged:
                merged[key] = self._update(merged[key], claim, status)
                continue
            new = SharedFinding(
                claim=claim,
                status=status,
                commit=self.change.head,
                place=claim.place,
                ids_known=self.before.last_id,
            )
            if any(are_twins(other.raised, new) for other in now.threads.values()):
                continue
            if any(other.claim.id == claim.id for other in merged.values()):
                last_id += 1
                new = renumber(new, last_id)
            merged[key] = new
        return sorted(
            merged.values(), key=lambda finding: (finding_report.rank(finding.claim), finding.claim.number)
        )

    def _update(self, posted: SharedFinding, claim: Claim, status: Status) -> SharedFinding:
        if posted.status == "dismissed" and not is_lower(posted.claim.severity, claim.severity):
            return posted
        was, work = self.before.findings.get(posted.key), self.checkpoint.work
        # Another run may have rechecked it on this very work in the meantime, and found it open.
        is_upheld = posted.claim.checked_on == work and was and was.claim.checked_on != work
        if status == "fixed" and (posted.status == "fixed" or is_upheld):
            return posted
        if status == "fixed":
            # The work on which it was last open is kept, so that going back to that work opens it again.
            last_open = "" if posted.claim.checked_on == work else posted.claim.checked_on
            claim = claim.model_copy(update={"checked_on": last_open, "first": posted.key})
        update: dict[str, object] = {"claim": claim, "status": status}
        if status != posted.status or not posted.place or not claim.quote.startswith(posted.claim.quote):
            update |= {"commit": self.change.head, "place": claim.place}
        return renumber(posted.model_copy(update=update), posted.claim.number)

    def _update_thread(self, finding: SharedFinding, now: Discussion) -> bool:
        own = now.threads.get(finding.key)
        if own is None:
            return finding.status == "open" and self._start_thread(finding)
        is_closed, is_news = finding.status != "open", gist(finding) != gist(own.said)
        if is_news and finding.key in self._answered:
            # Another run at the same moment says otherwise. It is not answered twice.
            return False
        if is_news:
            marker = self._mark(finding)
            text = comments.write_reply(finding, self.change.head, self._room(marker))
            self.forge.reply(own.thread, f"{marker}\n\n{text}")
            self._answered.add(finding.key)
        # A thread that a person resolved, or opened again after the summary was written, stays that way.
        listed = {other.key: other.status for other in now.state.findings} if now.state else {}
        if is_news or (is_closed and listed.get(finding.key) != finding.status):
            others = [thread for fix, thread in now.fixes.items() if fix.finding == finding.key and is_closed]
            for thread in {thread.id: thread for thread in (own.thread, *others)}.values():
                self._set_resolved(thread, resolved=is_closed)
        return is_news

    def _start_thread(self, finding: SharedFinding) -> bool:
        if self._new_threads >= MOST_NEW_THREADS or finding.key in self._refused:
            return False
        marker, place = self._mark(finding), finding.claim.place
        body = f"{marker}\n\n{comments.write_finding(finding.claim, self._room(marker))}"
        for anchor in filter(None, [anchor_on_lines(place, self._diff), anchor_on_file(place, self._diff)]):
            with suppress(AnchorRefusedError):
                self.forge.start_thread(self.change, anchor, body)
                self._new_threads += 1
                return True
        self._refused.add(finding.key)
        self._notes[f"{self.forge.name} refused a thread, so that finding is in the summary."] = None
        return False

    def _set_resolved(self, thread: ReviewThread, *, resolved: bool) -> None:
        if thread.resolved == resolved or not self._may_resolve:
            return
        try:
            self.forge.set_resolved(thread, resolved=resolved)
        except ForgeError as error:
            if error.status != 403:
                raise
            self._may_resolve = False
            self._notes["The token may not resolve threads. On GitHub that takes `contents: write`."] = None

    def _suggest(self, fix: SuggestedChange, now: Discussion) -> bool:
        """Post a fix in its finding's thread if that is on the lines to replace, and else in a new one."""
        finding, own = now.findings.get(fix.finding), now.threads.get(fix.finding)
        posted = PostedFix(finding=fix.finding, digest=digest(self.change.head, repr(fix.edits))[:32])
        if (
            finding is None
            or finding.status != "open"
            or posted in now.fixes
            or posted.digest in self._refused
        ):
            return False
        together = (
            "" if fix.was_checked_alone else " It was checked together with the fixes of other findings."
        )
        lead = (
            f"{self.markers.write(FIX, posted)}\n\nA model wrote this fix for {finding.claim.id}, and the "
            f"other seats found that it closes the finding.{together}\n\n"
        )
        anchor, room = fix.find_anchor(self._diff), self._room(lead)
        if anchor and own and (block := self._block_for_thread(fix, own)) and len(block) <= room:
            self.forge.reply(own.thread, lead + block)
            return True
        if anchor and (block := fix.write_block(anchor, self.forge)) and len(block) <= room:
            with suppress(AnchorRefusedError):
                self.forge.start_thread(self.change, anchor, lead + block)
                return True
        self._refused.add(posted.digest)
        self._notes[f"The fix for {finding.claim.id} cannot be a suggested change, but is in the patch."] = (
            None
        )
        return False

    def _block_for_thread(self, fix: SuggestedChange, own: FindingThread) -> str | None:
        anchor, line = anchor_on_lines(own.raised.claim.place, self._diff), own.thread.line
        if own.raised.commit == self.change.head and anchor and anchor.end and line:
            return fix.write_block(anchor, self.forge) if line.number == anchor.end.number else None
        return None

    def _update_summary(self, review: Review, findings: Sequence[SharedFinding], now: Discussion) -> bool:
        review = self._as_listed(review, findings, now)
        state = State(
            case=review.case,
            commit=self.change.head,
            verdict=review.verdict,
            last_id=max([now.last_id, review.last_id or 0, *(finding.claim.number for finding in findings)]),
            suggestions=review.suggestions,
            checkpoint=self._next_checkpoint(review, findings, now),
            threads={own.thread.comments[0].id: key for key, own in now.threads.items()},
        )
        marker = self._pack(state, findings)
        urls = {key: own.thread.comments[0].url for key, own in now.threads.items()}
        text = comments.write_summary(review, self.change.head, findings, urls, self._room(marker))
        body = f"{marker}\n\n{text}".strip()
        if now.summary is None:
            self.forge.create_comment(body)
        elif now.state and (
            now.summary.body.strip() == body or self._is_as_good(now, state, findings, review)
        ):
            return False
        else:
            self.forge.update_comment(now.summary, body)
        return True

    def _is_as_good(
        self, now: Discussion, state: State, findings: Sequence[SharedFinding], review: Review
    ) -> bool:
        """Whether another run's summary says all that this one's would, so that the two do not take turns."""
        theirs = now.state
        return bool(
            theirs
            and theirs.case != state.case
            and (theirs.commit, theirs.threads, theirs.verdict)
            == (state.commit, state.threads, state.verdict)
            and (theirs != self.before.state or theirs.suggestions == state.suggestions)
            and _gists(theirs.findings) == _gists(findings)
            and (
                not review.complete
                or (theirs.checkpoint and theirs.checkpoint.settings == self.checkpoint.settings)
            )
        )

    def _as_listed(self, review: Review, findings: Sequence[SharedFinding], now: Discussion) -> Review:
        """The review with the whole list as its findings, and with the verdict that follows from them."""
        own = listed_in(review)
        unlisted = [claim for claim in review.claims if key_of(claim, review.case) not in own]
        claims = {
            status: tuple(finding.claim for finding in findings if finding.status == status)
            for status in ("open", "fixed", "dismissed")
        }
        update = {
            "claims": (*claims["open"], *unlisted),
            "fixed": claims["fixed"],
            "dismissed": claims["dismissed"],
            "suggestions": self._keep_suggestions(review, now),
        }
        return review.model_copy(update=update).judged(answered=review.complete)

    def _keep_suggestions(self, review: Review, now: Discussion) -> tuple[Suggestion, ...]:
        """A review of only what is new keeps the earlier suggestions whose lines are still in the diff."""
        kept = list(review.suggestions)
        for point in now.state.suggestions if now.state and review.coverage.since else ():
            lines = point.place.excerpt.splitlines()
            is_there = any(
                change.path == point.file and all(line in change.text for line in lines)
                for change in self._diff
            )
            if is_there and not any(point.place.overlaps(other.place) for other in kept):
                kept.append(point)
        return tuple(kept[:MOST_SUGGESTIONS])

    def _next_checkpoint(
        self, review: Review, findings: Sequence[SharedFinding], now: Discussion
    ) -> Checkpoint | None:
        if review.complete:
            return self.checkpoint.model_copy(update={"case": review.case})
        # The earlier one would vouch for code whose findings are no longer on the list.
        has_closed = any(
            finding.status == "fixed" and finding.commit == self.change.head for finding in findings
        )
        return now.state.checkpoint if now.state and not has_closed else None

    def _pack(self, state: State, findings: Sequence[SharedFinding]) -> str:
        """The summary's marker. If findings must be left out, the next review reads everything again."""
        for length in _LENGTHS:
            short = tuple(compact(finding, length) for finding in findings)
            marker = self.markers.write(SUMMARY, state.model_copy(update={"findings": short}))
            if len(marker) <= _MOST_STATE:
                return marker
        if state.suggestions:
            return self._pack(state.model_copy(update={"suggestions": ()}), findings)
        # Those that have a thread go first, since they can be read from there.
        has_thread = set(state.threads.values())
        kept = sorted(findings, key=lambda finding: finding.key in has_thread)[: len(findings) * 3 // 4]
        threads = {
            name: key for name, key in state.threads.items() if key in {finding.key for finding in kept}
        }
        return self._pack(state.model_copy(update={"checkpoint": None, "threads": threads}), kept)

    def _mark(self, finding: SharedFinding) -> str:
        marker = self.markers.write(FINDING, compact(finding, _LENGTHS[0]))
        if len(marker) > _MOST_STATE // 2:
            return self.markers.write(FINDING, compact(finding, _LENGTHS[-1]))
        return marker

    def _room(self, text: str) -> int:
        return self.forge.most_characters - len(text) - 2


def _gists(findings: Sequence[SharedFinding]) -> dict[str, tuple[str, ...]]:
    return {finding.key: (finding.claim.id, *gist(finding)) for finding in findings}
