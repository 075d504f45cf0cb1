"""What one `demur.toml` may hold.

A new key or table is one field of `Tables`. Annotate it with `HARMLESS` if an untrusted project may set it:
then it must not choose a reviewer, run a command, or name an endpoint or a key.
"""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, field_validator

from demur.config.streak import StreakSettings
from demur.config.trim import TrimSettings
from demur.features.audit.settings import AuditSettings
from demur.model import Frozen
from demur.seats.seat import SeatSettings
from demur.subjects.repo.checks import CheckSettings

HARMLESS = "harmless when untrusted"


class Tables(Frozen):
    model_config = ConfigDict(extra="forbid")

    panel: tuple[str, ...] = ()
    seats: dict[str, SeatSettings] = Field(default_factory=dict)
    checks: dict[str, CheckSettings] = Field(default_factory=dict)
    diff_only: bool = False
    audit: Annotated[AuditSettings, HARMLESS] = Field(default_factory=AuditSettings)
    goal: Annotated[str | None, HARMLESS] = Field(default=None, max_length=1000)
    streak: StreakSettings = Field(default_factory=StreakSettings)
    trim: Annotated[TrimSettings, HARMLESS] = Field(default_factory=TrimSettings)

    @field_validator("checks", mode="before")
    @classmethod
    def _a_check_may_be_just_its_command(cls, checks: Any) -> Any:
        if not isinstance(checks, dict):
            return checks
        return {
            name: each if isinstance(each, dict | CheckSettings) else {"command": each}
            for name, each in checks.items()
        }

    def given(self) -> dict[str, Any]:
        """The keys that the file set, in the order of the fields."""
        return {key: value for key, value in self if key in self.model_fields_set}


def is_harmless(key: str) -> bool:
    return HARMLESS in Tables.model_fields[key].metadata
