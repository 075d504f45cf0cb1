"""Whole cases against servers that think, hold less than was assumed, and bill what they read."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, claim, finds, served, write_config

import demur
from demur.cases.progress import Progress
from demur.cli.terminal.progress import Lines, Row

PLAN = "A plan.\n"
LINES = [f"value_{number} = compute({number}, depth, width)" for number in range(2500)]
CLAUDE = {"model": "anthropic:claude-sonnet-5-5", "api_key_env": "SEAT_KEY"}


@pytest.fixture(autouse=True)
def key(home, monkeypatch):
    monkeypatch.setenv("SEAT_KEY", "made-up")


def review(seats, *paths, **options):
    options.setdefault("rounds", 2 * (len(seats) - 1))
    return demur.review(*paths, config=write_config(Path.home(), seats), **options)


@pytest.mark.parametrize(("thinking", "caps"), [(20_000, [32_000]), (50_000, [32_000, 128_000])])
def test_thinking_fits_the_cap_or_the_cap_is_raised(thinking, caps):
    with ModelServer(lambda _: Reply(APPROVE, thinking_tokens=thinking)) as server:
        assert review({"a": served(server, "a")}, text=PLAN).verdict == "pass"
    assert [call.cap for call in server.requests] == caps


def test_the_users_own_cap_holds_and_the_advice_to_raise_it_works():
    with ModelServer(lambda _: Reply(APPROVE, thinking_tokens=9000)) as server:
        [failure] = review({"a": served(server, "a", max_output_tokens=8000)}, text=PLAN).failures
        assert "max_output_tokens above 8,000" in failure.reason
        assert review({"a": served(server, "a", max_output_tokens=10_000)}, text=PLAN).verdict == "pass"
    assert [call.cap for call in server.requests] == [8000, 8000, 10_000]


def test_a_cut_that_the_budget_caused_says_so_and_the_advice_works():
    with ModelServer(lambda _: Reply(APPROVE, thinking_tokens=50_000)) as server:
        seats = {"a": served(server, "a", price={"input": 0, "output": 10})}
        outcome = review(seats, text=PLAN, max_cost=0.5)
        assert ("Raise --max-cost" in outcome.failures[0].reason, outcome.usage.cost <= 0.5) == (True, True)
        assert review(seats, text=PLAN, max_cost=2).verdict == "pass"


def test_every_turn_of_a_debate_has_room_to_think():
    with ModelServer(lambda _: "{}") as server:
        config = write_config(Path.home(), {name: served(server, name) for name in "ab"})
        demur.debate("Ship it?", config=config, auto=True)
    assert {call.cap for call in server.requests} == {32_000}


def holding(tokens, script):
    """A server that refuses what does not fit, as vLLM does. It lists in `read` the prompts that it took."""

    def reply(call):
        prompt = len(call.system + call.prompt) // 3
        if prompt + call.cap > tokens:
            asked = f"{prompt + call.cap} tokens ({prompt} in the messages, {call.cap} in the completion)"
            return Reply(
                f"This model's maximum context length is {tokens} tokens. You requested {asked}.", 400
            )
        reply.read.append(call.prompt)
        return script(call)

    reply.read = []
    return reply


def claim_on(line):
    quote = LINES[line - 1]
    return {"title": f"Wrong {line}", "severity": "major", "file": "big.py", "line": line, "quote": quote} | {
        "reason": "It is wrong. " * 150
    }


@pytest.mark.parametrize("as_document", [False, True])
def test_every_line_is_read_by_a_server_that_holds_less_than_was_assumed(as_document, repo):
    repo.commit({"small.py": "x = 1\n"})
    repo.write({"big.py": "\n".join(LINES) + "\n"})

    def finds_one(call):
        if call.kind == "review" and LINES[2000] in call.prompt:
            return {"verdict": "request_changes", "claims": [claim_on(2001)]}
        return APPROVE

    small = holding(8192, finds_one)
    with ModelServer(small) as first, ModelServer(lambda _: APPROVE) as second:
        seats = {"a": served(first, "a"), "b": served(second, "b")}
        options = {} if as_document else {"uncommitted": True}
        outcome = review(seats, *(["big.py"] * as_document), rounds=0, **options)
    assert (outcome.complete, outcome.failures, len(second.requests)) == (True, (), 1)
    assert [(claim.line, claim.is_open) for claim in outcome.claims] == [(2001, True)]
    read = {line.removeprefix("+") for prompt in small.read for line in prompt.splitlines()}
    assert read >= set(LINES)
    assert demur.verify(outcome.case).problems == ()


def test_claims_too_many_for_one_request_are_examined_in_several(repo):
    repo.write({"big.py": "\n".join(LINES[:100]) + "\n"})

    def agrees(call):
        if call.kind == "review":
            return APPROVE
        ids = call.schema["properties"]["responses"]["items"]["properties"]["claim"]["enum"]
        return {
            "responses": [
                {"claim": name, "stance": "agree", "quote": LINES[1], "reason": "So it is."} for name in ids
            ]
        }

    found = {"verdict": "request_changes", "claims": [claim_on(line) for line in range(1, 100, 8)]}
    with ModelServer(lambda _: found) as first, ModelServer(holding(8192, agrees)) as second:
        outcome = review({"a": served(first, "a"), "b": served(second, "b")}, "big.py")
    assert (outcome.complete, [claim.status for claim in outcome.claims]) == (True, ["confirmed"] * 13)
    assert sum(call.kind == "cross" for call in second.requests) > 2


def test_a_server_that_drops_text_without_a_word_is_sent_less():
    def drops(call):
        return Reply(APPROVE, input_tokens=min(len(call.system + call.prompt) // 4, 8000))

    with ModelServer(drops) as server:
        assert review({"a": served(server, "a")}, text="\n".join(LINES)).verdict == "pass"
    whole = [call.prompt for call in server.requests if len(call.system + call.prompt) // 4 < 8000]
    assert {line for prompt in whole for line in prompt.splitlines()} >= set(LINES)


def test_a_server_that_refuses_every_size_is_soon_given_up_on():
    with ModelServer(lambda _: Reply("prompt is too long", 400)) as server:
        outcome = review({"a": served(server, "a")}, text="\n".join(LINES))
    assert (outcome.verdict, [failure.cause for failure in outcome.failures]) == ("incomplete", ["too_large"])
    assert len(server.requests) < 16


@pytest.mark.parametrize(
    ("line", "bytes_a_token"), [("Move the old table.\n", 2), ("\u9f98\u9750\u9f49\n", 1), ("9f3a7c01\n", 1)]
)
def test_max_cost_holds_when_the_server_bills_the_most_that_it_can(line, bytes_a_token):
    def dearest(call):
        tokens = len((call.system + call.prompt).encode() + json.dumps(call.schema).encode()) // 2
        tokens += call.prompt.count(line) * len(line.encode()) // 2 * (bytes_a_token == 1)
        return Reply(APPROVE, input_tokens=tokens, written_tokens=tokens, output_tokens=call.cap)

    with ModelServer(dearest) as server:
        outcome = review({"a": CLAUDE | {"base_url": server.url}}, text=line * 4000, max_cost=0.30)
    assert outcome.verdict == "pass"
    assert 0.25 < outcome.usage.cost <= 0.30


@pytest.mark.parametrize(("finish", "calls"), [("content_filter", 1), ("schema_enforcement_failed", 2)])
def test_a_reply_that_cannot_be_used_is_still_counted(finish, calls):
    with ModelServer(lambda _: Reply(APPROVE, finish=finish, input_tokens=1000, output_tokens=100)) as server:
        seat = CLAUDE | {"base_url": server.url, "price": {"input": 1000, "output": 0}}
        outcome = review({"a": seat}, text=PLAN)
    assert (outcome.verdict, outcome.usage.input_tokens, outcome.usage.cost) == (
        "incomplete",
        1000 * calls,
        calls,
    )


def test_a_counter_read_reads_every_line_and_keeps_the_gravest_answer(repo):
    repo.write({"big.py": "\n".join(LINES) + "\n"})
    objection = {"point": "The width is unset.", "quote": LINES[2000], "if_right": "The import crashes."}

    def reads(call):
        if LINES[2000] in call.prompt:
            return {"decision": "hold", "objection": objection, "parked": []}
        return {"decision": "close", "objection": None, "parked": []}

    small = holding(8192, reads)
    with ModelServer(small) as server:
        config = write_config(Path.home(), {"a": served(server, "a")})
        outcome = demur.counter_read("big.py", account="It computes the values.", seat="a", config=config)
    assert (outcome.failures, [raised.place.line for raised in outcome.objections]) == ((), [2001])
    assert {line for prompt in small.read for line in prompt.splitlines()} >= set(LINES)


def test_progress_tells_of_pauses_and_of_writing_but_not_what_is_written(monkeypatch):
    monkeypatch.setattr("demur.seats.api.clients.STATUS_SECONDS", 0)
    monkeypatch.setattr("demur.seats.retries._NOTICEABLE_PAUSE", 0)
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    replies, heard = iter([Reply(status=529), APPROVE]), []
    with ModelServer(lambda _: next(replies)) as server:
        review({"a": served(server, "a")}, text=PLAN, progress=heard.append)
    assert {(event.state, event.detail) for event in heard if event.state in ("paused", "working")} == {
        ("working", "trying again"),
        ("paused", "the server is busy; trying again in 0 s"),
        ("working", f"{len(json.dumps(APPROVE))} characters written"),
    }


def test_the_terminal_shows_a_pause_and_keeps_the_turn_open(capsys):
    started = Progress("case", "started", "turn", "a", "review")
    paused = replace(started, state="paused", detail="the server is busy; trying again in 8 s")
    row, lines = Row(), Lines()
    for event in (started, paused):
        row.note(event)
        lines.show(event)
    assert (list(row.running), row.words().plain.endswith(paused.detail)) == (["turn"], True)
    assert paused.detail in capsys.readouterr().err


def test_the_advice_works_when_a_server_refuses_the_room_for_the_reply():
    refusal = Reply("The maximum context length is exceeded", status=400)
    with ModelServer(lambda call: refusal if call.cap > 8000 else APPROVE) as server:
        [failure] = review({"a": served(server, "a")}, text=PLAN).failures
        assert "fewer than 128,000 tokens, first set context_tokens" in failure.reason.partition("It said")[0]
        assert review({"a": served(server, "a", context_tokens=8000)}, text=PLAN).verdict == "pass"


@pytest.mark.parametrize("context", [4096, 8191])
def test_every_line_is_read_when_a_server_silently_drops_a_part_of_the_prompt(context):
    lines, read = LINES[:800], set()

    def keeps_the_end(call):
        kept = (call.system + call.prompt)[-4 * context :]
        read.update(kept.splitlines())
        return Reply(APPROVE, input_tokens=len(kept) // 4)

    with ModelServer(keeps_the_end) as server:
        outcome = review({"a": served(server, "a")}, text="\n".join(lines))
    assert (outcome.verdict, read >= set(lines)) == ("pass", True)
    assert any("seat a, so it read the subject in smaller parts" in warning for warning in outcome.warnings)


@pytest.mark.integration
@pytest.mark.parametrize(("framing", "verdict"), [(400, "pass"), (3000, "incomplete")])
def test_a_case_does_not_pass_when_an_upgrade_has_moved_the_ends_of_its_parts(framing, verdict, monkeypatch):
    Path("big.py").write_text("\n".join(LINES[:600]))
    config = write_config(Path.home(), {"a": {"model": "external", "context_tokens": 8000}})
    outcome = demur.review("big.py", config=config, rounds=0)
    demur.answer(outcome.case, seat="a", turn="part-2/review/a", reply=json.dumps(APPROVE))
    monkeypatch.setattr("demur.features.review.protocol.plan._FRAMING", framing)
    outcome = demur.resume(outcome.case)
    while outcome.waiting:
        outcome = demur.answer(
            outcome.case, seat="a", turn=outcome.waiting[0].turn, reply=json.dumps(APPROVE)
        )
    assert outcome.verdict == verdict


def test_an_objection_with_a_false_quote_does_not_displace_a_sound_one_from_another_piece(repo):
    repo.write({"big.py": "\n".join(LINES[:800]) + "\n"})

    def reads(call):
        quote = LINES[700] if LINES[700] in call.prompt else "no such words anywhere"
        objection = {"point": "The width is unset.", "quote": quote, "if_right": "The import crashes."}
        return {"decision": "close_with_change", "objection": objection, "parked": []}

    with ModelServer(holding(8192, reads)) as server:
        config = write_config(Path.home(), {"a": served(server, "a")})
        outcome = demur.counter_read("big.py", account="It computes the values.", seat="a", config=config)
    assert (outcome.verdict, [raised.place.line for raised in outcome.objections]) == ("waiting", [701])


@pytest.mark.integration
def test_a_case_does_not_pass_when_an_upgrade_adds_a_part_to_a_closed_round(monkeypatch):
    Path("big.py").write_text("\n".join(LINES[:150]))
    seats = {name: {"model": "external", "context_tokens": 8000} for name in "ab"}
    outcome = demur.review("big.py", config=write_config(Path.home(), seats))
    demur.answer(outcome.case, "a", finds(claim(LINES[0], "big.py", severity="minor")))
    assert [request.kind for request in demur.answer(outcome.case, "b", APPROVE).waiting] == ["cross"]
    monkeypatch.setattr("demur.features.review.protocol.plan._FRAMING", 10_000)
    assert {failure.cause for failure in demur.resume(outcome.case).failures} == {"unread"}
