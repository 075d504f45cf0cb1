"""A pull request as the subject of a review: reading its change and its list of findings, and posting."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from demur.cases.outcome import Outcome
from demur.cases.project import Project
from demur.cases.runner import Case
from demur.errors import DemurError, Stopped
from demur.features.review.followup.history import ReviewHistory, settings_digest, work_digest
from demur.features.review.followup.shared import Checkpoint, SharedList
from demur.features.review.options import ReviewOptions
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.review.pulls.discussion import Discussion, read_discussion
from demur.features.review.pulls.markers import Markers
from demur.features.review.pulls.posting import Poster
from demur.features.review.pulls.suggested_changes import SuggestedChange
from demur.forges.forge import Change, Forge, ForgeError, Notify, find_forge
from demur.seats.api.providers import PROVIDERS
from demur.subjects.repo.compare import diff_between, subject_from_change
from demur.subjects.repo.freeze import Selection
from demur.subjects.repo.repository import Repository
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.exclusion import exclude_files
from demur.subjects.text.masking.api import mask
from demur.subjects.text.subject import Snapshot, Subject
from demur.system.environment import secret_values
from demur.system.git import GitError, printable
from demur.text import listed

_SHORTEST_KEY = 16
"""A shorter value is a placeholder, such as `not-needed`."""


class PostFailed(Stopped):
    """The review is finished and stored, but may not be on the pull request."""

    def __init__(self, message: str, review: Review) -> None:
        super().__init__(message)
        self.review = review
        self.outcome: Outcome = review
        """What the command would have returned. For a fix, it is the fix."""


class PullRequest:
    """A pull request under review. Call `freeze` first: the other methods use the change that it read."""

    _change: Change
    _poster: Poster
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
        self._secrets = secrets = secret_values((*project.config.key_names, *self._forge.token_names))
        self.description = mask(self._change.description, secrets)[0]
        return await asyncio.to_thread(
            _build_subject, self._change, label, project.cwd, project.store.snapshot_dir, secrets
        )

    @property
    def forge(self) -> Forge:
        return self._forge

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

    async def share_findings(
        self, project: Project, case: Case[Brief, Review], options: ReviewOptions, history: ReviewHistory
    ) -> None:
        """Add to the history what earlier reviews posted. Without a token there is no account of ours."""
        if not self._forge.has_token:
            return
        subject, head = case.brief.subject, self._change.head
        markers = Markers(self._forge.label, _find_keys(case.panel.settings.key_names(project.config)))

        def read() -> Discussion:
            return read_discussion(self._forge, markers, head, self._mask)

        try:
            discussion = await asyncio.to_thread(read)
        except ForgeError as error:
            raise DemurError(f"cannot read the comments on {self._forge.label}: {error}") from None
        case.panel.warnings += tuple(dict.fromkeys(discussion.warnings))
        checkpoint = Checkpoint(
            case="",
            commit=head,
            base=(subject.snapshot and subject.snapshot.base) or self._change.base,
            work=work_digest(subject),
            settings=settings_digest(case.first_entry(), options.only, options.exclude),
        )
        state = discussion.state
        last = state.checkpoint if state else None
        is_alike = last and (last.base, last.settings) == (checkpoint.base, checkpoint.settings)
        history.adopt(
            SharedList(
                case=state.case if state else None,
                findings=list(discussion.findings.values()),
                last_id=discussion.last_id,
                followed=last if is_alike else None,
                subject_at=cache(lambda commit: self._subject_at(commit, project, options)),
                fetch_changes=lambda commit: self._fetch_changes(commit, options),
            )
        )
        self._poster = Poster(
            self._forge, self._change, markers, read, discussion, checkpoint, history, self._mask
        )

    def _mask(self, text: str) -> str:
        return mask(text, self._secrets)[0]

    def _subject_at(self, commit: str, project: Project, options: ReviewOptions) -> Subject | None:
        """The pull request as it was at an earlier commit, if the clone has that commit."""
        snapshot_dir = project.store.snapshot_dir
        snapshot = _find_snapshot(
            self._change._replace(head=commit), self._forge.label, project.cwd, snapshot_dir
        )
        if not (snapshot and snapshot.base):
            return None
        trees = SnapshotStore.holding(snapshot_dir, snapshot)
        with suppress(DemurError):
            diff, skipped = diff_between(trees, snapshot.base, snapshot.tree)
            subject = subject_from_change(
                diff, trees, snapshot, title="", skipped=skipped, known_secrets=self._secrets
            )
            return exclude_files(subject, options.only, options.exclude)
        return None

    def _fetch_changes(self, commit: str, options: ReviewOptions) -> Subject | None:
        with suppress(DemurError):
            if diff := self._forge.fetch_diff(commit, self._change.head):
                subject = subject_from_change(diff, None, None, title="", known_secrets=self._secrets)
                return exclude_files(subject, options.only, options.exclude)
        return None

    async def post(self, review: Review, fixes: Sequence[SuggestedChange] = ()) -> Review:
        """Update the comments and tell `notify`. Returns the review to report, or raises `PostFailed`."""
        try:
            review, message = await asyncio.to_thread(self._poster.post, review, fixes)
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
        return review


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


def _find_keys(key_names: Sequence[str]) -> list[str]:
    """The API keys in the environment: those that seats name, and the providers' usual ones."""
    names = [*key_names, *(name for provider in PROVIDERS.values() for name in provider.key_names)]
    values = (os.environ.get(name, "").strip() for name in names)
    return [value for value in values if len(value) >= _SHORTEST_KEY]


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
