"""A change with no text is not called a pass, and a document that could not be read is not one either."""

import json
from pathlib import Path

import pytest
from support.command_line import demur
from support.plans import CLOSE

BINARY = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))


@pytest.fixture
def image(repo, panel):
    repo.commit({"a.py": "a = 1\n"})
    repo.write({"logo.png": BINARY})
    return repo


def stop():
    return demur("hook", stdin=json.dumps({"session_id": "s", "cwd": str(Path.cwd())})).out


@pytest.mark.parametrize("form", ["text", "markdown", "json", "html", "sarif", "github"])
def test_every_format_says_so(image, panel, form):
    ran = demur("review", "--format", form)
    assert (ran.code, panel.a.requests) == (0, [])
    assert "nothing to review" in ran.out.lower().replace("_", " ")


def test_the_gate_says_so(image):
    assert "nothing to review: the change holds no text" in stop()


def test_a_batch_says_so_and_stats_and_the_list_still_open(image):
    image.commit()
    ran = demur("batch", "--commits", "HEAD~1..HEAD", "--format", "json")
    assert (ran.code, ran.json["verdict"]) == (0, "nothing_to_review")
    assert (demur("stats").code, "nothing_to_review" in demur("list").out) == (0, True)


def test_the_gate_reviews_an_edit_that_git_status_overlooks(repo, panel):
    repo.commit({"a.py": "a = 1\n"})
    repo.git("update-index", "--assume-unchanged", "a.py")
    repo.write({"a.py": "a = 22\n"})
    stop()
    assert "a = 22" in panel.a.requests[0]["prompt"]


def test_a_change_to_a_document_alone_is_incomplete(image):
    image.write({"spec.docx": BINARY})
    assert demur("review").code == 3


@pytest.mark.parametrize("command", [("review",), ("counter-read", "--seat", "a")])
def test_a_skipped_document_in_a_folder_is_never_a_pass(repo, panel, command):
    panel.a.follow({"counter_read": CLOSE})
    repo.write({"docs/plan.md": "# Plan\n"})
    assert demur(*command, "docs").code == 0
    repo.write({"docs/spec.docx": BINARY})
    ran = demur(*command, "docs")
    assert (ran.code, "spec.docx" in ran.out) == (3, True)
