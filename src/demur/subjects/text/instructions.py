"""A project's instruction files as they were read, as values that a record can hold."""

from typing import Literal

from demur.model import Frozen
from demur.subjects.text.edits import TextFile

Agent = Literal["claude", "codex", "gemini"]
COMMAND_FOLDERS: dict[Agent, str] = {
    "claude": ".claude/commands",
    "codex": ".agents/skills",
    "gemini": ".gemini/commands",
}


class InstructionFile(TextFile):
    """A file of instructions for coding agents, such as AGENTS.md."""

    via: str | None = None
    """The file that imports it or links to it."""


class Instructions(Frozen):
    """The main instruction file, and the files that it imports."""

    root: str = ""
    files: tuple[InstructionFile, ...] = ()
    """The first is the main one: never a file that only points to another."""
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    agent: Agent = "claude"
    command_folder: str | None = COMMAND_FOLDERS["claude"]
    """With links resolved. None when it leads out of the project."""
    commands: tuple[str, ...] = ()
    """The names of the commands and skills that exist, in lower case."""

    def file(self, path: str) -> InstructionFile:
        return next(file for file in self.files if file.path == path)
