"""Rows in another format are refused, whatever the file is called."""

from pathlib import Path

import pytest
from support.command_line import demur


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("id,commit\na,HEAD\n", 2),
        ("id\tcomit\na\tHEAD\n", 2),
        ("---\n- id: a\n  paths:\n    - pay.py\n", 2),
        ("Hello, world\nThis is the plan.\n", 0),
        ("focus: the plan\nWe ship on Monday.\n", 0),
    ],
)
def test_csv_and_yaml_rows_are_refused_and_prose_is_reviewed(repo, panel, text, code):
    Path("rows.txt").write_text(text)
    result = demur("batch", "rows.txt")
    assert (result.code, "holds data" in result.err) == (code, code == 2)
