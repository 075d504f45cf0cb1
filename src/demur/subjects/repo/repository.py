"""Reading the user's repository, which is never written, and finding where a branch's own work starts.

Files are added through a copy of the index, and new objects go to the snapshot store. The user's own config
applies here, since it decides what is ignored and what a commit would contain (line ends, clean filters).

A local default branch can be behind its remote or ahead of it, so every candidate is tried as the base, and
the one whose merge base is nearest to HEAD wins.
"""

import os
import re
import shlex
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from demur.errors import DemurError
from demur.subjects.repo.own_reports import copies_among, own_channel_files, own_reports
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.subject import Skipped
from demur.system.git import (
    NO_PROMPTS,
    GitError,
    git,
    git_or_none,
    list_worktrees,
    printable,
    rev_parse,
    run_git,
    user_environment,
)

NO_SIDE_EFFECTS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
)
NOT_SPARSE = ("-c", "core.sparseCheckout=false")
ADD_EVERYTHING = (*NOT_SPARSE, "add", "--all", "--ignore-errors")
NOT_ADDED = re.compile(
    r"^(?:error: unable to index file '(.*)'|error: '(.*)' does not have a commit checked out"
    r"|warning: could not open directory '(.*)': .*)$",
    re.MULTILINE,
)


class Repository(NamedTuple):
    root: Path
    git_dir: Path
    snapshots: SnapshotStore
    head: str | None
    """None before the first commit."""
    branch: str | None

    @classmethod
    def open(cls, cwd: Path, snapshot_dir: Path) -> "Repository":
        """Raises `GitError` outside a working tree."""
        questions = ("--show-toplevel", "--absolute-git-dir", "--git-path", "objects", "--show-object-format")
        done = rev_parse(*questions, "--verify", "--quiet", "HEAD", cwd=cwd)
        answers = os.fsdecode(done.stdout).split("\n")[:-1]
        if len(answers) not in (4, 5):
            raise GitError(
                f"no git working tree can be read at {cwd}. Run demur inside one, or name a diff or "
                f"documents to review. Git said: {done.stderr.decode(errors='replace').strip()}"
            )
        root, git_dir, objects, object_format, *head = answers
        own = SnapshotStore.of_format(snapshot_dir, object_format)._replace(origin=Path(root))
        own.borrow((cwd / objects).resolve(), object_format)
        branch = git_or_none("symbolic-ref", "--quiet", "HEAD", cwd=cwd)
        name = branch and printable(branch.removeprefix("refs/heads/"))
        return cls(Path(root), Path(git_dir), own, head[0] if head else None, name)

    def ask(self, *arguments: str) -> str | None:
        return git_or_none(*arguments, cwd=self.root)

    def commit_named(self, name: str) -> str:
        found = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if not found or not found.isalnum():
            if ".." in name:
                raise DemurError(
                    f"{name!r} is a range, not one commit. Use --base REF for all the work since REF, "
                    f"or pipe the range in: git diff {shlex.quote(name)} | demur review -"
                )
            problem = f"{name!r} is not a commit in this repository."
            if self.ask("rev-parse", "--verify", "--quiet", f"refs/remotes/origin/{name}"):
                raise DemurError(f"{problem} Did you mean {shlex.quote(f'origin/{name}')}?")
            raise DemurError(
                f"{problem} Check it with `git branch -a` or `git log`.{self.advise_on_fetching()}"
            )
        return found

    def advise_on_fetching(self) -> str:
        """How to get the branches and history that the clone lacks. Nothing if it has no remote.

        A plain `git fetch` brings no other branch into a clone made with --depth or --single-branch.
        """
        remotes = (self.ask("remote") or "").split()
        if not remotes:
            return ""
        remote = "origin" if "origin" in remotes else remotes[0]
        deepen = ["--unshallow"] if self.is_shallow() else []
        fetch = shlex.join(["git", "fetch", *deepen, remote, f"+refs/heads/*:refs/remotes/{remote}/*"])
        return f" To fetch all of {printable(remote)}'s branches and history, run: {printable(fetch)}"

    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def staged_tree(self) -> str:
        with self._private_index() as env:
            return git("write-tree", "--missing-ok", cwd=self.root, env=env)

    def working_tree(self, unless_added: Sequence[Path] = ()) -> tuple[str, list[Skipped]]:
        """The files, less ignored ones and nested worktrees, and a note of each that could not be taken."""
        with self._private_index() as env:
            self._clear_unchanged_flags(env)
            # Git still lists a worktree that was deleted, and the user's files may have taken its place.
            worktrees = [path for path in list_worktrees(self.root) if os.path.lexists(path / ".git")]
            not_own = self._untracked([*unless_added, *worktrees], env)
            left_out = [f":(exclude,literal){path.rstrip('/')}" for path in not_own]
            added = run_git(*ADD_EVERYTHING, *left_out, cwd=self.root, env=env, check=False)
            complaints = added.stderr.decode(errors="replace")
            reasons = {path: self._why_not(path) for path in map("".join, NOT_ADDED.findall(complaints))}
            if added.returncode > 1 or (added.returncode and not reasons):
                raise GitError(f"git cannot read the working tree: {complaints.strip()[-1000:]}")
            if (self.root / ".gitmodules").exists():
                listing = ("diff-files", "--name-only", "-z", "--ignore-submodules=none")
                for path in git(*listing, cwd=self.root, env=env).split("\0")[:-1]:
                    if (self.root / path).is_dir():
                        reasons[printable(path)] = "uncommitted work in a submodule; review it from inside"
            tree = git("write-tree", "--missing-ok", cwd=self.root, env=env)
        return tree, [Skipped(file=path.rstrip("/"), reason=reason) for path, reason in reasons.items()]

    def new_files(self) -> Iterator[Path]:
        """The files that are neither tracked nor ignored."""
        with self._private_index() as env:
            listing = git("ls-files", "-z", "--others", "--exclude-standard", cwd=self.root, env=env)
        yield from (self.root / name for name in listing.split("\0")[:-1])

    def refuse_conflicts(self) -> None:
        with self._private_index() as env:
            rows = git("ls-files", "--unmerged", "-z", cwd=self.root, env=env).split("\0")[:-1]
        if paths := sorted({printable(row.partition("\t")[2]) for row in rows}):
            raise DemurError(
                f"unresolved conflicts in {', '.join(paths[:5])}. Resolve them, then `git add` them."
            )

    def _clear_unchanged_flags(self, env: dict[str, str]) -> None:
        """Make git look at files marked assume-unchanged, and at those marked skip-worktree that exist."""
        # In a sparse checkout git does not list the flag of a file that exists, though the index keeps it.
        listing = git(*NOT_SPARSE, "ls-files", "-v", "-z", cwd=self.root, env=env)
        flagged = re.findall(r"(?:^|\0)([hsS]) ([^\0]*)", listing)
        present = [path for tag, path in flagged if tag == "h" or os.path.lexists(self.root / path)]
        if present:
            names = os.fsencode("".join(f"{path}\0" for path in present))
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                git(*NOT_SPARSE, "update-index", flag, "-z", "--stdin", cwd=self.root, env=env, stdin=names)

    def _untracked(self, paths: Sequence[Path], env: dict[str, str]) -> list[str]:
        """Without the ignored ones, which `git add` refuses even to exclude."""
        top = self.root.resolve()
        names = [
            f":(literal){path.relative_to(top).as_posix()}" for path in paths if path.is_relative_to(top)
        ]
        listing = ("ls-files", "-z", "--others", "--exclude-standard", "--", *names)
        return git(*listing, cwd=self.root, env=env).split("\0")[:-1] if names else []

    def _why_not(self, path: str) -> str:
        if os.path.lexists(self.root / path / ".git"):
            return "a nested repository with no commits"
        return "could not be read"

    @contextmanager
    def _private_index(self) -> Iterator[dict[str, str]]:
        with self.snapshots.own_index() as index:
            if (original := self._index()).exists():
                # Git compares times with the index's own to catch an edit made in the same instant.
                shutil.copy2(original, index)
            env = user_environment() | NO_PROMPTS
            settings = [*NO_SIDE_EFFECTS, f"lfs.storage={index.parent / 'lfs'}"]
            count = int(env.get("GIT_CONFIG_COUNT") or 0)
            for number, setting in enumerate(settings, count):
                env[f"GIT_CONFIG_KEY_{number}"], env[f"GIT_CONFIG_VALUE_{number}"] = setting.split("=", 1)
            yield env | {
                "GIT_CONFIG_COUNT": str(count + len(settings)),
                "GIT_INDEX_FILE": str(index),
                "GIT_LITERAL_PATHSPECS": "0",
                "GIT_OBJECT_DIRECTORY": str(self.snapshots.directory / "objects"),
            }

    def _index(self) -> Path:
        """In the hooks of `git commit -a`, what is being committed is in an index that git names."""
        named = (self.root / os.environ.get("GIT_INDEX_FILE", "")).resolve()
        return named if named.parent == self.git_dir.resolve() and named.is_file() else self.git_dir / "index"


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
        f"Name one with --base REF, or use --uncommitted or --commit REV.{repository.advise_on_fetching()}"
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
        if repository.is_shallow():
            raise DemurError(
                f"this shallow clone has no merge base with {names}.{repository.advise_on_fetching()}"
            )
        raise DemurError(
            f"HEAD has no merge base with {names}: they share no history. "
            "Name another base with --base REF, or use --uncommitted or --commit REV."
        )
    if len({base.merge_base for base in bases}) == 1:
        return bases[0]
    return min(
        bases, key=lambda base: int(repository.ask("rev-list", "--count", *tips, f"^{base.merge_base}") or 0)
    )


class RepositoryCache:
    """Threads may share it."""

    def __init__(self, snapshot_dir: Path, noted_in: Path | None = None) -> None:
        """`noted_in` is the snapshot store that knows the saved reports, if that is another."""
        self._snapshot_dir, self._noted_in = snapshot_dir, noted_in or snapshot_dir
        self._lock = threading.RLock()
        self._repositories: dict[tuple[Path, bool], Repository] = {}
        self._surroundings: dict[Path, tuple[Repository, str] | None] = {}

    def reports_among(self, paths: Iterable[Path]) -> list[Path]:
        """demur's reports and channel files, which are in no subject unless the user names or adds them."""
        return [*self._saved, *copies_among(self._noted_in, paths)]

    @cached_property
    def _saved(self) -> list[Path]:
        return [*own_reports(self._noted_in), *own_channel_files()]

    def repository(self, cwd: Path, *, or_bare: bool = False) -> Repository:
        """Only commits can be read from a bare one."""
        with self._lock:
            if (cwd, or_bare) not in self._repositories:
                self._repositories[cwd, or_bare] = self._open(cwd, or_bare)
            return self._repositories[cwd, or_bare]

    def surroundings(self, cwd: Path) -> tuple[Repository, str] | None:
        """The repository and its working tree. Files and standard input can be reviewed without them."""
        with self._lock:
            if cwd not in self._surroundings:
                try:
                    repository = self.repository(cwd)
                    reports = self.reports_among(repository.new_files())
                    self._surroundings[cwd] = repository, repository.working_tree(reports)[0]
                except GitError:
                    self._surroundings[cwd] = None
            return self._surroundings[cwd]

    def _open(self, cwd: Path, or_bare: bool) -> Repository:
        try:
            return Repository.open(cwd, self._snapshot_dir)
        except GitError:
            if not (or_bare and git_or_none("rev-parse", "--is-bare-repository", cwd=cwd) == "true"):
                raise
        done = rev_parse("--absolute-git-dir", "--git-path", "objects", "--show-object-format", cwd=cwd)
        git_dir, objects, object_format = os.fsdecode(done.stdout).split("\n")[:3]
        snapshots = SnapshotStore.of_format(self._snapshot_dir, object_format)._replace(origin=Path(git_dir))
        snapshots.borrow(Path(objects).resolve(), object_format)
        return Repository(Path(git_dir), Path(git_dir), snapshots, head=None, branch=None)
