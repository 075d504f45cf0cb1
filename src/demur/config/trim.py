"""The `[trim]` table."""

from demur.evidence.frozen import ConfigDict, Field, Frozen


class TrimSettings(Frozen):
    model_config = ConfigDict(extra="forbid")

    messages: int = Field(default=30, ge=1, strict=True)
    max_lines: int | None = Field(default=None, ge=1, strict=True)
