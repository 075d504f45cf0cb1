"""The stop gate hands the agent the open findings, rechecks its fixes, and otherwise tells the user."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import branch
from support.changes import AFTER, BEFORE, BUG, GUARD
from support.command_line import PATIENCE, demur, eventually, is_running, records, started
from support.seats import claim, does, every, finds

from demur.errors import DemurError
from demur.features.hosts.gate.event import read_stop

pytestmark = pytest.mark.integration


def event(**fields):
    return json.dumps({"session_id": "s", "cwd": str(Path.cwd()), "stop_hook_active": False, **fields})


def hook(*flags, stdin=None, **fields):
    ran = demur("hook", *flags, stdin=event(**fields) if stdin is None else stdin)
    assert ran.code == 0
    return json.loads(ran.out) if ran.out else {}


def told(reply):
    """The message of a reply that lets the agent stop."""
    assert list(reply) == ["systemMessage"]
    return reply["systemMessage"]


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
    assert "C1" in told(hook(stdin=second))
    assert panel.a.kinds == ["review"]


def test_the_same_diff_is_handed_over_once_however_it_is_committed_and_whoever_asks(faulty, panel):
    reason = hook()["reason"]
    assert all(words in reason for words in ("pay.py:3", BUG, "empty list", "to weigh", "demur show"))
    assert "still open: C1" in told(hook())
    assert "still open: C1" in told(hook(session_id="another"))
    faulty.git("checkout", "-q", "-b", "work")
    faulty.commit()
    assert "still open: C1" in told(hook())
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
    assert "still open: C1" in unreviewed(replies[-1])
    assert panel.a.kinds.count("review") == 3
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


def test_a_failed_review_is_tried_three_times_and_never_goes_unmentioned(change, panel):
    panel.b.follow({"review": does(stderr="out of credit", exit=1)})
    for _ in range(5):
        message = unreviewed(hook())
        assert "seat b" in message
        assert "out of credit" in message
    assert panel.b.kinds.count("review") == 3
    panel.b.follow({})
    assert demur("review").code == 0
    assert hook() == {}


def test_a_standing_finding_is_handed_over_though_a_seat_failed(faulty, panel):
    panel.b.follow({"review": does(stderr="out of credit", exit=1)})
    reply = hook()
    assert BUG in reply["reason"]
    assert "seat b failed" in reply["systemMessage"]
    panel.b.follow({})
    assert "not reviewed" not in told(hook(stop_hook_active=True))
    assert panel.b.kinds.count("review") == 2


def test_a_change_that_met_no_panel_is_reviewed_once_there_is_one(faulty, panel):
    panel.config.unlink()
    assert "panel" in unreviewed(hook())
    panel.configure()
    assert hook()["decision"] == "block"


def test_when_time_runs_out_the_seats_end_and_the_next_stop_resumes_the_case(faulty, panel, tmp_path):
    panel.b.follow({"review": does(grandchild=True, until=tmp_path / "go")})
    message = unreviewed(hook("--timeout", "3"))
    assert f"demur resume {records()[0].parent.name}\n" in message
    assert eventually(lambda: not any(map(is_running, panel.b.requests[0]["pids"])))
    (tmp_path / "go").touch()
    assert hook()["decision"] == "block"
    assert len(records()) == 1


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
    assert "XDG_STATE_HOME" in unreviewed(hook())


def test_an_open_stdin_is_not_waited_for(home, monkeypatch):
    with started("hook", stdin=subprocess.PIPE) as child:
        child.stdin.write(event(cwd=str(home)).encode())
        child.stdin.flush()
        assert (child.wait(PATIENCE), child.stdout.read()) == (0, b"")

    monkeypatch.setattr("demur.features.hosts.gate.event.INPUT_SECONDS", 0.05)
    ours, theirs = os.pipe()
    with os.fdopen(ours, "rb", 0) as silent, os.fdopen(theirs, "wb"), pytest.raises(DemurError):
        read_stop(silent)


@pytest.mark.parametrize("why", ["seat", "no change", "new branch", "no repository"])
def test_a_stop_with_nothing_to_review_says_and_writes_nothing(faulty, home, why):
    if why in ("no change", "new branch"):
        faulty.write({"pay.py": BEFORE})
    if why == "new branch":
        faulty.git("checkout", "-q", "-b", "work")
    cwd = home if why == "no repository" else faulty.root
    done = subprocess.run(
        [sys.executable, "-m", "demur", "hook"],
        input=event(cwd=str(cwd)),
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


FIXED = {"recheck": every("fixed", 'charge(fee, "EUR")')}
WHOLE_FIX = branch.SHOP_FIX | branch.ADMIN_FIX


@pytest.fixture
def blocked(request, repo, panel):
    """The gate's first reply on uncommitted work with a bug that has callers in two files."""
    repo.commit(branch.BASE)
    repo.git("checkout", "-q", "-B", getattr(request, "param", "work"))
    repo.write(branch.CHANGE)
    panel.a.follow({"review": finds(branch.BUG | {"fix": "Pass a currency in both callers."})})
    panel.b.follow(branch.CONFIRMS)
    reply = hook()
    follow(panel, {})
    return reply


def follow(panel, script):
    panel.a.follow(script)
    panel.b.follow(script)


def test_the_handover_gives_the_id_every_place_and_the_fix(blocked):
    for words in ("C1 (blocker", "pay.py:1", "admin.py:5", "Callers break", "Pass a currency in both"):
        assert blocked["reason"].count(words) == 1, words


def test_a_half_fix_is_blocked_at_once_and_a_whole_fix_passes(blocked, repo, panel):
    repo.write(branch.SHOP_FIX)
    follow(panel, {"recheck": every("open", "return charge(fee)", reason="bill still lacks it.")})
    reason = hook(stop_hook_active=True)["reason"]
    assert [reason.count(words) for words in ("C1 (", "admin.py:5", "bill still lacks it.")] == [1, 1, 1]
    repo.write(branch.ADMIN_FIX)
    follow(panel, FIXED)
    assert "the review passed.\nFixed: C1." in told(hook(stop_hook_active=True))
    assert hook() == {}


def test_the_handover_says_what_was_fixed_beside_what_is_new(blocked, repo, panel):
    repo.write(WHOLE_FIX | {"new.py": "total = 1 / 0\n"})
    follow(panel, FIXED)
    panel.a.follow(FIXED | {"review": finds(claim("total = 1 / 0", "new.py"))})
    reason = hook(stop_hook_active=True)["reason"]
    assert "Fixed: C1." in reason
    assert ("C2 (" in reason, "C1 (" in reason) == (True, False)


def test_the_answer_to_the_last_block_is_rechecked_once_without_blocking(blocked, repo, panel):
    repo.write(branch.SHOP_FIX)
    message = told(hook("--max-blocks", "1", stop_hook_active=True))
    assert all(words in message for words in ("still open: C1", "cap"))
    repo.write(branch.ADMIN_FIX)
    assert "still open: C1" in unreviewed(hook("--max-blocks", "1", stop_hook_active=True))
    assert panel.a.kinds.count("recheck") == 1


def test_a_failed_recheck_does_not_block_and_is_tried_again(blocked, repo, panel):
    repo.write(WHOLE_FIX)
    follow(panel, FIXED)
    panel.b.follow({"recheck": does(exit=1)})
    assert "still open: C1" in unreviewed(hook(stop_hook_active=True))
    follow(panel, FIXED)
    assert "Fixed: C1" in told(hook())


def test_the_gate_follows_marks_on_the_list_at_once(blocked, panel):
    demur("mark", "latest", "C1", "dismissed")
    assert hook() == {}
    demur("mark", "latest", "C1", "fixed")
    assert "still open: C1" in told(hook())
    assert panel.a.kinds.count("recheck") == 1


@pytest.mark.parametrize("blocked", ["main", "work"], indirect=True)
def test_committing_the_bug_hides_nothing_and_a_committed_fix_is_rechecked(blocked, repo, panel):
    repo.commit()
    assert "still open: C1" in told(hook(stop_hook_active=True))
    assert "still open: C1" in told(hook(session_id="later"))
    repo.commit(WHOLE_FIX)
    follow(panel, FIXED)
    assert "Fixed: C1" in told(hook())
    assert hook() == {}


def test_undone_work_leaves_its_finding_open_until_the_suggested_command_is_run(blocked, repo):
    repo.git("checkout", ".")
    message = told(hook(stop_hook_active=True))
    assert "still open: C1" in message
    assert demur(*message.partition("run: demur ")[2].splitlines()[0].split()).code == 0
    assert hook() == hook() == {}
    demur("mark", "latest", "C1", "fixed")
    assert "still open: C1" in told(hook())


def test_work_that_is_committed_after_a_failed_review_is_still_called_unreviewed(change, panel):
    panel.b.follow({"review": does(exit=1)})
    hook()
    change.commit()
    panel.b.follow({})
    command = unreviewed(hook()).partition("Run: demur ")[2].splitlines()[0]
    assert demur(*command.split()).code == 0
    assert hook() == {}


def test_plan_mode_neither_blocks_nor_calls_a_seat(faulty, panel):
    assert "plan mode" in unreviewed(hook(permission_mode="plan"))
    assert records() == []
    demur("review")
    assert "still open: C1" in told(hook(permission_mode="plan"))
    assert hook(permission_mode="default")["decision"] == "block"


def test_a_case_that_waits_for_a_seat_is_not_started_again(change, panel):
    for _ in range(2):
        assert "waits" in unreviewed(hook("--seat", "a", "--seat", "external"))
    assert len(records()) == 1


def test_the_user_is_told_a_command_that_turns_the_gate_off(blocked, repo):
    command = blocked["systemMessage"].rpartition("run: ")[2]
    assert command not in blocked["reason"]
    subprocess.run(shlex.split(command), check=True)
    repo.write(branch.SHOP_FIX)
    assert (hook(), len(records())) == ({}, 1)
    repo.git("config", "--unset", "demur.gate")
    assert hook()["decision"] == "block"


def test_work_committed_to_the_default_branch_between_two_stops_is_called_unreviewed(change, panel):
    assert "passed" in told(hook())
    reviewed = change.commit()
    assert hook() == {}
    change.commit({"more.py": "more = 1\n"})
    assert f"demur review --base {reviewed[:12]}" in unreviewed(hook())


@pytest.mark.parametrize("host_says", ['{"timestamp": "%s.544Z"}', '{"kind":"main","startTime":"%sZ"}'])
def test_work_committed_to_main_before_the_first_stop_is_reported_until_it_is_reviewed(
    repo, panel, tmp_path, monkeypatch, host_says
):
    for hour, files in {"08": {"README": "Shop\n"}, "09": branch.BASE, "11": branch.CHANGE}.items():
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2026-01-05T{hour}:00:00+0000")
        repo.commit(files)
    transcript = tmp_path / "transcript.jsonl"
    transcript.write_text(host_says % "2026-01-05T12:00:00")
    assert hook(session_id="later", transcript_path=str(transcript)) == {}
    transcript.write_text(host_says % "2026-01-05T10:00:00")
    command = f"review --base {repo.git('rev-parse', 'HEAD~')[:12]}"
    for _ in range(2):
        assert f"Run: demur {command}" in unreviewed(hook(transcript_path=str(transcript)))
    assert demur(*command.split()).code == 0
    assert hook(transcript_path=str(transcript)) == {}


@pytest.mark.parametrize("then", ["edit", "amend", "pull"])
def test_a_commit_to_main_is_reported_whatever_follows_it(repo, panel, then):
    repo.commit({"README": "Shop\n"})
    start = repo.commit(branch.BASE)
    repo.git("switch", "-c", "theirs")
    repo.commit({"theirs.txt": "x\n"})
    repo.git("switch", "main")
    assert hook() == {}
    repo.write(branch.CHANGE)
    repo.git("commit", "-am", "Add a currency", *(["--amend"] if then == "amend" else []))
    if then == "edit":
        repo.write({"notes.txt": "x\n"})
    if then == "pull":
        repo.git("pull", "--rebase", ".", "theirs")
    for _ in range(2):
        assert f"Run: demur review --base {start[:12]}" in told(hook())
    assert demur("review", "--base", start).code == 0
    assert "not reviewed" not in str(hook())


@pytest.mark.parametrize("how", ["--ff", "--no-ff"])
@pytest.mark.parametrize("stop_on_the_branch", ["none", "passes", "fails"])
def test_work_that_is_merged_into_main_is_reported_unless_it_passed(repo, panel, how, stop_on_the_branch):
    start = repo.commit(branch.BASE)
    assert hook() == {}
    repo.git("switch", "-c", "work")
    repo.commit(branch.CHANGE)
    panel.a.follow(branch.RAISES if stop_on_the_branch == "fails" else {})
    if stop_on_the_branch != "none":
        hook()
    panel.a.follow({})
    repo.git("switch", "main")
    repo.git("merge", how, "--no-edit", "work")
    repo.git("branch", "-d", "work")
    if stop_on_the_branch == "passes":
        assert hook() == {}
        return
    assert f"demur review --base {start[:12]}" in unreviewed(hook())
    assert demur("review", "--base", start).code == (stop_on_the_branch == "fails")
    assert ("C1" in str(hook())) == (stop_on_the_branch == "fails")


def test_a_merge_of_fetched_work_is_not_reported(repo, panel):
    start = repo.commit(branch.BASE)
    repo.git("update-ref", "refs/remotes/origin/main", repo.commit(branch.CHANGE))
    repo.git("reset", "--hard", start)
    assert hook() == {}
    repo.git("merge", "origin/main")
    assert hook() == {}
