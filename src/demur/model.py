"""The base class of every value that is written to a record."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable, and tolerant of unknown fields so that stored values outlive a change of type."""

    # Building validators on first use keeps the types that a program never touches out of its start-up.
    model_config = ConfigDict(frozen=True, defer_build=True)
