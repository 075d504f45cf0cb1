"""Proposing a panel from what is on this machine, and saving it.

Proposing changes nothing. Saving never marks as trusted a file that the user has not trusted.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from demur.config.load import load_config
from demur.config.messages import shown
from demur.config.parse import parse
from demur.config.places import project_file, read_if_present, user_file
from demur.config.save import save_panel
from demur.config.settings import Config
from demur.config.trust import is_trusted, trust
from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.discovery import Candidate, Source, best_of_each_lab, discover
from demur.seats.kinds import AGENTS, build_seat
from demur.seats.seat import SeatSettings


class Proposal(Frozen):
    """The seats that demur would save as the panel, and what it found on the way."""

    path: Path
    for_project: bool
    sources: tuple[Source, ...]
    seats: dict[str, Candidate]
    """By their names in the panel. Fewer than two cannot be saved."""
    tables: dict[str, SeatSettings]
    """Those that the file would gain."""
    old_panel: tuple[str, ...]
    notes: tuple[str, ...]
    configured: tuple[str, ...] = ()
    """The config's own panel, if nothing that it needs is seen to be missing."""


async def propose(cwd: Path, *, for_project: bool = False) -> Proposal:
    path = project_file(cwd) if for_project else user_file()
    if path is None:
        raise DemurError("there is no home folder to keep a config in. Set HOME.")
    if for_project and path.is_symlink():
        raise DemurError(shown(f"{path} is a link, which may lead anywhere. Edit it by hand, or replace it."))
    config = load_config(cwd)
    own = parse(read_if_present(path) or b"", path)
    sources = await discover(config.key_names)
    seats: dict[str, Candidate] = {}
    tables: dict[str, SeatSettings] = {}
    for candidate in best_of_each_lab(sources)[:2]:
        settings = SeatSettings(model=candidate.model, base_url=candidate.base_url)
        name, is_new = _choose_name(candidate, settings, own.seats, {**config.seats, **own.seats, **tables})
        seats[name] = candidate
        if is_new:
            tables[name] = settings
    notes = []
    has_its_own = config.panel != own.panel or (config.withheld and "panel" in config.withheld.keys)
    if has_its_own and not for_project:
        notes.append(f"In this project, the panel in {project_file(cwd)} comes first.")
    return Proposal(
        path=path,
        for_project=for_project,
        sources=tuple(sources),
        seats=seats,
        tables=tables,
        old_panel=own.panel,
        notes=tuple(notes),
        configured=() if len(seats) == 2 else await _usable_panel(config, sources),
    )


async def _usable_panel(config: Config, sources: Sequence[Source]) -> tuple[str, ...]:
    """The config's own panel, if its seats are from two labs and nothing that they need is missing."""
    found = {candidate.model.partition(":")[0] for source in sources for candidate in source.candidates}
    labs = []
    try:
        panel = config.choose_seats(())
        for name, settings in panel.items():
            kind = (settings.model or "").partition(":")[0].lower()
            if kind in {*AGENTS, "ollama"} - found and not (settings.base_url or settings.command):
                return ()
            seat = build_seat(name, settings, config.key_names)
            labs.append(seat.lab or name)
            await seat.close()
    except DemurError:
        return ()
    return tuple(panel) if len(set(labs)) > 1 else ()


def save(proposal: Proposal) -> bool:
    """Save the panel, and return whether it can be used at once, with no `demur trust`."""
    path = proposal.path
    before = read_if_present(path)
    is_usable = not proposal.for_project or before is None or is_trusted(path, before)
    save_panel(path, list(proposal.seats), proposal.tables)
    if proposal.for_project and is_usable:
        trust(path.parent, path)
    return is_usable


def _choose_name(
    candidate: Candidate, settings: SeatSettings, own: Mapping[str, SeatSettings], known: Mapping[str, object]
) -> tuple[str, bool]:
    """A name that means this very seat, and whether it needs a new table."""
    for name, seat in own.items():
        if (seat.model, seat.base_url, seat.api_key_env) == (settings.model, settings.base_url, None):
            return name, False
    taken = {name.casefold() for name in known}
    if not candidate.base_url and candidate.model.casefold() not in taken:
        return candidate.model, False
    stem = re.sub(r"[^a-z0-9]+", "-", candidate.model.lower().removesuffix(":latest")).strip("-")
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken), True
