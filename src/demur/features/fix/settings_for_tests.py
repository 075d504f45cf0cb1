"""Noticing an edit to how tests run, in a file that also holds other things.

Files that exist only for tests are known by their names, and the protocol calls those out.
"""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from demur.subjects.repo.checks import CheckSettings
from demur.subjects.text.names import is_test

_TEST_WORD = re.compile(
    r"(?<![a-z])((py|unit|vi|doc|nose|next|pre|post)?test(s|ing|env|paths)?"
    r"|coverage|tox|nox|jest|mocha|ava|tap|nyc|c8|karma|jasmine|playwright|cypress)(?![a-z])",
    re.IGNORECASE,
)
_COMMAND_TABLES = {"scripts", "tasks", "aliases"}
_MANIFESTS = ("pyproject.toml", "setup.cfg", "package.json", "cargo.toml", "composer.json", "deno.json")
_READ_BY = {
    "make": r"(gnu)?makefile|.*\.mk",
    "gmake": r"(gnu)?makefile|.*\.mk",
    "just": r"\.?justfile",
    "task": r"taskfile\.ya?ml",
    "rake": r"rakefile",
    "mvn": r"pom\.xml",
    "mvnw": r"pom\.xml",
    "gradle": r"build\.gradle(\.kts)?",
    "gradlew": r"build\.gradle(\.kts)?",
}
"""By program, the files from which it takes its commands without being told."""
_MAKE_RULE = re.compile(r"^([^\s:=#][^:=\n]*):(?!=).*(?:\n(?:[ \t].*)?$)*", re.MULTILINE)


def describe_test_settings(path: str, old: str, new: str, checks: Mapping[str, CheckSettings]) -> str:
    """A warning if changing the file from `old` to `new` could change how tests run, and otherwise ""."""
    words = {name: _words_of(check) for name, check in checks.items()}
    for name, own in words.items():
        if _is_used(path, own):
            return f"The patch changes {path}, which the check {name} uses. Check that it is no weaker."
    file = PurePosixPath(path).name.lower()
    if re.fullmatch(_READ_BY["make"], file):
        changed = _test_rules(old) != _test_rules(new)
    else:
        named = {word for own in words.values() for word in own}
        changed = file in _MANIFESTS and _test_values(file, old, named) != _test_values(file, new, named)
    return f"The patch changes how tests run, in {path}. Check that they are no weaker." if changed else ""


def _words_of(check: CheckSettings) -> set[str]:
    """The check's arguments, and the words inside them, as of a script for `sh -c`."""
    arguments = (*check.command, *(check.setup or ()))
    words = {
        *arguments,
        *(word for argument in arguments for word in re.findall(r"[^\s;&|()'\"=]+", argument)),
    }
    return set(map(posixpath.normpath, words))


def _is_used(path: str, words: set[str]) -> bool:
    programs = {PurePosixPath(word).name for word in words}.intersection(_READ_BY)
    is_read = any(re.fullmatch(_READ_BY[program], PurePosixPath(path).name.lower()) for program in programs)
    return is_read or (path in words and not is_test(path))


def _test_rules(makefile: str) -> list[str]:
    rules = _MAKE_RULE.finditer(makefile)
    return [rule[0].strip() for rule in rules if _TEST_WORD.search(rule[0]) or "check" in rule[1].split()]


def _test_values(file: str, text: str, named: set[str]) -> object:
    """The settings that concern tests, by their keys. It is the whole text if that cannot be parsed."""
    try:
        values = dict(_flatten(_parse(file, text), ())) if text else {}
    except (ValueError, RecursionError, configparser.Error):
        return text
    commands = {keys: str(value) for keys, value in values.items() if _COMMAND_TABLES.intersection(keys)}
    chosen = {keys for keys in values if _is_test_setting(keys)}
    chosen |= {keys for keys, command in commands.items() if _TEST_WORD.search(command) or keys[-1] in named}
    # One script may run another.
    while more := {
        keys
        for keys in commands.keys() - chosen
        if any(keys[-1] in re.findall(r"[\w:.-]+", commands.get(caller, "")) for caller in chosen)
    }:
        chosen |= more
    return {keys: values[keys] for keys in chosen}


def _is_test_setting(keys: tuple[str, ...]) -> bool:
    is_dependency = any(re.search("dependenc|require", key, re.IGNORECASE) for key in keys[:-1])
    return not is_dependency and any(map(_TEST_WORD.search, keys))


def _parse(file: str, text: str) -> Any:
    if file.endswith(".toml"):
        return tomllib.loads(text)
    if file.endswith(".json"):
        return json.loads(text)
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


def _flatten(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict) and value:
        for key, member in value.items():
            yield from _flatten(member, (*keys, key))
    else:
        yield keys, value
