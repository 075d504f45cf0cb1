"""The panels of an eval. One name means one seat in all, since reviews are shared and scored by name."""

from collections.abc import Sequence
from itertools import chain, count

from demur.config.settings import Config
from demur.seats.seat import SeatSettings

Panel = dict[str, SeatSettings]


def seat_panels(config: Config, asked: Sequence[Sequence[str]]) -> dict[str, Panel]:
    """By the panel's name, such as `a,b`. An empty panel is the config's."""
    known: Panel = {}
    panels = {}
    for names in asked:
        panel: Panel = {}
        for name, seat in config.choose_seats(names).items():
            spellings = chain([name], (f"{name}-{number}" for number in count(2)))
            free = next(each for each in spellings if each not in panel and known.get(each, seat) == seat)
            known[free] = panel[free] = seat
        panels[",".join(panel)] = panel
    return panels


def seat_judge(config: Config, name: str) -> Panel:
    """`local` stands for two models, and a judge is one."""
    return dict([next(iter(config.choose_seats([name]).items()))])
