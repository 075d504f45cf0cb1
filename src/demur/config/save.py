"""Saving a panel in a `demur.toml`.

Everything else in the file stays as it was, comments and encoding included, and no seat's table is changed.
An invalid file is never written, and neither is a result that does not read back as it was meant.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from demur.config.messages import shown
from demur.config.parse import parse
from demur.config.places import read_if_present
from demur.errors import DemurError
from demur.seats.seat import SeatSettings
from demur.system.decoding import decode_any
from demur.system.files import as_text, write_atomically

_OPENING_COMMENT = re.compile(r"(#.*\n)+\n|#:schema .*\n|")


def save_panel(path: Path, panel: Sequence[str], new_seats: Mapping[str, SeatSettings]) -> None:
    old = read_if_present(path) or b""
    before = parse(old, path)
    try:
        text = _edited(as_text(old, path, "config file"), panel, new_seats)
        after = parse(text.encode(), path)
    except (TOMLKitError, ValueError, DemurError):
        after = None
    meant = before.model_copy(update={"panel": tuple(panel), "seats": {**new_seats, **before.seats}})
    if after is None or dict(after) != dict(meant):
        raise DemurError(
            shown(f"cannot add to {path} and keep the rest of it. Write the panel there by hand.")
        )
    saved_as = decode_any(old)
    mark = "\ufeff" if saved_as.bom else ""
    line_end = "\r\n" if "\r\n" in saved_as.text else "\n"
    try:
        data = (mark + text.replace("\n", line_end)).encode(saved_as.encoding)
    except UnicodeEncodeError:
        raise DemurError(
            shown(f"the encoding of {path} cannot express the panel. Save it as UTF-8.")
        ) from None
    write_atomically(path, data, like_editor=True)


def _edited(text: str, panel: Sequence[str], new_seats: Mapping[str, SeatSettings]) -> str:
    document = tomlkit.parse(text if text.endswith("\n") or not text else text + "\n")
    spelt = {key.casefold(): key for key in document}
    for name, seat in new_seats.items():
        seats = document.setdefault(spelt.get("seats", "seats"), tomlkit.table(is_super_table=True))
        table = tomlkit.inline_table() if isinstance(seats, InlineTable) else tomlkit.table()
        table.update(seat.model_dump(exclude_defaults=True))
        seats[name] = table
    if "panel" in spelt:
        document[spelt["panel"]] = list(panel)
        return document.as_string()
    # tomlkit would put it between the first table and the comment above that table.
    text = document.as_string()
    start = opening.end() if (opening := _OPENING_COMMENT.match(text)) else 0
    return text[:start] + tomlkit.dumps({"panel": list(panel)}) + (text[start:] and "\n" + text[start:])
