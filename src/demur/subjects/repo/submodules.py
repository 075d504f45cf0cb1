"""A submodule's change as text: its old and new commit, and the commits between them."""

from contextlib import suppress
from pathlib import Path

from demur.subjects.repo.snapshots import FILE_MODES, Entry, SnapshotStore
from demur.system.git import GitError, git_or_none, printable

SUBMODULE = "160000"
MOST_COMMITS = 50


def list_declared(snapshots: SnapshotStore, *trees: str) -> set[str]:
    """The paths in `.gitmodules`. Any other repository in a tree was added by mistake."""
    paths: set[str] = set()
    for tree in trees:
        with suppress(GitError):
            query = (
                "config",
                "-z",
                "--blob",
                f"{tree}:.gitmodules",
                "--get-regexp",
                r"^submodule\..*\.path$",
            )
            snapshots.fetch([snapshots.git("rev-parse", f"{tree}:.gitmodules")])
            paths.update(row.partition("\n")[2] for row in snapshots.git(*query).split("\0"))
    return paths


def describe(snapshots: SnapshotStore, entry: Entry, before: Entry) -> Entry:
    """A text file to stand in for the submodule. `before` is the old side, which may be `entry` itself."""
    text = f"This is a git submodule. Its files are not part of this review.\nSubproject commit {entry.id}\n"
    if before.mode == SUBMODULE and before.id != entry.id:
        folder = snapshots.origin / entry.path if snapshots.origin else None
        gained, lost = _log(folder, before.id, entry.id), _log(folder, entry.id, before.id)
        if gained is None or lost is None:
            text += "The commits between the two are not at hand.\n"
        text += f"Commits gained:\n{gained}" if gained else ""
        text += f"Commits lost:\n{lost}" if lost else ""
    return Entry(FILE_MODES[0], snapshots.store(text.encode()), entry.path)


def _log(folder: Path | None, start: str, end: str) -> str | None:
    if folder is None or not (folder / ".git").exists():
        return None
    log = ("log", "--no-show-signature", "--format=%H %s", f"-{MOST_COMMITS + 1}", f"{start}..{end}", "--")
    if (listing := git_or_none(*log, cwd=folder)) is None:
        return None
    lines = [
        f"  {line[:10]} {line.partition(' ')[2][:200]}\n" for line in printable(listing).split("\n") if line
    ]
    return "".join(lines[:MOST_COMMITS]) + ("  and more\n" if len(lines) > MOST_COMMITS else "")
