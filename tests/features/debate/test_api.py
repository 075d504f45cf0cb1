"""Debates through the public API, with a real record and seats behind HTTP."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from support.model_server import ModelServer
from support.seats import claim, every, finds, scripted, served, write_config

import demur

SURE = {"answer": "Yes, beyond doubt.", "what_would_change_it": "A newer specification."}
END = {"speaker": None, "move": "end"}
MILD = {"speech": {"text": "It will do."}, "referee": END, "synthesis": SURE}


def rules(*rulings):
    return [*({"speaker": seat, "move": move, "target": turn} for seat, move, turn in rulings), END]


@pytest.fixture
def seated():
    """Seats a and b from their scripts, and gives the config. By default a referees and b sums up."""
    with ExitStack() as stack:

        def seat(a=None, b=None):
            server = stack.enter_context(
                ModelServer(scripted({"a": MILD | (a or {}), "b": MILD | (b or {})}))
            )
            return write_config(Path.cwd(), {name: served(server, name) for name in "ab"}, name="seats.toml")

        yield seat


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_wrong_figure_is_corrected_from_a_source(seated, encoding):
    Path("spec.txt").write_bytes("\r\nR7 server\r\nDrive bays: 12\r\n".encode(encoding))
    a = [{"text": "It takes 24 drives."}, {"text": "Show me.", "demand": "The specification."}]
    a.append({"text": "I was wrong: 12.", "concedes": True})
    b = [{"text": "Fewer than that."}, {"text": "Twelve, not 24.", "quote": "Drive bays: 12"}]
    referee = rules(("a", "question", 2), ("b", "ground", 3), ("a", "counter", 4))
    config = seated({"speech": a, "referee": referee}, {"speech": b})
    debate = demur.debate("How many bays?", sources=["spec.txt"], auto=True, config=config)
    assert (debate.turns[3].place.file, debate.turns[3].place.line) == ("spec.txt", 3)
    assert (debate.positions[0].text, debate.positions[0].changed_mind) == ("I was wrong: 12.", True)
    assert (debate.dissent, debate.unmet_demands, debate.exit_code) == ((), (), 0)
    assert demur.show(debate.case) == debate


def test_four_unmet_demands_and_a_dropped_turn_outlast_a_confident_synthesizer(seated):
    wanted = ["a benchmark", "the vendor's figure", "one customer", "any measurement"]
    a = [{"text": "I doubt it."}, *({"text": f"Give {each}.", "demand": each} for each in wanted)]
    b = [{"text": "It scales."}, {"text": "Everyone knows."}, "no JSON", "none again", {"text": "Trust me."}]
    referee = rules(*[("a", "counter", 2), ("b", "ground", 3)] * 4)
    config = seated({"speech": a, "referee": referee}, {"speech": b})
    debate = demur.debate("Does it scale?", auto=True, config=config)
    assert [turn.number for turn in debate.turns] == list(range(1, 11))
    assert (debate.failed_turns, debate.verdict, debate.exit_code) == ((6,), "incomplete", 3)
    assert "could not be used" in debate.turns[5].failure
    assert [demand.text for demand in debate.unmet_demands] == wanted
    assert (debate.answer, debate.rests_on_unmet_demand) == (SURE["answer"], True)
    assert [each.text for each in debate.dissent if each.seat == "a"] == [f"Give {w}." for w in wanted]


def test_a_synthesis_must_say_what_would_change_it(seated):
    config = seated(b={"synthesis": SURE | {"what_would_change_it": " "}})
    debate = demur.debate("Well?", auto=True, config=config)
    assert (debate.answer, debate.verdict, debate.failures[0].seat) == (None, "incomplete", "synthesizer")
    assert "(what_would_change_it: must not be blank)" in debate.failures[0].reason


def test_a_secret_in_the_chairs_source_never_reaches_the_record(seated):
    config = seated()
    case = demur.debate("Well?", config=config).case
    source = {"action": "source", "name": "env", "text": 'Bays: 12\npassword = "hunter2hunter2"\n'}
    debate = demur.answer(case, "chair", source, config=config)
    kept = b"".join(path.read_bytes() for path in Path(".demur").rglob("*") if path.is_file())
    assert (debate.steers[0].name, debate.steers[0].refused) == ("env", None)
    assert b"Bays: 12" in kept
    assert b"hunter2" not in kept


def test_the_case_waits_for_the_chair_and_repeats_no_call(seated):
    config = seated()
    debate = demur.debate("Well?", config=config)
    assert (debate.exit_code, len(debate.turns), debate.waiting[0].kind) == (4, 4, "steer")
    steer = partial(demur.answer, debate.case, "chair", config=config)
    with pytest.raises(demur.DemurError, match="still waits"):
        steer({"action": "shout"})
    assert "was refused" in steer({"action": "decide"}).waiting[0].prompt
    assert demur.resume(debate.case, config=config).usage.calls == debate.usage.calls
    closed = steer({"action": "end"})
    assert (closed.verdict, closed.usage.calls) == ("done", debate.usage.calls + 1)
    assert demur.debate("Well?", config=config).case != debate.case


def test_an_unattended_debate_is_reused(seated):
    ask = partial(demur.debate, "Well?", auto=True, referee="a", config=seated())
    first = ask()
    assert (first.referee, ask().case) == ("referee", first.case)
    assert ask(fresh=True).case != first.case


def test_an_external_debater_sees_no_opening_before_giving_its_own(seated):
    debate = demur.debate("Well?", seats=["a", "external"], synthesizer="b", config=seated())
    assert (debate.verdict, debate.waiting[0].seat) == ("waiting", "external")
    assert "It will do." not in debate.model_dump_json()


def test_a_contested_finding_comes_with_its_code_and_both_positions(seated):
    diff = "diff --git a/pay.py b/pay.py\n--- a/pay.py\n+++ b/pay.py\n"
    diff += "@@ -7 +7,2 @@\n def mean():\n+    total / count\n"
    a = {
        "review": finds(claim("total / count", "pay.py")),
        "speech": {"text": "See.", "quote": "total / count"},
    }
    config = seated(a, {"cross": every("dispute")})
    review = demur.review(text=diff, config=config)
    name = f"{review.case}:{review.claims[0].id}"
    debate = demur.debate(from_claim=name.lower(), auto=True, config=config)
    assert all(words in debate.question for words in ("contested", "an empty list", "I dispute."))
    assert (debate.origin, debate.turns[0].place.file, debate.turns[0].place.line) == (name, "pay.py", 8)
    with pytest.raises(demur.DemurError, match="no finding 'C9'"):
        demur.debate(from_claim=f"{review.case}:C9", config=config)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"question": " "}, "needs a question"),
        ({"seats": ["a"]}, "two to six"),
        ({"seats": ["a"] * 7}, "two to six"),
        ({"turns": -1}, "out of range"),
        ({"sources": ["absent.txt"]}, "absent.txt"),
        ({"sources": ["long.txt"]}, "has room for"),
        ({"referee": "nobody"}, "no seat"),
        ({"from_claim": "C1"}, "CASE:CLAIM"),
    ],
)
def test_bad_input_opens_no_case(seated, given, cause):
    Path("long.txt").write_text("word\n" * 70_000)
    with pytest.raises(demur.DemurError, match=cause):
        demur.debate(**{"question": "Well?", **given}, config=seated())
    assert demur.list_cases() == []


@pytest.mark.parametrize(("command", "verdict"), [("true", "done"), ("false", "incomplete")])
def test_an_unusable_ruling_has_a_default_but_a_missing_referee_is_a_missing_seat(seated, command, verdict):
    config = Path(seated())
    config.write_text(f'{config.read_text()}\n[seats.ref]\ncommand = ["{command}"]\n')
    debate = demur.debate("Well?", auto=True, turns=0, referee="ref", config=config)
    assert (debate.verdict, {each.seat for each in debate.failures}) == (verdict, {"ref"})
    assert debate.answer
