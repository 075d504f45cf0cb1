"""The `[trim]` table."""

from pydantic import ConfigDict, Field

from demur.model import Frozen


class TrimSettings(Frozen):
    model_config = ConfigDict(extra="forbid")

    messages: int = Field(default=30, ge=1, strict=True)
    max_lines: int | None = Field(default=None, ge=1, strict=True)
