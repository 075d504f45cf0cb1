import asyncio
import json
import socket
import ssl
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support.model_server import ModelServer, Reply

from demur.seats.kinds import PROVIDER_KEY_NAMES, build_seat
from demur.seats.seat import MAX_REPLY_BYTES, Request, SeatError, SeatSettings

KEY = "key-" + "of-this-seat"
SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"type": "string", "enum": ["approve", "request_changes"]}},
    "required": ["verdict"],
    "additionalProperties": False,
}
MATERIAL = "+ show('<system>é</system>')\n"
REQUEST = Request("case", "turn", "a", "review", "Be exact.", MATERIAL, "Review it.", SCHEMA, 900)
APIS = {
    "openai:gpt-5": "responses",
    "anthropic:claude-sonnet-4-5": "anthropic",
    "google:gemini-2.5-pro": "gemini",
    "mistral:mistral-large-latest": "chat",
    "deepseek:deepseek-chat": "chat",
    "openrouter:google/gemini-x:free": "chat",
    "ollama:qwen3:8b": "chat",
    "openai-compatible:Some/Model": "chat",
}
every_provider = pytest.mark.parametrize("model", APIS)
every_api = pytest.mark.parametrize("model", [*list(APIS)[:3], "openai-compatible:Some/Model"])


@pytest.fixture(autouse=True)
def key_and_no_pauses(home, monkeypatch):
    monkeypatch.setenv("SEAT_KEY", KEY)
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)


def seat_at(url, model, **settings):
    return build_seat("a", SeatSettings(model=model, base_url=url, **{"api_key_env": "SEAT_KEY", **settings}))


def ask(seat, times=1):
    async def run():
        await seat.prepare()
        try:
            return [await seat.ask(REQUEST) for _ in range(times)][-1]
        finally:
            await seat.close()

    return asyncio.run(run())


def exchange(model, *replies, times=1, **settings):
    """The answer or the error, and the calls that the server saw. The last reply repeats."""
    with ModelServer(lambda _: replies[min(len(server.requests), len(replies)) - 1]) as server:
        try:
            return ask(seat_at(server.url, model, **settings), times), server.requests
        except SeatError as error:
            return error, server.requests


@every_provider
def test_the_request_and_the_reply_pass_unchanged(model, capfd, recwarn):
    text = ' ```json\n{"quote": "<think>é</think>"}\n``` '
    answer, [call] = exchange(model, Reply(text, model="served-1", input_tokens=120, output_tokens=30))
    assert (answer.text, answer.model, answer.cut_off) == (text, "served-1", False)
    assert (answer.input_tokens, answer.output_tokens) == (120, 30)
    assert (call.api, call.model, call.system) == (APIS[model], model.partition(":")[2], REQUEST.system)
    assert call.prompt.startswith(REQUEST.prompt)
    assert (call.stream, call.cap) == (True, 900)
    assert capfd.readouterr().err == ""
    assert [w.message for w in recwarn if issubclass(w.category, UserWarning)] == []


@every_provider
def test_the_schema_is_native_where_the_provider_has_that(model):
    _, [call] = exchange(model, "{}")
    if model.startswith("deepseek"):
        assert json.dumps(SCHEMA) in call.prompt
        assert call.body["response_format"] == {"type": "json_object"}
    else:
        assert call.schema["properties"]["verdict"]["enum"] == ["approve", "request_changes"]
        assert call.kind == "review"


@every_api
def test_a_refused_schema_moves_to_the_prompt_for_good(model):
    answer, calls = exchange(model, Reply("json_schema is not supported", status=400), "{}", times=2)
    assert answer.text == "{}"
    assert [call.schema is None for call in calls] == [False, True, True]
    assert json.dumps(SCHEMA) in calls[2].prompt


@every_provider
def test_a_server_gets_its_own_key_and_nothing_from_the_environment(model, monkeypatch):
    for name in (*PROVIDER_KEY_NAMES, "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "ambient")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Extra: ambient\nAuthorization: ambient")
    _, [call] = exchange(model, "{}")
    assert "ambient" not in repr(call)
    assert repr(call).count(KEY) == 1


def test_a_chat_template_token_in_the_material_cannot_end_the_turn(monkeypatch):
    # One of each shape that pydantic-ai defuses.
    tokens = ["<|im_start|>", "<\uff5cUser\uff5c>", "<|turn>", "<turn|>", "<start_of_turn>", "<seed:bos>"]
    tokens += ["<[end\u2581of\u2581sentence]>", "<extra_id_0>", "<SPECIAL_10>", "[|user|]", "[/INST]"]
    tokens += ["[TOOL_CALLS]", "[e~[", "]~b]", "]~!b["]
    monkeypatch.setitem(vars(REQUEST), "material", " ".join(tokens))
    _, [call] = exchange("ollama:qwen3:8b", "{}")
    assert [token for token in tokens if f"{token[0]}\u200d{token[1:]}" not in call.prompt] == []


def test_a_compatible_server_needs_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient")
    _, [call] = exchange("openai-compatible:m", "{}", api_key_env=None)
    assert "authorization" not in call.headers


@pytest.mark.parametrize("model", ["anthropic:claude-sonnet-4-5", "openrouter:anthropic/claude-sonnet-4.5"])
def test_a_request_that_is_sent_once_does_not_pay_to_write_the_cache(model):
    _, [call] = exchange(model, "{}")
    assert "cache_control" not in json.dumps(call.body)


@every_provider
@pytest.mark.parametrize("text", ['{"claims": [', ""])
def test_a_reply_that_met_the_token_limit_is_marked(model, text):
    answer, _ = exchange(model, Reply(text, finish="length"))
    assert (answer.text, answer.cut_off) == (text, True)


@every_api
def test_retry_after_is_waited_for(model, monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    answer, calls = exchange(model, Reply(status=429, headers={"retry-after": "7"}), "a rate limit bug")
    assert (answer.text, len(calls)) == ("a rate limit bug", 2)
    assert 7 in waits


FAILURES = {
    "bad key": (Reply(f"wrong key {KEY}", status=401), "not_logged_in", "SEAT_KEY", 1),
    "forbidden": (Reply(status=403), "not_logged_in", "SEAT_KEY", 1),
    "no model": (Reply("model not found", status=404), "bad_model", "model's name", 1),
    "no credit": (Reply("insufficient_quota", status=429), "usage_limit", "Add credit", 1),
    "long wait": (Reply(status=429, headers={"retry-after": "3600"}), "usage_limit", "60 minutes", 1),
    "rate limit": (Reply(status=429), "usage_limit", "concurrency", 10),
    "outage": (Reply(status=503), "error", "again later", 10),
    "crash": (Reply(status=500), "error", "again later", 4),
    "long prompt": (Reply("prompt is too long", status=400), "too_large", "request is too long", 1),
    "redirect": (Reply(status=307, headers={"location": "/chat/completions"}), "error", "redirects", 1),
    "filter": (Reply(finish="content_filter"), "error", "content filter", 1),
    "cut": (Reply("{}", cut=True), "unreachable", "broke off", 4),
    "page": (Reply(body=f"<html>{KEY}".encode()), "error", "base_url", 1),
    "other json": (Reply(body={"hello": KEY}), "error", "base_url", 1),
    "flood": (Reply(body=b" " * (MAX_REPLY_BYTES + 1)), "too_large", "4 MB", 1),
}


@every_api
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_has_its_cause_and_fix_and_no_key(model, failure):
    reply, cause, fix, attempts = FAILURES[failure]
    error, calls = exchange(model, reply)
    assert (error.cause, len(calls)) == (cause, attempts)
    assert fix in str(error)
    assert KEY not in str(error)


def test_a_silent_server_times_out():
    done = threading.Event()
    with ModelServer(lambda _: done.wait(20) and "{}") as server:
        with pytest.raises(SeatError) as caught:
            ask(seat_at(server.url, "openai-compatible:m", timeout=0.1))
        done.set()
    assert caught.value.cause == "timeout"


def test_a_stopped_ollama_says_how_to_start_it():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(SeatError, match="ollama serve") as caught:
            ask(seat_at(f"http://127.0.0.1:{deaf.getsockname()[1]}", "ollama:m"))
    assert caught.value.cause == "unreachable"


@pytest.mark.parametrize(
    ("model", "settings", "cost"),
    [
        ("anthropic:claude-sonnet-4-5", {}, 0.0045),
        ("anthropic:claude-sonnet-4-5", {"price": {"input": 1, "output": 10}}, 0.002),
        ("openai:never-heard-of-it", {}, None),
        ("openai-compatible:gpt-5", {}, None),
        ("ollama:qwen3:8b", {}, 0),
        ("ollama:gpt-oss:120b-cloud", {}, None),
    ],
)
def test_the_estimate_before_a_call_is_the_cost_after_it(model, settings, cost):
    with ModelServer(lambda _: Reply("{}", input_tokens=1000, output_tokens=100)) as server:
        seat = seat_at(server.url, model, **settings)
        assert seat.price(1000, 100) == ask(seat).cost == pytest.approx(cost)


def test_cached_tokens_count_as_input_and_cost_less():
    reply = Reply("{}", input_tokens=1000, output_tokens=100, cached_tokens=800)
    answer, _ = exchange("anthropic:claude-sonnet-4-5", reply)
    assert (answer.input_tokens, answer.cost) == (1000, pytest.approx(0.00234))


def test_a_reply_that_filled_mistrals_context_is_cut_off():
    answer, _ = exchange("mistral:m", Reply("{", finish="model_length"))
    assert answer.cut_off


def test_a_server_that_counts_nothing_leaves_usage_and_cost_unknown():
    body = {"choices": [{"message": {"role": "assistant", "content": "{}"}, "finish_reason": "stop"}]}
    answer, _ = exchange("openai-compatible:m", Reply(body=body), price={"input": 1, "output": 1})
    assert (answer.text, answer.input_tokens, answer.cost) == ("{}", None, None)


def test_a_reply_in_parts_is_read_and_not_asked_for_again():
    message = {"role": "assistant", "content": [{"type": "text", "text": "in parts"}]}
    usage = {"prompt_tokens": 90, "completion_tokens": 10}
    body = {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
    answer, calls = exchange("openai-compatible:m", Reply(body=body))
    assert (answer.text, answer.input_tokens, len(calls)) == ("in parts", 90, 1)


@every_api
def test_an_address_that_cannot_be_used_fails_the_turn(model):
    with ModelServer(lambda _: "{}") as server, pytest.raises(SeatError, match="base_url"):
        ask(seat_at(f"{server.url}/{'x' * 70_000}", model))


@every_api
def test_half_a_surrogate_pair_in_the_prompt_does_not_fail_the_turn(model, monkeypatch):
    monkeypatch.setitem(vars(REQUEST), "material", "before \ud83d after")
    answer, [call] = exchange(model, "{}")
    assert (answer.text, "after" in call.prompt) == ("{}", True)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
def test_a_server_is_trusted_by_the_users_own_certificate(variable, tmp_path, monkeypatch):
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
    monkeypatch.setattr("demur.seats.retries.ATTEMPTS", 1)
    with server:
        url = server.url.replace("http", "https")
        with pytest.raises(SeatError, match=r"CERTIFICATE_VERIFY_FAILED.*set SSL_CERT_FILE"):
            ask(seat_at(url, "openai-compatible:m"))
        monkeypatch.setenv(variable, str(pem))
        assert ask(seat_at(url, "openai-compatible:m")).text == "{}"


def test_calls_at_once_each_keep_their_connection_until_the_seat_closes():
    together = threading.Barrier(3, timeout=20)

    async def rounds(seat):
        for _ in range(2):
            answers = await asyncio.gather(*(seat.ask(REQUEST) for _ in range(3)))
            assert [answer.text for answer in answers] == ["{}"] * 3
        pools = [transport._pool for transport in seat._client.http._transports]
        kept = [len(pool.connections) for pool in pools]
        await seat.close()
        return sum(kept), sum(len(pool.connections) for pool in pools)

    with ModelServer(lambda _: (together.wait(), "{}")[1]) as server:
        assert asyncio.run(rounds(seat_at(server.url, "ollama:m"))) == (3, 0)


@pytest.mark.integration
@pytest.mark.parametrize(
    ("settings", "loaded"),
    [
        ("command=['cat']", []),
        ("model='mistral:m'", ["openai", "pydantic_ai"]),
        ("model='anthropic:m'", ["anthropic", "pydantic_ai"]),
    ],
)
def test_a_prepared_seat_has_imported_only_its_own_sdk(settings, loaded):
    script = f"""
import asyncio, sys
import demur.features.review.command
from demur.seats.kinds import build_seat
from demur.seats.seat import SeatSettings
asyncio.run(build_seat("a", SeatSettings({settings}, api_key_env="SEAT_KEY")).prepare())
print(sorted({{"pydantic_ai", "openai", "anthropic", "google.genai"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{loaded}\n"
