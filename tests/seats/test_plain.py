import asyncio
import json
import ssl
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support.model_server import ModelServer, Reply

from demur.cases.schemas import schema_for
from demur.features.review.protocol.replies import CrossReply
from demur.seats.api.clients import ProviderClient
from demur.seats.api.hosted import PLAIN, _said
from demur.seats.api.messages import PlainMessages
from demur.seats.api.plain import PlainChat, Said
from demur.seats.api.providers import Endpoint
from demur.seats.api.responses import PlainResponses
from demur.seats.kinds import build_seat
from demur.seats.seat import Request, SeatError, SeatSettings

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
        dialect = ProviderClient(endpoint, "m", 20)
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
        dialect = ProviderClient(Endpoint(provider, url), "m", 20)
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
    # One of each shape that pydantic-ai defuses.
    tokens = ["<|im_start|>", "<\uff5cUser\uff5c>", "<|turn>", "<turn|>", "<start_of_turn>", "<seed:bos>"]
    tokens += ["<[end\u2581of\u2581sentence]>", "<extra_id_0>", "<SPECIAL_10>", "[|user|]", "[/INST]"]
    tokens += ["[TOOL_CALLS]", "[e~[", "]~b]", "]~!b["]
    plain = PlainChat(Endpoint("ollama", "http://127.0.0.1:1"), "m", 20)
    assert plain.takes(REQUEST)
    assert [each for each in tokens if plain.takes(replace(REQUEST, material=each))] == []
    _, calls = through_a_seat(replace(REQUEST, material=" ".join(tokens)), "{}")
    assert [each for each in tokens if f"{each[0]}\u200d{each[1:]}" not in calls[0].prompt] == []


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("model", ["m", "claude-haiku-4-5", "claude-opus-4-1", "claude-opus-5"])
def test_a_plain_request_to_anthropic_is_the_one_that_the_sdk_would_send(model, native):
    request = replace(REQUEST, schema=schema_for(CrossReply, {"claim": ["C1"]}), max_output_tokens=32_000)

    async def both(endpoint):
        plain, dialect = PlainMessages(endpoint, model, 20), ProviderClient(endpoint, model, 20)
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
        plain, dialect = PlainMessages(endpoint, "m", 20), ProviderClient(endpoint, "m", 20)
        async with plain.wire, dialect.wire:
            raw = json.dumps(body).encode()
            theirs = _said(await dialect.read(REQUEST, raw)) if ordinary else raw
            assert await plain.ask(REQUEST, native=True) == theirs

    with ModelServer(lambda _: Reply(body=body)) as server:
        asyncio.run(both(Endpoint("anthropic", server.url)))


@pytest.mark.parametrize("model", ["openai-compatible:m", "openrouter:v/m"], ids=["plain", "sdk"])
def test_a_server_on_this_machine_is_trusted_by_the_users_own_certificate(model, tmp_path, monkeypatch):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    here = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = draft.add_extension(here, critical=False).sign(key, SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (pem := tmp_path / "own.pem").write_bytes(certificate.public_bytes(Encoding.PEM) + private)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ModelServer(lambda _: "{}")
    context.load_cert_chain(pem)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setattr("demur.seats.api.http.ATTEMPTS", 1)
    monkeypatch.setenv("OPENROUTER_API_KEY", "a-key")

    async def ask():
        seat = build_seat("a", SeatSettings(model=model, base_url=server.url.replace("http", "https")))
        try:
            return (await seat.ask(REQUEST)).text
        finally:
            await seat.close()

    with server:
        with pytest.raises(SeatError, match="CERTIFICATE_VERIFY_FAILED"):
            asyncio.run(ask())
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert asyncio.run(ask()) == "{}"


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("model", ["m", "gpt-4.1", "o3", "gpt-5.5"])
def test_a_plain_request_to_openai_is_the_sdks_less_what_serves_a_next_turn(model, native):
    request = replace(REQUEST, schema=schema_for(CrossReply, {"claim": ["C1"], "same_as": []}))

    async def both(endpoint):
        plain, dialect = PlainResponses(endpoint, model, 20), ProviderClient(endpoint, model, 20)
        async with plain.wire, dialect.wire:
            assert isinstance(await plain.ask(request, native=native), Said)
            await dialect.ask(request, None, native=native)

    with ModelServer(lambda _: "{}") as server:
        asyncio.run(both(Endpoint("openai", server.url + "/v1", "KEY", "a-key")))
    ours, theirs = ((x.path, x.headers | {"content-length": ""}, x.body) for x in server.requests)
    assert theirs[2].pop("include", []) in ([], ["reasoning.encrypted_content"])
    assert theirs[2].pop("reasoning", {}) in ({}, {"context": "all_turns"})
    assert ours == theirs


def said_by_openai(*content):
    return {
        "id": "2",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": list(content),
    }


@pytest.mark.parametrize(
    ("item", "ending", "ordinary"),
    [
        ({"id": "3", "type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}, {}, True),
        (said_by_openai({"type": "output_text", "text": " é", "annotations": []}), {}, True),
        (said_by_openai({"type": "refusal", "refusal": "No."}), {}, False),
        ({"type": "function_call", "call_id": "1", "name": "read", "arguments": "{}"}, {}, False),
        ({"type": "reasoning"}, {"status": "incomplete"}, False),
        ({"type": "reasoning"}, {"incomplete_details": {"reason": "max_output_tokens"}}, False),
        ({"type": "reasoning"}, {"error": {"code": "server_error", "message": "Sorry."}}, False),
    ],
)
def test_a_reply_from_openai_is_read_as_the_sdk_would_or_left_to_it(item, ending, ordinary):
    body = {"id": "1", "object": "response", "created_at": 1, "model": "m-1", "status": "completed", **ending}
    body["output"] = [item, said_by_openai({"type": "output_text", "text": "{}", "annotations": []})]
    cache = {"cached_tokens": 64, "cache_write_tokens": 7}
    body["usage"] = {
        "input_tokens": 90,
        "output_tokens": 10,
        "total_tokens": 100,
        "input_tokens_details": cache,
    }

    async def both(endpoint):
        plain, dialect = PlainResponses(endpoint, "m", 20), ProviderClient(endpoint, "m", 20)
        async with plain.wire, dialect.wire:
            raw = json.dumps(body).encode()
            theirs = _said(await dialect.read(REQUEST, raw)) if ordinary else raw
            assert await plain.ask(REQUEST, native=True) == theirs

    with ModelServer(lambda _: Reply(body=body)) as server:
        asyncio.run(both(Endpoint("openai", server.url)))


def test_calls_at_once_each_keep_their_connection_until_the_seat_closes():
    together = threading.Barrier(3, timeout=20)

    async def rounds(url):
        plain = PlainChat(Endpoint("ollama", url), "m", 20)
        for _ in range(2):
            said = await asyncio.gather(*(plain.ask(REQUEST, native=True) for _ in range(3)))
            assert [each.text for each in said] == ["{}"] * 3
        await plain.wire.aclose()
        return [each.is_closed for each in plain.wire._idle]

    with ModelServer(lambda _: (together.wait(), "{}")[1]) as server:
        assert asyncio.run(rounds(server.url)) == [True] * 3
