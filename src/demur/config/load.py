"""The user's config and the project's, joined.

An untrusted project file cannot choose a reviewer, run a command, name an endpoint or a key, or take the
name of a model or of one of the user's seats. Each file is read once, so what is hashed is what is used.
"""

import os
from pathlib import Path
from typing import Any

from demur.config.parse import parse
from demur.config.places import anchored, project_file, read_if_present, user_file
from demur.config.settings import Config, Withheld
from demur.config.tables import Tables, is_harmless
from demur.config.trust import is_trusted
from demur.errors import DemurError
from demur.seats.kinds import PROVIDER_KEY_NAMES, names_a_model
from demur.seats.seat import SeatSettings
from demur.subjects.repo.named_files import find_branch_start
from demur.system.files import read_bytes
from demur.system.git import run_git

_EXTERNAL_KEYS = {"model", "lab", "context_tokens", "max_output_tokens"}


def load_config(cwd: Path, explicit: Path | None = None) -> Config:
    """`explicit` takes the place of the project's file, and is trusted."""
    user, project, withheld = Tables(), Tables(), None
    trusted = []
    if (own := user_file()) and (data := read_if_present(own)) is not None:
        user = _tables(data, own)
        trusted.append((own, user))
    if explicit is not None:
        path = (cwd / explicit).absolute()
        project = _tables(read_bytes(path, "config file"), path)
        trusted.append((path, project))
    else:
        path = project_file(cwd)
        is_own = own and os.path.realpath(own) == os.path.realpath(path)
        if not is_own:
            project, withheld = _read_project(path, user)
    # A seat that the project replaced still has its key in the environment.
    keys = [name for tables in (user, project) for seat in tables.seats.values() for name in seat.key_names]
    return Config(
        **_joined(user, project),
        key_names=tuple(dict.fromkeys([*keys, *PROVIDER_KEY_NAMES])),
        withheld=withheld,
        trusted_tables=tuple(trusted),
    )


def _read_project(path: Path, user: Tables) -> tuple[Tables, Withheld | None]:
    try:
        if (data := read_if_present(path)) is None:
            return Tables(), None
        project = _tables(data, path)
    except DemurError as error:
        # Otherwise a branch could switch off the user's panel by breaking the file.
        if not user.panel:
            raise
        kept = Tables(diff_only=True) if _base_is_diff_only(path) else Tables()
        return kept, Withheld(path=str(path), keys=(), seats=(), checks=(), error=str(error))
    return (project, None) if is_trusted(path, data) else _harmless_part(project, user, path)


def _base_is_diff_only(path: Path) -> bool | None:
    """What the file says where the branch's work starts. None when there is no commit to ask."""
    if (base := find_branch_start(path.parent)) is None:
        return None
    try:
        return parse(
            run_git("cat-file", "blob", f"{base}:{path.name}", cwd=path.parent).stdout, path
        ).diff_only
    except DemurError:
        return False


def _tables(data: bytes, path: Path) -> Tables:
    tables = parse(data, path)
    seats = {name: anchored(seat, path.parent) for name, seat in tables.seats.items()}
    return tables.model_copy(update={"seats": seats})


def _joined(user: Tables, project: Tables) -> dict[str, Any]:
    joined = user.given()
    for key, value in project.given().items():
        if isinstance(value, dict):
            taken = {name.casefold() for name in value}
            kept = {name: entry for name, entry in getattr(user, key).items() if name.casefold() not in taken}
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
    # The base may ask that less be sent. A change may not, since that hides code from its reviewers.
    in_base = _base_is_diff_only(path)
    if in_base or (project.diff_only and (in_base is None or user.diff_only)):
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
