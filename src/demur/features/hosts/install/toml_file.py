"""Editing one table of a TOML file. An edit is kept only if the result parses to exactly what was meant.

A whole table is added and cut as lines: tomlkit counts the comments above the next table as part of this one.
"""

import copy
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from demur.features.hosts.install.plan import Draft


class TomlFile:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        try:
            self.value = tomllib.loads(draft.text)
        except (ValueError, RecursionError) as error:
            line = re.search(r"at line \d+", str(error))
            raise draft.refusal(f"it is not valid TOML {line[0] if line else 'at its end'}") from None

    def get(self, group: str, name: str) -> Any:
        tables = self.value.get(group, {})
        if not isinstance(tables, dict):
            raise self.draft.refusal(f"{group} is not a table")
        return tables.get(name)

    def put(self, group: str, name: str, key: str, *, value: Any) -> None:
        wanted = copy.deepcopy(self.value)
        wanted.setdefault(group, {}).setdefault(name, {})[key] = value
        text = self.draft.text

        def as_lines() -> str:
            return text + ("\n" if text else "") + tomlkit.dumps({group: {name: {key: value}}})

        def in_place() -> str:
            document: Any = tomlkit.parse(text)
            if name not in document[group]:
                document[group][name] = tomlkit.inline_table()
            document[group][name][key] = value
            return tomlkit.dumps(document)

        self._apply_first_correct_edit(wanted, group, as_lines, in_place)

    def drop(self, group: str, name: str) -> None:
        wanted = copy.deepcopy(self.value)
        del wanted[group][name]
        text = self.draft.text

        def as_lines() -> str:
            header = rf"""^[ \t]*\[\s*{group}\s*\.\s*["']?{name}["']?\s*[.\]].*+\n?+"""
            body = r"(?:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*[^\s#\[].*+\n?+)*+"
            return re.sub(rf"(?:^\n|\n(?={header}{body}\Z))?{header}{body}", "", text, flags=re.MULTILINE)

        def in_place() -> str:
            document: Any = tomlkit.parse(text)
            del document[group][name]
            return tomlkit.dumps(document)

        self._apply_first_correct_edit(wanted, group, as_lines, in_place)

    def _apply_first_correct_edit(
        self, wanted: dict[str, Any], group: str, *edits: Callable[[], str]
    ) -> None:
        for edit in edits:
            with suppress(TOMLKitError, ValueError, KeyError):
                text = edit()
                if {group: {}} | tomllib.loads(text) == wanted:
                    self.draft.text, self.value = text, wanted
                    return
        raise self.draft.refusal(f"demur cannot change {group} without changing something else")
