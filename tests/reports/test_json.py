import json

from hypothesis import example, given
from hypothesis import strategies as st

from demur.reports.render import render_json

TEXT = st.text(st.characters(exclude_characters="#"), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@given(VALUES)
@example({"a\udcff": ["\x7f\x1b\u2028😀", "\udcff", {}, [], 0.25]})
@example(["\x7f\x1b\u2028😀", {}, [], 0.25])
def test_json_is_written_as_the_standard_library_writes_it(value):
    assert render_json(value) == json.dumps(value, indent=2) + "\n"
