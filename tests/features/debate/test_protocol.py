"""The rules of a debate, on a floor in memory."""

import random
from itertools import pairwise

import pytest
from support.scripted_floor import ScriptedFloor

from demur.cases.protocol import SeatInfo
from demur.features.debate.definition import DEBATE
from demur.features.debate.protocol.models import MOST_STEERS, MOST_TURNS, Brief, Source
from demur.features.debate.protocol.outcome import MOVES

SPEC = Source(name="spec.txt", text="The R7 server\nIt has twelve drive bays.\n")
QUOTE = "It has twelve drive bays."


def number(turn):
    return int(turn.key.split("/")[0].removeprefix("turn-"))


def held(says=None, rulings=None, *, steers=None, seats="ab", context=128_000, **terms):
    """`says` and `rulings` go by turn number. Otherwise seats say something new, and the referee ends."""
    steering = iter(steers or ())

    def speech(turn):
        said = (says or {}).get(number(turn), {})
        return None if said is None else {"text": f"Point {number(turn)}.", **said}

    def referee(turn):
        ruling = (rulings or {}).get(number(turn), (None, "end", None))
        return ruling and dict(zip(("speaker", "move", "target"), ruling, strict=True))

    floor = ScriptedFloor(
        {
            "speech": speech,
            "referee": referee,
            "steer": lambda _: next(steering),
            "synthesis": {"answer": "Certainly.", "what_would_change_it": "A test.", "rests_on": [1, 99]},
        }
    )
    brief = Brief(
        question="How many bays?",
        panel=tuple(SeatInfo(name=name, context_tokens=context) for name in seats),
        referee=SeatInfo(name="referee"),
        synthesizer=SeatInfo(name="synthesizer"),
        sources=(SPEC,),
        auto=steers is None,
        **terms,
    )
    return floor.run(DEBATE, brief), floor


def going_on(turns=70):
    return {at: ("ba"[at % 2], "counter", at - 1) for at in range(3, turns)}


def test_round_one_is_sealed_and_shows_all_at_once():
    _, floor = held(seats="abc")
    assert len(floor.sealed_keys) == 3
    assert not any("Point" in floor.turns[key].task for key in floor.sealed_keys)
    assert sorted({len(each.turns) for each in floor.partials}) == [0, 3, 4, 5, 6]


def test_a_referee_who_ends_at_once_cannot_skip_round_two():
    debate, floor = held(seats="abc")
    assert [(turn.seat, turn.called_by) for turn in debate.turns[3:]] == [(s, "default") for s in "abc"]
    assert (debate.ended, debate.verdict, debate.rests_on) == ("referee", "done", (1,))
    assert all(f"Point {at}." in floor.turns["turn-6/speech/c"].task for at in range(1, 6))


@pytest.mark.parametrize("seed", range(12))
def test_no_ruling_breaks_the_order(seed):
    dice = random.Random(seed)
    seats = "abcdef"[: dice.randint(2, 6)]
    rulings = {at: (dice.choice("aaabbz"), dice.choice(MOVES), dice.randint(0, 12)) for at in range(50)}
    says = {at: {"replies_to": dice.randint(0, 12)} for at in range(50)}
    turns = held(says, rulings, seats=seats, turns=24)[0].turns
    size = len(seats)
    assert [turn.number for turn in turns] == list(range(1, 2 * size + 25))
    assert sorted(turn.seat for turn in turns if turn.round == 2) == list(seats)
    assert all(one.seat != other.seat for one, other in pairwise(turns))
    assert all(t.replies_to < t.number and turns[t.replies_to - 1].seat != t.seat for t in turns[size:])
    for start in range(len(turns) - 2 * size):
        assert {turn.seat for turn in turns[start : start + 2 * size + 1]} == set(seats)


def test_a_failed_referee_is_a_recorded_default_and_the_case_is_done():
    debate, _ = held(rulings={3: None})
    assert (debate.turns[2].called_by, debate.verdict) == ("default", "done")
    assert "no usable ruling" in debate.turns[2].note


@pytest.mark.parametrize(
    ("move", "said", "concession", "status"),
    [
        ("concede", {"concedes": True}, "ordered", "standing"),
        ("concede", {"refuses": "The figure is wrong."}, "refused", "standing"),
        ("counter", {"concedes": True}, "free", "conceded"),
        ("counter", {"concedes": True, "disagrees": True}, None, "standing"),
    ],
)
def test_only_a_free_concession_settles_a_challenge(move, said, concession, status):
    debate, floor = held({4: said}, {3: ("a", "counter", 2), 4: ("b", move, 3)})
    assert f"Your move is {move}." in floor.turns["turn-4/speech/b"].task
    assert (debate.turns[3].concession, debate.ledger.disagreements[0].status) == (concession, status)
    assert debate.positions[1].changed_mind == (concession == "free")
    assert any("figure is wrong" in each.text for each in debate.dissent) == (concession == "refused")


@pytest.mark.parametrize(
    ("target", "quote", "evidence", "met"),
    [
        (3, QUOTE, "found", True),
        (1, QUOTE, "found", False),
        (3, "It has twenty-four drive bays.", "absent", False),
        (3, None, "none", False),
        (3, "It", "found", False),
    ],
)
def test_a_demand_is_met_only_by_a_found_quote_that_answers_it(target, quote, evidence, met):
    debate, _ = held({3: {"demand": "The spec."}, 4: {"quote": quote}}, {4: ("b", "ground", target)})
    assert (debate.turns[3].evidence, debate.ledger.demands[0].met) == (evidence, met)
    assert debate.rests_on_unmet_demand != met


def test_restating_is_flagged_and_a_debate_in_which_nothing_moves_ends():
    debate, _ = held({at: {"text": "I still say that it is too small."} for at in range(3, 20)}, going_on())
    assert [turn.restates for turn in debate.turns[2:]] == [None, 3, 3, 3, 3]
    assert debate.ended == "stalled"


def test_a_changed_figure_is_no_restatement():
    words = "The server that we are all talking about here has room for exactly {} drives."
    debate, _ = held({1: {"text": words.format(24)}, 4: {"text": words.format(12)}})
    assert debate.turns[3].restates is None


def test_when_every_opening_fails_nothing_is_summed_up():
    debate, floor = held({1: None, 2: None})
    assert (debate.ended, debate.answer, debate.exit_code, len(floor.turns)) == ("failed", None, 3, 2)


def test_a_long_transcript_is_shortened_visibly_with_a_warning():
    debate, floor = held(
        {at: {"text": f"{at} " * 4000} for at in range(1, 30)}, going_on(20), context=3000, turns=20
    )
    last = floor.turns["turn-19/speech/a"]
    assert len(last.system + last.material + last.task) // 3 + last.max_output_tokens <= 3000
    assert "[shortened]" in last.task
    assert "shortened to fit a and b" in debate.warnings[-1]


def test_the_chair_challenges_adds_a_source_and_decides():
    steers = [
        {"action": "source", "name": "memo", "text": "\ufeffIntro\r\nIt weighs thirty kilos.\r\n"},
        {"action": "challenge", "target": 1, "text": "Who says so?"},
        {"action": "interject", "text": "Think of the cost."},
        {"action": "direct", "speaker": "B", "move": "question", "target": 6},
        {"action": "decide", "text": "Buy two.", "meets": "d2"},
    ]
    debate, floor = held({6: {"quote": "It weighs thirty kilos."}, 8: {"demand": "A price."}}, steers=steers)
    assert [(turn.seat, turn.move) for turn in debate.turns[4:]] == [
        ("chair", "challenge"),
        ("a", "ground"),
        ("chair", "interject"),
        ("b", "question"),
    ]
    assert (debate.turns[5].place.file, debate.turns[5].place.line) == ("memo", 2)
    assert [demand.met_by for demand in debate.ledger.demands] == ["a", "chair"]
    assert (debate.answer, debate.answered_by, len(debate.steers)) == ("Buy two.", "chair", 5)
    assert debate.dissent
    assert "synthesis" not in floor.turns


@pytest.mark.parametrize(
    "steer",
    [
        {"action": "direct", "speaker": "nobody"},
        {"action": "direct", "speaker": "b"},
        {"action": "direct", "speaker": "a", "target": 1},
        {"action": "challenge", "target": 40},
        {"action": "interject", "text": " "},
        {"action": "decide"},
        {"action": "accept", "meets": "D1"},
        {"action": "source", "name": "spec.txt", "text": "Another."},
        {"action": "source", "name": "big", "text": "word " * 60_000},
    ],
)
def test_an_unusable_steer_changes_nothing_and_the_chair_is_told_why(steer):
    debate, floor = held(steers=[steer, {"action": "end"}])
    assert (len(debate.turns), debate.sources, debate.ended) == (4, ("spec.txt",), "chair")
    assert debate.steers[0].refused in floor.turns["steer-2"].task


def test_turns_and_steers_have_caps_that_the_chair_cannot_raise():
    debate, _ = held(rulings=going_on(), steers=[{"action": "accept"}] * 500)
    assert (len(debate.turns), debate.ended) == (4 + MOST_TURNS, "turns")
    debate, _ = held(steers=[{"action": "decide"}] * 500)
    assert (len(debate.steers), debate.ended) == (MOST_STEERS, "steers")


def test_an_unattended_debate_with_one_working_seat_goes_to_the_synthesis():
    dead = dict.fromkeys(range(2, 30, 2))
    debate, _ = held(dead, going_on())
    assert (len(debate.turns), debate.ended, debate.answer, debate.exit_code) == (
        4,
        "failed",
        "Certainly.",
        3,
    )
    recovered, _ = held({2: None}, going_on())
    assert len(recovered.turns) == 10
