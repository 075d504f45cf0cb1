from pathlib import Path

import pytest
from support.command_line import demur


@pytest.fixture
def tab(monkeypatch):
    def press(line, shell="bash"):
        words = line.split(" ")
        with monkeypatch.context() as patch:
            patch.setenv("_DEMUR_COMPLETE", f"{shell}_complete")
            patch.setenv("COMP_WORDS", line)
            patch.setenv("COMP_CWORD", str(len(words) - 1))
            ran = demur()
        assert (ran.code, ran.err) == (0, "")
        return ran.out.split()

    return press


def test_a_case_is_completed_from_the_store_in_use(tab):
    Path("plan.md").write_text("# Plan\n\nShip it.\n")
    two = ("--seat=external", "--seat=external")
    case = demur("review", "plan.md", *two, "--store", "kept", "--format", "json").json["case"]
    for command in ("show", "resume", "verify", "answer", "mark", "apply"):
        assert tab(f"demur {command} --store kept 2") == [f"plain,{case}"]
    assert tab("demur show --store kept 2", "zsh") == ["plain", case, "waiting"]
    assert tab("demur show --store kept la") == ["plain,latest"]
    assert tab("demur show ") == tab("demur show --store plan.md ") == []
    assert not Path(".demur").exists()


@pytest.mark.parametrize("command", ["review", "batch", "eval"])
def test_a_rubric_is_completed_as_a_name_or_else_as_a_file(tab, command):
    assert tab(f"demur {command} --rubric se") == ["plain,security"]
    assert tab(f"demur {command} --rubric ./") == ["file,./"]


def test_the_flags_of_demur_itself_are_completed(tab):
    assert tab("demur --v") == ["plain,--version"]
