import tomllib

import pytest
import yaml

from demur.features.trim.protocol.placement import Misfit, place
from demur.subjects.text.edits import overlaps, patch
from demur.subjects.text.instructions import InstructionFile, Instructions
from demur.subjects.text.masking.markers import MARKER

TEXT = "# Rules\n\nBe brief.  \nBe kind.\n\n- one\n- two\n\nLast words.\n"


def holding(text=TEXT, **more):
    return Instructions(files=(InstructionFile(path="CLAUDE.md", text=text),), **more)


def edited(*drafts, text=TEXT):
    return patch(holding(text).files, [place(holding(text), *each) for each in drafts]).after["CLAUDE.md"]


@pytest.mark.parametrize(
    ("drafts", "was", "now"),
    [
        ([("remove", "Be brief.\r\nBe kind. \n")], "Be brief.  \nBe kind.\n\n", ""),
        ([("remove", "Last words.")], "\nLast words.\n", ""),
        ([("remove", "# Rules")], "# Rules\n\n", ""),
        ([("remove", "one")], "- one\n", ""),
        ([("remove", "- one"), ("remove", "- two")], "- one\n- two\n\n", ""),
        ([("remove", "- one\n- two"), ("remove", "Last words.")], "\n- one\n- two\n\nLast words.\n", ""),
        ([("remove", "Last")], "Last ", ""),
        ([("rewrite", "Be brief.\nBe kind.", "Be brief.\nBe fair.")], "kind", "fair"),
        ([("add", "", "- half", "- one")], "- one\n", "- one\n- half\n"),
        ([("add", "", "More.")], "words.\n", "words.\n\nMore.\n"),
    ],
)
def test_an_edit_changes_its_own_text_and_leaves_no_stray_blank(drafts, was, now):
    assert edited(*drafts) == TEXT.replace(was, now)


@pytest.mark.parametrize(
    ("draft", "reason"),
    [
        (("remove", "Be "), "2 times"),
        (("remove", "be kind."), "not in"),
        (("remove", "Be  kind."), "not in"),
        (("remove", " \n"), "does not give"),
        (("add", "", "x", "absent"), "not in"),
        (("add", "", f"Use {MARKER}"), "masked"),
        (("add", "", "\x1b[2J"), "control"),
        (("rewrite", "- one", "- one"), "nothing"),
        (("rewrite", "Key:", "Token:"), "secret"),
        (("remove", "Last words."), "secret"),
        (("command", "", "Do it.", None, "../.."), "needs a name"),
        (("command", "", "Do it.", None, "Ship"), "exists"),
    ],
)
def test_what_does_not_fit_says_why(draft, reason):
    misfit = place(holding(f"{TEXT}Key: {MARKER}\n", commands=("ship",)), *draft)
    assert isinstance(misfit, Misfit)
    assert reason in misfit.reason


def test_edits_overlap_when_they_share_a_line_or_a_new_file():
    def both(a, b):
        return overlaps(place(holding(), *a), place(holding(), *b))

    assert both(("remove", "- one\n- two"), ("rewrite", "two", "2"))
    assert both(("remove", "- one\n- two"), ("add", "", "- half", "- one"))
    assert both(("command", "", "a", None, "x"), ("command", "", "b", None, "X"))
    assert not both(("remove", "- one"), ("remove", "- two"))


def test_a_command_is_written_as_its_agent_reads_it():
    def made(agent, text):
        return place(
            holding(agent=agent, command_folder="f"), "command", "", text, None, "/../Go Live.md"
        ).creates

    assert made("claude", "Ship.").path == "f/go-live.md"
    skill = made("codex", '# Ship: "now"\nSteps.')
    assert skill.path == "f/go-live/SKILL.md"
    assert yaml.safe_load(skill.text.split("---")[1]) == {"name": "go-live", "description": 'Ship: "now"'}
    for body in ("Run C:\\x.\n", "Say '''hi'''.\n"):
        text = made("gemini", f"---\ndescription: Ship\n---\n{body}").text
        assert tomllib.loads(text) == {"description": "Ship", "prompt": body}


def test_a_new_command_is_counted_apart_from_the_instruction_files():
    made = patch(holding().files, [place(holding(), "command", "- one", "a\nb\nc", None, "x")])
    assert (made.lines.net, made.own.lines.net, made.characters.net, made.own.characters.net) == (
        2,
        -1,
        0,
        -6,
    )
