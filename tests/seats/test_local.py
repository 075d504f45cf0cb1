import asyncio
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import httpx2
import jsonschema
import pytest
from support.command_line import demur
from support.manual import TOP
from support.model_server import ModelServer

from demur.errors import DemurError
from demur.seats.kinds import build_seat
from demur.seats.local import MODELS, bounded, cached_path
from demur.seats.seat import Request, SeatError, SeatSettings

CACHE = TOP / ".cache"
SCHEMA = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "enum": ["approve", "request_changes"]},
        "notes": {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "null"}]}},
    },
    "required": ["verdict", "notes"],
    "additionalProperties": False,
}
PREPARE = """
import asyncio, sys
from demur.errors import DemurError
from demur.seats.kinds import build_seat
from demur.seats.seat import SeatSettings
async def prepare():
    seat = build_seat("a", SeatSettings(model=sys.argv[1]))
    try:
        await seat.prepare()
        print(seat.too_small_to_trust, seat.lab, seat.context_tokens)
    except DemurError as error:
        print(error)
    await seat.close()
asyncio.run(prepare())
"""


def prepare_with_an_empty_hub(*arguments):
    """In a process of its own, because the hub's client reads its settings when it is imported."""
    with ModelServer(lambda _: "") as hub:
        environment = {**os.environ, "HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"}
        command = [sys.executable, "-c", PREPARE, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_bounds_reach_every_list_and_free_string():
    properties = bounded(SCHEMA, 2, 50)["properties"]
    assert properties["verdict"] == SCHEMA["properties"]["verdict"]
    assert properties["notes"]["maxItems"] == 2
    assert properties["notes"]["items"]["anyOf"] == [{"type": "string", "maxLength": 50}, {"type": "null"}]


def test_when_nothing_downloads_the_error_gives_the_way_out():
    done = prepare_with_an_empty_hub("local")
    assert done.stdout.startswith("seat a: cannot download Qwen/")
    assert "local:/path/model.gguf" in done.stdout


@pytest.fixture
def only_the_fallback():
    path = cached_path(MODELS["smollm-360m"])
    path.parent.mkdir(parents=True)
    path.write_bytes(b"GGUF")


def test_a_seat_is_named_for_the_model_that_will_answer(only_the_fallback):
    Path("plan.md").write_text("A plan.\n")
    done = demur("review", "plan.md", "--seat", "local", "--dry-run", "--format", "json")
    assert [seat["seat"] for seat in done.json["seats"]] == ["local:smollm-360m", "local:granite"]
    assert "using the far smaller smollm-360m" in done.err


def test_only_a_seat_that_names_no_model_falls_back(only_the_fallback):
    assert prepare_with_an_empty_hub("local:qwen").stdout.startswith("seat a: cannot download Qwen/")
    assert "SmolLM2-360M" in prepare_with_an_empty_hub("local").stdout


def test_a_damaged_file_is_an_error_and_not_a_crash(tmp_path, capfd):
    (tmp_path / "bad.gguf").write_bytes(b"GGUF" + bytes(100))
    seat = build_seat("a", SeatSettings(model=f"local:{tmp_path / 'bad.gguf'}"))
    with pytest.raises(DemurError, match="seat a: cannot load"):
        asyncio.run(seat.prepare())
    assert capfd.readouterr().err == ""


@pytest.mark.integration
def test_the_fallback_model_answers_within_the_schema(real_environment, monkeypatch, capfd):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    for name, value in real_environment.items():
        if name.startswith(("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_")) or name.endswith("_CA_BUNDLE"):
            monkeypatch.setenv(name, value)
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))
    subprocess.run([sys.executable, "-c", PREPARE, "local:smollm-135m"], check=True)
    assert prepare_with_an_empty_hub("local:smollm-135m").stdout == "True huggingface 8192\n"
    capfd.readouterr()
    seat = build_seat("a", SeatSettings(model="local:smollm-135m"))
    request = Request("c", "t", "a", "review", "You review code.", "+ x = 1 / 0\n", "Review it.", SCHEMA, 400)

    async def run():
        await seat.prepare()
        try:
            async with httpx2.AsyncClient(base_url=seat._http._endpoint.url.removesuffix("/v1")) as keyless:
                assert (await keyless.post("/v1/chat/completions", json={})).status_code == 401
                assert (await keyless.get("/")).status_code in (401, 404)
            with pytest.raises(SeatError) as caught:
                await seat.ask(replace(request, material="word " * 20_000))
            assert caught.value.cause == "too_large"
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(seat.ask(replace(request, material="word " * 1000)), 0.1)
            drafts = []
            streamed = await seat.ask(replace(request, writing=drafts.append))
            jsonschema.validate(json.loads(streamed.text), SCHEMA)
            assert (drafts[-1], len(set(drafts)) > 2) == (streamed.text, True)
            whole = await seat.ask(request)
            assert (streamed.input_tokens, streamed.cut_off) == (whole.input_tokens, False)
            return whole
        finally:
            await seat.close()

    answer = asyncio.run(run())
    jsonschema.validate(json.loads(answer.text), SCHEMA)
    assert (answer.model, answer.cost, answer.cut_off) == ("SmolLM2-135M-Instruct-Q8_0", 0, False)
    assert capfd.readouterr() == ("", "")
