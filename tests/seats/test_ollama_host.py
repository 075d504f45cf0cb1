"""An `ollama:` seat goes where Ollama's own client would."""

import pytest
from support.agents import ask, seat_for
from support.model_server import ModelServer

from demur.errors import DemurError


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "http://127.0.0.1:{}/", "0.0.0.0:{}", ":{}", ' ":{}" '])
def test_a_seat_is_served_at_ollama_host(form, monkeypatch):
    with ModelServer(lambda _: "Here.") as server:
        monkeypatch.setenv("OLLAMA_HOST", form.format(server.server_port))
        # Checked first, so that a fault here sends nothing to another address.
        assert seat_for("ollama:qwen3:8b").queue == f"ollama {server.url}/v1"
        answer = ask("ollama:qwen3:8b")
    assert (answer.text, answer.cost, server.requests[0].path) == ("Here.", 0, "/v1/chat/completions")


@pytest.mark.parametrize("host", ["box:port", "me:hunter2@box", "ftp://box"])
def test_an_unusable_value_is_named_unless_the_seat_has_its_own_address(host, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    with pytest.raises(DemurError, match=r"OLLAMA_HOST .* HOST:PORT") as raised:
        seat_for("ollama:qwen3")
    assert "hunter2" not in str(raised.value)
    with ModelServer(lambda _: "Here.") as server:
        assert ask("ollama:qwen3", base_url=server.url).text == "Here."
