"""The end of a conversation between a user and a coding agent: masked, shortened and numbered from 1."""

from typing import Literal

from demur.model import Frozen

Role = Literal["user", "assistant", "tool", "unknown"]


class Message(Frozen):
    """A `tool` message is a run of tool calls, each with its result. Unlabelled text is `unknown`."""

    number: int
    role: Role
    text: str


class Conversation(Frozen):
    """`agent` is `claude`, `codex`, `gemini`, `opencode` or `text`; `source` is the file that was read."""

    agent: str
    source: str
    messages: tuple[Message, ...]
