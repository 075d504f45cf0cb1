"""The joined config, and the choice of seats and checks from it.

A run that needs something from an untrusted file stops and says so. The user's own panel needs nothing
from that file, so it can always be used.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from demur.config.messages import did_you_mean, shown
from demur.config.places import FILE_NAME, user_file
from demur.config.tables import Tables
from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.kinds import AGENTS, PROVIDER_KEY_NAMES, expand_local, names_a_model
from demur.seats.seat import SeatSettings
from demur.subjects.repo.checks import CheckSettings

MAX_SEATS = 12


class NoSeats(DemurError):
    """No seat was named, and no config has a panel."""


class Withheld(Frozen):
    """What an untrusted file holds and may not contribute."""

    path: str
    keys: tuple[str, ...]
    seats: tuple[str, ...]
    checks: tuple[str, ...]
    error: str | None = None
    """Why none of the file could be read."""

    def refusal(self, what: str, otherwise: str = "") -> DemurError:
        problem = f"{what} comes from {self.path}, which is not trusted in its current form."
        return DemurError(
            shown(f"{problem} Read the file and any script that it names, then run `demur trust`{otherwise}.")
        )

    @property
    def warning(self) -> str:
        if self.error:
            return f"demur passed over the project's config: {self.error}"
        parts = [key for key in self.keys if key != "checks"]
        parts += [*(f"seats.{name}" for name in self.seats), *(f"checks.{name}" for name in self.checks)]
        listed = ", ".join(parts[:8]) + (f" and {len(parts) - 8} more" if len(parts) > 8 else "")
        fix = "To use all of it, read it and run `demur trust`."
        return shown(f"{self.path} is not trusted, so demur passed over its {listed}. {fix}")


class Config(Tables):
    key_names: tuple[str, ...] = PROVIDER_KEY_NAMES
    """Every variable that may hold a seat's key."""
    withheld: Withheld | None = None
    trusted_tables: tuple[tuple[Path, Tables], ...] = ()
    """The user's own file and then the one given as `--config`, each with what it holds."""

    @property
    def always_trusted(self) -> tuple[Path, ...]:
        return tuple(path for path, _ in self.trusted_tables)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (self.withheld.warning,) if self.withheld else ()

    def choose_seats(self, names: Sequence[str]) -> dict[str, SeatSettings]:
        """The seats for these names or models, in order, or the panel's when there are none."""
        names = [name.strip() for name in names or self._panel()]
        if len(names) > MAX_SEATS:
            raise DemurError(f"{len(names)} seats are too many. Name at most {MAX_SEATS}.")
        models = names if _match("local", self.seats) else expand_local(names)
        found = [self._seat(model) for model in models]
        reserved = {name.casefold() for name in (*self.seats, *(name for name, _ in found))}
        chosen: dict[str, SeatSettings] = {}
        for name, seat in found:
            free, number = name, 1
            while _match(free, chosen) or (number > 1 and free.casefold() in reserved):
                number += 1
                free = f"{name}-{number}"
            chosen[free] = seat
        return chosen

    def choose_checks(self, names: Sequence[str]) -> dict[str, CheckSettings]:
        return dict(map(self._check, names))

    def _panel(self) -> tuple[str, ...]:
        if self.panel:
            return self.panel
        if self.withheld and "panel" in self.withheld.keys:
            raise self.withheld.refusal("the panel", ", or name your own seats with --seat")
        if self.withheld and self.withheld.seats:
            also = f" The seats in {self.withheld.path} need `demur trust` first."
        else:
            also = f" The config's seats are {', '.join(self.seats)}." if self.seats else ""
        raise NoSeats(
            "no models are chosen yet. Run `demur init` to find and save two. Or name them, as in "
            "--seat openai:MODEL --seat anthropic:MODEL, or use --seat local, which needs no key. "
            'To keep a choice, write panel = ["SEAT", "SEAT"] in '
            + shown(f"{user_file() or FILE_NAME}.{also}")
        )

    def _seat(self, name: str) -> tuple[str, SeatSettings]:
        if not name or not name.isprintable():
            raise DemurError(f"'{shown(name)}' cannot name a seat. Give a name of printable characters.")
        if known := _match(name, self.seats):
            return known, self.seats[known]
        if names_a_model(name):
            model = "external" if name.lower() == "external" else name
            return model, SeatSettings(model=model)
        if self.withheld and self.withheld.error:
            raise DemurError(self.withheld.error)
        if self.withheld and _match(name, self.withheld.seats):
            raise self.withheld.refusal(f"seat {name}")
        hint = did_you_mean(name, [*self.seats, *AGENTS, "local", "external"])
        listed = f"one of the config's seats ({', '.join(self.seats)})" if self.seats else ""
        raise DemurError(
            shown(
                f"there is no seat {name!r}. {hint}Name {listed or f'a [seats.NAME] table of {FILE_NAME}'}, "
                "an agent such as claude or codex, "
                "or a model with its provider, such as openai:MODEL, anthropic:MODEL or local."
            )
        )

    def _check(self, name: str) -> tuple[str, CheckSettings]:
        if known := _match(name, self.checks):
            return known, self.checks[known]
        if self.withheld and self.withheld.error:
            raise DemurError(self.withheld.error)
        if self.withheld and _match(name, self.withheld.checks):
            raise self.withheld.refusal(f"check {name}")
        fix = f'Define it under [checks] in {FILE_NAME}, as in tests = ["pytest", "-q"].'
        listed = f" The config's checks are {', '.join(self.checks)}." if self.checks else ""
        raise DemurError(shown(f"there is no check {name!r}. {did_you_mean(name, self.checks)}{fix}{listed}"))


def _match(name: str, names: Iterable[str]) -> str | None:
    return next((known for known in names if known.casefold() == name.casefold()), None)
