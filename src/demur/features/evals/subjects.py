"""The change that an eval case names, frozen with nothing that could give the answer away.

A commit comes with its own tree and no message. A diff comes alone: the tree around it may hold the fix.
"""

import asyncio
import re
import shlex
from pathlib import Path

from demur.errors import DemurError
from demur.features.batch.venue import Venue
from demur.features.evals.cases import EvalCase
from demur.subjects.repo.freeze import Selection
from demur.subjects.text.diff import looks_like_diff
from demur.subjects.text.intake import subject_from_diff
from demur.subjects.text.subject import Subject
from demur.system.decoding import decode_diff
from demur.system.environment import secret_values
from demur.system.files import read_bytes
from demur.system.git import git_or_none

_HOSTED = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class NotHere(DemurError):
    """This machine lacks the repository or the commit, so the case is skipped."""


async def subject_of(venue: Venue, case: EvalCase, folder: Path, repos: Path | None) -> Subject:
    """`folder` holds the file of cases. A case with both a commit and a diff falls back on the diff."""
    if case.commit:
        try:
            root = await asyncio.to_thread(_repository, case, case.commit, folder, repos, venue.project.cwd)
        except NotHere:
            if not case.diff:
                raise
        else:
            subject = await venue.freeze(root, Selection(commit=case.commit))
            snapshot = subject.snapshot and subject.snapshot.model_copy(update={"branch": None})
            return subject.model_copy(update={"title": case.id, "snapshot": snapshot})
    path = folder / (case.diff or "")
    text = decode_diff(read_bytes(path, "diff"))
    if text is None or not looks_like_diff(text):
        raise DemurError(f"{path} is not a diff. Make one with: git diff > change.diff")
    return subject_from_diff(text, title=case.id, known_secrets=secret_values(venue.project.config.key_names))


def _repository(case: EvalCase, commit: str, folder: Path, repos: Path | None, cwd: Path) -> Path:
    root = _found(case.repo, folder, repos) if case.repo else cwd
    if not git_or_none(
        "rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}", cwd=root
    ):
        shallow = git_or_none("rev-parse", "--is-shallow-repository", cwd=root) == "true"
        fetch = shlex.join(
            ["git", "-C", str(root), "fetch", *(["--unshallow"] if shallow else ["origin", commit])]
        )
        raise NotHere(f"{root} lacks commit {commit}. Run: {fetch}")
    return root


def _found(repo: str, folder: Path, repos: Path | None) -> Path:
    hosted = _HOSTED.fullmatch(repo)
    under = [repos / repo, repos / f"{repo}.git"] if repos and hosted else []
    for path in (*under, folder / (Path.home() / repo[2:] if repo.startswith("~/") else repo)):
        # Git would take any folder inside a repository for that repository.
        if (path / ".git").exists() or (path / "HEAD").is_file():
            return path.resolve()
    if not hosted:
        raise NotHere(
            f"there is no repository at {folder / repo}. Put it there with git clone, or correct `repo`."
        )
    target = (repos or Path("repos")) / repo
    clone = shlex.join(["git", "clone", "--no-checkout", f"https://github.com/{repo}", str(target)])
    raise NotHere(f"{repo} is not here. {'Run' if repos else 'Pass --repos repos, after'}: {clone}")
