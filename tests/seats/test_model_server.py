import asyncio

import pytest
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import ModelRequest
from support.model_server import ModelServer, Reply

from demur.seats.api.clients import ProviderClient
from demur.seats.api.providers import Endpoint


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "openai-compatible"])
def test_each_sdk_reads_the_mocks_streamed_text_and_tool_calls(provider):
    async def stream(url):
        client = ProviderClient(Endpoint(provider, url), "m", 20)
        async with (
            client.http,
            model_request_stream(client._model, [ModelRequest.user_text_prompt("hi")]) as got,
        ):
            async for _ in got:
                pass
            return got.get()

    replies = iter([Reply("hello", output_tokens=7), Reply(tool="read", arguments={"path": "a.py"})])
    with ModelServer(lambda _: next(replies)) as server:
        spoken, called = (asyncio.run(stream(server.url)) for _ in range(2))
    assert [call.stream for call in server.requests] == [True, True]
    assert (spoken.text, spoken.usage.output_tokens) == ("hello", 7)
    assert [(call.tool_name, call.args_as_dict()) for call in called.tool_calls] == [
        ("read", {"path": "a.py"})
    ]
