"""Reviewing a pull request, and leaving the review on it.

What has been posted is read from GitHub each time, so a rerun on another machine repeats nothing either.
A review whose answer was lost is looked for and never sent again: GitHub may still be storing it.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from demur.cases.project import Project
from demur.errors import DemurError, Stopped
from demur.features.review.comments import Draft, Marker, draft
from demur.features.review.protocol.outcome import Review
from demur.forges.github import client
from demur.forges.github.address import find_address, find_token
from demur.forges.github.change import Change, fetch_change, freeze_change
from demur.forges.github.client import Client, GitHubError, Unanswered
from demur.forges.github.reviews import Reviews, Written
from demur.subjects.repo.freeze import Selection
from demur.subjects.text.subject import Subject
from demur.system.environment import secret_values

REFUSED = 422


class Pull:
    """Making one checks all that can be checked without a request."""

    _change: Change

    def __init__(self, pr: int | str, github_url: str | None, cwd: Path, *, to_post: bool) -> None:
        self.tell: Callable[[str], None] | None = None
        """Hears of each wait for a rate limit."""
        self._token = find_token()
        if to_post and not self._token:
            raise DemurError(
                "--post needs a token that may write to pull requests. Set GITHUB_TOKEN or GH_TOKEN."
            )
        self.address = find_address(pr, github_url, cwd)

    @property
    def selection(self) -> Selection:
        """It goes by its address, as a diff goes by its path, so that marks outlast a push."""
        return Selection(paths=(self.address.api + self.address.path,))

    async def freeze(self, project: Project, others: Selection) -> Subject:
        if others != Selection():
            raise DemurError("--pr chooses what to review. Give no path, --base or other subject with it.")
        project.store.create()
        secrets = secret_values((*project.config.key_names, "GITHUB_TOKEN", "GH_TOKEN"))
        return await asyncio.to_thread(self._freeze, project, secrets)

    def warnings(self, subject: Subject) -> tuple[str, ...]:
        if subject.snapshot:
            return ()
        return (
            "The seats saw only the diff, since the pull request's commits are not here. For the whole tree, "
            f"run in a clone: git fetch REMOTE pull/{self.address.number}/head {self._change.base}",
        )

    def post(self, review: Review) -> str:
        """Says what was done. Raises `Stopped` if the review may not be on the pull request."""
        if not review.closed:
            return "nothing is posted while the case is open. When it has closed, run this command again."
        try:
            with self._client() as github:
                return self._post(Reviews(github, self.address), review)
        except GitHubError as error:
            cost = (
                "no seat is called" if review.complete else "the seats are asked again, as it is incomplete"
            )
            raise Stopped(
                f"posting to {self.address} failed: {error} Case {review.case} is kept. To retry, run the "
                f"same command again, without --fresh: nothing is posted twice, and {cost}."
            ) from None

    def _client(self) -> closing[Client]:
        return closing(Client(self.address.api, self._token, self.tell))

    def _freeze(self, project: Project, secrets: Sequence[str]) -> Subject:
        try:
            with self._client() as github:
                self._change = fetch_change(github, self.address)
        except GitHubError as error:
            raise DemurError(f"cannot read {self.address}: {error}") from None
        return freeze_change(self._change, self.address, project.cwd, project.store.vault, secrets)

    def _post(self, reviews: Reviews, review: Review) -> str:
        head, diff = self._change.head, self._change.diff
        earlier = reviews.own()
        posted = {
            each for text in (*earlier, *reviews.own_comments()) for each in Marker.of(text.body).findings
        }
        made = draft(review, head, diff, posted)
        if last := self._last(earlier):
            was, now = Marker.of(last.body), Marker.of(made.body)
            if was.review == now.review or (was.state == now.state and not made.new):
                return f"nothing new to post. The review is at {last.html_url}"
        try:
            return f"posted the review: {self._leave(reviews, made).html_url}"
        except GitHubError as error:
            if error.status != REFUSED or not made.comments:
                raise
        left = self._leave(reviews, draft(review, head, diff, posted, inline=False))
        return (
            f"GitHub refused the inline comments, so the findings are in the review's body: {left.html_url}"
        )

    def _last(self, reviews: Sequence[Written]) -> Written | None:
        """demur's last word on the reviewed commit."""
        here = (each for each in reversed(reviews) if each.commit_id == self._change.head)
        return next((each for each in here if Marker.of(each.body).review), None)

    def _leave(self, reviews: Reviews, made: Draft) -> Written:
        try:
            return reviews.leave(self._change.head, made.body, made.comments)
        except Unanswered:
            for attempt in range(client.ATTEMPTS):
                time.sleep(client.PAUSE * attempt)
                last = self._last(reviews.own())
                if last and Marker.of(last.body) == Marker.of(made.body):
                    return last
            raise
