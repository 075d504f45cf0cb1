"""What a seat may post. A type that the channel would refuse is off the schema, and so gets a repair turn."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from demur.model import Frozen


def _not_blank(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("a message needs words")
    return text.strip()


Body = Annotated[str, AfterValidator(_not_blank), Field(description="The message, in Markdown. No header.")]


class Reply(Frozen):
    body: Body
    type: Literal["review-request", "verdict", "fix-report", "question", "info", "close"]


class LastReply(Frozen):
    body: Body
    type: Literal["close"]
