"""The declaration with which a feature tells shared code what it adds.

Code is named by import strings, as in `package.module:name`, so that a declaration imports none of it.
"""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple


class Group(Enum):
    """The headings of `demur --help`, in order."""

    DAILY = "Review a change"
    DISCUSS = "Ask for other opinions"
    CASES = "Manage cases"
    UPKEEP = "Keep a project tidy"
    MEASURE = "Run in bulk, and measure"
    SETUP = "Set up"


class Command(NamedTuple):
    """A subcommand of `demur`."""

    name: str
    group: Group
    summary: str
    target: str
    """The click command."""


class Tool(NamedTuple):
    """An MCP tool."""

    name: str
    title: str
    module: str
    """It holds a function with the tool's name, whose docstring the agent reads."""
    hints: str = "HINTS"
    """The name of the tool's `ToolAnnotations` in that module."""


class ConfigTable(NamedTuple):
    """A table of `demur.toml`."""

    name: str
    target: str
    """Its pydantic model. Every field needs a default, and the module must not import `demur.config`."""
    harmless: bool = False
    """Whether an untrusted project may set it: it chooses no reviewer, command, endpoint or key."""


class Feature(NamedTuple):
    """All that a feature adds. Its `__init__.py` holds one, as `FEATURE`."""

    commands: tuple[Command, ...] = ()
    tools: tuple[Tool, ...] = ()
    protocols: Mapping[str, str] = {}
    """Each `Protocol`, by the name that records store."""
    config: ConfigTable | None = None
    hooks: Mapping[str, str] = {}
    """Functions that shared code calls, by the names that `demur.registry.find_hook` lists."""
