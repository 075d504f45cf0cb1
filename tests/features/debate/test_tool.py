"""A debate over MCP, with the calling agent passing on the chair's steers."""

import os
import re
import sys

import pytest
from mcp import Client, StdioServerParameters
from support.command_line import PATIENCE
from support.model_server import ModelServer
from support.seats import scripted, served, write_config
from support.stories import CHANGE, DEMANDS, SURE, laundering

pytestmark = pytest.mark.integration


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_the_agent_chairs_and_no_page_comes_without_what_stands_against_the_answer(tmp_path):
    with ModelServer(scripted(laundering(padding=" Ünd so weiter." * 200))) as server:
        config = write_config(tmp_path, {name: served(server, name) for name in ("a", "b", "ref", "syn")})
        arguments = ["-m", "demur", "mcp", "--config", str(config)]
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
        ) as host:

            async def call(tool, **given):
                result = await host.call_tool(tool, given, PATIENCE)
                assert not result.is_error, result.content[0].text
                return result.content[0].text

            first = await call("debate", question="Bays?", seats=["a", "b"], referee="ref", synthesizer="syn")
            assert "ask for their steer" in first
            chair = {"case": re.match(r"Case (\S+):", first)[1], "seat": "chair"}
            for action in ["accept"] * 6 + ["end"]:
                await call("answer", **chair, reply={"action": action})
            count = int(re.search(r"Page 1 of (\d+)", await call("show", everything=True))[1])
            pages = [await call("show", everything=True, page=n + 1) for n in range(count)]
            turn = await call("show", claim="5")
            assert (await host.call_tool("show", {"claim": "99"}, PATIENCE)).is_error
    assert count > 2
    assert "[5] a counters" in turn
    for page in (*pages, turn):
        assert len(page.encode()) < 9_000
        for wanted in (SURE, CHANGE, "I remain unconvinced.", DEMANDS[-1], "and 1 more", "Turn 7 (a) failed"):
            assert wanted in page
        outside = re.sub(r"(?s)\n<(data-\w+)>.*</\1>", "", page)
        assert "4 unmet demands and 1 failed call" in outside
        assert "rests on an unmet demand" in outside
        assert SURE not in outside
