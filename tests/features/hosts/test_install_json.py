import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.features.hosts.install.json_file import JsonFile
from demur.features.hosts.install.plan import Draft

WORDS = st.text('a/*",}]\\\né', max_size=6)
VALUES = st.recursive(
    WORDS | st.integers(), lambda each: st.lists(each) | st.dictionaries(WORDS, each), max_leaves=4
)


def opened(text):
    return JsonFile(Draft(Path("settings.json"), text.encode(), text), comments=True)


@given(st.dictionaries(WORDS, VALUES, min_size=1, max_size=3), st.sampled_from([None, 0, 2, "\t"]))
def test_a_value_that_is_put_and_dropped_leaves_the_text_as_it_was(settings, indent):
    text = json.dumps(settings, indent=indent)
    file = opened(text)
    file.put("x", "y", 0, value={"z": 1})
    assert json.loads(file.draft.text) == settings | {"x": {"y": [{"z": 1}]}}
    file.drop("x", "y", 0)
    assert file.draft.text == text


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, // note\n"x": 2}',
        '{"x": 2, // note\n"a": 1}',
        '{"a": 1 // note\n, "x": 2,}',
        '{// note\n"x": 2, "a": 1}',
        '{"a": 1, "x": 2 /* note, */ , }',
    ],
)
def test_dropping_a_value_keeps_the_comments_around_it(text):
    file = opened(text)
    file.drop("x")
    assert opened(file.draft.text).value == {"a": 1}
    assert "note" in file.draft.text
