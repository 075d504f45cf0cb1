"""Where agents keep their sessions, and which working folders are this project's."""

import os
from pathlib import Path


class Project:
    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self._known: dict[str, bool] = {}
        self.spellings = (str(self._root), str(root.absolute()))

    def holds(self, cwd: str) -> bool:
        """The root or a folder below it, unless that lies in a repository of its own."""
        if cwd not in self._known:
            try:
                self._known[cwd] = Path(cwd).is_absolute() and self._holds(Path(os.path.realpath(cwd)))
            except (OSError, ValueError):
                self._known[cwd] = False
        return self._known[cwd]

    def _holds(self, cwd: Path) -> bool:
        if not cwd.is_relative_to(self._root):
            return False
        below = [cwd, *cwd.parents][: len(cwd.parts) - len(self._root.parts)]
        return not any((folder / ".git").is_dir() for folder in below)


def agent_folder(variable: str, default: str) -> Path:
    # Unlike pathlib's, this expansion does not raise for a user who has no home.
    return Path(os.path.expanduser(os.environ.get(variable) or f"~/{default}"))  # noqa: PTH111


def entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
