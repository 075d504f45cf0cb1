"""Triage through the real MCP server."""

import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters
from support.branch import CONFIRMS, start
from support.command_line import PATIENCE

pytestmark = [pytest.mark.integration, pytest.mark.anyio]


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def test_an_agent_is_told_what_was_confirmed_and_how_to_fix_it(repo, panel):
    start(repo).write({"bot.json": json.dumps([{"file": "pay.py", "line": 1, "text": "Callers break."}])})
    for seat in (panel.a, panel.b):
        seat.follow(CONFIRMS)
    server = StdioServerParameters(command=sys.executable, args=["-m", "demur", "mcp"], env={**os.environ})
    async with Client(server) as host:
        result = await host.call_tool("triage", {"file": "bot.json"}, PATIENCE)
    assert all(words in result.content[0].text for words in ("1 confirmed", "Callers break.", "call `fix`"))
