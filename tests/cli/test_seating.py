"""Seats that behave, misbehave and answer later, through the whole program."""

import json
import subprocess

import pytest
from support.changes import BUG, GUARD
from support.command_line import PATIENCE, demur, records, started, stored_bytes
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, claim, does, every, finds, reply_to, scripted, served

pytestmark = pytest.mark.integration

FINDING = finds(claim(BUG, "pay.py"))


def test_a_dispute_that_is_maintained_shows_both_sides(change, panel):
    panel.a.follow({"review": FINDING, "defence": every("maintain", reason="Nobody may have paid.")})
    panel.b.follow({"cross": every("dispute", GUARD, reason="Callers pass paid orders.")})
    ran = demur("review", "--focus", "empty baskets")
    assert ran.code == 1
    for words in ("pay.py:3", BUG, "Nobody may have paid.", "Callers pass paid orders."):
        assert words in ran.out
    assert (panel.a.kinds, panel.b.kinds) == (["review", "defence"], ["review", "cross"])
    assert "empty baskets" in json.dumps(panel.a.requests[0])
    assert demur("show").out == ran.out


@pytest.mark.parametrize(("fail_on", "code"), [("MINOR", 1), ("Major", 1), ("blocker", 0), ("never", 0)])
def test_fail_on_sets_the_exit_code_in_any_case(change, panel, fail_on, code):
    panel.a.follow({"review": FINDING})
    assert demur("review", "--rounds", "0", "--fail-on", fail_on).code == demur("show").code == code


def test_a_stdin_that_nobody_closes_is_left_alone(change, panel):
    with started("review", stdin=subprocess.PIPE) as child:
        assert child.wait(PATIENCE) == 0


def test_a_large_request_meets_a_flood_of_stderr(change, panel):
    change.write(
        {"big.py": "".join(f"value_{line} = compute({line}, {'depth, ' * 8})\n" for line in range(1900))}
    )
    panel.a.follow({"stderr_before_reading": 1_000_000})
    assert demur("review").code == 0
    assert len(panel.a.requests[0]["prompt"]) > 150_000


def test_a_banner_beside_an_approval_is_incomplete_even_if_nothing_may_fail(change, panel):
    panel.a.follow({"review": "Welcome to Reviewer 2.0!"})
    ran = demur("review", "--fail-on", "never", "--format", "json")
    assert (ran.code, ran.json["verdict"]) == (3, "incomplete")
    assert [each["seat"] for each in ran.json["failures"]] == ["a"]


def test_json_between_two_paragraphs_needs_no_second_call_and_is_kept_raw(change, panel):
    raw = f"Here is my review.\n\n```json\n{json.dumps(FINDING)}\n```\n\nHope that helps."
    panel.a.follow({"review": raw})
    assert demur("review", "--rounds", "0").code == 1
    assert panel.a.kinds == ["review"]
    transcript = demur("show", "--transcript", "--format", "json")
    assert transcript.code == 0
    assert raw + "\n" in [each["reply"] for each in transcript.json["exchanges"]]


@pytest.fixture
def over_http(change, user_config):
    def review(script):
        with ModelServer(scripted({"one": script})) as server:
            user_config({"a": served(server, "one"), "b": served(server, "two")})
            ran = demur("review", "--rounds", "0", "--format", "json")
        return ran, sum(call.model == "one" for call in server.requests)

    return review


def test_a_rate_limit_is_waited_out_and_a_finding_about_one_is_a_finding(over_http):
    finding = finds(
        claim(BUG, "pay.py", title="429: rate limit exceeded", reason="Your usage limit is reached.")
    )
    ran, calls = over_http({"review": [Reply(status=429, headers={"retry-after": "0"}), finding]})
    assert (ran.code, calls, ran.json["failures"]) == (1, 2, [])


def test_a_reply_cut_off_by_the_token_limit_is_never_no_findings(over_http):
    ran, _ = over_http({"review": Reply('{"verdict": "approve", "claims": [', finish="length")})
    assert (ran.code, ran.json["complete"]) == (3, False)


def test_a_server_that_drops_most_of_the_prompt_is_flagged(over_http, change):
    change.write(
        {"big.py": "".join(f"value_{line} = compute({line}, {'depth, ' * 8})\n" for line in range(1300))}
    )
    ran, _ = over_http({"review": Reply(APPROVE, input_tokens=2050)})
    assert (ran.code, [each["cause"] for each in ran.json["failures"]]) == (3, ["unread"])


def test_each_endpoint_gets_its_own_name_and_key_and_no_key_is_kept(change, panel, monkeypatch):
    keys = {"FIRST_PASS": "tangerine-4711-lighthouse", "SECOND_PASS": "marzipan-0815-harbour"}
    for name, key in keys.items():
        monkeypatch.setenv(name, key)
    change.write({"settings.py": f"first = {keys['FIRST_PASS']!r}\n"})
    echo = finds(claim(BUG, "pay.py", reason=f"I was sent {keys['SECOND_PASS']}"))
    with (
        ModelServer(lambda _: Reply(APPROVE, model="gemini-x-0611")) as first,
        ModelServer(lambda _: echo) as second,
    ):
        panel.configure(
            c=served(first, "google/gemini-x:free", api_key_env="FIRST_PASS"),
            d=served(second, "qwen3:8b", api_key_env="SECOND_PASS"),
        )
        ran = demur("review", "--rounds", "0")
    assert ran.code == 1
    assert [(call.model, call.headers["authorization"]) for call in first.requests + second.requests] == [
        ("google/gemini-x:free", f"Bearer {keys['FIRST_PASS']}"),
        ("qwen3:8b", f"Bearer {keys['SECOND_PASS']}"),
    ]
    stored = stored_bytes().decode(errors="replace")
    assert "google/gemini-x:free" in stored
    assert "gemini-x-0611" in stored
    seen = [stored, ran.out, ran.err, json.dumps(panel.a.requests), second.requests[0].prompt]
    assert not any(key in text for key in keys.values() for text in seen)


def test_a_budget_that_covers_no_call_is_incomplete_and_spends_nothing(change, user_config):
    with ModelServer(scripted({})) as server:
        user_config({name: served(server, name, price={"input": 900, "output": 900}) for name in "ab"})
        assert demur("review", "--max-cost", "0.001").code == 3
    assert server.requests == []


def test_escape_codes_and_markup_from_a_seat_print_as_text(change, panel):
    words = "\x1b[2J\x1b]0;title\x07\x9b31m\r\u202e[/bold] <img src=x> \ud800 end"
    panel.a.follow({"review": finds(claim(BUG, "pay.py", title=words, reason=words))})
    panel.b.follow({"cross": does(stderr=words.replace("\ud800", ""), exit=1)})
    runs = [demur("review")]
    for form in ("text", "markdown", "json"):
        runs += [demur("show", "--format", form, view) for view in ("--all", "--transcript")]
    for ran in runs:
        assert "/bold" in ran.out
        assert not set(ran.out + ran.err) & set("\x1b\x07\x9b\r\u202e")


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "null",
        "[]",
        "[" * 50_000,
        '{"verdict": "approve"',
        '{"verdict": "approve", "claims": 7}',
        "9" * 9000,
    ],
    ids=lambda reply: reply[:24],
)
def test_a_nonsense_reply_is_a_failed_turn(change, panel, reply):
    panel.a.follow({"review": reply})
    ran = demur("review", "--format", "json")
    assert (ran.code, [each["seat"] for each in ran.json["failures"]]) == (3, ["a"])


def test_an_external_seat_answers_each_round_and_a_bad_answer_loses_nothing(change, panel, tmp_path):
    panel.configure(b={"model": "external"})
    panel.a.follow({"review": finds(claim(BUG, "pay.py", title="Sealed words"))})
    opened = demur("review", "--format", "json")
    case = opened.json["case"]
    assert (opened.code, [each["kind"] for each in opened.json["waiting"]]) == (4, ["review"])
    for ran in (
        opened,
        demur("show", "--all"),
        demur("show", "--transcript"),
        demur("resume"),
        demur("list"),
    ):
        assert "Sealed words" not in ran.out + ran.err

    assert demur("answer", case, "--seat", "b", "-", stdin='{"verdict": "fine"}').code == 2
    assert demur("answer", case, "--seat", "a", "-", stdin=json.dumps(APPROVE)).code == 2
    assert demur("answer", case, "--seat", "b", "--turn", "other", "-", stdin=json.dumps(APPROVE)).code == 2
    assert demur("show").code == 4

    (tmp_path / "reply.json").write_text(json.dumps(APPROVE), encoding="utf-16")
    second = demur("answer", case, "--seat", "b", tmp_path / "reply.json", "--format", "json")
    (request,) = second.json["waiting"]
    agreement = json.dumps(reply_to(every("agree", GUARD), request))
    last = demur(
        "answer", case, "--seat", "b", "--turn", request["turn"], "-", "--format", "json", stdin=agreement
    )
    assert (last.code, [each["status"] for each in last.json["claims"]]) == (1, ["confirmed"])
    assert panel.a.kinds == ["review"]
    assert demur("answer", case, "--seat", "b", "-", stdin=agreement).code == 2
    assert demur("verify").code == 0


def test_or_local_falls_back_only_when_there_is_no_panel(change, panel):
    def seated():
        return [
            each["seat"]
            for each in demur("review", "--or-local", "--dry-run", "--format", "json").json["seats"]
        ]

    assert seated() == ["a", "b"]
    panel.config.unlink()
    assert seated() == ["local:qwen", "local:granite"]
    assert records() == []
