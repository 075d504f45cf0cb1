import json
from pathlib import Path

import pytest
from support.changes import AFTER, BUG
from support.command_line import demur, records

import demur as api
from demur.features.evals.cases import read_cases
from demur.subjects.text.intake import subject_from_diff

CASES = Path(".demur/eval-cases/missed.jsonl")
LINE = next(number for number, text in enumerate(AFTER.splitlines(), 1) if BUG in text)
PLACE = f"pay.py:{LINE}"
WORDS = "It divides by <b>zero</b>."


def cases():
    rows, bad = read_cases([CASES])
    assert not bad
    return [row.case for row in rows]


def reviewed(*arguments):
    return demur("review", "--seat", "a", "--rounds", "0", "--format", "json", *arguments).json["case"]


def test_a_miss_is_recorded_shown_and_replays_the_uncommitted_work(change, panel):
    case = reviewed()
    change.write({"pay.py": "fixed = True\n"})
    for place in (PLACE, f"./{PLACE}", f"{change.root}/{PLACE}"):
        assert demur("mark", "latest", "--missed", place, WORDS).code == 0

    shown = demur("show", "--format", "json")
    assert (shown.code, shown.json["verdict"], shown.json["marks"]) == (0, "pass", [])
    assert shown.json["missed"] == [{"file": "pay.py", "line": LINE, "reason": WORDS}]
    assert f"{PLACE} {WORDS}" in demur("show").out
    assert "It divides by &lt;b&gt;zero" in demur("show", "--format", "html").out
    entries = [json.loads(line)["entry"] for line in records()[0].read_text().splitlines()]
    assert [each["type"] for each in entries[-2:]] == ["closed", "marked"]
    assert demur("verify").code == 0

    [made] = cases()
    assert (made.file, made.lines, made.description, made.commit) == ("pay.py", (LINE,), WORDS, None)
    replayed = subject_from_diff((CASES.parent / made.diff).read_text(), title="")
    assert replayed.diff == entries[0]["brief"]["subject"]["diff"]

    assert [each.reason for each in api.mark(case, PLACE, "missed", reason="Better.").missed] == ["Better."]
    CASES.write_text(CASES.read_text().replace("Better.", "My edit."))
    api.mark(case, PLACE, "missed", reason="Better still.")
    assert [each.description for each in cases()] == ["My edit."]


def test_a_miss_that_does_not_fit_the_subject_is_refused_and_leaves_nothing(change, panel):
    reviewed()
    before = records()[0].read_bytes()
    for arguments, cause in [
        (["--missed", "pay.py", WORDS], "is no place"),
        (["--missed", "other.py:1", WORDS], "in pay.py"),
        (["--missed", "pay.py:900", WORDS], "shows lines 1-"),
        (["--missed", "pay.py:0", WORDS], "shows lines 1-"),
        (["--missed", PLACE], "needs its description"),
        (["--missed", PLACE, "two", "words"], "in quotes"),
        ([], "say what to mark"),
    ]:
        ran = demur("mark", "latest", *arguments)
        assert (ran.code, cause in ran.err) == (2, True), ran.err
    assert (records()[0].read_bytes(), CASES.parent.exists()) == (before, False)


@pytest.mark.integration
def test_a_miss_in_a_commit_names_the_commit_and_one_in_a_document_gets_a_diff(change, panel):
    commit = change.commit()
    api.mark(reviewed("--commit", "HEAD"), PLACE, "missed", reason=WORDS)
    change.write({"my plan.md": "# Plan\n\nDrop the table.\n"})
    api.mark(reviewed("my plan.md"), "my plan.md:3", "missed", reason="There is no backup.")
    first, second = cases()
    assert (first.commit, first.repo, second.file, second.commit) == (
        commit,
        str(change.root),
        "my plan.md",
        None,
    )
    assert "+Drop the table." in subject_from_diff((CASES.parent / second.diff).read_text(), title="").diff


@pytest.mark.integration
def test_eval_replays_a_miss_with_no_argument_and_never_shows_a_seat_its_words(change, panel):
    api.mark(reviewed(), PLACE, "missed", reason="Zero paid orders crash it.")
    change.write({"pay.py": "fixed = True\n"})
    assert "missed-" in demur("eval").out
    assert BUG in str(panel.b.requests)
    assert "Zero paid orders" not in str(panel.b.requests)
