import subprocess
import sys

import pytest

from demur.errors import DemurError
from demur.seats.kinds import PROVIDER_KEY_NAMES, build_seat, expand_local, names_a_model
from demur.seats.seat import SeatSettings


def seat(**settings):
    return build_seat("a", SeatSettings(**settings))


@pytest.fixture
def keys(monkeypatch):
    for name in PROVIDER_KEY_NAMES:
        monkeypatch.setenv(name, "placeholder")


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({}, "exactly one"),
        ({"model": "local", "command": ["cat"]}, "exactly one"),
        ({"model": "antropic:claude-x"}, "Did you mean 'anthropic:claude-x'"),
        ({"model": "claude-code"}, "Did you mean 'claude'"),
        ({"model": "extrenal"}, "Did you mean 'external'"),
        ({"model": "gpt-5"}, "'openai:gpt-5'"),
        ({"model": "qwen3:8b"}, "'ollama:qwen3:8b'"),
        ({"model": "openai"}, "openai:MODEL"),
        ({"model": "openrouter:gpt-5"}, "VENDOR/MODEL"),
        ({"model": "openai:gpt-5"}, "export OPENAI_API_KEY"),
        ({"model": "ollama:m", "api_key_env": "MY_KEY"}, "export MY_KEY"),
        ({"model": "ollama:m", "api_key_env": "sk-" + "hunter2"}, "not the key itself"),
        ({"model": "openai-compatible:m"}, "base_url"),
        ({"model": "ollama:m", "base_url": "localhost:8000"}, "http or https"),
        ({"model": "ollama:m", "base_url": "http://localhost:port"}, "http or https"),
        ({"model": "ollama:m", "base_url": "http://me:hunter2@localhost"}, "api_key_env"),
        ({"model": "ollama:m", "pass_env": ["A"]}, "does not take pass_env"),
        ({"model": "external", "timeout": 5}, "does not take timeout"),
        ({"command": ["cat"], "base_url": "http://localhost"}, "does not take base_url"),
        ({"model": "local:granit"}, "Did you mean local:granite"),
        ({"model": f"local:{__file__}"}, "not a GGUF file"),
    ],
)
def test_bad_settings_name_the_seat_and_the_fix(settings, fix):
    with pytest.raises(DemurError, match=r"^seat a: ") as caught:
        seat(**settings)
    assert fix in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("model", "package", "extra"), [("local", "xllamacpp", "local"), ("google:m", "google.genai", "google")]
)
def test_a_missing_extra_says_what_to_install(model, package, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(DemurError, match=rf"demur\[{extra}\]"):
        seat(model=model)


@pytest.mark.parametrize(
    ("model", "lab"),
    [
        ("OpenAI:anything", "openai"),
        ("openrouter:mistralai/devstral", "mistral"),
        ("openrouter:google/gemini-x:free", "google"),
        ("openrouter:openrouter/auto", None),
        ("ollama:gpt-oss:20b", "openai"),
        ("ollama:qwen3:8b", "alibaba"),
        ("ollama:mine", None),
        ("local:granite", "ibm"),
    ],
)
def test_the_lab_is_derived_unless_it_is_given(model, lab, keys):
    assert seat(model=model).lab == lab
    assert seat(model=model, lab="ours").lab == "ours"


def test_context_comes_from_the_settings_then_the_listing_then_the_default(keys):
    assert seat(model="openai:gpt-4", context_tokens=5000).context_tokens == 5000
    assert seat(model="openai:gpt-4").context_tokens == 8192
    assert seat(model="openai:unlisted").context_tokens == 128_000
    assert seat(model="ollama:qwen3:8b").context_tokens == 32_768


def test_seats_share_a_queue_when_they_share_an_endpoint():
    elsewhere = seat(model="ollama:a", base_url="http://127.0.0.1:8000")
    assert seat(model="ollama:a").queue == seat(model="ollama:b").queue != elsewhere.queue


def test_local_alone_is_both_embedded_models():
    assert expand_local(["local"]) == expand_local(["local", "local"]) == ["local:qwen", "local:granite"]
    assert expand_local(["local", "openai:m"]) == ["local:qwen", "openai:m"]
    assert expand_local([]) == []


def test_a_model_is_told_from_a_name_in_the_config():
    assert all(map(names_a_model, ["local", "external", "openai:m", "opnai:m"]))
    assert not any(map(names_a_model, ["a", "my-reviewer"]))


def test_building_seats_loads_no_sdk(keys):
    script = """
import sys
from demur.seats.kinds import build_seat
from demur.seats.seat import SeatSettings
for model in ("external", "local", "openai:gpt-5", "google:m"):
    build_seat("a", SeatSettings(model=model))
build_seat("a", SeatSettings(command=["cat"]))
print(sorted({"pydantic_ai", "openai", "google.genai", "xllamacpp", "huggingface_hub"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
