"""The watcher's JSON config: the keys of PyPI `debate`, and ours.

A misspelt key or party is refused by name. Any other unknown key only warns, since `debate` allows those.
"""

import json
import math
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

from demur.errors import DemurError
from demur.system.files import read_text

T = TypeVar("T")


@dataclass(frozen=True)
class WatcherConfig:
    state_path: Path | None = None
    """None leaves the choice to the watcher."""
    commands: Mapping[str, Sequence[str]] = field(default_factory=dict)
    prompts: Mapping[str, str] = field(default_factory=dict)
    debounce_seconds: Mapping[str, float] = field(default_factory=dict)
    retry_seconds: float = 1800
    timeout_seconds: float = 1800
    seats: Mapping[str, str] = field(default_factory=dict)
    seat_config: Path | None = None
    """A `demur.toml` that names the seats and checks, in place of the project's."""
    checks: Sequence[str] = ()
    live: Sequence[str] = ()
    fallback_seconds: float = 600
    notify: Sequence[str] = field(default=(), repr=False)
    warnings: Sequence[str] = ()

    def can_start(self, party: str) -> bool:
        return party in self.commands or party in self.seats


KEYS = [item.name for item in fields(WatcherConfig) if item.name != "warnings"]
PARTY_KEYS = ("commands", "prompts", "debounce_seconds", "seats", "live")
COMMENTS = ("_", "$", "#", "//", "comment")


class _Wrong(Exception):
    """What is wrong with one key, and the fix."""


def load_config(path: Path, parties: Collection[str]) -> WatcherConfig:
    """Relative paths start at the working folder, as they do for `debate`, whose lock we must meet."""
    text = read_text(path, "watcher config")
    try:
        config = _build(json.loads(text, object_pairs_hook=_without_repeats))
        _check_parties(config, parties)
    except json.JSONDecodeError as error:
        raise DemurError(
            f"watcher config {path} is not JSON: {error.msg} at line {error.lineno}, "
            f"column {error.colno}. Correct it there."
        ) from None
    except (_Wrong, RecursionError, OverflowError, ValueError) as error:
        raise DemurError(f"watcher config {path}: {error}") from None
    return config


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found and not key.startswith(COMMENTS):
            raise _Wrong(f"{key!r} is given twice. Keep one.")
        found[key] = value
    return found


def _build(data: object) -> WatcherConfig:
    if not isinstance(data, dict):
        raise _Wrong('it must be one object, such as {"seats": {"reviewer": "codex"}}.')
    warnings = []
    for key in data:
        if key in KEYS or key.startswith(COMMENTS):
            continue
        if near := get_close_matches(key.strip().casefold(), KEYS, n=1, cutoff=0.68):
            raise _Wrong(f"unknown key {key!r}. Did you mean {near[0]!r}?")
        warnings.append(f"the watcher config's key {key!r} is unknown, and ignored.")

    def get(key: str, read: Callable[[str, object], T], default: T) -> T:
        return default if data.get(key) is None else read(key, data[key])

    usual = WatcherConfig()
    commands: dict[str, tuple[str, ...]] = get("commands", _per_party(_argv), {})
    config = WatcherConfig(
        state_path=get("state_path", _path, None),
        commands={party: argv for party, argv in commands.items() if argv},
        prompts=get("prompts", _per_party(_text), {}),
        debounce_seconds=get("debounce_seconds", _per_party(_seconds), {}),
        retry_seconds=get("retry_seconds", _seconds, usual.retry_seconds),
        timeout_seconds=get("timeout_seconds", _seconds, usual.timeout_seconds),
        seats=get("seats", _per_party(_name), {}),
        seat_config=get("seat_config", _path, None),
        checks=get("checks", _names, ()),
        live=get("live", _names, ()),
        fallback_seconds=get("fallback_seconds", _seconds, usual.fallback_seconds),
        notify=get("notify", _names, ()),
        warnings=tuple(warnings),
    )
    if not config.timeout_seconds:
        raise _Wrong("timeout_seconds is 0, so no agent could finish. Raise it.")
    return config


def _check_parties(config: WatcherConfig, parties: Collection[str]) -> None:
    for key in PARTY_KEYS:
        for party in getattr(config, key):
            if party not in parties:
                raise _Wrong(f"{key} names {party!r}, which is no party here. Use {' or '.join(parties)}.")
    for party in config.seats:
        if party in config.commands:
            raise _Wrong(f"{party} has both a seat and a command. Keep one.")


def _per_party(read: Callable[[str, object], T]) -> Callable[[str, object], dict[str, T]]:
    def table(key: str, value: object) -> dict[str, T]:
        if not isinstance(value, dict):
            raise _Wrong(f'{key} must be an object with a key for each party, as in {{"reviewer": ...}}.')
        return {party: read(f"{key}.{party}", item) for party, item in value.items() if item is not None}

    return table


def _text(key: str, value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise _Wrong(f"{key} must be text in double quotes.")
    return value


def _name(key: str, value: object) -> str:
    if not (name := _text(key, value).strip()):
        raise _Wrong(f"{key} is empty. Fill it in, or remove it.")
    return name


def _names(key: str, value: object) -> tuple[str, ...]:
    return tuple(_name(key, item) for item in (value if isinstance(value, list) else [value]))


def _path(key: str, value: object) -> Path:
    return Path(os.path.expanduser(_name(key, value))).absolute()  # noqa: PTH111 (it never raises)


def _argv(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise _Wrong(f'{key} must be a list, such as ["claude", "-p", "{{prompt}}"]. No shell is used.')
    argv = tuple(_text(f"each item of {key}", item) for item in value)
    if any("{prompt}" in word for word in (*argv[:1], *_shell_code(argv))):
        raise _Wrong(
            f"{key} would run {{prompt}} as code, and the prompt quotes the thread. In a script, write "
            '"$DEMUR_PROMPT" in its place; or leave it out, and the prompt comes on standard input.'
        )
    return argv


def _shell_code(argv: Sequence[str]) -> Sequence[str]:
    """The arguments that a shell would parse. What follows a `-c` script is only its data."""
    for place, word in enumerate(argv):
        program, rest = Path(word).name.lower().removesuffix(".exe"), argv[place + 1 :]
        if program in ("ssh", "cmd", "powershell", "pwsh"):
            return rest
        if program in ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "su"):
            for index, flag in enumerate(rest):
                if re.fullmatch(r"-[a-z]*c[a-z]*|--command", flag):
                    return [item for item in rest[index + 1 :] if not item.startswith("-")][:1]
    return ()


def _seconds(key: str, value: object) -> float:
    if isinstance(value, str) and value.strip().isdecimal():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise _Wrong(f"{key} must be a number of seconds, 0 or more.")
    return float(value)
