"""What a release offered to programs, every later one must. Add a fixture for a new release; change none.

This sees the fields of every typed result. Those that a command puts together itself are in `PUT_TOGETHER`.
"""

import json
import shutil
from pathlib import Path

import pytest
from support.command_line import demur
from support.surface import NEEDS, surface

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = sorted((FIXTURES / "surfaces").glob("*.txt"))
PUT_TOGETHER = json.loads((FIXTURES / "surfaces/first-release.json").read_text())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_a_released_surface_has_only_been_added_to(release):
    then, now = set(release.read_text().splitlines()), set(surface())
    assert sorted(line for line in then - now if NEEDS not in line) == []
    owners = {line.partition(" takes ")[0] for line in then}
    demands = (line for line in now - then if NEEDS in line)
    assert sorted(line for line in demands if line.partition(NEEDS)[0] in owners) == []


def fields(value, path=""):
    yield path
    if isinstance(value, dict):
        for name, each in value.items():
            yield from fields(each, f"{path}.{name}")
    elif isinstance(value, list):
        for each in value:
            yield from fields(each, f"{path}[]")


def test_commands_give_the_released_exit_codes_and_fields_on_a_released_store():
    shutil.copytree(FIXTURES / "record-format-1/cases", ".demur/cases")
    shutil.copytree(FIXTURES / "channel-format-1/unnamed", "collab")
    for line, then in PUT_TOGETHER.items():
        ran = demur(*line.split(), "--format", "json")
        assert (line, ran.code, set(then["fields"]) - set(fields(ran.json))) == (line, then["exit"], set())


def test_stats_counts_the_same_cases_of_a_released_store():
    shutil.copytree(FIXTURES / "record-format-1/cases", ".demur/cases")
    figures = demur("stats", "--format", "json").json
    then = PUT_TOGETHER["stats"]["values"]
    assert {name: figures[name] for name in then} == then
