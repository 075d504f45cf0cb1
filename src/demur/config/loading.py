"""The user's config and the project's, joined.

An untrusted project file cannot choose a reviewer, run a command, name an endpoint or a key, or take the
name of a model or of one of the user's seats. Each file is read once, so what is hashed is what is used.
"""

import os
from pathlib import Path
from typing import Any

from demur.config.places import anchored, project_file, read_if_present, user_file
from demur.config.reading import parse
from demur.config.settings import Config, Withheld
from demur.config.tables import Tables, is_harmless
from demur.config.trust import is_trusted
from demur.seats.kinds import PROVIDER_KEY_NAMES, names_a_model
from demur.seats.seat import SeatSettings
from demur.workspace.system.files import read_bytes

_EXTERNAL_KEYS = {"model", "lab", "context_tokens", "max_output_tokens"}


def load_config(cwd: Path, explicit: Path | None = None) -> Config:
    """`explicit` takes the place of the project's file, and is trusted."""
    user, project, withheld = Tables(), Tables(), None
    if (own := user_file()) and (data := read_if_present(own)) is not None:
        user = _tables(data, own)
    if explicit is not None:
        path = (cwd / explicit).absolute()
        project = _tables(read_bytes(path, "config file"), path)
    else:
        path = project_file(cwd)
        is_own = own and os.path.realpath(own) == os.path.realpath(path)
        if not is_own and (data := read_if_present(path)) is not None:
            project = _tables(data, path)
            if not is_trusted(path, data):
                project, withheld = _harmless_part(project, user, path)
    # A seat that the project replaced still has its key in the environment.
    keys = [seat.api_key_env for each in (user, project) for seat in each.seats.values() if seat.api_key_env]
    return Config(
        **_joined(user, project),
        key_names=tuple(dict.fromkeys([*keys, *PROVIDER_KEY_NAMES])),
        withheld=withheld,
    )


def _tables(data: bytes, path: Path) -> Tables:
    tables = parse(data, path)
    seats = {name: anchored(seat, path.parent) for name, seat in tables.seats.items()}
    return tables.model_copy(update={"seats": seats})


def _joined(user: Tables, project: Tables) -> dict[str, Any]:
    joined = user.given()
    for key, value in project.given().items():
        if isinstance(value, dict):
            taken = {name.casefold() for name in value}
            kept = {name: each for name, each in getattr(user, key).items() if name.casefold() not in taken}
            joined[key] = kept | value
        else:
            joined[key] = value
    return joined


def _harmless_part(project: Tables, user: Tables, path: Path) -> tuple[Tables, Withheld | None]:
    taken = {name.casefold() for name in user.seats}
    seats = {
        name: seat
        for name, seat in project.seats.items()
        if _is_external(seat) and name.casefold() not in taken and not names_a_model(name)
    }
    kept = {key: value for key, value in project.given().items() if is_harmless(key)} | {"seats": seats}
    # Anyone may ask that less be sent. Only a trusted file may undo the user's own `diff_only`.
    if project.diff_only:
        kept["diff_only"] = True
    outside = {"external", *map(str.casefold, seats)} - taken
    # To put even an external panel in place of the user's own is to choose the reviewers.
    is_outside = not user.panel and all(name.casefold() in outside for name in project.panel)
    if is_outside or project.panel == user.panel:
        kept["panel"] = project.panel
    keys = tuple(key for key, value in project.given().items() if value and key not in kept)
    names = tuple(name for name in project.seats if name not in seats)
    withheld = Withheld(path=str(path), keys=keys, seats=names, checks=tuple(project.checks))
    return Tables.model_validate(kept), withheld if keys or names else None


def _is_external(seat: SeatSettings) -> bool:
    return (seat.model or "").strip().lower() == "external" and seat.model_fields_set <= _EXTERNAL_KEYS
