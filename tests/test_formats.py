"""What a release stored must open in every later one. Add fixtures for a new format; never change these.

The frozen channels are opened in channel/test_mailbox.py, and the streak log in cli/test_streak.py.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.command_line import demur as run

import demur
from demur.cases.api import transcript
from demur.cases.render import render
from demur.cases.reuse import is_signed_locally
from demur.cases.store.store import Store
from demur.config.load import load_config
from demur.features.evals.cases import read_cases
from demur.registry import PROTOCOLS
from demur.system.files import user_state_dir

FIXTURES = Path(__file__).parent / "fixtures"
OUTCOMES = json.loads((FIXTURES / "record-format-1/outcomes.json").read_text())
LATER = json.loads((FIXTURES / "later-format-1/outcomes.json").read_text())
FIXES = json.loads((FIXTURES / "fix-format-1/outcomes.json").read_text())
TRIAGES = json.loads((FIXTURES / "triage-format-1/outcomes.json").read_text())
OPEN = json.loads((FIXTURES / "open-format-1/names.json").read_text())
PLAN = "# Plan\n\nDrop the old table, then copy its rows.\nNothing else reads it.\n"


@pytest.fixture
def store():
    shutil.copytree(FIXTURES / "record-format-1/cases", "store/cases")
    return Path("store")


def holds(now, then):
    """Whether a value still says all that it said. It may say more."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], each) for key, each in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("case", OUTCOMES, ids=lambda case: OUTCOMES[case]["protocol"])
def test_a_closed_case_of_format_1_opens_whole(store, case):
    outcome = demur.show(case, store=store)
    assert holds(outcome.model_dump(mode="json"), OUTCOMES[case])
    assert demur.verify(case, store=store).ok
    assert case in render(outcome, "text")


def test_a_waiting_case_of_format_1_goes_on(store):
    waiting = demur.show(store=store)
    assert [(each.seat, each.kind) for each in waiting.waiting] == [("b", "review")]
    crossing = demur.answer(waiting.case, "b", {"verdict": "approve", "claims": []}, store=store)
    assert "Rows are lost" in crossing.waiting[0].prompt


def test_a_config_of_format_1_reads_whole():
    config = load_config(Path.cwd(), FIXTURES / "config-format-1.toml")
    assert (config.panel, list(config.checks)) == (("a", "b"), ["tests", "health"])
    assert (config.seats["api"].price.output, config.seats["program"].timeout) == (2, 600)
    assert (config.goal, config.trim.max_lines) == ("Ship every week.", 200)


def test_every_protocol_has_a_frozen_record():
    assert {each["protocol"] for each in (OUTCOMES | LATER | FIXES | TRIAGES).values()} == set(PROTOCOLS)


@pytest.mark.parametrize("case", LATER, ids=lambda case: LATER[case]["protocol"])
def test_a_case_with_signed_lines_opens_whole_and_is_still_this_machines(key, case):
    store = shutil.copytree(FIXTURES / "later-format-1", Path("store"))
    assert holds(demur.show(case, store=store).model_dump(mode="json"), LATER[case])
    assert demur.verify(case, store=store).ok
    opened = Store(store).read(case)[0]
    assert opened.signs_lines
    assert is_signed_locally(opened)


@pytest.mark.parametrize("case", FIXES, ids=lambda case: FIXES[case]["protocol"])
def test_a_fix_and_the_reviews_around_it_open_whole(key, case):
    store = shutil.copytree(FIXTURES / "fix-format-1", Path("store"))
    outcome = demur.show(case, store=store)
    assert holds(outcome.model_dump(mode="json"), FIXES[case])
    assert demur.verify(case, store=store).ok
    assert is_signed_locally(Store(store).read(case)[0])
    assert "Callers break" in render(outcome, "text")


@pytest.mark.parametrize("case", TRIAGES)
def test_a_triage_opens_whole(key, case):
    store = shutil.copytree(FIXTURES / "triage-format-1", Path("store"))
    outcome = demur.show(case, store=store)
    assert holds(outcome.model_dump(mode="json"), TRIAGES[case])
    assert demur.verify(case, store=store).ok
    assert is_signed_locally(Store(store).read(case)[0])
    assert "1 confirmed, 1 true but not a fault, 1 refuted, 1 duplicate" in render(outcome, "text")


def test_a_borrowed_turn_a_dismissal_and_a_missed_bug_keep_their_meaning():
    store = shutil.copytree(FIXTURES / "later-format-1", Path("store"))
    panel, alone, marked = (case for case, each in LATER.items() if each["protocol"] == "review")
    assert [each.borrowed_from for each in transcript(alone, store=store).exchanges] == [panel]
    assert demur.show(alone, store=store).usage.calls == 0
    review = demur.show(marked, store=store)
    assert [each.mark.reason for each in review.dismissed] == ["The table is empty."]
    assert [(each.line, each.reason) for each in review.missed] == [(4, "The nightly report reads it.")]


@pytest.fixture
def key():
    """The one that signed the fixtures."""
    user_state_dir().mkdir(parents=True)
    (user_state_dir() / "machine.key").write_bytes(b"0" * 32)


@pytest.fixture
def released(key, home, monkeypatch):
    """The store that the first release left. Gives a function that sets what its command seats reply."""
    Store(Path(".demur")).create()
    shutil.copytree(FIXTURES / "open-format-1/cases", ".demur/cases", dirs_exist_ok=True)
    shutil.copy(FIXTURES / "open-format-1/demur.toml", "seats.toml")
    (home / "seat").write_text(f"#!/bin/sh\ncat >> '{home}/asked'\ncat '{home}/reply'\n")
    (home / "seat").chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    return lambda reply: (home / "reply").write_text(json.dumps(reply))


AGREES = {"responses": [{"claim": "C1", "stance": "agree", "quote": "then copy its rows", "reason": "Yes."}]}


@pytest.mark.parametrize(
    ("protocol", "kind", "reply", "verdict"),
    [
        ("review", "cross", AGREES, "fail"),
        (
            "trim",
            "critique",
            {"rulings": [{"proposal": "P1", "ruling": "accept", "reason": "Idle."}]},
            "done",
        ),
        ("debate", "synthesis", {"answer": "Copy first.", "what_would_change_it": "A backup."}, "done"),
    ],
)
def test_a_case_that_the_release_left_interrupted_makes_only_its_missing_call(
    released, home, protocol, kind, reply, verdict
):
    released(reply)
    outcome = demur.resume(OPEN[f"interrupted {protocol}"])
    assert (outcome.verdict, outcome.complete) == (verdict, True)
    assert json.loads((home / "asked").read_text())["kind"] == kind
    assert demur.verify(outcome.case).ok


def test_cases_that_the_release_left_waiting_take_their_answers(released, home):
    case = OPEN["waiting review"]
    demur.answer(case, "external", {"verdict": "approve", "claims": []})
    assert demur.answer(case, "external", AGREES).claims[0].status == "confirmed"
    assert not (home / "asked").exists()

    reading = demur.counter_read(text=PLAN, seat="a", config="seats.toml")
    assert (reading.case, reading.verdict) == (OPEN["waiting counter-read"], "waiting")
    released({"decision": "close", "objection": None, "parked": []})
    reading = demur.answer(reading.case, reading.waiting[0].seat, {"action": "reject", "reason": "Empty."})
    assert (reading.verdict, reading.objections[0].point) == ("closed", "The rows are gone.")


def test_a_verdict_reached_under_older_rules_is_not_reused(released, home):
    released({"verdict": "approve", "claims": []})
    again = demur.review(text=PLAN, config="seats.toml")
    assert again.case != OPEN["closed review"]
    assert (home / "asked").exists()


def test_the_releases_cases_are_listed_and_marked_and_prune_keeps_the_dismissal(released):
    closed = OPEN["closed review"]
    assert {each.case for each in demur.list_cases()} == set(OPEN.values())
    assert demur.mark(closed, "C1", "dismissed").verdict == "pass"
    assert is_signed_locally(Store(Path(".demur")).read(closed)[0])
    pruned = run("prune", "--keep", 0, "--yes", "--format", "json").json
    assert (pruned["cases"], pruned["dismissals"]) == ([], 0)
    assert all(demur.verify(case).ok for case in OPEN.values())
    assert [claim.id for claim in demur.show(closed).dismissed] == ["C1"]


@pytest.mark.parametrize("name", ["written", "missed"])
def test_a_file_of_eval_cases_of_format_1_reads_whole(name):
    path = FIXTURES / f"eval-cases-format-1/{name}.jsonl"
    rows, bad = read_cases([path])
    assert not bad
    for row, line in zip(rows, path.read_text().splitlines(), strict=True):
        then = json.loads(line.replace("introducing_sha", "commit"))
        then.pop("found_by", None)  # It is there for people to read.
        assert holds(row.case.model_dump(mode="json"), then)


@pytest.mark.parametrize("command", ["show", "resume", "verify"])
def test_a_record_of_a_newer_format_is_refused_and_left_alone(store, command):
    record = next(store.glob("cases/*/record.jsonl"))
    record.write_bytes(newer := record.read_bytes().replace(b'"format": 1', b'"format": 2', 1))
    ran = run(command, record.parent.name, "--store", store)
    assert ran.code != 0
    assert "in format 2, and this demur reads format 1. Upgrade demur" in " ".join(
        (ran.err + ran.out).split()
    )
    assert record.read_bytes() == newer


@pytest.mark.parametrize(
    "command", ["status", "read", "verify", "compact", "post --from a --type close --thread new --body x"]
)
def test_a_channel_of_a_newer_format_is_refused_and_left_alone(command):
    root = shutil.copytree(FIXTURES / "channel-format-1/unnamed", Path("collab"))
    config = json.loads((root / "debate.json").read_text())
    (root / "debate.json").write_text(json.dumps(config | {"demur_format": 2}))
    log = (root / "CHANNEL.md").read_bytes()
    ran = run("channel", *command.split(), "--root", root)
    assert ran.code != 0
    assert "in format 2, and this demur reads 1. Upgrade demur." in ran.err + ran.out
    assert (root / "CHANNEL.md").read_bytes() == log
