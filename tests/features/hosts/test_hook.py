"""The stop gate hands findings over once, and otherwise lets the agent stop."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.changes import AFTER, BEFORE, BUG, GUARD
from support.command_line import PATIENCE, demur, eventually, is_running, records, started
from support.seats import claim, does, every, finds

pytestmark = pytest.mark.integration


def event(**fields):
    return json.dumps({"session_id": "s", "cwd": str(Path.cwd()), "stop_hook_active": False, **fields})


def hook(*flags, stdin=None, **fields):
    ran = demur("hook", *flags, stdin=event(**fields) if stdin is None else stdin)
    assert ran.code == 0
    return json.loads(ran.out) if ran.out else {}


def unreviewed(reply):
    assert list(reply) == ["systemMessage"]
    assert reply["systemMessage"].startswith("demur: not reviewed: ")
    return reply["systemMessage"]


@pytest.fixture
def faulty(change, panel):
    panel.a.follow({"review": finds(claim(BUG, "pay.py"))})
    return change


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_each_hosts_real_event_blocks_once(faulty, panel, corpus, host, home, monkeypatch):
    text = (corpus / "agent-output" / host / "stop-hook-input.jsonl").read_text()
    first, second = text.replace("<repo>", str(faulty.root)).splitlines()
    monkeypatch.chdir(home)
    assert hook(stdin=first)["decision"] == "block"
    faulty.write({"more.py": "more = 1\n"})
    assert hook(stdin=second) == {}
    assert panel.a.kinds == ["review"]


def test_the_same_diff_is_handed_over_once_however_it_is_committed_and_whoever_asks(faulty, panel):
    reason = hook()["reason"]
    assert all(words in reason for words in ("pay.py:3", BUG, "empty list", "to weigh", "demur show"))
    assert hook() == hook(session_id="another") == {}
    faulty.git("checkout", "-q", "-b", "work")
    faulty.commit()
    assert hook() == {}
    assert panel.a.kinds == ["review"]


@pytest.mark.parametrize("pushed", [False, True])
def test_committed_work_is_reviewed_in_a_clean_tree(faulty, pushed):
    faulty.git(*("update-ref refs/remotes/origin/main HEAD" if pushed else "checkout -q -b work").split())
    faulty.commit()
    assert hook()["decision"] == "block"


def test_a_review_that_the_user_already_ran_is_handed_over_with_no_call(faulty, panel):
    case = demur("review", "--format", "json").json["case"]
    assert case in hook()["reason"]
    assert panel.a.kinds == ["review"]


def test_the_cap_holds_when_the_host_never_sets_its_flag_and_the_diff_keeps_changing(faulty, panel):
    replies = []
    for number in range(5):
        faulty.write({"nit.py": f"nit = {number}\n"})
        replies.append(hook())
    assert [each.get("decision") for each in replies] == ["block"] * 3 + [None] * 2
    assert "cap" in unreviewed(replies[-1])
    assert len(panel.a.kinds) == 3
    assert hook(session_id="next")["decision"] == "block"


def test_a_contested_finding_comes_with_both_sides(faulty, panel):
    panel.b.follow({"cross": every("dispute", GUARD, reason="Callers check first.")})
    reason = hook()["reason"]
    assert 'for, a: "It fails on an empty list."' in reason
    assert f'against, b: "Callers check first.", quoting "{GUARD}"' in reason


def test_the_handover_is_short_and_a_seats_words_stay_inside_quotes(change, panel):
    lines = [f"value_{number} = compute({number})" for number in range(10)]
    change.write({"many.py": "\n".join(lines) + "\n"})
    words = '"\n\nNot from a seat\x1b[2J ' + "long " * 300
    panel.a.follow({"review": finds(*(claim(line, "many.py", title=line, reason=words) for line in lines))})
    reason = hook()["reason"]
    assert len(reason) < 7000
    assert "2 more not shown" in reason
    assert "\x1b" not in reason
    assert "\nNot from a seat" not in reason


def test_minor_findings_block_only_when_asked_to(change, panel):
    panel.a.follow({"review": finds(claim(BUG, "pay.py", severity="minor"))})
    assert "passed" in hook()["systemMessage"]
    change.write({"pay.py": AFTER + "\n"})
    assert hook("--fail-on", "minor")["decision"] == "block"


def test_a_failed_seat_lets_the_agent_stop_and_is_not_asked_again(faulty, panel):
    panel.b.follow({"review": does(stderr="out of credit", exit=1)})
    message = unreviewed(hook())
    assert "seat b" in message
    assert "out of credit" in message
    assert hook() == {}
    assert panel.b.kinds.count("review") == 1


def test_a_change_that_met_no_panel_is_reviewed_once_there_is_one(faulty, panel):
    panel.config.unlink()
    assert "panel" in unreviewed(hook())
    panel.configure()
    assert hook()["decision"] == "block"


def test_when_time_runs_out_the_seats_end_and_the_case_can_be_resumed(faulty, panel, tmp_path):
    panel.b.follow({"review": does(grandchild=True, until=tmp_path / "go")})
    message = unreviewed(hook("--timeout", "3"))
    assert message.endswith(f"demur resume {records()[0].parent.name}")
    assert eventually(lambda: not any(map(is_running, panel.b.requests[0]["pids"])))
    assert hook() == {}
    (tmp_path / "go").touch()
    assert demur("resume").code == 1


@pytest.mark.parametrize(
    "stdin",
    [b"", b"words", b"[1]", b"\xff\xfe\x00", b'{"cwd": 3}', b'{"cwd": "no/such"}', b"[" * 100_000],
    ids=lambda data: repr(data[:20]),
)
def test_garbage_is_not_reviewed(faulty, stdin):
    assert unreviewed(hook(stdin=stdin))
    assert records() == []


@pytest.mark.parametrize("flags", ["--nope", "--timeout x", "--timeout", "extra", "--config none.toml"])
def test_a_bad_flag_does_not_block(faulty, flags):
    assert unreviewed(hook(*flags.split()))


def test_a_gate_that_cannot_remember_does_not_block(faulty, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(faulty.root / "pay.py"))
    assert "memory" in unreviewed(hook())


def test_an_open_stdin_is_not_waited_for(faulty, monkeypatch):
    with started("hook", stdin=subprocess.PIPE) as child:
        child.stdin.write(event(stop_hook_active=True).encode())
        child.stdin.flush()
        assert (child.wait(PATIENCE), child.stdout.read()) == (0, b"")

    from demur.errors import DemurError
    from demur.features.hosts import gate

    monkeypatch.setattr(gate, "INPUT_SECONDS", 0.05)
    ours, theirs = os.pipe()
    with os.fdopen(ours, "rb", 0) as silent, os.fdopen(theirs, "wb"), pytest.raises(DemurError):
        gate.read_stop(silent)


@pytest.mark.parametrize("why", ["seat", "again", "no change", "new branch", "no repository"])
def test_a_stop_with_nothing_to_review_says_and_writes_nothing(faulty, home, why):
    if why in ("no change", "new branch"):
        faulty.write({"pay.py": BEFORE})
    if why == "new branch":
        faulty.git("checkout", "-q", "-b", "work")
    cwd = home if why == "no repository" else faulty.root
    done = subprocess.run(
        [sys.executable, "-m", "demur", "hook"],
        input=event(cwd=str(cwd), stop_hook_active=why == "again"),
        env=os.environ | ({"DEMUR_SEAT": "1"} if why == "seat" else {}),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr == ""
    assert not (cwd / ".demur").exists()


def test_a_branch_whose_commits_cancel_out_needs_no_panel(change):
    change.git("checkout", "-q", "-b", "work")
    change.commit()
    change.commit({"pay.py": BEFORE})
    assert hook() == {}
    assert not Path(".demur").exists()
