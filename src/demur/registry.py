"""The list of features, and what they declare. Shared code reaches a feature only through here.

To add a feature, make its folder, declare `FEATURE` in its `__init__.py`, and add a line to `PACKAGES`.
"""

from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from demur.feature import Command, Feature, Group, Tool

PACKAGES = (
    "demur.features.review",
    "demur.features.fix",
    "demur.features.triage",
    "demur.features.counter_read",
    "demur.features.debate",
    "demur.features.channel",
    "demur.features.trim",
    "demur.features.audit",
    "demur.features.streak",
    "demur.features.batch",
    "demur.features.evals",
    "demur.features.stats",
    "demur.features.setup",
    "demur.features.hosts",
)
"""Within a group of `demur --help`, commands are in this order, and the shared ones come last."""

_SHARED = Feature(
    commands=(
        Command(
            "show",
            Group.DAILY,
            "Print a case's report, one finding, or every request and reply.",
            "demur.cli.commands.views:show_command",
        ),
        Command(
            "list",
            Group.DAILY,
            "List the cases (runs of demur), and which need attention.",
            "demur.cli.commands.views:list_command",
        ),
        Command(
            "mark",
            Group.DAILY,
            "Dismiss a finding, or mark it fixed.",
            "demur.cli.commands.closed_cases:mark_command",
        ),
        Command(
            "apply",
            Group.DAILY,
            "Write the edits from `fix` or `trim` to your files.",
            "demur.cli.commands.closed_cases:apply_command",
        ),
        Command(
            "resume",
            Group.CASES,
            "Continue an interrupted case, without repeating a call.",
            "demur.cli.commands.open_cases:resume_command",
        ),
        Command(
            "answer",
            Group.CASES,
            "Give the reply of a seat that a case is waiting for.",
            "demur.cli.commands.open_cases:answer_command",
        ),
        Command(
            "verify",
            Group.CASES,
            "Check that a case's record is whole and unedited.",
            "demur.cli.commands.views:verify_command",
        ),
        Command(
            "prune",
            Group.CASES,
            "Remove old cases, after saying what is lost with them.",
            "demur.cli.commands.closed_cases:prune_command",
        ),
        Command("mcp", Group.SETUP, "Serve demur's tools to a coding agent.", "demur.mcp.command:command"),
    ),
    tools=(
        Tool("show", "Wait for a case and read it", "demur.mcp.tools", "SHOW_HINTS"),
        Tool("answer", "Reply for a waiting seat", "demur.mcp.tools", "ANSWER_HINTS"),
        Tool("mark", "Mark what became of a finding or an objection", "demur.mcp.tools", "MARK_HINTS"),
    ),
)

FEATURES: tuple[Feature, ...] = (*(import_module(package).FEATURE for package in PACKAGES), _SHARED)

COMMANDS = {
    command.name: command
    for group in Group
    for feature in FEATURES
    for command in feature.commands
    if command.group is group
}
TOOLS = {tool.name: tool for feature in FEATURES for tool in feature.tools}
PROTOCOLS = {name: target for feature in FEATURES for name, target in feature.protocols.items()}
CONFIG_TABLES = [feature.config for feature in FEATURES if feature.config]
HOOKS = {name: target for feature in FEATURES for name, target in feature.hooks.items()}


def find_hook(name: str) -> Any:
    """Import the hook with this name. None if no feature declares it.

    A protocol may have these, with its name in place of NAME:

    - `after_mark:NAME`: `(store, outcome)`, called when a mark has been recorded.
    - `case_to_mark:NAME`: `(opened entry) -> id`, for a case whose findings are marked in another case.
    - `show_findings:NAME`: `(outcome, ids, view) -> (outcome with only those, blocks)`, for `show --finding`.
    - `resume:NAME`: `(case, output) -> exit code`, which takes the place of `demur resume`'s plain run.
    - `retry_brief:NAME`: `(project, history) -> brief as JSON`, for the case that retries failed turns.
    - `mcp_result:NAME`: `(outcome, view) -> text`, or None for the usual result.

    `job:KIND` is the class of a batch's jobs of that kind.

    The others give a shared command a part that belongs to a feature: `mark_missed`, `mark_missed_command`,
    `answer_requests`, `cases_to_keep`, `offer_panel` and `rubrics`.
    """
    return resolve_name(HOOKS[name]) if name in HOOKS else None
