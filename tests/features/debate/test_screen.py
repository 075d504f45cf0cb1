import asyncio
import functools
import os

import pytest
from support.chamber import Chamber, rules, says, settled, shown, until
from support.model_server import ModelServer
from support.seats import does, served
from textual import events

from demur.cases import api
from demur.errors import DemurError
from demur.features.debate.tui.screen import DebateScreen, StoredCase, run_screen

pytestmark = pytest.mark.integration

SPEECHES = {
    "a": [says("It has 24 bays."), says("Backups cover that risk."), says("Twelve it is.", quote="12 bays")],
    "b": [says("Buy two."), says("Who counted them?", demand="The spec sheet."), says("Restores are slow.")],
}
RULINGS = [rules("a", "counter", 2), rules("b", "counter", 1), rules("a", "counter", 4)]


def piloted(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


async def steer(pilot, *keys, text=None):
    await pilot.press(*keys)
    if text is not None:
        pilot.app.post_message(events.Paste(text))
        await pilot.pause()
        await pilot.press("enter")
    await settled(pilot)


@piloted
async def test_every_steer_reaches_the_record_and_the_answer_keeps_its_dissent(tmp_path):
    (tmp_path / "the spec.txt").write_text("It has 12 bays.\r\n", encoding="utf-16")
    screen = Chamber(tmp_path, SPEECHES, RULINGS).screen()
    async with screen.run_test(size=(160, 50)) as pilot:
        await settled(pilot)
        assert "D1 unmet" in shown(pilot)
        assert "Referee suggests: a to counter #4" in shown(pilot)
        await steer(pilot, "s", text="'the spec.txt'")
        await steer(pilot, "p", "tab", "left", "enter")
        assert "quote found in the spec.txt:1" in shown(pilot)
        await steer(pilot, *["up"] * 4, "c", text="Why two?")
        await steer(pilot, "i", *"pq", "ctrl+j", "e", "enter")
        await steer(pilot, "e", "enter")
        assert "Buy two servers." in shown(pilot)
        assert "Dissent" in shown(pilot)
    source, direct, challenge, interjection, end = screen.case.show().steers[-5:]
    assert (source.name, direct.speaker, direct.move) == ("the spec.txt", "a", "ground")
    assert (challenge.target, challenge.text, interjection.text) == (2, "Why two?", "pq\ne")
    assert end.action == "end"


@piloted
async def test_the_chair_meets_a_demand_and_decides_with_no_synthesis(tmp_path):
    chamber = Chamber(tmp_path, SPEECHES, RULINGS)
    async with chamber.screen().run_test() as pilot:
        await settled(pilot)
        await steer(pilot, "enter")
        assert "#5 a counters #4" in shown(pilot)
        await steer(pilot, "m", text="I counted them.")
        assert "0 unmet" in shown(pilot)
        await steer(pilot, "d", text="We rent.")
        assert "Your decision" in shown(pilot)
    outcome = pilot.app.case.show()
    assert (outcome.answer, outcome.ledger.demands[0].met_by) == ("We rent.", "chair")
    assert not chamber.seats["writer"].requests


@piloted
async def test_an_error_is_shown_and_loses_no_typed_text(tmp_path):
    chamber = Chamber(tmp_path, SPEECHES, RULINGS)
    async with chamber.screen().run_test(size=(160, 40)) as pilot:
        await settled(pilot)
        await steer(pilot, "s", text="absent.txt")
        assert "Check the path" in " ".join(shown(pilot).split())
        config = chamber.where["config"]
        good = config.read_text()
        config.write_text("[broken")
        await steer(pilot, "escape", "i", text="Mind the budget.")
        assert "demur.toml" in shown(pilot)
        config.write_text(good)
        await steer(pilot, "enter")
        assert pilot.app.debate.steers[-1].text == "Mind the budget."


@piloted
async def test_six_seats_fit_80_columns_and_their_words_stay_text(tmp_path):
    speeches = {f"seat{n}": [says(f"[red]{n}[/] \x1b[2J" + " word" * 60)] for n in range(6)}
    async with Chamber(tmp_path, speeches, RULINGS).screen("[/b] why?").run_test(size=(80, 24)) as pilot:
        await settled(pilot)
        for words in (*(f"[red]{n}[/] \\x1b[2J" for n in range(6)), "[/b] why?", "LEDGER", "cost", "q quit"):
            assert words in shown(pilot)
        assert "\x1b" not in shown(pilot)


@piloted
async def test_quitting_in_a_turn_ends_the_seat_and_the_case_resumes(tmp_path):
    gate = tmp_path / "gate"
    slow = [says("One."), does(says("At last."), until=gate)]
    chamber = Chamber(tmp_path, SPEECHES | {"a": slow}, RULINGS)
    screen = chamber.screen()
    async with screen.run_test() as pilot:
        await until(pilot, lambda: len(chamber.seats["a"].requests) == 2)
        assert "a is writing" in shown(pilot)
        await pilot.press("q")
    with pytest.raises(ProcessLookupError):
        os.kill(chamber.seats["a"].requests[1]["pids"][0], 0)
    gate.touch()
    async with DebateScreen(screen.case.resume, StoredCase(**chamber.where)).run_test() as pilot:
        await settled(pilot)
        assert "At last." in shown(pilot)


@piloted
async def test_a_speech_is_on_the_screen_before_its_turn_is_recorded(tmp_path):
    seen = []
    with ModelServer(lambda call: says("Streamed." if server.requests[1:] else "One.")) as server:
        screen = Chamber(tmp_path, SPEECHES | {"a": served(server, "m")}, RULINGS).screen()
        async with screen.run_test() as pilot:
            tail = screen.query_one("#tail")
            update = tail.update
            tail.update = lambda text: (seen.append((len(screen.debate.turns), str(text))), update(text))
            await settled(pilot)
    assert (2, "#3 a counters #2\nStreamed.▌") in seen


@piloted
async def test_a_wait_for_an_external_seat_is_said_and_can_be_ended(tmp_path):
    chamber = Chamber(tmp_path, SPEECHES | {"b": {"model": "external"}}, RULINGS)
    async with chamber.screen().run_test() as pilot:
        await settled(pilot)
        assert "Waiting for b." in shown(pilot)
        assert "24 bays" not in shown(pilot)
        await api.answer_async(pilot.app.case.id, "b", says("From afar."), **chamber.where)
        await steer(pilot, "r")
        assert "From afar." in shown(pilot)


def test_an_error_before_the_case_opens_reaches_the_caller(tmp_path, monkeypatch):
    monkeypatch.setattr(
        DebateScreen, "run_async", functools.partialmethod(DebateScreen.run_async, headless=True)
    )
    chamber = Chamber(tmp_path, SPEECHES, RULINGS)
    with pytest.raises(DemurError, match=r"absent\.txt"):
        run_screen(chamber.start(sources=["absent.txt"]), **chamber.where)
