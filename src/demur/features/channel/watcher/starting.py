"""Running a party's command: in its own worktree, only while it still has the turn, and never past us."""

import re
from collections.abc import Callable
from pathlib import Path

from demur.errors import DemurError
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.model import Overtaken, Signal
from demur.features.channel.refs import briefing
from demur.features.channel.watcher import woken
from demur.features.channel.watcher.config import WatcherConfig
from demur.features.channel.watcher.decision import Decision
from demur.features.channel.watcher.prompt import command_line, pinned_prompt
from demur.features.channel.worktrees import worktree
from demur.subjects.repo.named_files import NamedFiles, list_edits
from demur.subjects.text.masking import mask
from demur.system.environment import secret_values
from demur.system.git import repository_root, user_environment
from demur.system.processes import Finished, find_program, run

LAST_WORDS = 300
SCRIPT_RUN = re.compile(
    r"""(?:\b(?:(?:ba|da|z)?sh|python[\d.]*|node|tsx|ruby|perl|php|source|exec|run)\s+(?:-\w+\s+)*['"]?"""
    r"""|[;&|(\n]\s*(?:\.\s+)?(?=[\w.-]*/))([\w./-]+)"""
)
"""A file that is given to an interpreter, or that starts a shell command."""


async def run_command(
    mailbox: Mailbox, config: WatcherConfig, signal: Signal, decision: Decision, tell: Callable[[str], None]
) -> None:
    """Raises `Overtaken` if the turn has passed, and `DemurError` if the command fails."""
    party = decision.party
    name, *arguments = config.commands[party]
    environment = user_environment()
    # Found from here, not from the worktree, so that a branch cannot supply its own reviewer.
    program = find_program(command_line(mailbox, [name], "")[0], cwd=Path.cwd(), env=environment)
    entries = mailbox.thread()
    with worktree(mailbox, party, entries, lambda kept: tell(f"unsaved work is kept in {kept}")) as folder:
        # An agent is meant to read the branch's files, so in the worktree only those that it runs count.
        _refuse_edited_scripts(party, SCRIPT_RUN.findall(" ".join([name, *arguments])), folder)
        _refuse_edited_scripts(party, [program, *arguments], Path.cwd(), relative=False)
        prompt = pinned_prompt(
            mailbox,
            signal,
            party,
            own=config.prompts.get(party, ""),
            briefing=briefing(mailbox, entries),
            folder=folder,
            fallback=decision.fallback,
        )
        check_turn(mailbox, signal)
        finished = await run(
            [program, *command_line(mailbox, arguments, prompt)],
            cwd=folder,
            env=environment | woken.variables(mailbox, signal.seq, folder) | {"DEMUR_PROMPT": prompt},
            stdin=b"" if any("{prompt}" in word for word in arguments) else prompt.encode(errors="replace"),
            timeout=config.timeout_seconds,
            merged=True,
        )
    if finished.timed_out:
        raise DemurError(f"stopped after timeout_seconds, {config.timeout_seconds:g} s")
    if finished.returncode:
        raise DemurError(f"{finished.ending}{_last_words(finished)}")


def check_turn(mailbox: Mailbox, signal: Signal) -> None:
    if mailbox.signal().seq != signal.seq:
        raise Overtaken(f"someone has posted since MSG-{signal.seq}")


def _last_words(finished: Finished) -> str:
    """Masked, since they go to the state file and the owner's phone."""
    said = " ".join(mask(finished.stderr.decode(errors="replace"), secret_values())[0].split())
    return f": {said[-LAST_WORDS:]}" if said else ""


def _refuse_edited_scripts(party: str, command: list[str], folder: Path, *, relative: bool = True) -> None:
    """A branch must not alter the command that answers it. With `relative`, it starts in `folder`."""
    if (root := repository_root(folder)) is None:
        return
    named = NamedFiles(command, folder if relative else None, root)
    if named.paths and (files := named.among(list_edits(root))):
        raise DemurError(
            f"the branch edits {files[0]!r}, which the command of {party} runs. Merge that edit first, "
            "or name a copy of the file that is outside the repository."
        )
