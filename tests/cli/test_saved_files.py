"""Each kind of file that users write, as editors and mail programs leave it."""

import json
from pathlib import Path

import pytest
from support.changes import BUG, DELETED
from support.command_line import demur
from support.seats import claim, finds

from demur.subjects.text.diff import parse_diff

DIFF = (
    "diff --git a/pay.py b/pay.py\n--- a/pay.py\n+++ b/pay.py\n"
    f"@@ -1,2 +1,2 @@\n # café\n-{DELETED}\n+{BUG}\n"
)
SAVED = {
    "utf-16 and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "ansi": lambda text: text.encode("cp1252"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mark and padding": lambda text: text.replace("\n", " \n").encode("utf-8-sig"),
}
EXTERNAL = ("--seat", "external", "--format", "json")


@pytest.fixture(params=SAVED.values(), ids=SAVED)
def save(request):
    def write(name, text):
        Path(name).write_bytes(request.param(text))
        return name

    return write


def asked(ran):
    return "".join(each["system"] + each["prompt"] for each in ran.json["waiting"])


def test_a_diff_a_rubric_and_a_reply_place_the_same_finding(save):
    rubric = save("own.md", "# Own\n\nLook for déjà vu.\n")
    opened = demur("review", save("a.diff", DIFF), "--rubric", rubric, "--rounds", "0", *EXTERNAL)
    assert "Look for déjà vu." in asked(opened)
    reply = json.dumps(finds(claim(BUG, "pay.py", title="Café")), indent=1, ensure_ascii=False)
    (found,) = demur("answer", "latest", save("reply.json", reply), *EXTERNAL).json["claims"]
    assert (found["title"], found["file"], found["line"]) == ("Café", "pay.py", 2)


def test_a_plan_and_its_account_reach_the_reader(save):
    plan, account = save("plan.md", "# Plan\n\nShut the café.\n"), save("done.md", "C'est réglé.\n")
    prompt = asked(demur("counter-read", plan, "--account", account, *EXTERNAL))
    assert ("Shut the café." in prompt, "C'est réglé." in prompt, "\r" in prompt) == (True, True, False)


def test_a_name_that_really_ends_in_a_space_keeps_it():
    (change,) = parse_diff("--- a/odd \t\n+++ b/odd \t\n@@ -1 +1 @@\n-a\n+b\n")
    assert change.path == "odd "


def test_an_empty_account_is_pointed_out():
    Path("done.md").touch()
    ran = demur("counter-read", "-", "--account", "done.md", *EXTERNAL, stdin="A plan.\n")
    assert (ran.code, "done.md is empty" in ran.err) == (4, True)
