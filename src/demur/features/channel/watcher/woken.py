"""What binds the post of an agent that the watcher started.

It is accepted only while the entry that woke the agent is still the latest, and the writer adds what git
says has changed. So the log has the facts whatever the agent believes, at no cost in turns or entries.
"""

import os
from pathlib import Path

from demur.features.channel.mailbox import Mailbox
from demur.features.channel.model import Refused

AFTER, ROOT, NAME, FOLDER = (f"DEMUR_CHANNEL_{word}" for word in ("AFTER", "ROOT", "NAME", "WORKTREE"))
NEWS_HEADING = "Checked with git by demur when this was posted:"


def variables(mailbox: Mailbox, after: int, folder: Path) -> dict[str, str]:
    return {
        AFTER: str(after),
        ROOT: str(mailbox.root.resolve()),
        NAME: mailbox.name or "",
        FOLDER: str(folder.resolve()),
    }


def was_woken(mailbox: Mailbox) -> bool:
    """By this channel: the agent may well use others, as the tests that it runs do."""
    return (
        os.environ.get(AFTER, "").isdecimal()
        and os.environ.get(ROOT) == str(mailbox.root.resolve())
        and os.environ.get(NAME, "") == (mailbox.name or "")
    )


def bind(mailbox: Mailbox, body: str) -> tuple[str, int | None]:
    """The body to post, and the `after` to post it with. Anyone else's post is left as it is."""
    if not was_woken(mailbox):
        _refuse_a_copy(mailbox)
        return body, None
    from demur.features.channel.refs import news

    if body.strip() and (changes := news(mailbox, mailbox.thread())):
        lines = "\n".join(f"- {' '.join(change.split())}" for change in changes)
        body = f"{body.rstrip()}\n\n{NEWS_HEADING}\n{lines}"
    return body, int(os.environ[AFTER])


def _refuse_a_copy(mailbox: Mailbox) -> None:
    """A committed channel is also in the worktree, where a relative `--root` finds it and nobody reads."""
    root, folder, here = os.environ.get(ROOT), os.environ.get(FOLDER), mailbox.root.resolve()
    if root and folder and here != Path(root) and here.is_relative_to(folder):
        inside = here.relative_to(folder).parts
        if inside and Path(root).parts[-len(inside) :] == inside:
            raise Refused(f"{here} is only your worktree's copy of the channel. Post with --root {root}")
