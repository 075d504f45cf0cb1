"""The seats of one case: their settings, and the same seats once they are built and checked.

Everything that can be wrong with them is found before the case opens, so bad input calls no seat.
"""

import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from demur.cases.calls import Calls, SeatPool
from demur.cases.failures import seat_table
from demur.cases.project import Project
from demur.cases.protocol import SeatInfo
from demur.cases.queries import QueryContext
from demur.cases.replies import readable
from demur.cases.reuse import is_signed_locally
from demur.cases.store.entries import Opened
from demur.config.reviewers import refuse_edited_reviewers
from demur.config.settings import Config
from demur.errors import DemurError
from demur.seats.seat import Seat, SeatSettings
from demur.subjects.repo.checks import CheckSettings
from demur.subjects.text.masking.api import mask
from demur.subjects.text.subject import Origin, Snapshot
from demur.system.environment import secret_values
from demur.system.git import repository_root


class CaseSettings(NamedTuple):
    """The seats of a case, the checks that it may run, and what it may spend."""

    seats: Mapping[str, SeatSettings]
    checks: Mapping[str, CheckSettings] = {}
    max_cost: float | None = None
    trusted: bool = True
    """Whether the paths that the case's brief names may be read. Not so for another machine's record."""

    def key_names(self, config: Config) -> tuple[str, ...]:
        """The environment variables that hold the keys of these seats and of the config's."""
        own = [name for seat in self.seats.values() for name in seat.key_names]
        return tuple(dict.fromkeys([*config.key_names, *own]))


class Panel:
    """The built seats of one case, and what a brief needs to know of them. `Runner.build_panel` makes one."""

    def __init__(
        self,
        project: Project,
        settings: CaseSettings,
        seats: Mapping[str, Seat],
        pool: SeatPool,
        scripted: Collection[str],
    ) -> None:
        self._project, self.settings, self.seats = project, settings, seats
        called = {name: seat for name, seat in seats.items() if name not in scripted}
        self.warnings = (*project.config.warnings, *budget_warnings(settings.max_cost, called))
        self._key_names = settings.key_names(project.config)
        self.secrets = secret_values(self._key_names)
        self.calls = Calls(seats, self.secrets, pool, scripted)

    def mask(self, text: str) -> str:
        """The user's own words without secrets or unprintable characters, fit to send and to record."""
        return mask(readable(text), self.secrets)[0].strip()

    def info(self, name: str) -> SeatInfo:
        """What a protocol may know of a seat. An embedded model's size is final once it is prepared."""
        seat = self.seats[name]
        return SeatInfo(
            name=name,
            model=seat.model,
            lab=seat.lab,
            context_tokens=seat.context_tokens,
            max_output_tokens=seat.max_output_tokens,
            too_small_to_trust=seat.too_small_to_trust,
            explores=seat.explores,
        )

    def query_context(self, opened: Opened) -> QueryContext:
        """What the queries of this case may read and run."""
        origin = None
        if self.settings.trusted and opened.brief.get("origin"):
            origin = Origin.model_validate(opened.brief["origin"])
        return QueryContext(
            self._project.store.snapshot_dir, self.settings.checks, self._key_names, origin=origin
        )

    def refuse_if_edited(self, brief: Mapping[str, Any]) -> None:
        """Raise `DemurError` if the change under review edits the program of one of these seats."""
        subject = brief.get("subject")
        snapshot = None
        if isinstance(subject, dict) and subject.get("snapshot"):
            snapshot = Snapshot.model_validate(subject["snapshot"])
        project = self._project
        if root := repository_root(Path(snapshot.root)) if snapshot else project.repository_root:
            configs = project.config.always_trusted
            refuse_edited_reviewers(self.settings.seats, configs, root, project.store.snapshot_dir, snapshot)


def recorded_settings(opened: Opened, config: Config) -> CaseSettings:
    """The settings with which a stored case goes on.

    A record may name commands to run, and paths to read, only if this machine wrote it.
    """
    if any(str(table.get("model")).startswith("scripted:") for table in opened.seats.values()):
        raise DemurError(
            f"case {opened.case} has an eval's scripted seat, so only its eval can continue it. "
            "Run that `demur eval` again, with --requests DIR if a seat waits."
        )
    if is_signed_locally(opened):
        seats = {name: SeatSettings.model_validate(table) for name, table in opened.seats.items()}
        checks = {name: CheckSettings.model_validate(table) for name, table in opened.checks.items()}
        return CaseSettings(seats, checks, opened.max_cost)
    external = {name for name, table in opened.seats.items() if table.get("model") == "external"}
    names = sorted(opened.seats.keys() - external)
    if unknown := [name for name in names if name not in config.seats]:
        raise DemurError(
            f"case {opened.case} was not opened on this machine, so its seats must come from your own "
            f"config. Define {' and '.join(unknown)} under [seats], or pass --config FILE."
        )
    seats = config.choose_seats(names) if names else {}
    seats |= {name: SeatSettings(model="external") for name in external}
    return CaseSettings(seats, config.choose_checks(list(opened.checks)), opened.max_cost, trusted=False)


def budget_warnings(limit: float | None, seats: Mapping[str, Seat]) -> list[str]:
    """A warning for each seat that the limit does not cover. A limit that cannot be kept is an error."""
    if limit is None:
        return []
    if not (math.isfinite(limit) and limit >= 0):
        raise DemurError(f"--max-cost {limit} is no amount. Give US dollars, such as --max-cost 0.50")
    unpriced = [seat for seat in seats.values() if seat.price(1, 1) is None]
    for seat in unpriced:
        if seat.metered:
            raise DemurError(
                f"seat {seat.name}: its price is unknown, so --max-cost cannot be enforced. Add "
                "price = { input = 3, output = 15 } (US dollars for a million tokens) to its table in "
                f"demur.toml. If it has none, start with:\n{seat_table(seat.name)}"
            )
    return [f"--max-cost does not limit {seat.name}, which has no price." for seat in unpriced]
