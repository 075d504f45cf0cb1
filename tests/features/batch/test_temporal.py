"""What runs on Temporal needs of the store, and its refusals. None of this needs a server."""

import asyncio
import socket
import sys
from pathlib import Path

import pytest
from support.command_line import demur

from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.batch.temporal.shared_state import SharedBudget, posted
from demur.seats.kinds import build_seat
from demur.seats.seat import Price, SeatError, SeatSettings


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "temporalio", None)
    for name in [name for name in sys.modules if name.startswith("demur.features.batch.temporal")]:
        monkeypatch.delitem(sys.modules, name)
    ran = demur("worker", "--temporal", "unused")
    assert ran.code == 2
    assert "pip install 'demur[temporal]'" in ran.err


def test_with_no_server_the_message_says_how_to_start_one():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ran = demur("worker", "--temporal", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert ran.code == 2
    assert "temporal server start-dev" in ran.err


@pytest.mark.parametrize("address", ["", "7233", "no port", "127.0.0.1:99999"])
def test_a_malformed_address_is_shown_the_right_form(address):
    ran = demur("worker", "--temporal", address)
    assert ran.code == 2
    assert "HOST:PORT" in ran.err


def test_a_job_that_was_edited_or_moved_in_the_store_is_refused():
    with posted(Store(Path("store"))) as posting:
        posting.write("job-0", {"seats": ["a"]})
        assert posting.read("job-0") == {"seats": ["a"]}
        written = (posting.folder / "job-0").read_bytes()
        (posting.folder / "job-0").write_bytes(written.replace(b'"a"', b'"b"'))
        (posting.folder / "job-1").write_bytes(written)
        for name in ("job-0", "job-1"):
            with pytest.raises(DemurError, match="not signed"):
                posting.read(name)
        assert posting.is_open
    assert not posting.is_open


def test_what_a_dead_worker_had_set_aside_counts_as_spent():
    seat = build_seat("a", SeatSettings(command=("true",), price=Price(input=0, output=1000)), ())
    alive = {"one", "two"}
    one, two = (SharedBudget(1.0, Path("ledger.json"), name, alive.__contains__) for name in sorted(alive))

    async def call(tokens):
        async with two.allow(seat, 0, tokens):
            pass

    async def scene():
        async with one.allow(seat, 0, 400) as allowance:
            assert one.extend(allowance, 0.6)
            assert not one.extend(allowance, 1.1)
            waiting = asyncio.ensure_future(call(500))
            await asyncio.sleep(0)
            assert not waiting.done()
            alive.remove("one")
            with pytest.raises(SeatError, match=r"\$0.6000 spent"):
                await waiting
            await call(300)

    asyncio.run(scene())
