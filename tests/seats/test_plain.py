import asyncio
import json
from dataclasses import replace

import pytest
from pydantic_ai._special_tokens import _LITERAL_TOKEN_TAILS
from support.model_server import ModelServer, Reply

from demur.cases.schemas import schema_for
from demur.protocols.review.replies import CrossReply
from demur.seats.apis.dialects import Dialect
from demur.seats.apis.endpoint import Endpoint
from demur.seats.apis.hosted import PLAIN, _said
from demur.seats.apis.messages import PlainMessages
from demur.seats.apis.plain import PlainChat, Said
from demur.seats.kinds import build_seat
from demur.seats.seat import Request, SeatSettings

SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
REQUEST = Request("case", "turn", "a", "review", "Be exact.", "+ show('<b>é</b>')\n", "Review.", SCHEMA, 900)
COUNTS = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}


def whole(content="{}", finish="stop", **usage):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish}
    return {"id": "1", "created": 1, "model": "m-1", "choices": [choice], "usage": COUNTS | usage}


async def plainly(endpoint, native=True):
    plain = PlainChat(endpoint, "m", 20)
    async with plain.wire:
        return await plain.ask(REQUEST, native=native)


def through_a_seat(request, reply):
    async def ask(url):
        seat = build_seat("a", SeatSettings(model="openai-compatible:m", base_url=url))
        try:
            return await seat.ask(request)
        finally:
            await seat.close()

    with ModelServer(lambda _: reply) as server:
        return asyncio.run(ask(server.url)), server.requests


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("provider", PLAIN)
def test_a_plain_request_is_the_one_that_the_sdk_would_send(provider, native):
    async def both(endpoint):
        await plainly(endpoint, native)
        dialect = Dialect(endpoint, "m", 20)
        async with dialect.wire:
            await dialect.ask(REQUEST, None, native=native)

    with ModelServer(lambda _: "{}") as server:
        asyncio.run(both(Endpoint(provider, server.url + "/v1", "KEY", "a-key")))
    ours, theirs = ((x.path, x.headers | {"content-length": ""}, x.body) for x in server.requests)
    if provider == "deepseek" and native:
        # A DeepSeek seat never asks for a schema.
        ours[2].pop("response_format"), theirs[2].pop("response_format")
    assert ours == theirs


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("mistral", whole()),
        ("mistral", whole("{", "length")),
        ("ollama", whole(" <think>é</think> ")),
        ("ollama", whole(prompt_tokens_details={"cached_tokens": 64})),
        ("mistral", whole(prompt_tokens_details={"cached_tokens": 64})),
        ("deepseek", whole(prompt_tokens_details={"cached_tokens": 64}, prompt_cache_hit_tokens=64)),
    ],
)
def test_a_plain_reply_is_read_as_the_sdk_would_read_it(provider, body):
    async def both(url):
        dialect = Dialect(Endpoint(provider, url), "m", 20)
        async with dialect.wire:
            theirs = _said(await dialect.read(REQUEST, json.dumps(body).encode()))
        return await plainly(Endpoint(provider, url)), theirs

    with ModelServer(lambda _: Reply(body=body)) as server:
        ours, theirs = asyncio.run(both(server.url))
    assert isinstance(ours, Said)
    assert ours == theirs


def test_an_unusual_reply_is_read_by_the_sdk_and_not_asked_for_again():
    answer, calls = through_a_seat(REQUEST, Reply(body=whole([{"type": "text", "text": "in parts"}])))
    assert (answer.text, answer.input_tokens, len(calls)) == ("in parts", 90, 1)


def test_a_control_token_in_the_subject_never_reaches_the_server_whole():
    tokens = [first + tail for first, tails in _LITERAL_TOKEN_TAILS for tail in tails]
    tokens += ["<|im_start|>", "<\uff5cUser\uff5c>", "<|turn>", "<turn|>"]
    plain = PlainChat(Endpoint("ollama", "http://127.0.0.1:1"), "m", 20)
    assert plain.takes(REQUEST)
    assert [each for each in tokens if plain.takes(replace(REQUEST, material=each))] == []
    _, calls = through_a_seat(replace(REQUEST, material="<|im_start|>"), "{}")
    assert "<\u200d|im_start|>" in calls[0].prompt


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("model", ["m", "claude-haiku-4-5", "claude-opus-4-1", "claude-opus-5"])
def test_a_plain_request_to_anthropic_is_the_one_that_the_sdk_would_send(model, native):
    request = replace(REQUEST, schema=schema_for(CrossReply, {"claim": ["C1"]}), max_output_tokens=32_000)

    async def both(endpoint):
        plain, dialect = PlainMessages(endpoint, model, 20), Dialect(endpoint, model, 20)
        async with plain.wire, dialect.wire:
            assert plain.takes(request)
            await plain.ask(request, native=native)
            await dialect.ask(request, None, native=native)

    with ModelServer(lambda _: "{}") as server:
        asyncio.run(both(Endpoint("anthropic", server.url, "KEY", "a-key")))
    ours, theirs = ((x.path, x.headers | {"content-length": ""}, x.body) for x in server.requests)
    assert ours == theirs


@pytest.mark.parametrize(
    ("stop", "block", "ordinary"),
    [
        ("end_turn", {"type": "thinking", "thinking": "Hm.", "signature": "s"}, True),
        ("max_tokens", {"type": "text", "text": " é"}, True),
        ("refusal", {"type": "text", "text": ""}, False),
        ("end_turn", {"type": "tool_use", "id": "1", "name": "read", "input": {}}, False),
    ],
)
def test_a_reply_from_anthropic_is_read_as_the_sdk_would_or_left_to_it(stop, block, ordinary):
    cache = {"cache_read_input_tokens": 64, "cache_creation_input_tokens": 7}
    body = {"id": "1", "type": "message", "role": "assistant", "model": "m-1", "stop_reason": stop}
    body["content"] = [block, {"type": "text", "text": "{}"}]
    body["usage"] = {"input_tokens": 90, "output_tokens": 10, **cache}

    async def both(endpoint):
        plain, dialect = PlainMessages(endpoint, "m", 20), Dialect(endpoint, "m", 20)
        async with plain.wire, dialect.wire:
            raw = json.dumps(body).encode()
            theirs = _said(await dialect.read(REQUEST, raw)) if ordinary else raw
            assert await plain.ask(REQUEST, native=True) == theirs

    with ModelServer(lambda _: Reply(body=body)) as server:
        asyncio.run(both(Endpoint("anthropic", server.url)))
