"""Where a branch's own work starts.

A local default branch can be behind its remote or ahead of it, so every candidate is tried, and the one
whose merge base is nearest to HEAD wins.
"""

from typing import NamedTuple

from demur.errors import DemurError
from demur.subjects.repo.repository import Repository

USUAL_NAMES = ("main", "master")
RARER_NAMES = ("trunk", "develop")


class Base(NamedTuple):
    name: str
    merge_base: str


def named_base(repository: Repository, name: str) -> Base:
    return _nearest(repository, {repository.commit_named(name): name})


def default_base(repository: Repository) -> Base | None:
    """None when there is nothing but HEAD to compare with: on a default branch that was never pushed."""
    if repository.head is None:
        return None
    listing = repository.ask(
        "for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", "refs/remotes"
    )
    rows = [line.split(" ") for line in (listing or "").split("\n") if line]
    commits = {ref: commit for ref, commit, _ in rows if ref != f"refs/heads/{repository.branch}"}
    declared = [target.split("/", 3)[-1] for ref, _, target in rows if target and ref.endswith("/HEAD")]
    remotes = {ref.split("/")[2] for ref in commits if ref.startswith("refs/remotes/")}
    # Other remotes are often colleagues' forks, whose default branches may hold this very work.
    trusted = sorted(remotes & {"origin", "upstream"} or remotes)
    for names in ([*declared, *USUAL_NAMES], RARER_NAMES):
        refs = [f"refs/remotes/{remote}/{name}" for remote in trusted for name in names]
        if repository.branch not in names:
            refs += [f"refs/heads/{name}" for name in names]
        candidates: dict[str, str] = {}
        for ref in filter(commits.__contains__, refs):
            candidates.setdefault(commits[ref], ref.split("/", 2)[2])
        if candidates:
            return _nearest(repository, candidates)
        if repository.branch in names or not commits:
            return None
    raise DemurError(
        "there is no default branch, such as main or origin/main, to compare with. "
        "Name one with --base REF, or use --uncommitted or --commit REV."
    )


def _nearest(repository: Repository, candidates: dict[str, str]) -> Base:
    # What an unfinished merge brings in is in the working tree already, and is not the branch's own.
    tips = ["HEAD", "MERGE_HEAD"] if (repository.git_dir / "MERGE_HEAD").exists() else ["HEAD"]
    bases = [
        Base(name, found)
        for commit, name in candidates.items()
        if (found := repository.ask("merge-base", commit, *tips))
    ]
    if not bases:
        names = " or ".join(candidates.values())
        if repository.ask("rev-parse", "--is-shallow-repository") == "true":
            raise DemurError(f"this shallow clone has no merge base with {names}. Run: git fetch --unshallow")
        raise DemurError(
            f"HEAD has no merge base with {names}: they share no history. "
            "Name another base with --base REF, or use --uncommitted or --commit REV."
        )
    if len({base.merge_base for base in bases}) == 1:
        return bases[0]
    return min(
        bases, key=lambda base: int(repository.ask("rev-list", "--count", *tips, f"^{base.merge_base}") or 0)
    )
