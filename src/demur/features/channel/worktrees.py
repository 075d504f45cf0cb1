"""A folder of its own for an unattended agent, outside the main checkout.

No work is ever deleted: a folder goes only when git shows that nothing in it would be lost. One that is kept
becomes the owner's, and is not touched again. Beside a folder in use are NAME.lock, held by the process that
uses it, and NAME.start, which holds its first commit and exists only while an agent may have worked there.
"""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from demur.errors import DemurError
from demur.features.channel.model import Entry
from demur.features.channel.refs import branch_in_question, repository_of
from demur.system.files import user_state_dir
from demur.system.git import GitError, git, git_or_none, repository_root
from demur.system.locks import is_locked, locked

if TYPE_CHECKING:
    from demur.features.channel.mailbox import Mailbox

NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


@contextmanager
def worktree(
    mailbox: "Mailbox",
    party: str,
    entries: Sequence[Entry],
    on_kept: Callable[[Path], object] = lambda _: None,
) -> Iterator[Path]:
    """A detached worktree at the branch in question, else at HEAD; an empty folder where there is no commit.

    `on_kept` hears of each folder that stays because it holds work: this one, or one that a killed run left.
    """
    repository = repository_of(mailbox)
    start = ""
    if repository:
        head = ("rev-parse", "--verify", "--quiet", "HEAD")
        start = branch_in_question(mailbox, entries) or git_or_none(*head, cwd=repository) or ""
    shelf = _shelf(mailbox)
    with ExitStack() as stack:
        try:
            shelf.mkdir(mode=0o700, parents=True, exist_ok=True)
            if hasattr(os, "getuid") and shelf.lstat().st_uid != os.getuid():
                raise PermissionError("its place belongs to another user")
            with locked(shelf / "shelf"):
                for lock in sorted(shelf.glob("*.lock")):
                    if not is_locked(lock):
                        _put_away(lock.with_suffix(""), repository, on_kept)
                folder = shelf / f"{re.sub(r'[^a-z0-9-]', '-', party)[:40]}-{os.urandom(4).hex()}"
                stack.callback(_forget, folder)
                stack.enter_context(locked(folder.with_suffix(".lock")))
                stack.callback(_put_away, folder, repository, on_kept)
                folder.mkdir(mode=0o700)
                if repository and start:
                    git(
                        *NO_HOOKS,
                        "worktree",
                        "add",
                        "--quiet",
                        "--detach",
                        str(folder),
                        start,
                        cwd=repository,
                    )
            folder.with_suffix(".start").write_text(start, encoding="ascii")
        except OSError as error:
            raise DemurError(
                f"no folder could be made for {party}: {error}. Check {shelf}, or set XDG_STATE_HOME."
            ) from None
        yield folder


def kept(mailbox: "Mailbox") -> list[Path]:
    """The folders that stayed because they held work, until the owner removes them."""
    folders = _shelf(mailbox).glob("*")
    return sorted(path for path in folders if path.is_dir() and not path.with_suffix(".lock").exists())


def _shelf(mailbox: "Mailbox") -> Path:
    name = hashlib.sha256(os.fsencode(Path(mailbox.root).resolve())).hexdigest()[:12]
    shelf = user_state_dir().resolve() / "worktrees" / name
    repository = repository_of(mailbox)
    checkout = repository_root(repository) if repository else None
    if checkout and shelf.is_relative_to(checkout.resolve()):
        # The home folder itself is the checkout.
        return Path(tempfile.gettempdir()).resolve() / f"demur-worktrees-{name}"
    return shelf


def _put_away(folder: Path, repository: Path | None, on_kept: Callable[[Path], object]) -> None:
    if _holds_work(folder):
        _forget(folder)
        on_kept(folder)
        return
    # First, so that a folder half removed by a killed run is not taken for work.
    folder.with_suffix(".start").unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    if repository:
        # Not `prune`, which would also drop the user's worktrees on a disk that is not mounted.
        git_or_none(*NO_HOOKS, "worktree", "remove", "--force", "--force", str(folder), cwd=repository)
    _forget(folder)


def _forget(folder: Path) -> None:
    for suffix in (".lock", ".start"):
        with suppress(OSError):  # Windows lets a lock file go only once it is closed.
            folder.with_suffix(suffix).unlink()


def _holds_work(folder: Path) -> bool:
    """When in doubt, yes."""
    note = folder.with_suffix(".start")
    if not (note.exists() and folder.is_dir()):
        return False
    try:
        start = note.read_text(encoding="ascii")
        if not (start and (folder / ".git").is_file()):
            return any(path.name != ".git" or path.is_dir() for path in folder.iterdir())
        if git(
            *NO_HOOKS,
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--ignore-submodules=none",
            cwd=folder,
        ):
            return True
        # The reflog holds commits that the agent made and then stepped away from.
        visited = git("rev-list", "--walk-reflogs", "HEAD", "--", cwd=folder).split()
        lines = "".join(f"{line}\n" for line in ("HEAD", *visited, f"^{start}")).encode()
        elsewhere = ("--not", "--branches", "--tags", "--remotes")
        return bool(git("rev-list", "--max-count=1", "--stdin", *elsewhere, cwd=folder, stdin=lines))
    except (GitError, OSError, ValueError):
        return True
