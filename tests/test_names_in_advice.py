"""Every command, flag and setting that a message, a skill or a page of the manual names exists."""

import ast
import re
from dataclasses import fields
from functools import cache
from typing import get_args

import pytest
from pydantic import BaseModel
from support.manual import FENCE, PAGES, REFERENCE, TOP, read

from demur.config.tables import Tables
from demur.features.channel.command import command as channel
from demur.features.channel.watcher.config import WatcherConfig

SOURCE = TOP / "src" / "demur"
COMMAND = re.compile(r"(?:`|(?:[Rr]un|with|see|See): )demur ([a-z][^`\n]*)")
OTHER_PROGRAM = re.compile(
    r"\b(git|temporal|apprise|pipx?|uv|npm|claude|codex|gemini|opencode|pytest|python|make)\b [^`\n]*"
)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z]\b")
NOT_OURS = {"--auth", "--cc", "--combined", "--grep-reflog", "--ip", "--user", "start_line"}
"""Other programs' flags, and an argument of a model's tool."""
SETTING = re.compile(
    r"(?:\b(?:[Ss]et|[Rr]aise|[Ll]ower|[Cc]heck|[Aa]dd|[Rr]emove|in|with|seat's|check's) "
    r"([a-z]+(?:_[a-z]+)+)\b"
    r"|\b(?:[Ss]et|[Aa]dd|[Rr]emove|[Ww]rite) ([a-z]+) = )"
)


def text_of(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


@cache
def messages():
    """The strings in the source that have a space in them, but for docstrings."""
    found = []
    for path in SOURCE.rglob("*.py"):
        waiting = [ast.parse(read(path))]
        while waiting:
            node = waiting.pop()
            if isinstance(node, ast.Constant | ast.JoinedStr):
                found += [(path.name, text_of(node))] if " " in text_of(node) else []
            elif not (isinstance(node, ast.Expr) and text_of(node.value)):
                waiting += ast.iter_child_nodes(node)
    return found


def code_in_pages():
    pages = [page for page in PAGES if page.parent.name != "benchmarks"] + list(SOURCE.rglob("SKILL.md"))
    return [(page.name, span) for page in pages for span in re.findall(r"`[^`]+`", FENCE.sub("", read(page)))]


@cache
def flags_by_command():
    commands = {name: context.command for name, context in REFERENCE["contexts"]().items()}
    commands |= {f"channel {name}": command for name, command in channel.commands.items()}
    return {
        name: {"--help", *(flag for option in command.params for flag in option.opts + option.secondary_opts)}
        for name, command in commands.items()
    }


def keys_of(hint):
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return set(hint.model_fields).union(
            *(keys_of(item.annotation) for item in hint.model_fields.values())
        )
    return set().union(*map(keys_of, get_args(hint)))


@cache
def settings():
    return keys_of(Tables) | {field.name for field in fields(WatcherConfig)}


def unknown_names(text):
    known, unknown = flags_by_command(), []
    for line in COMMAND.findall(text):
        words = line.replace("{}", " {}").split()
        name = " ".join(words[:2]) if " ".join(words[:2]) in known else words[0]
        is_subcommand = name == "channel" and words[1:] and words[1].islower() and words[1][0] != "-"
        if name not in known or is_subcommand:
            unknown.append(line)
        else:
            unknown += sorted(set(FLAG.findall(line)) - known[name])
    unknown += sorted(
        set(FLAG.findall(OTHER_PROGRAM.sub("", text))).difference(*known.values(), ["--version"])
    )
    unknown += sorted(set(map("".join, SETTING.findall(text))) - settings())
    return [name for name in unknown if name not in NOT_OURS]


def test_messages_and_pages_name_only_what_exists():
    texts = [*messages(), *code_in_pages()]
    assert sum(bool(COMMAND.search(text)) for _, text in texts) > 100
    assert [(place, names) for place, text in texts if (names := unknown_names(text))] == []


@pytest.mark.parametrize(
    "text",
    [
        "Run: demur retry",
        "See `demur channel gone`.",
        "To see it, run: demur show X --staged",
        "Raise --most-cost.",
        "Lower the seat's window_tokens.",
        'Or set thinking = "low".',
    ],
)
def test_a_stale_name_would_be_noticed(text):
    assert unknown_names(text)
