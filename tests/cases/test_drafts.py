"""What a listener hears of a turn that is being written, and of a case that changes."""

import asyncio
import sys
from pathlib import Path

from support.model_server import ModelServer, Reply
from support.seats import served

import demur
from demur.cases.panel import CaseSettings
from demur.cases.project import Project
from demur.cases.protocol import Turn
from demur.cases.runner import Runner
from demur.cases.store.entries import Opened
from demur.model import Frozen
from demur.seats.seat import SeatSettings

KEY = "key/" + "of-this-seat"
HALTING = """
import os, sys, time
os.write(1, b'{"text": "Use key/of-')
while not os.path.exists(sys.argv[1]):
    time.sleep(0.01)
os.write(1, b'this-seat now."}')
"""


class Speech(Frozen):
    text: str


def speak(settings, listener, *, streams=True, sealed=False):
    """The reply to one turn, and the floor's history."""

    async def run():
        project = Project(None)
        async with Runner(project) as runner:
            panel = runner.build_panel(CaseSettings({"a": SeatSettings(**settings)}))
            with project.store.open(project.store.new_case()) as record:
                record.append(Opened(case=record.case, protocol="p", version=1, title="", brief={}, seats={}))
                floor = runner.floor(record, panel, listener)
                turn = Turn("t", "a", "speech", "Be brief.", "", "Speak.", Speech, streams=streams)
                [reply] = await (floor.sealed if sealed else floor.together)([floor.ask(turn)])
                return reply, floor.history

    return asyncio.run(run())


def test_a_command_is_heard_while_it_runs_and_its_split_key_never_is(project, tmp_path, monkeypatch):
    monkeypatch.setenv("SEAT_KEY", KEY)
    heard, gate = [], tmp_path / "gate"

    def listen(event):
        heard.append((event.state, event.detail))
        if event.state == "writing":
            gate.touch()

    command = [sys.executable, "-c", HALTING, str(gate)]
    reply, _ = speak({"command": command, "api_key_env": "SEAT_KEY", "timeout": 20}, listen)
    assert reply.text == "Use [masked secret] now."
    assert heard[1:] == [("started", ""), ("writing", "Use "), ("writing", reply.text), ("finished", "")]


def test_only_a_turn_that_opts_in_streams_to_a_listener_outside_the_seal(project):
    heard = []
    with ModelServer(lambda _: {"text": "Ship it."}) as server:
        seat = served(server, "a")
        quiet = [speak(seat, None), speak(seat, heard.append, streams=False)]
        quiet.append(speak(seat, heard.append, sealed=True))
        assert "Ship" not in repr(heard)
        _, history = speak(seat, heard.append)
    assert [call.stream for call in server.requests] == [True] * 4
    assert [(each.seat, each.turn, each.detail) for each in heard if each.state == "writing"] == [
        ("a", "t", "Ship it.")
    ]
    for _, whole in quiet:
        assert (whole.asked, whole.answered["t"].answer) == (history.asked, history.answered["t"].answer)


def test_a_cut_stream_is_a_failed_turn_and_none_of_it_is_recorded(project, monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    heard = []
    with ModelServer(lambda _: Reply({"text": "Ship it."}, cut=True)) as server:
        reply, history = speak(served(server, "a"), heard.append)
    assert (reply, history.failed["t"].cause, heard[-1].state) == (None, "unreachable", "failed")
    assert "Ship" not in next(Path(".demur/cases").rglob("record.jsonl")).read_text()


def test_a_change_carries_the_failures_and_the_usage_so_far(project):
    heard = []
    with ModelServer(lambda _: Reply("no", 401)) as server:
        arguments = project(a=served(server, "a"), b={"model": "external"})
        case = demur.review(**arguments).case
        demur.resume(progress=heard.append)
    [outcome] = [each.outcome for each in heard if each.state == "changed"]
    assert (outcome.case, outcome.usage.calls, outcome.closed) == (case, 1, False)
    assert [(each.seat, each.cause) for each in outcome.failures] == [("a", "not_logged_in")]
