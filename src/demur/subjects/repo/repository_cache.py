"""Repositories as they stood when first visited, so that many subjects from one ask git about it once."""

import os
import threading
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from demur.subjects.repo.own_reports import copies_among, own_reports
from demur.subjects.repo.repository import Repository
from demur.subjects.repo.snapshots import SnapshotStore
from demur.system.git import GitError, git_or_none, rev_parse


class RepositoryCache:
    """Threads may share it."""

    def __init__(self, vault: Path, noted_in: Path | None = None) -> None:
        """`noted_in` is the vault that knows the saved reports, if that is another."""
        self._vault, self._noted_in = vault, noted_in or vault
        self._lock = threading.RLock()
        self._repositories: dict[tuple[Path, bool], Repository] = {}
        self._surroundings: dict[Path, tuple[Repository, str] | None] = {}

    def reports_among(self, paths: Iterable[Path]) -> list[Path]:
        """demur's own reports, which are no part of any subject unless the user names or adds them."""
        return [*self._saved, *copies_among(self._noted_in, paths)]

    @cached_property
    def _saved(self) -> list[Path]:
        return own_reports(self._noted_in)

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
            return Repository.open(cwd, self._vault)
        except GitError:
            if not (or_bare and git_or_none("rev-parse", "--is-bare-repository", cwd=cwd) == "true"):
                raise
        done = rev_parse("--absolute-git-dir", "--git-path", "objects", "--show-object-format", cwd=cwd)
        git_dir, objects, object_format = os.fsdecode(done.stdout).split("\n")[:3]
        vault = SnapshotStore.of_format(self._vault, object_format)
        vault.borrow(Path(objects).resolve(), object_format)
        return Repository(Path(git_dir), Path(git_dir), vault, head=None, branch=None)
