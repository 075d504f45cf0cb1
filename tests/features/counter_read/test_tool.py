"""A counter-read over MCP, with the calling agent as its builder."""

import os
import re
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from support.command_line import PATIENCE, demur
from support.plans import FIX, PARKED, PLAN, objects
from support.seats import CommandSeat, write_config

pytestmark = [pytest.mark.integration, pytest.mark.anyio]


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def test_the_agent_answers_both_rounds_and_is_never_handed_a_parked_point(tmp_path):
    Path("plan.md").write_text(PLAN)
    reader = CommandSeat(tmp_path, "a", {"counter_read": objects()})
    config = write_config(tmp_path, {"a": reader.settings})
    arguments = ["-m", "demur", "mcp", "--config", str(config)]
    handed = []
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
    ) as host:

        async def call(tool, **given):
            result = await host.call_tool(tool, given, PATIENCE)
            handed.append(result.content[0].text)
            assert not result.is_error, handed[-1]
            return handed[-1]

        first = await call("counter_read", paths=["plan.md"], seat="a", account="I wrote plan.md.")
        assert "dropped before its rows" in first
        builder = {"case": re.match(r"Case (\S+):", first)[1], "seat": "external"}
        await call("show", everything=True)
        Path("plan.md").write_text(PLAN + FIX)
        await call("answer", **builder, reply={"action": "accept", "reason": "I added a backup."})
        last = await call("answer", **builder, reply={"decision": "ship", "reason": "The backup covers it."})
        assert ": closed, complete" in last
        assert "over the reader's objection: tell the user" in last
        assert [FIX.strip() in each["prompt"] for each in reader.requests] == [False, True]
        await call("show", everything=True)
        await call("mark", case=builder["case"], claim="O1", mark="unchanged")
        assert "changed nothing, as marked" in await call("show", claim="o1")
        assert (await host.call_tool("show", {"claim": "parked"}, PATIENCE)).content[0].text.count(
            PARKED
        ) == 0

        reader.follow({"counter_read": objects(point="Nobody ran it twice.", target="check")})
        held = await call("counter_read", text=PLAN + "Tell support.\n", seat="a")
        assert ": hold" in held
        assert "Tell them to run: demur show" in held
        await call("show", everything=True)
    assert not re.search(f"{PARKED}|Nobody ran it twice", "".join(handed))
    assert PARKED in demur("show", "--all").out
