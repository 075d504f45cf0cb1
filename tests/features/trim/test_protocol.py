"""The rules of a trim, with only the seats' words scripted."""

import pytest
from pydantic import ValidationError
from support.scripted_floor import ScriptedFloor

from demur.cases.protocol import SeatInfo
from demur.errors import DemurError
from demur.features.trim.definition import TRIM
from demur.features.trim.protocol.models import Brief, Conversation, Critique, Message
from demur.subjects.text.instructions import InstructionFile, Instructions
from demur.subjects.text.parts import estimate_tokens

TEXT = """\
# Shop

- Write good code.
- The server is in src/app.py.
- Never edit the migrations.

To release, bump the version.
Then push a tag.
"""
SAID = ["Run the tests.", "npm: not found", "We use pnpm here!", "An aside about lunch."]
CUT = {"action": "remove", "old": "- Write good code.", "reason": "It says nothing."}
ADD = {"action": "add", "new": "- Use pnpm.", "after": "- Never edit the migrations.", "messages": [2, 3]}
FIX = {"action": "rewrite", "old": "src/app.py", "new": "src/shop/server.py"}
BUMP = {"action": "remove", "old": "To release, bump the version."}
TAG = {"action": "remove", "old": "Then push a tag."}


def talk(texts):
    messages = [Message(number=number, role="user", text=text) for number, text in enumerate(texts, 1)]
    return Conversation(agent="text", source="chat.txt", messages=messages)


def rules(ruling):
    return lambda turn: ruled(**dict.fromkeys(turn.choices["proposal"], ruling))


def ruled(**rulings):
    return {"rulings": [{"proposal": k, "ruling": v, "reason": f"I {v} it."} for k, v in rulings.items()]}


def says(stance, proposal="P1", **fields):
    return {"responses": [{"proposal": proposal, "stance": stance, **fields}]}


def hold(proposals, script=None, text=TEXT, **terms):
    usual = {"proposals": {"proposals": proposals}, "critique": rules("accept")}
    floor = ScriptedFloor(usual | (script or {}))
    brief = {
        "instructions": Instructions(files=[InstructionFile(path="CLAUDE.md", text=text)]),
        "improver": SeatInfo(name="a"),
        "critic": SeatInfo(name="b"),
        "conversation": talk(SAID),
    }
    return floor.run(TRIM, Brief(**brief | terms)), floor


def endings(outcome):
    return [f"{each.status}/{each.ending}" for each in outcome.proposals]


def prompt(floor, key):
    return floor.turns[key].material + floor.turns[key].task


def test_seats_that_agree_need_one_round():
    outcome, floor = hold([CUT, ADD, FIX])
    assert list(floor.turns) == ["proposals", "round-1/critique"]
    assert [(each.id, each.status) for each in outcome.proposals] == [(f"P{n}", "accepted") for n in "123"]
    assert (outcome.verdict, outcome.exit_code, outcome.warnings) == ("done", 0, ())
    assert dict(outcome.lines) == {"added": 2, "removed": 2, "net": 0}


def test_with_nothing_proposed_the_critic_is_not_called():
    outcome, floor = hold([])
    assert (list(floor.turns), outcome.verdict, outcome.patch) == (["proposals"], "done", "")


def test_a_sixth_proposal_is_recorded_and_never_sent():
    outcome, floor = hold([CUT, ADD, FIX, BUMP, TAG, ADD | {"new": "- The sixth."}])
    assert [each.new for each in outcome.set_aside] == ["- The sixth."]
    assert "sixth" not in prompt(floor, "round-1/critique") + outcome.patch


@pytest.mark.parametrize(
    ("proposal", "ending"),
    [
        (ADD | {"messages": []}, "uncited"),
        (ADD | {"messages": [0, 99]}, "uncited"),
        (FIX | {"new": "src/app.py, and remember that we always use pnpm and never npm or yarn"}, "uncited"),
        (CUT | {"action": "rewrite", "new": "- Write good code.\n- Use pnpm."}, "uncited"),
        ({"action": "command", "name": "ship", "new": "Ship it."}, "uncited"),
        (TAG | {"action": "command", "name": "ship", "new": "Do another thing.\n" * 40}, "uncited"),
        (CUT | {"old": "- Write bad code."}, "misfit"),
        (CUT | {"old": "the"}, "misfit"),
    ],
)
def test_what_fails_the_checks_reaches_neither_critic_nor_patch(proposal, ending):
    outcome, floor = hold([proposal])
    assert (endings(outcome), outcome.patch) == ([f"unsupported/{ending}"], "")
    assert list(floor.turns) == ["proposals"]
    assert "No proposal passed" in outcome.warnings[0]


def test_without_a_conversation_only_removals_moves_and_corrections_stand():
    move = TAG | {"action": "command", "name": "release", "new": "Push a tag."}
    outcome, _ = hold([CUT, ADD, FIX, move], conversation=None)
    assert [each.status for each in outcome.proposals] == ["accepted", "unsupported", "accepted", "accepted"]


def test_the_critic_sees_only_the_cited_messages_and_a_wrong_number_is_dropped():
    outcome, floor = hold([ADD | {"messages": [3, 99]}])
    assert (outcome.proposals[0].messages, outcome.proposals[0].status) == ((3,), "accepted")
    assert [each for each in SAID if each in prompt(floor, "round-1/critique")] == [SAID[2]]
    assert all(each in prompt(floor, "proposals") for each in SAID)


def test_a_revision_enters_the_patch_only_once_the_critic_accepts_it():
    script = {"round-1/critique": rules("revise"), "revision": says("revise", new="- pnpm only.")}
    outcome, floor = hold([ADD], script)
    assert "- pnpm only." in prompt(floor, "round-2/critique")
    assert "+- pnpm only." in outcome.patch
    assert outcome.proposals[0].first.new == ADD["new"]
    outcome, _ = hold([ADD], script | {"round-2/critique": None})
    assert (outcome.patch, outcome.verdict) == ("", "incomplete")


def test_a_revision_is_checked_again():
    longer = says("revise", new="src/app.py. " + "Also always do this. " * 5)
    outcome, _ = hold([FIX], {"critique": rules("revise"), "revision": longer})
    assert (endings(outcome), outcome.rounds) == (["unsupported/uncited"], 1)


def test_an_accepted_proposal_cannot_be_reworded_afterwards():
    both = says("withdraw", "P2")["responses"] + says("revise", new="- Use yarn.")["responses"]
    outcome, _ = hold(
        [ADD, CUT], {"critique": ruled(P1="accept", P2="reject"), "revision": {"responses": both}}
    )
    assert endings(outcome) == ["accepted/agreed", "rejected/withdrawn"]
    assert "yarn" not in outcome.patch


@pytest.mark.parametrize("reason", ["", "It says nothing!"])
def test_a_bare_maintain_is_contested_at_once(reason):
    outcome, _ = hold([CUT], {"critique": rules("reject"), "revision": says("maintain", reason=reason)})
    assert (endings(outcome), outcome.rounds, outcome.exit_code) == (["contested/maintained"], 1, 0)
    assert [each.stance for each in outcome.proposals[0].positions] == ["reject", "maintain"]
    assert outcome.proposals[0].edits
    assert not outcome.patch


def test_new_evidence_earns_another_ruling():
    outcome, floor = hold(
        [ADD], {"round-1/critique": rules("reject"), "revision": says("maintain", messages=[1])}
    )
    assert SAID[0] in prompt(floor, "round-2/critique")
    assert endings(outcome) == ["accepted/agreed"]


def test_argument_alone_earns_only_one_more_ruling():
    script = {"critique": rules("reject"), "revision": lambda turn: says("maintain", reason=turn.key)}
    outcome, _ = hold([CUT], script)
    assert (endings(outcome), outcome.rounds) == (["contested/maintained"], 2)


def test_endless_revision_stops_at_the_third_critique():
    script = {"critique": rules("revise"), "revision": lambda turn: says("revise", new=f"- {turn.key}")}
    outcome, floor = hold([ADD], script)
    assert (len(floor.turns), list(floor.turns)[-1]) == (6, "round-3/critique")
    assert (endings(outcome), outcome.verdict) == (["contested/unsettled"], "done")


@pytest.mark.parametrize("second", [TAG, TAG | {"old": f"{BUMP['old']}\n{TAG['old']}"}])
def test_merged_proposals_become_one_command_that_takes_their_text(second):
    merge = says("revise", action="command", new="# Release\n\nBump, then tag.", merges=["P2", "P1", "P9"])
    merge["responses"][:0] = says("withdraw", "P2")["responses"]
    outcome, _ = hold([BUMP, second], {"round-1/critique": rules("revise"), "revision": merge})
    assert endings(outcome) == ["accepted/agreed", "rejected/merged"]
    assert outcome.proposals[1].merged_into == "P1"
    assert "+++ b/.claude/commands/release.md" in outcome.patch
    assert outcome.after.lines == 5


def test_two_proposals_cannot_merge_each_other_away():
    each_way = says("revise", merges=["P2"])["responses"] + says("revise", "P2", merges=["P1"])["responses"]
    outcome, _ = hold([BUMP, TAG], {"round-1/critique": rules("revise"), "revision": {"responses": each_way}})
    assert endings(outcome) == ["accepted/agreed", "rejected/merged"]


@pytest.mark.parametrize(
    "script",
    [
        {"proposals": None},
        {"critique": None},
        {"critique": ruled(P7="accept")},
        {"critique": rules("reject"), "revision": None},
        {"critique": rules("revise"), "revision": {"responses": []}},
    ],
)
def test_silence_accepts_nothing_and_leaves_the_case_incomplete(script):
    outcome, _ = hold([CUT], script)
    assert (outcome.patch, outcome.complete, outcome.exit_code) == ("", False, 3)


def test_of_two_rulings_on_one_proposal_the_harsher_holds():
    both = {"rulings": ruled(P1="reject")["rulings"] + ruled(P1="accept")["rulings"]}
    assert endings(hold([CUT], {"critique": both, "revision": says("withdraw")})[0]) == ["rejected/withdrawn"]


def test_a_rejection_needs_a_reason():
    with pytest.raises(ValidationError, match="needs a reason"):
        Critique.model_validate({"rulings": [{"proposal": "P1", "ruling": "reject", "reason": " . "}]})


def test_of_overlapping_proposals_only_the_more_urgent_enters_the_patch():
    outcome, floor = hold([FIX, CUT | {"old": "- The server is in src/app.py.", "priority": "high"}])
    assert endings(outcome) == ["contested/overlap", "accepted/agreed"]
    assert (outcome.proposals[0].overlaps, outcome.lines.added) == ("P2", 0)
    assert "P1 overlaps P2" in outcome.warnings[0]
    assert "same text as P2" in prompt(floor, "round-1/critique")


@pytest.mark.parametrize(("budget", "verdict"), [(9, "done"), (8, "over_budget")])
def test_growth_is_called_out_and_held_to_a_budget_that_both_seats_know(budget, verdict):
    outcome, floor = hold([ADD], max_lines=budget)
    assert outcome.verdict == verdict
    assert "from 8 to 9 lines" in outcome.warnings[0]
    assert all(f"budget is {budget} lines" in turn.material for turn in floor.turns.values())


def test_a_small_seat_gets_the_whole_file_and_less_of_the_rest():
    outcome, floor = hold(
        [ADD | {"messages": [1, 30]}],
        {"round-1/critique": rules("revise"), "revision": says("revise", new="- pnpm.")},
        improver=SeatInfo(name="a", context_tokens=4096),
        critic=SeatInfo(name="b", context_tokens=4096),
        conversation=talk(["words " * 900] * 30),
        outline=[f"src/file{number}.py" for number in range(500)],
    )
    for turn in floor.turns.values():
        assert TEXT in turn.material
        assert estimate_tokens(turn.system + turn.material + turn.task) + turn.max_output_tokens <= 4096
    assert (outcome.proposals[0].messages, outcome.proposals[0].status) == ((30,), "accepted")
    assert any("conversation was shortened" in each for each in outcome.warnings)


def test_a_proposal_too_long_for_the_critic_is_not_ruled_on_in_part():
    outcome, _ = hold([ADD | {"new": "Long. " * 3000}, CUT], critic=SeatInfo(name="b", context_tokens=4096))
    assert (endings(outcome), outcome.complete) == (["contested/unheard", "accepted/agreed"], False)


def test_a_file_that_a_seat_cannot_hold_is_refused():
    with pytest.raises(DemurError, match="seat b holds 4,096 tokens"):
        hold([], text=TEXT * 100, critic=SeatInfo(name="b", context_tokens=4096))
