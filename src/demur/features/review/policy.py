"""Joining a review's options with the `[review]` tables of the user's config and of the project's.

The project's table, and a rubric that it names, are read from the base and never from the working tree, so a
change cannot set the terms of its own review. That is why the table needs no trust.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from demur.cases.project import Project
from demur.config.parse import parse
from demur.config.places import FILE_NAME, project_file, read_if_present
from demur.errors import DemurError
from demur.features.review.context.rules import BaseTree
from demur.features.review.options import ReviewOptions, read_rubric
from demur.features.review.protocol.rubrics import BUILT_IN, Rubric, built_in, parse_rubric
from demur.features.review.settings import ReviewSettings
from demur.subjects.repo.named_files import find_branch_start
from demur.subjects.repo.repository import Repository
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.intake import paths_of
from demur.subjects.text.masking.api import mask_file
from demur.subjects.text.subject import Subject
from demur.system.decoding import decode
from demur.system.environment import secret_values
from demur.system.git import GitError

_NAMES_THE_TABLE = re.compile(r"^\W*review\W*[\].=]", re.IGNORECASE | re.MULTILINE)


class Terms(NamedTuple):
    """How a subject is to be reviewed."""

    options: ReviewOptions
    """With what the tables add."""
    rubric: Rubric | None
    """The one that a table names, unless the options name another."""
    warnings: tuple[str, ...]
    rubric_files: tuple[Path, ...]
    """Where the rubrics that the tables name would be."""


class _Table(NamedTuple):
    settings: ReviewSettings
    read_rubric: Callable[[str], Rubric | None]
    folder: Path


def apply_policy(project: Project, options: ReviewOptions, subject: Subject, pull_base: str | None) -> Terms:
    """The options win over the project's table, and that over the user's. Excludes and focus add up.

    Of the tables' budgets the lower holds. `pull_base` is the commit that a pull request is aimed at.
    """
    secrets = secret_values(project.config.key_names)
    tables = [
        _on_disk(path, held.table(ReviewSettings), secrets) for path, held in project.config.trusted_tables
    ]
    warnings = []
    if options.config is None:
        files = _ProjectFiles(project, subject, pull_base)
        top = Path(subject.snapshot.root) if subject.snapshot else project.cwd
        tables.append(_Table(files.read_settings(), files.read_rubric, top))
        warnings = files.warnings(tables[-1].settings)
    settings = [table.settings for table in tables]
    update: dict[str, object] = {
        "exclude": (*(glob for table in settings for glob in table.exclude), *options.exclude),
        "focus": tuple(
            dict.fromkeys((*(text for table in settings for text in table.focus), *options.focus))
        ),
    }
    for table in settings:
        update |= {name: value for name in ("fail_on", "language") if (value := getattr(table, name))}
    update |= {name: value for name in ("fail_on", "language") if (value := getattr(options, name))}
    if options.max_cost is None:
        update["max_cost"] = min(
            (table.max_cost for table in settings if table.max_cost is not None), default=None
        )
    named = [(read, table.rubric, folder) for table, read, folder in tables if table.rubric]
    rubric = None
    if named and options.rubric is None:
        read, name, _ = named[-1]
        rubric = read(name)
    rubric_files = tuple(folder / name for _, name, folder in named)
    return Terms(options.model_copy(update=update), rubric, tuple(warnings), rubric_files)


def _on_disk(path: Path, settings: ReviewSettings, secrets: list[str]) -> _Table:
    return _Table(settings, lambda name: read_rubric(name, path.parent, secrets), path.parent)


class _ProjectFiles:
    """The project's files as they are in the base. Outside a repository they are those on disk."""

    def __init__(self, project: Project, subject: Subject, pull_base: str | None) -> None:
        self._project, self._subject, self._pull_base = project, subject, pull_base

    @cached_property
    def _base(self) -> BaseTree | None:
        snapshot, snapshot_dir = self._subject.snapshot, self._project.store.snapshot_dir
        if snapshot and snapshot.rules_base and not self._pull_base:
            return BaseTree(SnapshotStore.holding(snapshot_dir, snapshot), snapshot.rules_base)
        with suppress(GitError):
            repository = Repository.open(self._project.cwd, snapshot_dir)
            if commit := self._pull_base or find_branch_start(repository.root):
                return BaseTree(repository.snapshots, commit)
        return None

    @cached_property
    def _has_no_history(self) -> bool:
        return not (self._pull_base or self._base or self._project.repository_root)

    def read_settings(self) -> ReviewSettings:
        if self._has_no_history:
            path = project_file(self._project.cwd)
            data = read_if_present(path)
        else:
            path, data = Path(FILE_NAME), self._base.read(FILE_NAME) if self._base else None
        # A fault elsewhere in an old version of the file is no reason to stop.
        if not (data and _NAMES_THE_TABLE.search(decode(data) or "")):
            return ReviewSettings()
        try:
            return parse(data, path).table(ReviewSettings)
        except DemurError as error:
            if self._has_no_history:
                raise
            raise DemurError(
                f"the base's {error} The review's policy is read from the base, so until the correction is "
                "there, pass a corrected file with --config."
            ) from None

    def read_rubric(self, name: str) -> Rubric | None:
        if name.strip().lower() in BUILT_IN:
            return built_in(name.strip().lower())
        data = self._base.read(name) if self._base else None
        path = (self._project.cwd / name).resolve()
        if self._has_no_history and path.is_relative_to(self._project.cwd.resolve()):
            data = read_if_present(path)
        if (text := decode(data) if data else None) is None:
            raise DemurError(
                f"[review] in {FILE_NAME} names the rubric {name[:200]!r}, which is no text file in "
                f"the project's base. "
                f"Commit it there, name one of {', '.join(BUILT_IN)}, or pass --rubric."
            )
        secrets = secret_values(self._project.config.key_names)
        return parse_rubric(mask_file(name, text, secrets)[0], PurePosixPath(name).stem)

    def warnings(self, used: ReviewSettings) -> list[str]:
        """Why the `[review]` table that the user can see in the working tree was not used."""
        config = self._project.config
        in_tree = config.table(ReviewSettings)
        others = [used, ReviewSettings(), *(held.table(ReviewSettings) for _, held in config.trusted_tables)]
        if in_tree in others:
            return []
        if self._base is None:
            return [f"[review] in {FILE_NAME} was not used, since the base that it is read from is not here."]
        if FILE_NAME in paths_of(self._subject):
            return [f"This change edits [review] in {FILE_NAME}. That takes effect once it is in the base."]
        return [f"[review] in {FILE_NAME} is read from the base, where it differs from your working tree's."]
