"""Where each coding agent keeps its user-level settings, and how it spells a server and a stop hook."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from demur.errors import DemurError
from demur.features.hosts.install.plan import demur_command

CALL_SECONDS = 600
"""How long a host waits for one tool call. A longer review goes on, and `show` waits for it."""

SEAT_VARIABLES = (
    "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL",
    "CODEX_HOME", "CODEX_API_KEY", "GEMINI_CLI_HOME", "HF_HOME", "DEMUR_SEAT",
    "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME",
    "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
    "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "OLLAMA_HOST",
)  # fmt: skip
"""Besides keys, what a seat needs to find its login, its config and the network."""


@dataclass(frozen=True)
class Agent:
    title: str
    folder: Path
    server_file: Path
    server_group: str
    server: dict[str, Any]
    """What demur keeps up to date. Lists of names and tables are joined with the user's own."""
    call: str
    """How a user starts the skill NAME."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """Written once, and the user's from then on."""
    comments: bool = False
    hook_file: Path | None = None
    hook_event: str = "Stop"
    hook_ticks: int = 1
    """The units of a hook's timeout in one second."""
    command_file: str | None = None
    """Where the slash command NAME goes, if a skill is not one already."""
    gate_note: str | None = None


def claude(keys: Sequence[str]) -> Agent:
    program, *arguments = demur_command("mcp")
    folder = _folder("CLAUDE_CONFIG_DIR", ".claude")
    return Agent(
        "Claude Code",
        folder,
        _folder("CLAUDE_CONFIG_DIR", "") / ".claude.json",
        "mcpServers",
        {"type": "stdio", "command": program, "args": arguments},
        call="/demur-NAME",
        hook_file=folder / "settings.json",
    )


def codex(keys: Sequence[str]) -> Agent:
    program, *arguments = demur_command("mcp")
    folder = _folder("CODEX_HOME", ".codex")
    return Agent(
        "Codex",
        folder,
        folder / "config.toml",
        "mcp_servers",
        {"command": program, "args": arguments, "env_vars": list(dict.fromkeys([*keys, *SEAT_VARIABLES]))},
        call="$demur-NAME",
        defaults={"startup_timeout_sec": 30, "tool_timeout_sec": CALL_SECONDS},
        hook_file=folder / "hooks.json",
        gate_note="Codex silently skips a hook until you trust it: open /hooks in Codex and trust demur's.",
    )


def gemini(keys: Sequence[str]) -> Agent:
    program, *arguments = demur_command("mcp")
    folder = _folder("GEMINI_CLI_HOME", "") / ".gemini"
    return Agent(
        "Gemini CLI",
        folder,
        folder / "settings.json",
        "mcpServers",
        {"command": program, "args": arguments, "env": {name: f"${name}" for name in keys}},
        call="/demur:NAME",
        defaults={"timeout": CALL_SECONDS * 1000},
        comments=True,
        hook_file=folder / "settings.json",
        hook_event="AfterAgent",
        hook_ticks=1000,
        command_file="commands/demur/NAME.toml",
    )


def opencode(keys: Sequence[str]) -> Agent:
    folder = _folder("XDG_CONFIG_HOME", ".config") / "opencode"
    commented = folder / "opencode.jsonc"
    return Agent(
        "OpenCode",
        folder,
        commented if os.path.lexists(commented) and not _names_demur(folder) else folder / "opencode.json",
        "mcp",
        {"type": "local", "command": demur_command("mcp")},
        call="/demur-NAME",
        defaults={"timeout": CALL_SECONDS * 1000},
        comments=True,
        command_file="commands/demur-NAME.md",
    )


AGENTS = {"claude": claude, "codex": codex, "gemini": gemini, "opencode": opencode}


def _names_demur(folder: Path) -> bool:
    """OpenCode reads both files, so a server stays in the plain one if that is where it was put."""
    try:
        return b'"demur"' in (folder / "opencode.json").read_bytes()
    except OSError:
        return False


def _folder(variable: str, in_home: str) -> Path:
    chosen = os.environ.get(variable, "")
    try:
        if chosen and (Path(chosen).is_absolute() or not variable.startswith("XDG_")):
            return Path(chosen).expanduser().absolute()
        return Path.home() / in_home
    except RuntimeError:
        raise DemurError(f"the home folder is unknown. Set HOME or {variable}.") from None
