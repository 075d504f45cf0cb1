"""Instruction files as they were read, and edits to them, as values that a record can hold."""

from typing import Literal

from demur.model import Frozen

Agent = Literal["claude", "codex", "gemini"]
COMMAND_FOLDERS: dict[Agent, str] = {
    "claude": ".claude/commands",
    "codex": ".agents/skills",
    "gemini": ".gemini/commands",
}


class InstructionFile(Frozen):
    path: str
    """From the top of the project, with links resolved."""
    text: str
    """Masked, with LF line ends. Its lines are the real file's lines."""
    digest: str = ""
    """SHA-256 of the real bytes."""
    encoding: str = "utf-8"
    """`ascii` when no one encoding explains the file."""
    bom: bool = False
    newline: str = "\n"
    """What most lines end in, and new ones will."""
    odd_ends: tuple[int, ...] = ()
    """The lines, from 0, that end in the other of LF and CRLF."""
    via: str | None = None
    """The file that imports it or links to it."""

    @property
    def wide(self) -> bool:
        return self.encoding.startswith(("utf-16", "utf-32"))

    @property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n") if self.text else []


class Instructions(Frozen):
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
        return next(each for each in self.files if each.path == path)
