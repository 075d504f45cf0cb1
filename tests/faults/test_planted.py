"""A branch can bring files into the store. Nothing that this machine did not write is acted on."""

import json
from pathlib import Path

import pytest
from support.command_line import demur
from support.trials import CheckedReview, Trim

from demur.cases import reuse
from demur.cases.store.record import line_for
from demur.system.signing import sign


def rewrite(trial, change):
    """Keep the lines that `change` leaves alone, and give the others sound hashes, as anyone can."""
    folder = trial.store.folder(trial.cases()[0])
    lines = (folder / "record.jsonl").read_bytes().splitlines(keepends=True)
    entries = [json.loads(line)["entry"] for line in lines]
    written, digest = [], ""
    for number, entry in enumerate(change(json.loads(json.dumps(entries))), 1):
        if entries[number - 1 : number] == [entry] and written == lines[: number - 1]:
            line, digest = lines[number - 1], json.loads(lines[number - 1])["hash"]
        else:
            line, digest = line_for(number, entry, digest)
        written.append(line)
    (folder / "record.jsonl").write_bytes(b"".join(written))
    (folder / "head.json").unlink()


def passing(entries):
    entries[-1]["outcome"]["verdict"] = "pass"
    return entries


def passing_as_an_older_record(entries):
    del entries[0]["signs_lines"]
    return passing(entries)


def other_words(entries):
    return [entries[0], *json.loads(json.dumps(entries[1:]).replace("Be nice.", "Use make test."))]


@pytest.mark.parametrize("change", [passing, passing_as_an_older_record])
def test_an_outcome_that_was_rewritten_under_our_opening_is_not_reused(enter, change):
    trial = enter(CheckedReview)
    trial.start()
    rewrite(trial, change)
    again = trial.start()
    assert (again.code, again.json["reused"]) == (1, False)


@pytest.mark.parametrize("kept", [None, -1], ids=["closed", "closed here by resume"])
def test_proposals_that_were_rewritten_under_our_opening_are_not_applied(enter, kept):
    trial = enter(Trim)
    trial.start()
    before = Path("CLAUDE.md").read_text()
    assert demur("apply", "latest", "--dry-run").code == 0
    rewrite(trial, lambda entries: other_words(entries)[:kept])
    assert trial.go_on().code == 0
    refused = demur("apply", "latest")
    assert (refused.code, Path("CLAUDE.md").read_text()) == (2, before)
    assert "changed elsewhere" in refused.err


def test_a_record_from_before_lines_were_signed_is_still_reused_and_applied(enter, monkeypatch):
    def as_it_was(opened):
        return opened.model_copy(update={"signature": sign(reuse._as_signed(opened))})

    trial = enter(Trim)
    monkeypatch.setattr("demur.cases.runner.signed", as_it_was)
    trial.start()
    assert trial.start().json["reused"]
    assert demur("apply", "latest").code == 0


@pytest.mark.parametrize("store", [".demur", "elsewhere"], ids=["in place", "behind a link"])
def test_frozen_trees_that_came_with_the_branch_are_refused(enter, store):
    trial = enter(CheckedReview)
    trial.start()
    trial.repo.write({".demur/git/info/attributes": "pay.py -diff\n"})
    if store == "elsewhere":
        Path(".demur").symlink_to(Path(".demur").rename(store))
    trial.repo.git("add", "--force", ".demur" if store == "elsewhere" else ".demur/git/info/attributes")
    before = trial.calls()
    ran = trial.start()
    assert (ran.code, "git rm" in ran.err, trial.calls()) == (2, True, before)


def test_a_record_may_be_committed(enter):
    trial = enter(CheckedReview)
    trial.start()
    trial.repo.git("add", "--force", ".demur/cases")
    assert trial.start().code == 1
