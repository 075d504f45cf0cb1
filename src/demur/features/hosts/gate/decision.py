"""What the gate does at one stop: whether it reviews, and whether it then blocks the agent.

It blocks only for an open finding that no agent has been given since the work last changed, and only
until the session reaches its cap. Otherwise the agent stops, and the user is told what is open or unreviewed.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from demur.cases.progress import Listener, Progress
from demur.cases.project import Project
from demur.errors import DemurError
from demur.features.hosts.gate import replies
from demur.features.hosts.gate.branch import Branch, read_branch, read_list
from demur.features.hosts.gate.counts import SessionCounts, WorkCounts, open_counts
from demur.features.hosts.gate.event import Stop
from demur.features.hosts.gate.handover import write_handover
from demur.features.hosts.gate.replies import HOW_TO_TURN_OFF, Reply
from demur.features.hosts.gate.repository import read_branch_name, read_head, read_last_checkout
from demur.features.review.api import review_async
from demur.features.review.protocol.outcome import Claim, Review
from demur.subjects.text.fences import digest
from demur.text import counted

MOST_ATTEMPTS = 3
"""The most reviews that the gate starts while the work stays the same."""


@dataclass
class Gate:
    """The gate at one stop."""

    stop: Stop
    seconds: float
    max_blocks: int
    options: Mapping[str, Any]
    """Keywords for `review`."""
    flags: str
    """They end each command that is suggested."""
    branch: Branch | None = None
    base: str | None = None
    """Set when the work was committed to the default branch, where a plain review would find no change."""
    started: str = ""
    """The case that this stop has started or resumed."""

    async def answer(self, progress: Listener) -> Reply:
        try:
            async with asyncio.timeout(self.seconds):
                return await self._decide(progress)
        except TimeoutError:
            command = f"resume {self.started}" if self.started else self._review_command
            return self._not_reviewed(f"the gate's {self.seconds:g} s ran out.", command)
        except DemurError as error:
            return self._not_reviewed(str(error))

    async def _decide(self, progress: Listener) -> Reply:
        project = Project(self.stop.cwd, self.options["config"], self.options["store"])
        self.branch = branch = await read_branch(project)
        head, name = read_head(project.cwd), read_branch_name(project.cwd)
        with self._counts() as (session, _):
            previous_head, previous_name = session.head, session.branch
            session.head, session.branch = head, name
        if previous_head and previous_name != name:
            previous_head = read_last_checkout(project.cwd) or previous_head
        if branch.snapshot and branch.snapshot.base == head:
            # The change is only what is uncommitted, so its review says nothing of new commits.
            commits = self._report_commits(branch, previous_head, head)
            return replies.add_message(await self._decide_on(project, branch, progress), commits)
        if branch.change is None:
            last = branch.list.last
            if last is None or (last.review.complete and not self._findings):
                return self._report_commits(branch, previous_head, head)
            self.base = branch.find_committed_base()
            with self._counts() as (session, _):
                follows_up = self.base and session.blocks
            # In a later session the new commits may be anyone's, and any number of them.
            if not follows_up:
                return self._report_without_change(last.review)
            self.branch = branch = await read_branch(project, self.base)
        return await self._decide_on(project, branch, progress)

    async def _decide_on(self, project: Project, branch: Branch, progress: Listener) -> Reply:
        with self._counts() as (session, work):
            review = branch.find_review(work.case)
        is_settled = review is not None and not review.failures and not self._awaits_recheck(branch)
        if review and is_settled and work.case:
            return self._report(review, is_new=False)
        if obstacle := self._find_obstacle(branch, session, work):
            return self._report(review, is_new=False) if review and is_settled else obstacle

        review = await self._review(progress)
        self.branch = replace(branch, list=read_list(project, branch.change))
        return self._report(review, is_new=True)

    def _awaits_recheck(self, branch: Branch) -> bool:
        """Whether an open finding was marked fixed, or was last checked on other work than this."""
        return any(claim.marked == "fixed" or not _is_current(claim, branch) for claim in self._findings)

    def _find_obstacle(self, branch: Branch, session: SessionCounts, work: WorkCounts) -> Reply | None:
        """The reply to give if no review may start now."""
        if self.stop.in_plan_mode:
            return self._not_reviewed("the gate starts no review in plan mode.", self._review_command)
        # The agent's answer to the last block is still checked, so that the user learns whether it worked.
        answers_block = self.stop.follows_block and session.unchecked_block
        if session.blocks >= self.max_blocks and not answers_block:
            return self._not_reviewed(self._describe_cap(), self._review_command)
        head = branch.list.cases.get(work.case)
        if head and not head.closed and (head.waiting or branch.project.store.is_running(work.case)):
            cause = "the case waits for a seat to answer." if head.waiting else "the case is still running."
            return self._not_reviewed(cause, f"show {work.case}")
        if work.attempts >= MOST_ATTEMPTS:
            review = branch.find_review(work.case)
            cause = replies.explain_incomplete(review) if review and not review.complete else ""
            tried = f"the gate has tried {work.attempts} times on this work, and tries again when it changes."
            return self._not_reviewed(
                f"{cause} {tried.capitalize()}" if cause else tried, self._review_command
            )
        return None

    async def _review(self, progress: Listener) -> Review:
        def listen(event: Progress) -> None:
            # An attempt counts from here, since the host may end this process at any time.
            if not self.started:
                self.started = event.case
                with self._counts() as (session, work):
                    work.case = event.case
                    work.attempts += 1
                    session.unchecked_block = False
            progress(event)

        review = await review_async(progress=listen, cwd=self.stop.cwd, base=self.base, **self.options)
        with self._counts() as (_, work):
            work.case = review.case
        return review

    def _report(self, review: Review, *, is_new: bool) -> Reply:
        """Block, or tell the user where things stand. A pass is told only once."""
        findings = self._findings
        fixed = replies.describe_fixed(review) if is_new else ""
        show = f"Run: demur show {review.case}{self.flags}"
        gap = "" if review.complete else replies.explain_incomplete(review)
        if review.closed and self._take_block(findings):
            handed = f"{counted(len(findings), 'finding')} handed to the agent."
            incomplete = gap and f"The review is incomplete: {gap}"
            return replies.block(
                write_handover(findings, review, self.flags), handed, fixed, incomplete, show
            )
        if gap:
            return self._not_reviewed(f"{gap} {fixed}", f"show {review.case}")
        if findings:
            with self._counts() as (session, _):
                cap = self._describe_cap().capitalize() if session.blocks >= self.max_blocks else ""
            return replies.tell_user(replies.describe_open(findings), fixed, cap, show, HOW_TO_TURN_OFF)
        if not is_new:
            return {}
        if review.verdict == "nothing_to_review":
            return replies.tell_user("nothing to review: the change holds no text.", show)
        verdict = "passed" if review.verdict == "pass" else "did not pass"
        return replies.tell_user(f"the review {verdict}.", fixed, show)

    def _take_block(self, findings: Sequence[Claim]) -> bool:
        """Count a block and return True, if these findings call for one and the session has one left."""
        if self.stop.in_plan_mode or self.branch is None:
            return False
        # A finding whose recheck failed may well be fixed, so it is no reason to send the agent back.
        standing = [
            claim.first or claim.id
            for claim in findings
            if _is_current(claim, self.branch) or any(answer.stance != "fixed" for answer in claim.rechecks)
        ]
        with self._counts() as (session, work):
            new = [key for key in standing if key not in work.handed_over]
            if not new or session.blocks >= self.max_blocks:
                return False
            work.handed_over += new
            session.blocks += 1
            session.unchecked_block = True
        return True

    def _report_commits(self, branch: Branch, previous_head: str, head: str) -> Reply:
        """Tell the user of work that this session committed to the default branch, until it is reviewed."""
        start = previous_head or read_head(self.stop.cwd, self.stop.read_start_time())
        if start in ("", head) or not branch.has_unreviewed_commits(start):
            return {}
        with self._counts() as (session, _):
            session.head = start
        advice = f"Run: demur review --base {start[:12]}{self.flags}"
        return replies.not_reviewed("new work is already on the default branch.", advice, HOW_TO_TURN_OFF)

    def _report_without_change(self, last: Review) -> Reply:
        """The work was committed or undone, and the last review left something open or unread."""
        if self.base and not last.complete:
            cause = f"the work was committed after an incomplete review: {replies.explain_incomplete(last)}"
            return self._not_reviewed(cause, self._review_command)
        findings = self._findings
        if not findings:
            return {}
        if self.base:
            advice = f"The work is committed. To recheck it, run: demur {self._review_command}"
        else:
            advice = (
                "There is no change left to review. If a finding no longer applies, run: "
                f"demur mark {last.case} {findings[0].id} dismissed"
            )
        return replies.tell_user(replies.describe_open(findings), f"{advice}{self.flags}", HOW_TO_TURN_OFF)

    def _not_reviewed(self, cause: str, command: str = "") -> Reply:
        advice = command and f"Run: demur {command}{self.flags}"
        return replies.not_reviewed(cause, replies.describe_open(self._findings), advice, HOW_TO_TURN_OFF)

    def _describe_cap(self) -> str:
        return f"the gate has blocked this session {counted(self.max_blocks, 'time')}, which is its cap."

    def _counts(self) -> AbstractContextManager[tuple[SessionCounts, WorkCounts]]:
        snapshot = self.branch.snapshot if self.branch else None
        if snapshot is None:
            return open_counts(self.stop.session, "", "")
        work = digest(snapshot.tree, snapshot.base or "", ascii(sorted(self.options.items())))
        return open_counts(self.stop.session, snapshot.root, work)

    @property
    def _findings(self) -> tuple[Claim, ...]:
        return self.branch.open_findings(self.options["fail_on"]) if self.branch else ()

    @property
    def _review_command(self) -> str:
        return f"review --base {self.base[:12]}" if self.base else "review"


def _is_current(claim: Claim, branch: Branch) -> bool:
    """Whether the finding was raised or rechecked on the files as they are now."""
    return branch.snapshot is not None and claim.checked_on == branch.snapshot.tree
