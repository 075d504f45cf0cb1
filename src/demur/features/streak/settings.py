"""The `[streak]` table."""

from zoneinfo import ZoneInfo, available_timezones

from pydantic import ConfigDict, field_validator

from demur.model import Frozen


class StreakSettings(Frozen):
    model_config = ConfigDict(extra="forbid")

    check: str = "health"
    timezone: str | None = None

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        if zone := find_zone(name):
            return zone.key
        raise ValueError('this machine knows no such zone; write an IANA name, such as "Europe/Madrid"')


def find_zone(name: str) -> "ZoneInfo | None":
    """In any case. Never `localtime`, which moves with the machine."""
    folded = name.strip().casefold().replace(" ", "_")
    if folded == "localtime":
        return None
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return next((ZoneInfo(zone) for zone in available_timezones() if zone.casefold() == folded), None)
