"""From the bytes of one `demur.toml` to its tables, or to one error with the file, line, key and fix.

Keys are read in any case. No message repeats a value, since a value may be a pasted secret.
"""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError

from demur.config.messages import did_you_mean, shown
from demur.config.tables import Tables
from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.seat import SeatSettings
from demur.subjects.text.masking.api import mask
from demur.subjects.text.masking.keys import mask_keys
from demur.subjects.text.nesting import MAX_NESTING, is_too_deep
from demur.system.files import as_text

Keys = tuple[str, ...]

_KEY = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_KEY_LINE = re.compile(rf"\s*(\[{{1,2}})?\s*({_KEY}(?:\s*\.\s*{_KEY})*)\s*[\]=]")
_OTHER_WORDS = {"key": "api_key_env", "token": "api_key_env", "url": "base_url", "endpoint": "base_url"}
_WANTED = {
    "string_type": "must be text. Put it in quotation marks",
    "int_type": "must be a whole number. Write it with no quotation marks or unit",
    "float_type": "must be a number. Write it with no quotation marks or unit",
    "bool_type": "must be true or false. Write it with no quotation marks",
    "missing": "is missing. Add it",
    "too_short": "is empty. Fill it in or remove it",
}


class _Fault(Exception):
    def __init__(self, keys: Keys, problem: str) -> None:
        self.keys, self.problem = keys, problem


def _loaded(text: str) -> dict[str, Any]:
    # The parser's time and memory grow with the square of a dotted key's length.
    name = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')"""
    deep_key = rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{name}[ \t]*+\.[ \t]*+){{{MAX_NESTING}}}"
    if re.search(deep_key, text) or is_too_deep(loaded := tomllib.loads(text)):
        raise RecursionError
    return loaded


def parse(data: bytes, path: Path) -> Tables:
    text = re.sub(r"\r\n?", "\n", as_text(data, path, "config file"))
    try:
        tables = _validated(_normalize_keys(_loaded(text), Tables, ()))
        for name, seat in tables.seats.items():
            _check_seat(name, seat)
    except tomllib.TOMLDecodeError as error:
        fix = "Correct that line: use straight quotation marks and plain spaces, and give each key once."
        raise DemurError(shown(f"{path} is not valid TOML: {error}. {fix}")) from None
    except (RecursionError, ValueError):
        cause = f"holds a value too deep (over {MAX_NESTING} levels) or too long to read"
        raise DemurError(shown(f"{path} {cause}. Remove it.")) from None
    except _Fault as fault:
        line = _line_of(fault.keys, text)
        where = f"{path}, line {line}" if line else path
        raise DemurError(shown(f"{where}: {'.'.join(fault.keys)} {fault.problem}.")) from None
    return tables


def _normalize_keys(value: Any, kind: Any, keys: Keys) -> Any:
    """The value with its keys as the fields spell them, and with tuples for lists."""
    if isinstance(value, list):
        return tuple(value)
    if not isinstance(value, dict):
        return value
    if get_origin(kind) is dict:
        _check_names(value, keys)
        return {name: _normalize_keys(item, get_args(kind)[1], (*keys, name)) for name, item in value.items()}
    models = [k for k in (kind, *get_args(kind)) if isinstance(k, type) and issubclass(k, Frozen)]
    if not models:
        return value
    fields, table = models[0].model_fields, {}
    for written, item in value.items():
        key = _folded(written)
        if key not in fields and len(keys) == 2 and isinstance(item, dict) and not did_you_mean(key, fields):
            quoted = f'[{keys[0]}."{keys[1]}.{written}"]'
            raise _Fault((*keys, written), f"is not a setting. Quote a name that has a dot: {quoted}")
        if key not in fields:
            raise _Fault((*keys, written), _unknown(key, list(fields), keys))
        if key in table:
            raise _Fault((*keys, written), "is given twice. Keep one")
        table[key] = _normalize_keys(item, fields[key].annotation, (*keys, key))
    return table


def _folded(key: str) -> str:
    return key.casefold().replace("-", "_")


def _unknown(key: str, fields: list[str], keys: Keys) -> str:
    if keys and key in Tables.model_fields:
        return "belongs at the top level. Move it above the first [table]"
    if not keys and key in SeatSettings.model_fields:
        return "belongs to a seat. Move it under [seats.NAME]"
    hint = did_you_mean(_OTHER_WORDS.get(key, key), fields)
    return f"is not a setting. {hint}Correct or remove it; the keys here are {', '.join(fields)}"


def _check_names(table: Mapping[str, Any], keys: Keys) -> None:
    seen = set()
    for name in table:
        if not name or name != name.strip() or not name.isprintable():
            raise _Fault((*keys, name), "needs a printable name with no space at either end. Rename it")
        if name.casefold() in seen:
            raise _Fault((*keys, name), "differs from another name only by case. Rename one")
        seen.add(name.casefold())


def _validated(table: dict[str, Any]) -> Tables:
    try:
        return Tables.model_validate(table, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
    keys = tuple(key for key in first["loc"] if isinstance(key, str))
    kind, value = first["type"], first["input"]
    if kind == "tuple_type":
        raise _Fault(keys, f"must be a list. Write it as {_as_list(keys[-1], value)}")
    if kind in ("dict_type", "model_type"):
        example = "model = ... under " if keys[0] == "seats" and len(keys) <= 2 else "its keys under "
        header = ".".join((*keys, "NAME") if keys == ("seats",) else keys)
        raise _Fault(keys, f"must be a table. Write {example}[{header}]")
    if kind == "string_type" and isinstance(first["loc"][-1], int):
        raise _Fault(keys, "must hold only text. Put each item in quotation marks")
    said = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    raise _Fault(keys, _WANTED.get(kind, f"is not allowed: {said}"))


def _as_list(key: str, value: object) -> str:
    """The user's own words as a list where they are plain, and otherwise the form."""
    if isinstance(value, str) and key != "pass_env" and not mask(value)[1]:
        if key in ("command", "setup") and re.search(r"[|&;<>$]", value):
            return '["sh", "-c", "COMMAND"], since no shell is involved'
        with suppress(ValueError):
            words = shlex.split(value.replace(",", " ") if key == "panel" else value)
            if words and not any(map(_looks_like_a_key, words)):
                return json.dumps(words, ensure_ascii=False)
    return '["FIRST", "SECOND"]'


def _check_seat(name: str, seat: SeatSettings) -> None:
    if (seat.model is None) == (seat.command is None):
        problem = 'needs exactly one of model = "PROVIDER:MODEL" and command = ["PROGRAM", ...]'
        raise _Fault(("seats", name), problem)
    named = [] if seat.api_key_env is None else [("api_key_env", seat.api_key_env)]
    named += [("headers", variable) for variable in seat.headers.values()]
    for key, variable in [*named, *(("pass_env", passed) for passed in seat.pass_env)]:
        if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII) or _looks_like_a_key(variable):
            raise _Fault(
                ("seats", name, key),
                "must name a variable, such as MY_KEY with no $, and not hold the key itself. "
                "Export the key in that variable",
            )


def _looks_like_a_key(word: str) -> bool:
    """Many keys would pass for a variable's name, but a name has no long run of letters and digits."""
    runs = re.findall(r"[A-Za-z0-9]{20,}", word)
    is_random = any(not (run.isalpha() and run.isupper()) for run in runs)
    return (is_random or mask_keys(word) != word) and word not in os.environ


def _line_of(keys: Keys, text: str) -> int | None:
    """The first line that names most of these keys. An inline table names only the first few."""
    wanted = tuple(map(_folded, keys))
    depths = [
        (-min(len(found), len(wanted)), number)
        for number, found in _keys_by_line(text)
        if found[: len(wanted)] == wanted[: len(found)]
    ]
    return min(depths)[1] if depths else None


def _keys_by_line(text: str) -> Iterator[tuple[int, Keys]]:
    table: Keys = ()
    for number, line in enumerate(text.split("\n"), 1):
        if match := _KEY_LINE.match(line):
            keys = tuple(_folded(key.strip("\"'")) for key in re.findall(_KEY, match[2]))
            table = keys if match[1] else table
            yield number, keys if match[1] else (*table, *keys)
