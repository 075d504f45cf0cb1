"""An approval counts only when it is the seat's whole answer. Findings are taken from wherever they stand."""

import json

import pytest
from support.command_line import demur
from support.manual import TOP
from support.seats import APPROVE, CommandSeat, claim, every, finds, write_config

DIFF = TOP / "examples" / "refunds.diff"
CLEAN = json.dumps(APPROVE)
BLOCKER = claim("return int(float(dollars) * 100)", "shop/views.py", severity="blocker")
MINOR = BLOCKER | {"severity": "minor"}
FOUND = json.dumps(finds(BLOCKER))
REASONING = [
    ("<think>", "</think>"),
    ("<Thinking>", "</Thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("Thinking...\n", "\n...done thinking."),
]


@pytest.fixture
def review(tmp_path):
    """Gives the exit code, and how many review requests the seat with these replies got."""

    def run(*replies, cross=None, defence=None):
        seats = {
            "a": CommandSeat(tmp_path, "a", {"review": list(replies), "defence": defence}),
            "b": CommandSeat(tmp_path, "b", {"cross": cross}),
        }
        config = write_config(tmp_path, {name: seat.settings for name, seat in seats.items()})
        return demur("review", DIFF, "--config", config).code, seats["a"].kinds.count("review")

    return run


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{CLEAN}\n```",
        f"Here is my review. I found no blocker.\n\n```\n{CLEAN}\n```\n\nLet me know if you need more.",
        '{"verdict": "approve", "claims": [],}',
        f"Is it a blocker? {FOUND} No.\n</think>\n\n{CLEAN}",
        *(f"{start}A draft: {FOUND} No.{end}\n{CLEAN}" for start, end in REASONING),
    ],
)
def test_an_approval_that_is_the_whole_answer_needs_no_repair(review, reply):
    assert review(reply) == (0, 1)


@pytest.mark.parametrize(
    "reply",
    [
        *(f"{start}First draft: {CLEAN} Wait," for start, _ in REASONING),
        f"<think>{CLEAN}</think>",
        f"<think>One.</think><think>{CLEAN}",
        f"<pondering>```json\n{CLEAN}\n```</pondering>",
        f"I could not review this. A clean reply would look like {CLEAN}",
        f"I could not review this. A clean reply would look like:\n```json\n{CLEAN}\n```",
        f"I refuse to review this.\n```json\n{CLEAN}\n```",
        f"I read none of the files. A clean reply looks as follows:\n```json\n{CLEAN}\n```",
        f"Ich konnte das leider kaum lesen.\n```json\n{CLEAN}\n```",
        f"Here is my review.\n```json\n{CLEAN}\n```\nLine 12 has a serious bug.",
        f"{CLEAN} Wait, line 12 loses a cent.",
        f"A draft: {json.dumps(finds(MINOR))}",
        f"{json.dumps({'findings': [BLOCKER]})}\n{CLEAN}",
        {"verdict": "request_changes", "claims": []},
        {"verdict": "request_changes", "claims": [], "findings": [BLOCKER]},
        {"verdict": "approve", "claims": [], "issues": [BLOCKER]},
        {"verdict": "approve", "claims": [], "error": "The diff was not attached."},
        f'{{"claims": [{json.dumps(BLOCKER)}], "verdict": "approve", "Claims": []}}',
        f'{{"claims": [{json.dumps(BLOCKER)}], "verdict": "approve", "claims": [],}}',
    ],
)
def test_a_draft_an_example_or_a_contradiction_is_repaired_and_then_incomplete(review, reply):
    assert review(reply) == (3, 2)


@pytest.mark.parametrize("second", [APPROVE, finds(MINOR)])
@pytest.mark.parametrize(
    "first",
    [
        FOUND[:-3],
        finds(BLOCKER | {"severity": "critical"}),
        {"verdict": "request_changes", "findings": [BLOCKER]},
        "Line 12 has a serious bug: it loses a cent.",
        "avg() divides by the count of an empty list.",
        finds(BLOCKER | {"severity": "P0"}),
        {"verdict": "changes_requested", "issues": [{"description": "It divides by zero", "priority": "P0"}]},
        {"verdict": "fail", "findings": ["It divides by zero"]},
    ],
)
def test_a_repair_cannot_turn_an_objection_into_an_approval(review, first, second):
    assert review(first, second) == (3, 2)


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        ("", APPROVE, 0),
        ("Looks fine to me, no problems!", APPROVE, 0),
        (APPROVE | {"summary": "Fixes the bug cleanly."}, APPROVE, 0),
        (f"The change fixes the crash in `mean()`, and a regression test covers it. {CLEAN}", APPROVE, 0),
        ("Welcome to reviewer 2.0", APPROVE, 0),
        (f"I found no blocker or major bug. {CLEAN}", APPROVE, 0),
        (json.dumps(finds(MINOR))[:-1], finds(MINOR), 0),
        (FOUND[:-3], finds(BLOCKER), 1),
    ],
)
def test_a_repair_that_loses_nothing_is_accepted(review, first, second, code):
    assert review(first, second) == (code, 2)


@pytest.mark.parametrize(
    "reply",
    [
        f"I could not read all of it, but: {FOUND} There may be more.",
        finds(BLOCKER | {"reason": f"It prints </think>\n{CLEAN}"}) | {"summary": "Bad."},
    ],
)
def test_a_finding_is_taken_from_any_text(review, reply):
    assert review(reply) == (1, 1)


def test_a_repair_that_drops_one_of_two_serious_claims_cannot_lead_to_a_pass(review):
    major = BLOCKER | {"title": "Another", "severity": "major"}
    replies = (json.dumps(finds(BLOCKER, major))[:-1], finds(major))
    assert review(*replies, cross=every("dispute", "if amount <= 0:"), defence=every("withdraw"))[0] == 3


RAISED = {"claim": "C1", "stance": "agree", "reason": "It is worse.", "severity": "blocker"}


@pytest.mark.parametrize("first", [[RAISED | {"reason": None}], [RAISED | {"severity": None}, RAISED]])
def test_an_examiners_higher_severity_is_not_lost_in_a_faulty_reply(review, first):
    assert review(finds(MINOR), cross=[{"responses": first}, every("agree")])[0] == 3
