import re

import pytest
from support.command_line import demur

from demur.cli.table import demur as top


@pytest.mark.parametrize("name", ["review", "fix", "triage"])
def test_each_option_is_listed_once_under_a_heading(name):
    flag = re.compile(r"^  (?:-\w, )?(--[\w-]+)", re.MULTILINE)
    text = demur(name, "--help").out
    options = [option.opts[0] for option in top.get_command(None, name).params if option.opts[0][0] == "-"]
    assert sorted(flag.findall(text)) == sorted([*options, "--help"])
    assert flag.findall(text.partition("Other options:")[2]) == ["--config", "--store", "--help"]
    assert not re.search(r":\n\n|^  \[", text, re.MULTILINE)
