"""Starting a triage: read the comments, find their lines, and run the case."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from demur.cases.api import blocking, sets_latest
from demur.cases.panel import Panel
from demur.cases.progress import Listener
from demur.cases.project import PathLike, Project
from demur.cases.runner import Case, Runner
from demur.errors import DemurError
from demur.features.review.api import PreparedReview, prepare_review, project_of, pull_request_of
from demur.features.review.followup.relocate import Files
from demur.features.review.keywords import ReviewKeywords, SharedKeywords
from demur.features.review.options import ReviewOptions
from demur.features.review.publish import PostFailed
from demur.features.triage.comment_files import read_comments
from demur.features.triage.definition import TRIAGE
from demur.features.triage.places import locate_comment
from demur.features.triage.protocol.models import Brief, Comment, Triage
from demur.features.triage.pull_comments import post_summary, read_unresolved
from demur.forges.forge import Forge, ForgeError, Notify
from demur.subjects.text.masking.api import mask
from demur.system.git import repository_root

MOST_COMMENTS = 500
MOST_CHARACTERS = 2_000_000
"""Of all the comments together."""
_LONGEST_NAME = 1000
_ONLY_FOR_REVIEW = sorted(ReviewKeywords.__optional_keys__ - SharedKeywords.__optional_keys__)


class TriageOptions(ReviewOptions):
    """A review's options, which say what the comments are about and who examines them."""

    def fix_arguments(self, secrets: Sequence[str]) -> tuple[str, ...] | None:
        if self.pr is None:
            return super().fix_arguments(secrets)
        host = ("--github-url", self.github_url) if self.github_url else ()
        others = self.model_copy(update={"pr": None}).fix_arguments(secrets) or ()
        return ("--pr", mask(str(self.pr), secrets)[0], *host, *others)

    def check_panel_size(self, seats: int) -> None:
        if seats < 2:
            raise DemurError("triage needs two seats, since no seat may clear a comment alone. Add a --seat.")


@sets_latest
async def triage_async(
    file: PathLike | None = None,
    *paths: PathLike,
    progress: Listener | None = None,
    notify: Notify | None = None,
    **keywords: Unpack[SharedKeywords],
) -> Triage:
    """Have every seat try to refute the comments in a SARIF or JSON file, or those on the pull request `pr`.

    `paths` and the keywords are those of `review`, without `rounds`, `checks` and `prove`.
    """
    if unknown := [name for name in _ONLY_FOR_REVIEW if name in keywords]:
        raise TypeError(f"triage() got an unexpected keyword argument {unknown[0]!r}")
    options = TriageOptions.from_keywords("triage", paths=paths, **keywords)
    project = project_of(options)
    pull, excluded = pull_request_of(options, notify), list(options.exclude)
    if file is not None and not pull:
        comments = read_comments(project.cwd / file)
        excluded += _glob_for(file, project.cwd)
    elif pull and file is None:
        comments = await asyncio.to_thread(read_unresolved, pull.forge)
    else:
        raise DemurError("triage reads comments from one source. Give a SARIF or JSON file, or --pr NUMBER.")
    _check_size(comments)
    # With `fresh`, the brief is of the whole subject, whatever was reviewed before.
    review_options = options.model_copy(update={"fresh": True, "exclude": excluded})
    async with Runner(project) as runner:
        prepared = await prepare_review(runner, review_options, pull)
        brief = await asyncio.to_thread(_build_brief, project, options, prepared, comments)
        case = Case(TRIAGE, brief, prepared.case.title, prepared.case.panel)
        outcome = await runner.run(case, fresh=options.fresh, progress=progress)
    if pull and options.post:
        message = await asyncio.to_thread(_post, pull.forge, outcome)
        if notify:
            notify(message)
    return outcome


triage = blocking(triage_async)


def _post(forge: Forge, outcome: Triage) -> str:
    try:
        return post_summary(forge, outcome)
    except ForgeError as error:
        failure = PostFailed(
            f"posting to {forge.label} failed: {error} Case {outcome.case} is kept. "
            "To retry, run the same command again, without --fresh.",
            outcome.as_review(),
        )
        failure.outcome = outcome
        raise failure from None


def _check_size(comments: Sequence[Comment]) -> None:
    advice = "Triage fewer at a time, for example with fewer of a scanner's rules or files."
    if len(comments) > MOST_COMMENTS:
        raise DemurError(f"there are {len(comments):,} comments, and the limit is {MOST_COMMENTS}. {advice}")
    size = sum(len(comment.text + comment.file + comment.author + comment.url) for comment in comments)
    if size > MOST_CHARACTERS:
        raise DemurError(
            f"the comments have {size:,} characters, and the limit is {MOST_CHARACTERS:,}. {advice}"
        )


def _glob_for(file: PathLike, cwd: Path) -> list[str]:
    """The glob that excludes the comments file if it is in the project, so that it is never evidence."""
    path, root = (cwd / file).resolve(), repository_root(cwd)
    if not (root and path.is_relative_to(root)):
        return []
    return ["/" + re.sub(r"[^\w/.-]", "?", path.relative_to(root).as_posix())]


def _build_brief(
    project: Project, options: TriageOptions, prepared: PreparedReview, comments: Sequence[Comment]
) -> Brief:
    review, panel = prepared.case.brief, prepared.case.panel
    files = Files(project.store.snapshot_dir, panel.settings.key_names(project.config), review.subject)
    located = [
        locate_comment(_mask(comment, panel), files, project.cwd, may_show_others=review.look_up)
        for comment in comments
    ]
    fix_with = options.fix_arguments(panel.secrets) if review.subject.snapshot else None
    earlier = review.earlier.model_copy(update={"fix_with": fix_with, "unfinished": (), "diffs": {}})
    return Brief.model_validate(dict(review) | {"earlier": earlier, "comments": tuple(located)})


def _mask(comment: Comment, panel: Panel) -> Comment:
    names = {name: panel.mask(getattr(comment, name))[:_LONGEST_NAME] for name in ("file", "author", "url")}
    return comment.model_copy(update={"text": panel.mask(comment.text), **names})
