"""The base of every value that is written to a record, and what its body may use.

Take these names from here, not from pydantic: in the command's process they are those of `demur.lean`.
"""

from typing import TYPE_CHECKING

from demur import lean

if TYPE_CHECKING or not lean.chosen:
    from pydantic import (
        AfterValidator,
        BaseModel,
        BeforeValidator,
        ConfigDict,
        Field,
        computed_field,
        field_validator,
        model_validator,
    )
else:
    from demur.lean.declaring import (
        AfterValidator,
        BeforeValidator,
        ConfigDict,
        Field,
        computed_field,
        field_validator,
        model_validator,
    )
    from demur.lean.model import BaseModel

__all__ = [
    "AfterValidator",
    "BeforeValidator",
    "ConfigDict",
    "Field",
    "Frozen",
    "computed_field",
    "field_validator",
    "model_validator",
]


class Frozen(BaseModel):
    """Immutable, and tolerant of unknown fields so that stored values outlive a change of type."""

    # Building validators on first use keeps the types that a program never touches out of its start-up.
    model_config = ConfigDict(frozen=True, defer_build=True)
