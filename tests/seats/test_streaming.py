"""A streamed reply keeps every rule of a whole one."""

import asyncio
import json
import threading
from dataclasses import replace

import pytest
from support import model_server
from support.marks import quick_only
from support.model_server import ModelServer, Reply

from demur.seats.kinds import build_seat
from demur.seats.seat import MAX_REPLY_BYTES, Request, SeatError, SeatSettings

KEY = "key-" + "of-this-seat"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
REQUEST = Request("case", "turn", "a", "speech", "Be exact.", "A question.", "Speak.", SCHEMA, 900)
SPEECH = '{"text": "Ship <think>é</think> it."}'
CHAT = "openai-compatible:m"
MODELS = ["openai:gpt-5", "anthropic:claude-sonnet-4-5", "google:gemini-2.5-pro", "openrouter:a/b", CHAT]
every_api = pytest.mark.parametrize("model", quick_only(CHAT, MODELS))


@pytest.fixture(autouse=True)
def key_and_no_pauses(home, monkeypatch):
    monkeypatch.setenv("SEAT_KEY", KEY)
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)


@pytest.fixture
def sends(monkeypatch):
    """Has the server pass each stream's events through a function."""

    def change(edit, content_type="text/event-stream"):
        def encode(*reply, usual=model_server.encode):
            events = [each + "\n\n" for each in usual(*reply)[1].decode().split("\n\n") if each]
            return content_type, "".join(edit(events)).encode()

        monkeypatch.setattr(model_server, "encode", encode)

    return change


def exchange(model, script, *, streams=True, times=1, writing=None):
    """The answer or the error, the drafts, and whether each call asked for a stream."""
    drafts = []

    async def run(url):
        price = {"input": 3, "output": 15} if model == CHAT else None
        seat = build_seat("a", SeatSettings(model=model, base_url=url, api_key_env="SEAT_KEY", price=price))
        try:
            request = replace(REQUEST, writing=(writing or drafts.append) if streams else None)
            return [await seat.ask(request) for _ in range(times)][-1]
        except SeatError as error:
            return error
        finally:
            await seat.close()

    with ModelServer(script if callable(script) else lambda _: script) as server:
        return asyncio.run(run(server.url)), drafts, [call.stream for call in server.requests]


@every_api
@pytest.mark.parametrize("finish", ["stop", "length"])
def test_a_stream_gives_the_same_answer_and_cost_as_a_whole_reply(model, finish, capfd, recwarn):
    reply = Reply(SPEECH, finish=finish, input_tokens=1200, output_tokens=30, cached_tokens=1000)
    answer, drafts, calls = exchange(model, reply)
    assert answer == exchange(model, reply, streams=False)[0]
    assert (answer.cut_off, answer.input_tokens, drafts[-1], calls) == (
        finish == "length",
        1200,
        SPEECH,
        [True],
    )
    assert (capfd.readouterr().err, [str(each.message) for each in recwarn]) == ("", [])


@every_api
@pytest.mark.parametrize(
    "reply", [Reply(finish="content_filter"), Reply(f"bad key {KEY}", 401), Reply("slow down", 429)]
)
def test_a_stream_fails_as_a_whole_reply_does(model, reply):
    (error, _, calls), (usual, _, usual_calls) = (exchange(model, reply, streams=s) for s in (True, False))
    assert (error.cause, len(calls)) == (usual.cause, len(usual_calls))
    assert KEY not in str(error)
    assert str(error).rpartition(". ")[2] == str(usual).rpartition(". ")[2]


@every_api
def test_a_stream_that_is_always_cut_fails_after_four_attempts(model):
    error, _, calls = exchange(model, Reply(SPEECH, cut=True))
    assert (error.cause, len(calls)) == ("unreachable", 4)


@every_api
def test_a_stream_that_stops_politely_before_its_end_is_no_answer(model, sends):
    def until_the_speech(events):
        last = next(at for at, event in enumerate(events) if "Ship" in event)
        return [event.replace(', "finishReason": "STOP"', "") for event in events[: last + 1]]

    sends(until_the_speech)
    error, drafts, calls = exchange(model, SPEECH)
    assert (error.cause, drafts[-1], len(calls)) == ("unreachable", SPEECH, 4)


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("finish", ["error", "abort", "insufficient_system_resource"])
def test_a_reply_that_the_server_gave_up_on_is_no_answer(finish, streams):
    assert isinstance(exchange(CHAT, Reply(SPEECH, finish=finish), streams=streams)[0], SeatError)


@pytest.mark.parametrize(("finish", "is_cut"), [("MAX_TOKENS", True), ("model_length", True), ("eos", False)])
def test_a_servers_own_word_for_the_token_limit_is_understood(finish, is_cut):
    assert exchange(CHAT, Reply(SPEECH, finish=finish))[0].cut_off == is_cut


def test_a_second_attempt_starts_the_draft_afresh():
    replies = iter([Reply('{"text": "First."}', cut=True), SPEECH])
    answer, drafts, _ = exchange(CHAT, lambda _: next(replies))
    assert (answer.text, drafts) == (SPEECH, ["", '{"text": "First."}', "", SPEECH])


@pytest.mark.parametrize(("model", "attempts"), [(MODELS[1], 10), (CHAT, 4)])
def test_an_error_within_a_stream_is_retried_and_then_reported(model, attempts, sends):
    """Anthropic's first event has no words yet, so its attempts are free and there can be more."""
    event = {"type": "error", "error": {"type": "overloaded_error", "message": f"Overloaded {KEY}"}}
    sends(lambda events: [events[0], f"event: error\ndata: {json.dumps(event)}\n\n"])
    error, _, calls = exchange(model, SPEECH)
    assert ("Overloaded" in str(error), KEY in str(error), len(calls)) == (True, False, attempts)


@every_api
def test_a_server_that_ignores_the_request_for_a_stream_is_paid_once(model, monkeypatch):
    usual = model_server.encode
    monkeypatch.setattr(model_server, "encode", lambda call, *rest: usual(replace(call, stream=False), *rest))
    answer, _, calls = exchange(model, Reply(SPEECH, output_tokens=7), times=2)
    assert (answer.text, answer.output_tokens, calls) == (SPEECH, 7, [True, True])


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        *((model, Reply("response_format does not support streaming", 400)) for model in MODELS),
        (CHAT, Reply("Streaming is not supported", 500)),
        (CHAT, Reply(status=501)),
        (MODELS[2], Reply("no such route", 404)),
    ],
)
def test_a_server_that_refuses_to_stream_is_not_asked_to_again(model, refusal):
    answer, _, calls = exchange(model, lambda call: refusal if call.stream else SPEECH, times=2)
    assert (answer.text, calls) == (SPEECH, [True, False, False])


def test_a_refused_schema_goes_into_the_prompt_of_a_stream():
    answer, _, calls = exchange(CHAT, lambda call: Reply("no json_schema", 400) if call.schema else SPEECH)
    assert (answer.text, calls) == (SPEECH, [True, True])


@pytest.mark.parametrize(
    ("edit", "content_type"),
    [
        (lambda events: events, "text/plain"),
        (lambda events: [each.replace('"stop"', "null") for each in events], "text/event-stream"),
        (lambda events: [*events[:2], *events[1:]], "text/event-stream"),
    ],
    ids=["mislabelled", "only DONE ends it", "totals repeated"],
)
def test_the_quirks_of_compatible_servers_change_nothing(edit, content_type, sends):
    sends(edit, content_type)
    answer, _, calls = exchange(CHAT, Reply(SPEECH, output_tokens=7))
    assert (answer.text, answer.output_tokens, calls) == (SPEECH, 7, [True])


def test_a_stream_is_bounded():
    error, _, calls = exchange(CHAT, "x" * (MAX_REPLY_BYTES + 1))
    assert (error.cause, calls) == ("too_large", [True])


@every_api
def test_words_arrive_before_the_server_has_finished(model, monkeypatch):
    seen, in_time = threading.Event(), []

    def send(self, _reply, content_type, data):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()
        at = data.index(b"\n\n", data.index(b"Ship")) + 2
        self.wfile.write(data[:at])
        in_time.append(seen.wait(10))
        self.wfile.write(data[at:])
        self.close_connection = True

    monkeypatch.setattr(model_server.Handler, "send", send)
    answer, _, _ = exchange(model, SPEECH, writing=lambda text: text and seen.set())
    assert (answer.text, in_time) == (SPEECH, [True])


@pytest.mark.parametrize("finish", ["network_error", "timeout", "repetition", "sensitive", "OTHER"])
def test_a_reply_that_the_server_ended_early_is_not_used(finish):
    assert "no finished reply" in str(exchange(CHAT, Reply(SPEECH, finish=finish))[0])
