"""Reviewing and fixing through the real MCP server, following the next step that each result gives."""

import os
import re
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters
from support.branch import ADMIN_FIX, CONFIRMS, RAISES, start
from support.command_line import PATIENCE
from support.seats import does, every

pytestmark = [pytest.mark.integration, pytest.mark.anyio]

EDITS = [
    {"claim": "C1", "file": "shop.py", "old": "charge(price)", "new": 'charge(price, "EUR")'},
    {"claim": "C1", "file": "admin.py", "old": "charge(fee)", "new": 'charge(fee, "EUR")'},
]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def faulty(repo, panel):
    start(repo)
    panel.a.follow(RAISES | {"fix": {"edits": EDITS}})
    panel.b.follow(CONFIRMS | {"recheck": every("fixed", 'charge(fee, "EUR")')})


@asynccontextmanager
async def served(*flags):
    arguments = ["-m", "demur", "mcp", *flags]
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
    ) as host:

        async def call(tool, fails=False, **given):
            result = await host.call_tool(tool, given, PATIENCE)
            assert bool(result.is_error) == fails, result.content[0].text
            return result.content[0].text

        yield call


def next_step(text):
    (step,) = re.findall(r"^Next: .*", text, re.MULTILINE)
    return step


async def test_an_agent_goes_from_a_failing_review_to_a_pass(repo, panel):
    async with served() as call:
        step = next_step(await call("review", task="Add a currency."))
        assert all(words in step for words in ("C1", "`fix`", "`review`", "`mark`"))
        assert "C1" in await call("fix", fails=True, task="Add a currency.", findings=["C9"])

        patch = await call("fix", task="Add a currency.")
        assert '+    return charge(fee, "EUR")' in patch
        assert '"apply": true' in next_step(patch)
        assert repo.git("status", "--short") == ""

        assert "nothing is open" in next_step(await call("fix", task="Add a currency.", apply=True))
        assert (repo.root / "admin.py").read_text() == ADMIN_FIX["admin.py"]
        assert "No further review" in next_step(await call("review", task="Add a currency."))
    assert panel.a.kinds == ["review", "fix"]


async def test_a_declined_finding_can_be_dismissed_in_the_case_that_the_result_names(panel):
    panel.a.follow(
        RAISES | {"fix": {"edits": [], "declined": [{"claim": "C1", "reason": "Which currency?"}]}}
    )
    async with served() as call:
        case = re.search(r"in case ([\w-]+)", next_step(await call("fix")))[1]
        assert ": pass" in await call("mark", case=case, claim="C1", mark="dismissed", reason="It is meant.")


async def test_the_id_given_during_the_first_review_leads_to_the_fix(panel, tmp_path):
    reviewed, fixed = tmp_path / "reviewed", tmp_path / "fixed"
    panel.a.follow(
        {"review": does(RAISES["review"], until=reviewed), "fix": does({"edits": EDITS}, until=fixed)}
    )
    async with served("--wait", "1") as call:
        text = await call("fix")
        while "starting-" in text:
            text = await call("show")
        review = re.match(r"Case (\S+):", text)[1]
        reviewed.touch()
        while "fix" not in panel.a.kinds:
            assert "still running" in await call("show", case=review)
        assert "still running" in await call("show", case=review)
        fixed.touch()
        while "still running" in (text := await call("show", case=review)):
            pass
    assert "patch_ready" in text
