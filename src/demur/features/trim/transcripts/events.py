"""What every format is read into. A row may hold any JSON, so a field of the wrong type counts as absent."""

import json
import re
from typing import Any, Literal, NamedTuple

Row = dict[str, Any]


class Said(NamedTuple):
    role: Literal["user", "assistant", "tool"]
    text: str


class Used(NamedTuple):
    """One tool call with its result."""

    tool: str
    arguments: str
    output: str
    failed: bool


Event = Said | Used


def table(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Row]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def words(content: object) -> str:
    """A string, or the text of a list of parts without the model's thoughts."""
    parts = content if isinstance(content, list) else [content]
    texts = (
        string(part) or string(table(part).get("text")) for part in parts if not table(part).get("thought")
    )
    return "\n".join(filter(None, texts))


def arguments(value: object) -> str:
    """A command as it was typed, anything else as JSON."""
    given = table(value)
    command = given.get("command") or given.get("cmd") or value
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return str(command[2]) if len(command) == 3 and command[1] in ("-c", "-lc") else " ".join(command)
    return string(command) or (json.dumps(value, ensure_ascii=False) if value else "")


def without(text: str, *tags: str) -> str:
    """The text less each of these elements. A tag that is never closed was typed by someone, and stays."""
    for tag in tags:
        *closed, rest = text.split(f"</{tag}>")
        kept = (
            piece[: found.start()] if (found := re.search(rf"<{tag}[ >]", piece)) else f"{piece}</{tag}>"
            for piece in closed
        )
        text = "".join(kept) + rest
    return text
