"""The `[audit]` table. It only moves thresholds and leaves paths out, so any project may set it."""

from pydantic import ConfigDict, Field

from demur.model import Frozen


class AuditSettings(Frozen):
    model_config = ConfigDict(extra="forbid")

    exclude: tuple[str, ...] = ()
    header_lines: int = Field(default=60, ge=1)
    header_prose_share: float = Field(default=0.5, ge=0, le=1)
    header_prose_chars: int = Field(default=800, ge=1)
    briefing_days: int = Field(default=21, ge=0)
    briefing_commits: int = Field(default=10, ge=1)
    repeat_chars: int = Field(default=300, ge=1)
    log_entry_chars: int = Field(default=4000, ge=1)
    orphan_days: int = Field(default=90, ge=0)
    size_ratio: float = Field(default=3, gt=0)
    size_bytes: int = Field(default=50_000, ge=0)
    change_ratio: float = Field(default=3, gt=0)
    change_lines: int = Field(default=1000, ge=0)
    recent_days: int = Field(default=30, ge=1)
    history_commits: int = Field(default=5000, ge=1, le=10**9)
