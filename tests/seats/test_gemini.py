"""Held by what Gemini CLI 0.72.0 printed. tests/integration/test_other_agents.py runs the real one."""

import asyncio
import json
import tomllib
from pathlib import Path

import pytest
from support.agents import SCHEMA, StandIn, ask, captured, seat_for

from demur.seats.seat import SeatError
from demur.subjects.text.quotes import JOINER

CAPTURED = Path(__file__).parent / "captured" / "gemini"
KEY = "AIza-a-dummy-key-0123456789"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("demur.seats.agents.agent.OVERLOAD_SECONDS", 0)


def replay(name, monkeypatch):
    return StandIn("gemini", monkeypatch, captured(CAPTURED / f"{name}.txt"))


def choose_login(home, text):
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(text)


def test_the_answer_has_the_reply_the_model_and_the_tokens(monkeypatch):
    replay("review", monkeypatch)
    answer = ask("gemini:pro")
    assert json.loads(answer.text)["claims"][0]["file"] == "shop/report.py"
    assert answer.model == "gemini-3.1-pro-preview-customtools"
    assert (answer.input_tokens, answer.output_tokens, answer.cost) == (4548, 56, None)


def test_the_router_is_counted_but_is_not_the_model_that_answered(monkeypatch):
    models = {
        "large": {"tokens": {"prompt": 100, "candidates": 20, "thoughts": 5}, "roles": {"main": {}}},
        "small": {"tokens": {"prompt": 10, "candidates": 2}, "roles": {"utility_router": {}}},
    }
    result = json.dumps({"response": "Over quota: a rate limit.", "stats": {"models": models}}, indent=2)
    StandIn("gemini", monkeypatch, (0, f"An update is available.\n{result}\n", ""))
    answer = ask("gemini")
    assert (answer.model, answer.input_tokens, answer.output_tokens) == ("large", 110, 27)


def test_it_starts_outside_the_copy_with_read_tools_and_no_hooks(monkeypatch):
    gemini = replay("review", monkeypatch)
    ask("gemini:pro")
    (turn,) = gemini.turns
    flags = dict(zip(turn["argv"][::2], turn["argv"][1::2], strict=True))
    assert not Path(turn["cwd"]).is_relative_to(flags["--include-directories"])
    assert (flags["--model"], flags["--approval-mode"]) == ("pro", "default")
    assert flags["--extensions"] == flags["--allowed-mcp-server-names"] == "none"
    files = {Path(turn["cwd"], name): text for name, text in turn["files"].items()}
    deny, allow = tomllib.loads(files[Path(flags["--policy"])])["rule"]
    assert (deny["toolName"], deny["decision"]) == ("*", "deny")
    assert set(allow["toolName"]) == {"read_file", "list_directory", "glob", "grep_search"}
    settings = json.loads(turn["files"][".gemini/settings.json"])
    assert settings["hooksConfig"] == settings["skills"] == {"enabled": False}
    assert turn["files"][".geminiignore"] == "*\n"
    assert files[Path(turn["env"]["GEMINI_SYSTEM_MD"])].startswith("The rules.")
    assert turn["stdin"].endswith(json.dumps(SCHEMA))


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        *((text, False) for text in ("@property", "@@ -1 +1 @@", "@app.route('/')", "a@example.com")),
        *((text, True) for text in ("@../work/a.py", "@/tmp/a", '@"a b"', "@a/../../work", "@C:/a", "@.")),
    ],
)
def test_only_a_mention_that_could_leave_its_folder_is_changed(text, changed, monkeypatch):
    gemini = replay("review", monkeypatch)
    ask("gemini", f"See {text} here.")
    assert (text.replace("@", "@" + JOINER) if changed else text) in gemini.turns[0]["stdin"]


@pytest.mark.parametrize(
    ("settings", "given"),
    [
        ({}, KEY),
        ({"api_key_env": "WORK_KEY"}, "another-dummy-key-0123"),
        ({"base_url": "http://127.0.0.1:9"}, None),
    ],
)
def test_it_gets_one_key_and_googles_goes_to_no_other_address(settings, given, monkeypatch):
    others = ("GOOGLE_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "WORK_KEY")
    for name, value in {"GEMINI_API_KEY": KEY, **dict.fromkeys(others, "another-dummy-key-0123")}.items():
        monkeypatch.setenv(name, value)
    gemini = replay("review", monkeypatch)
    ask("gemini", **settings)
    assert gemini.turns[0]["env"].get("GEMINI_API_KEY") == given
    assert not gemini.turns[0]["env"].keys() & others


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("no-login", "not_logged_in", "Run: export GEMINI_API_KEY="),
        ("bad-key", "not_logged_in", "API key not valid"),
        ("quota", "usage_limit", "Try again"),
        ("bad-model", "bad_model", "gemini:MODEL"),
        ("unknown-flag", "unknown_flag", "npm install -g @google/gemini-cli@"),
    ],
)
def test_each_failure_is_named_with_its_fix(name, cause, words, monkeypatch):
    replay(name, monkeypatch)
    with pytest.raises(SeatError, match=words) as raised:
        ask("gemini:pro")
    assert raised.value.cause == cause


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("not-logged-in", "not_logged_in"),
        ("not-logged-in-base-url", "not_logged_in"),
        ("http-401", "not_logged_in"),
        ("http-429", "error"),
        ("http-500", "error"),
        ("bad-model", "bad_model"),
    ],
)
def test_the_failures_of_the_corpus_are_told_apart(name, cause, corpus, monkeypatch):
    StandIn("gemini", monkeypatch, captured(corpus / f"agent-output/gemini/{name}.txt"))
    with pytest.raises(SeatError) as raised:
        ask("gemini")
    assert raised.value.cause == cause


def test_a_banner_and_exit_0_is_no_answer(monkeypatch):
    StandIn("gemini", monkeypatch, (0, "Welcome!\n", ""))
    with pytest.raises(SeatError, match="no reply"):
        ask("gemini")


@pytest.mark.parametrize(
    ("key", "settings", "state", "billed"),
    [
        (None, None, "no", None),
        (KEY, None, "yes", "GEMINI_API_KEY"),
        (KEY, '{\n// "selectedType": "vertex-ai"\n}', "yes", "GEMINI_API_KEY"),
        (KEY, '\ufeff{"security": {"auth": {"selectedType": "oauth-personal"}}}', "unknown", "Code Assist"),
        (None, '{"security": {"auth": {"selectedType": "vertex-ai"}}}', "unknown", "Google Cloud"),
    ],
)
def test_the_login_says_who_is_billed_with_no_turn(key, settings, state, billed, home, monkeypatch):
    if key:
        monkeypatch.setenv("GEMINI_API_KEY", key)
    if settings:
        choose_login(home, settings)
    gemini = replay("review", monkeypatch)
    login = asyncio.run(seat_for("gemini").login())
    assert login.state == state
    assert billed in login.billed if billed else "GEMINI_API_KEY" in login.fix
    assert not gemini.turns


def test_only_the_transcripts_of_finished_turns_are_removed(home, tmp_path, monkeypatch):
    directories = {
        "finished": tmp_path / "demur-copy-a/work",
        "running": tmp_path / "demur-copy-b/work",
        "users": tmp_path / "deleted/work",
    }
    directories["running"].mkdir(parents=True)
    for name, directory in directories.items():
        (home / ".gemini/tmp" / name / "chats").mkdir(parents=True)
        (home / ".gemini/tmp" / name / ".project_root").write_text(str(directory))
    StandIn("gemini", monkeypatch, (1, "", "crashed"))
    with pytest.raises(SeatError):
        ask("gemini")
    assert {folder.name for folder in (home / ".gemini/tmp").iterdir()} == {"running", "users"}
