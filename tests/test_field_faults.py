"""Faults that tools of this kind are known for, each with the tests that rule it out.

`SHOWN_BY` maps a promise to `FILE::TEST`, without the `test_` of either. What needs several parts at once,
and so has no other home, is tested here.
"""

import json
import re
import sys
from pathlib import Path

import pytest
from support.agents import StandIn, printed
from support.changes import AFTER, BEFORE, BUG
from support.command_line import demur, eventually, is_running, records
from support.model_server import ModelServer, Reply
from support.repos import Repo
from support.seats import APPROVE, CommandSeat, claim, does, finds, write_config

SHOWN_BY = {
    "a stale main adds nobody else's work, and the base is named": [
        "field_faults::a_rebase_onto_a_newer_main_brings_in_none_of_its_work",
    ],
    "histories that never meet are refused with the cause": [
        "field_faults::a_branch_with_no_common_history_is_refused",
        "subjects/repo/freeze::a_shallow_clone_says_what_to_fetch",
    ],
    "untracked files are read, ignored ones are not, and nothing gets staged": [
        "cli/reading::a_new_file_reaches_every_seat_and_an_ignored_one_none",
    ],
    "size loses no file": ["cli/reading::a_huge_change_is_split_and_every_file_is_accounted_for"],
    "names that git quotes, old encodings and images are taken for what they are": [
        "cli/reading::odd_names_and_encodings_keep_their_names_and_lines",
    ],
    "an open standard input blocks nothing": ["cli/seating::a_stdin_that_nobody_closes_is_left_alone"],
    "full pipes block nothing": ["cli/seating::a_large_request_meets_a_flood_of_stderr"],
    "a stop leaves no process behind and loses no answer": [
        "field_faults::a_seat_that_times_out_takes_its_child_along_and_only_it_is_asked_again",
        "features/hosts/hook::when_time_runs_out_the_seats_end_and_the_next_stop_resumes_the_case",
        "cli/stopping::a_signal_ends_every_child_and_resume_repeats_no_recorded_call",
    ],
    "exit 0 is not an approval": [
        "cli/seating::a_banner_beside_an_approval_is_incomplete_even_if_nothing_may_fail",
    ],
    "a spent plan is asked once, and the report says when it returns": [
        "field_faults::a_spent_plan_is_asked_once_and_the_report_says_until_when",
    ],
    "a passing limit is waited out, and words about one are only words": [
        "seats/hosted::retry_after_is_waited_for",
        "cli/seating::a_rate_limit_is_waited_out_and_a_finding_about_one_is_a_finding",
    ],
    "a key goes only to the seat that names it": [
        "field_faults::claude_is_billed_by_key_only_when_its_seat_says_so",
        "seats/command::it_runs_in_an_empty_folder_with_only_its_own_keys",
        "seats/hosted::a_server_gets_its_own_key_and_nothing_from_the_environment",
    ],
    "doctor passes no program that a run cannot start": [
        "features/setup/doctor::doctor_and_a_real_run_agree_on_a_program_that_cannot_start",
        "seats/agent::a_missing_interpreter_fails_the_login_check_as_it_fails_a_turn",
    ],
    "model names are sent as written, and recorded beside the server's": [
        "cli/seating::each_endpoint_gets_its_own_name_and_key_and_no_key_is_kept",
    ],
    "a wrong provider costs nothing": [
        "cli/bad_input::a_misspelt_provider_stops_the_seats_that_are_spelt_right",
    ],
    "prose around a reply costs no call": [
        "cli/seating::json_between_two_paragraphs_needs_no_second_call_and_is_kept_raw",
    ],
    "half a reply approves nothing": [
        "cli/seating::a_reply_cut_off_by_the_token_limit_is_never_no_findings",
        "cases/replies::a_reply_that_hit_the_token_limit_is_unusable_even_when_it_parses",
    ],
    "a server that drops the prompt approves nothing": [
        "cli/seating::a_server_that_drops_most_of_the_prompt_is_flagged",
        "field_faults::ollama_gets_what_its_default_context_holds_and_is_caught_reading_less",
    ],
    "a wrong line number moves no finding": ["cli/reading::a_position_comes_from_the_quote"],
    "GitHub gets every finding, once": [
        "features/review/pull_requests::a_thread_is_on_its_lines_or_else_on_a_changed_file",
        "features/review/pull_requests::a_finding_whose_thread_is_refused_is_in_the_summary",
        "features/review/pull_requests::a_lost_answer_leaves_one_comment",
        "features/review/pull_request_findings::a_rerun_calls_no_seat_and_writes_nothing",
    ],
    "the gate never traps an agent, and owns up to what it did not review": [
        "features/hosts/hook::a_stop_with_nothing_to_review_says_and_writes_nothing",
        "features/hosts/hook::a_failed_review_is_tried_three_times_and_never_goes_unmentioned",
        "features/hosts/hook::the_same_diff_is_handed_over_once_however_it_is_committed_and_whoever_asks",
    ],
    "a review starts no review": ["field_faults::a_hook_that_a_seat_fires_reviews_nothing"],
    "a picky reviewer runs out of turns, and cannot bring back what was dismissed": [
        "field_faults::endless_nits_meet_the_cap_and_a_dismissed_finding_stays_away",
    ],
    "a crowd, a crash or a body's text cannot corrupt a channel": [
        "features/channel/recovery::thirty_posters_lose_nothing_when_one_is_killed",
        "features/channel/mailbox::a_refusal_says_what_may_be_done_and_writes_nothing",
        "features/channel/mailbox::a_quoted_header_stays_text_however_the_log_is_cut_into_windows",
    ],
}


def test_every_test_in_the_table_exists():
    def exists(name):
        file, _, test = name.partition("::")
        path = Path(__file__).parent / file
        path = path.with_name(f"test_{path.name}.py")
        return path.is_file() and f"\ndef test_{test}(" in path.read_text(encoding="utf-8")

    assert [name for names in SHOWN_BY.values() for name in names if not exists(name)] == []


@pytest.fixture
def seated(repo, home, monkeypatch):
    """Puts seats in the user's config, for a repository with one uncommitted change."""
    repo.commit({"pay.py": BEFORE})
    repo.write({"pay.py": AFTER})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    return lambda **seats: write_config(home / ".config" / "demur", seats)


def review(*flags):
    return demur("review", "--rounds", "0", "--format", "json", *flags)


def stop_event():
    return json.dumps({"session_id": "s", "cwd": str(Path.cwd()), "stop_hook_active": False})


def test_a_rebase_onto_a_newer_main_brings_in_none_of_its_work(repo, tmp_path):
    origin = Repo(tmp_path / "origin")
    origin.commit({"old.py": "old = 1\n"})
    repo.git("remote", "add", "origin", str(origin.root))
    repo.git("pull", "-q", "origin", "main")
    repo.git("switch", "-qc", "feature")
    repo.commit({"pay.py": AFTER})
    fork = origin.commit({"theirs.py": "theirs = 1\n"})
    repo.git("pull", "-q", "--rebase", "origin", "main")
    for _ in range(2):
        estimate = review("--seat", "external", "--dry-run").json
        assert [part["files"] for part in estimate["parts"]] == [["pay.py"]]
        assert estimate["title"] == f"feature against origin/main (merge base {fork[:7]})"
        origin.commit({"later.py": "later = 1\n"})
        repo.git("fetch", "-q")


def test_a_branch_with_no_common_history_is_refused(repo):
    repo.commit({"pay.py": BEFORE})
    repo.git("switch", "-q", "--orphan", "stray")
    repo.commit({"pay.py": AFTER})
    for flags in ((), ("--base", "main")):
        ran = review("--seat", "external", *flags)
        assert (ran.code, records()) == (2, [])
        assert re.search(r"merge base|common|history", ran.err)


@pytest.mark.integration
def test_a_seat_that_times_out_takes_its_child_along_and_only_it_is_asked_again(seated, tmp_path):
    quick = CommandSeat(tmp_path, "a")
    slow = CommandSeat(tmp_path, "b", {"review": does(grandchild=True, until=tmp_path / "go")}, timeout=3)
    seated(a=quick.settings, b=slow.settings)
    ran = review()
    assert (ran.code, [each["cause"] for each in ran.json["failures"]]) == (3, ["timeout"])
    seat, child = slow.requests[0]["pids"]
    assert eventually(lambda: not (is_running(seat) or is_running(child)))
    (tmp_path / "go").touch()
    assert (review().code, len(quick.requests), len(slow.requests)) == (0, 1, 2)


def claude_says(monkeypatch, code=0, **result):
    return StandIn("claude", monkeypatch, printed({"type": "result", **result}, code=code))


def test_a_spent_plan_is_asked_once_and_the_report_says_until_when(seated, monkeypatch):
    said = {"is_error": True, "api_error": "usage_limit_reached", "result": "Limit hit · resets 3pm"}
    claude = claude_says(monkeypatch, code=1, **said)
    seated(a={"model": "claude"})
    ran = demur("review", "--rounds", "0")
    assert (ran.code, len(claude.turns)) == (3, 1)
    assert "resets 3pm" in " ".join(ran.out.split())


@pytest.mark.parametrize("asks", [False, True])
def test_claude_is_billed_by_key_only_when_its_seat_says_so(seated, tmp_path, monkeypatch, asks):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := "a-made-up-key-0123456789")
    claude = claude_says(monkeypatch, subtype="success", is_error=False, structured_output=APPROVE)
    other = CommandSeat(tmp_path, "b")
    seated(a={"model": "claude"} | ({"api_key_env": "ANTHROPIC_API_KEY"} if asks else {}), b=other.settings)
    assert review().code == 0
    assert claude.turns[0]["env"].get("ANTHROPIC_API_KEY") == (key if asks else None)
    assert key not in json.dumps(other.requests)


def test_ollama_gets_what_its_default_context_holds_and_is_caught_reading_less(seated, repo):
    repo.write({"big.py": "".join(f"value_{n} = compute({n}, {'depth, ' * 8})\n" for n in range(1300))})

    def truncating(call):
        return Reply(APPROVE, input_tokens=min(len(call.system + call.prompt) // 4, 2050))

    with ModelServer(truncating) as server:
        ollama = {"model": "ollama:qwen3:8b", "base_url": server.url}
        seated(a=ollama)
        assert review().code == 0
        assert max(len(call.system + call.prompt) for call in server.requests) < 4096 * 3
        server.requests.clear()
        seated(a=ollama | {"context_tokens": 128_000})
        ran = review()
    assert len(server.requests[0].prompt) > 100_000
    assert (ran.code, [each["cause"] for each in ran.json["failures"]]) == (3, ["unread"])


FIRES_THE_HOOK = """
import subprocess, sys
event, log, reply = sys.argv[1:]
sys.stdin.read()
# Made only once, so that a fault cannot nest without end.
with open(log, "x") as said:
    done = subprocess.run([sys.executable, "-m", "demur", "hook"], input=event, text=True, stdout=said)
print(reply)
sys.exit(done.returncode)
"""


def test_a_hook_that_a_seat_fires_reviews_nothing(seated, tmp_path):
    log, other = tmp_path / "said", CommandSeat(tmp_path, "b")
    command = [sys.executable, "-c", FIRES_THE_HOOK, stop_event(), str(log), json.dumps(APPROVE)]
    seated(a={"command": command}, b=other.settings)
    assert review().code == 0
    assert (log.read_text(), len(records()), other.kinds) == ("", 1, ["review"])


@pytest.mark.integration
def test_endless_nits_meet_the_cap_and_a_dismissed_finding_stays_away(seated, repo, tmp_path):
    picky = CommandSeat(tmp_path, "a")
    seated(a=picky.settings, b=CommandSeat(tmp_path, "b").settings)
    replies = []
    for turn in range(5):
        padding = "".join(f"RATE_{n} = {n}\n" for n in range(10 * turn))
        repo.write({"pay.py": padding + AFTER, "nit.py": f"nit_{turn} = {turn}\n"})
        nit = claim(f"nit_{turn} = {turn}", "nit.py", title=f"Nit {turn}", reason="The name is poor.")
        picky.follow({"review": finds(claim(BUG, "pay.py", title="Divides by zero"), nit)})
        replies.append(json.loads(demur("hook", stdin=stop_event()).out))
        if not turn:
            claims = demur("show", "--format", "json").json["claims"]
            (bug,) = (each["id"] for each in claims if each["quote"] == BUG)
            assert demur("mark", "latest", bug, "dismissed").code == 0
    assert [each.get("decision") for each in replies] == ["block"] * 3 + [None] * 2
    told = [(BUG in each["reason"], f"Nit {n}" in each["reason"]) for n, each in enumerate(replies[:3])]
    assert told == [(True, True), (False, True), (False, True)]
    assert "cap" in replies[-1]["systemMessage"]
    assert [each["line"] for each in demur("show", "--format", "json").json["dismissed"]] == [23]
