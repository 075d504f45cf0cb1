"""What one `demur.toml` may hold.

A feature declares its own table; see `demur.feature`. Any other key is a field of `Tables`.
Annotate it with `HARMLESS` if an untrusted project may set it:
then it must not choose a reviewer, run a command, or name an endpoint or a key.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import ConfigDict, Field, create_model, field_validator

from demur.feature import ConfigTable
from demur.model import Frozen
from demur.registry import CONFIG_TABLES
from demur.seats.seat import SeatSettings
from demur.subjects.repo.checks import CheckSettings

HARMLESS = "harmless when untrusted"


SettingsT = TypeVar("SettingsT", bound=Frozen)


def _declare_field(table: ConfigTable) -> Any:
    model = resolve_name(table.target)
    annotation = Annotated[model, HARMLESS] if table.harmless else model
    return annotation, Field(default_factory=model)


if TYPE_CHECKING:
    # A type checker cannot follow a class that is built at run time.
    _FeatureTables = Frozen
else:
    _FeatureTables = create_model(
        "_FeatureTables", __base__=Frozen, **{table.name: _declare_field(table) for table in CONFIG_TABLES}
    )


class Tables(_FeatureTables):
    model_config = ConfigDict(extra="forbid")

    panel: tuple[str, ...] = ()
    seats: dict[str, SeatSettings] = Field(default_factory=dict)
    checks: dict[str, CheckSettings] = Field(default_factory=dict)
    diff_only: bool = False
    goal: Annotated[str | None, HARMLESS] = Field(default=None, max_length=1000)

    @field_validator("checks", mode="before")
    @classmethod
    def _a_check_may_be_just_its_command(cls, checks: Any) -> Any:
        if not isinstance(checks, dict):
            return checks
        return {
            name: check if isinstance(check, dict | CheckSettings) else {"command": check}
            for name, check in checks.items()
        }

    def table(self, model: type[SettingsT]) -> SettingsT:
        """The feature's table that has this model."""
        return next(value for _, value in self if isinstance(value, model))

    def given(self) -> dict[str, Any]:
        """The keys that the file set, in the order of the fields."""
        return {key: value for key, value in self if key in self.model_fields_set}


def is_harmless(key: str) -> bool:
    return HARMLESS in Tables.model_fields[key].metadata
