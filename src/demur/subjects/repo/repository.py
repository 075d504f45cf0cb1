"""The user's repository, read and never written.

Files are added through a copy of the index, and new objects go to the vault. The user's own config is in
force here, since it decides what is ignored and what a commit would hold (line ends, clean filters).
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from demur.errors import DemurError
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.subject import Skipped
from demur.system.git import GitError, git, git_or_none, printable, rev_parse, run_git, user_environment

NO_SIDE_EFFECTS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
)
ADD_EVERYTHING = ("-c", "core.sparseCheckout=false", "add", "--all", "--ignore-errors")
NOT_ADDED = re.compile(
    r"^(?:error: unable to index file '(.*)'|error: '(.*)' does not have a commit checked out"
    r"|warning: could not open directory '(.*)': .*)$",
    re.MULTILINE,
)


class Repository(NamedTuple):
    root: Path
    git_dir: Path
    vault: SnapshotStore
    head: str | None
    """None before the first commit."""
    branch: str | None

    @classmethod
    def open(cls, cwd: Path, vault: Path) -> "Repository":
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
        own = SnapshotStore.of_format(vault, object_format)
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
            raise DemurError(
                f"{name!r} is not a commit in this repository. Check it with `git branch -a` or `git log`, "
                "or fetch it first."
            )
        return found

    def staged_tree(self) -> str:
        with self._private_index() as env:
            return git("write-tree", "--missing-ok", cwd=self.root, env=env)

    def working_tree(self, unless_added: Sequence[Path] = ()) -> tuple[str, list[Skipped]]:
        """Every file that is not ignored, and a note of each that could not be taken."""
        with self._private_index() as env:
            self._clear_unchanged_flags(env)
            left_out = [f":(exclude,literal){path}" for path in self._untracked(unless_added, env)]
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
        listing = git("ls-files", "-v", "-z", cwd=self.root, env=env)
        flagged = re.findall(r"(?:^|\0)([hsS]) ([^\0]*)", listing)
        present = [path for tag, path in flagged if tag == "h" or os.path.lexists(self.root / path)]
        if present:
            names = os.fsencode("".join(f"{path}\0" for path in present))
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                git("update-index", flag, "-z", "--stdin", cwd=self.root, env=env, stdin=names)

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
        with self.vault.own_index() as index:
            if (original := self._index()).exists():
                # Git compares times with the index's own to catch an edit made in the same instant.
                shutil.copy2(original, index)
            env = user_environment()
            settings = [*NO_SIDE_EFFECTS, f"lfs.storage={index.parent / 'lfs'}"]
            count = int(env.get("GIT_CONFIG_COUNT") or 0)
            for number, setting in enumerate(settings, count):
                env[f"GIT_CONFIG_KEY_{number}"], env[f"GIT_CONFIG_VALUE_{number}"] = setting.split("=", 1)
            yield env | {
                "GIT_CONFIG_COUNT": str(count + len(settings)),
                "GIT_INDEX_FILE": str(index),
                "GIT_LITERAL_PATHSPECS": "0",
                "GIT_OBJECT_DIRECTORY": str(self.vault.directory / "objects"),
            }

    def _index(self) -> Path:
        """In the hooks of `git commit -a`, what is being committed is in an index that git names."""
        named = (self.root / os.environ.get("GIT_INDEX_FILE", "")).resolve()
        return named if named.parent == self.git_dir.resolve() and named.is_file() else self.git_dir / "index"
