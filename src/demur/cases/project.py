"""The folder, config and store with which a command works."""

import asyncio
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from demur.cases.store.store import Store
from demur.config.load import load_config
from demur.config.settings import Config
from demur.errors import DemurError
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.repo.repository import RepositoryCache
from demur.subjects.text.diff import decode_diff
from demur.subjects.text.subject import Subject
from demur.system.environment import secret_values
from demur.system.git import repository_root

PathLike = str | os.PathLike[str]


class Project:
    """A working folder with its store, and its config, which is read when it is first needed."""

    def __init__(
        self, cwd: PathLike | None, config: PathLike | None = None, store: PathLike | None = None
    ) -> None:
        self.cwd = Path(cwd or ".").absolute()
        if not self.cwd.is_dir():
            raise DemurError(f"{self.cwd} is not a folder. Name the project's folder.")
        self._config = None if config is None else self.cwd / config
        self.store = Store.locate(self.cwd, None if store is None else self.cwd / store)

    @cached_property
    def config(self) -> Config:
        return load_config(self.cwd, self._config)

    @cached_property
    def repository_root(self) -> Path | None:
        """The top of the working tree around the folder, if it is in one."""
        return repository_root(self.cwd)

    async def freeze(
        self, selection: Selection, cwd: Path | None = None, repositories: RepositoryCache | None = None
    ) -> Subject:
        """The selected work as it stands now, in this project's folder or in `cwd`."""
        self.store.create()
        return await asyncio.to_thread(
            freeze,
            selection,
            cwd=cwd or self.cwd,
            snapshot_dir=self.store.snapshot_dir,
            known_secrets=secret_values(self.config.key_names),
            visits=repositories,
        )


def select(paths: Sequence[PathLike], text: str | bytes | None, **choice: Any) -> Selection:
    if isinstance(text, bytes) and (text := decode_diff(text)) is None:
        raise DemurError("the input is binary. Give a diff or a document as plain text.")
    return Selection(paths=tuple(os.fspath(path) for path in paths), text=text, **choice)


def listed(names: Sequence[str]) -> list[str]:
    """One name where a list is expected is that name, not its letters."""
    return [names] if isinstance(names, str) else list(names)
