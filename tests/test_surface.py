"""The commands, flags, Python names and JSON fields that the last release's user docs show still work."""

import re
import shutil

import pytest
from support.command_line import demur
from support.surface import FIXTURES, NEEDS, documented, surface


@pytest.mark.integration
def test_the_documented_surface_has_only_been_added_to():
    released = set((FIXTURES / "release-surface.txt").read_text().splitlines())
    current = set(surface())
    # An option that may now be repeated still takes one value.
    current |= {fact.replace("(many)", "(one)") for fact in current}
    # This default now comes after the team's policy, so it is applied later, and tests of behaviour check it.
    released = {fact for fact in released if not re.search(r"gives (--fail-on|fail_on) the default", fact)}
    removed = [fact for fact in released - current if NEEDS not in fact]
    assert sorted(removed) == []
    owners = {fact.partition(" takes ")[0] for fact in released}
    newly_required = [fact for fact in current - released if NEEDS in fact]
    assert sorted(fact for fact in newly_required if fact.partition(NEEDS)[0] in owners) == []


def test_only_names_that_the_docs_show_as_code_are_frozen():
    docs = "Run `demur review --base main`. A `Review` has `claims`, each with a `title` and a secret."
    shown = ["demur review takes --base (one)", "demur.Review holds .claims[].title: string"]
    hidden = ["demur review takes --debug (a flag)", "demur.Review holds .claims[].secret: string"]
    assert documented([*shown, *hidden, "demur.Floor exists"], docs) == shown


def test_stats_counts_the_same_cases_of_a_released_store():
    shutil.copytree(FIXTURES / "record-format-1/cases", ".demur/cases")
    figures = demur("stats", "--format", "json").json
    assert (figures["cases"], figures["left_out"]) == (2, [])
