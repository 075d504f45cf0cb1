"""The author's own account of a change: a pull request's description, and the commit messages."""

import re
from pathlib import Path

from demur.subjects.text.subject import Snapshot
from demur.system.git import git_or_none, printable

_MOST_COMMITS = 30
_TRAILER = re.compile(r"^(?:[\w-]+-by|Change-Id): .*\n?", re.IGNORECASE | re.MULTILINE)
_TEMPLATE_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def read_messages(snapshot: Snapshot | None, description: str) -> str:
    """The description, then the commit messages with the oldest first. They are not masked yet."""
    messages = [_TEMPLATE_COMMENT.sub("", description), *_commit_messages(snapshot)]
    texts = (_TRAILER.sub("", message).strip() for message in messages)
    return "\n\n".join(dict.fromkeys(filter(None, texts)))


def _commit_messages(snapshot: Snapshot | None) -> list[str]:
    """A diff from a file has none, since its base is a tree and no commit."""
    if not (snapshot and snapshot.base and snapshot.commit):
        return []
    root = Path(snapshot.root)
    if git_or_none("cat-file", "-t", snapshot.base, cwd=root) == "commit":
        commits = f"{snapshot.base}..{snapshot.commit}"
    elif git_or_none("ls-tree", snapshot.base, cwd=root) == "":
        # The first commit is compared with the empty tree.
        commits = snapshot.commit
    else:
        return []
    flags = ("-z", "--first-parent", "--reverse", "--no-show-signature", "--encoding=UTF-8", "--format=%B")
    log = git_or_none("log", *flags, f"--max-count={_MOST_COMMITS}", commits, "--", cwd=root)
    return printable(log or "").split("\0")
