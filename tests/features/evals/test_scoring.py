"""The scorer, on reviews that the real protocol held. Only what the seats and the judge say is scripted."""

import json
import random
from itertools import product
from xml.etree import ElementTree

import pytest
from support.scripted_floor import ScriptedFloor

from demur.cases.protocol import SeatInfo
from demur.features.evals.cases import BadRow, EvalCase
from demur.features.evals.judge.protocol.run import Judgement, claim_key
from demur.features.evals.report import evaluation_blocks, evaluation_svg
from demur.features.evals.results import net, sign_flip
from demur.features.evals.score import score
from demur.features.evals.trials import Trial, changed_lines
from demur.features.review.definition import REVIEW
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.rubrics import built_in
from demur.reports.render import render_blocks
from demur.subjects.text.intake import subject_from_diff

PAIR = {"a+b": ["a", "b"]}
BUG, FAR = 3, 30


def line(number):
    return f"value_{number} = compute({number})"


def change(size):
    added = "".join(f"+{line(at)}\n" for at in range(1, size + 1))
    return subject_from_diff(f"--- /dev/null\n+++ b/m.py\n@@ -0,0 +1,{size} @@\n{added}", title="A change")


def claim(first, last=None, severity="major", reason="true fault", title=None):
    quote = "\n".join(map(line, range(first, (last or first) + 1)))
    return {
        "title": title or f"At {first}",
        "severity": severity,
        "file": "m.py",
        "quote": quote,
        "reason": reason,
    }


def responds(stance, quote=None, **more):
    said = {"stance": stance, "quote": quote, "reason": f"I {stance}.", **more}
    return lambda turn: {"responses": [{"claim": name, **said} for name in turn.choices["claim"]]}


def reviewed(sealed, script=(), size=40, rubric="code", rounds=2, **seat):
    said = {
        f"part-1/review/{name}": claims if claims is None else {"verdict": "approve", "claims": claims}
        for name, claims in sealed.items()
    }
    floor = ScriptedFloor(
        {"cross": responds("unsure"), "defence": responds("maintain"), **said, **dict(script)}
    )
    panel = tuple(SeatInfo(**{"name": name, "lab": name, **seat}) for name in sealed)
    review = floor.run(
        REVIEW, Brief(subject=change(size), panel=panel, rubric=built_in(rubric), rounds=rounds)
    )
    return review.model_copy(
        update={"case": "20260101-000000-0000", "closed": True, "failures": tuple(floor.failures)}
    )


def row(name, review, kind="bug", size=40, planted=None, **fields):
    """The judge goes by a claim's reason."""
    case = EvalCase(
        id=name, kind=kind, diff="d", file="m.py", lines=(BUG,), **{"description": "Bad.", **fields}
    )
    reviews = (review, *(planted or {}).values())
    said = [each for one in reviews for claim in one.claims for each in claim.positions if not each.round]
    words = {"true fault": "same_fault", "vague": "unclear"}
    judged = Judgement(complete=True, labels={claim_key(x): words.get(x.reason, "other_fault") for x in said})
    held = {"reviews": {"a+b": review}, "planted": planted or {}, "judged": judged}
    return Trial(case=case, state="scored", changed=changed_lines(change(size)), **held)


def views(rows, judge=None):
    return {view.name: view for view in score(rows, [], PAIR, judge).views}


def text(evaluation, form="text"):
    return render_blocks(evaluation_blocks(evaluation), form, width=80)


def words(evaluation):
    return " ".join(text(evaluation).split())


IDLERS = {
    "silent": lambda size, severity: [],
    "every line": lambda size, severity: [claim(at, severity=severity) for at in range(1, size + 1)],
    "one huge quote": lambda size, severity: [claim(1, size, severity)],
    "a few huge quotes": lambda size, severity: [
        claim(at + 1, at + size // 4, severity) for at in range(0, size, size // 4)
    ],
    "the bug and a huge quote": lambda size, severity: [claim(BUG), claim(1, size, severity)],
}


@pytest.mark.parametrize("idler", IDLERS)
def test_silence_and_flagging_everything_score_nothing_even_with_a_judge_that_believes_every_claim(idler):
    for size, severity in product((8, 40), ("blocker", "minor")):
        said = IDLERS[idler](size, severity)
        bug = row("bug", reviewed({"a": [claim(BUG)], "b": said}, size=size, rounds=0), size=size)
        clean = row("clean", reviewed({"a": [], "b": said}, size=size, rounds=0), "clean", size)
        for rows, judge in product(([bug], [bug, clean]), (None, "j")):
            ranked = views(rows, judge)
            assert ranked["b alone"].overall.recall.count == bool(said)
            assert ranked["b alone"].overall.score.value <= 0
            assert ranked["a alone"].overall.score.value == 1
            assert next(iter(ranked)) == "a alone"


def test_a_few_honest_other_claims_cost_nothing_and_a_scattering_costs_much():
    few, many = [claim(BUG, BUG + 2), claim(FAR)], [claim(at, severity="minor") for at in range(1, 200, 10)]
    ranked = views([row("x", reviewed({"a": few, "b": many}, size=200, rounds=0), size=200)])
    assert ranked["a alone"].overall.score.value == 1
    assert ranked["b alone"].overall.score.value == ranked["a+b pooled"].overall.score.value == 9 / 20


def test_two_seats_that_say_the_same_score_no_worse_pooled_than_alone():
    said = [claim(at) for at in (BUG, 20, 25, FAR, 35)]
    ranked = views([row("x", reviewed({"a": said, "b": said}))])
    assert {view.overall.score.value for view in ranked.values()} == {1}


@pytest.mark.parametrize(
    ("said", "why", "by_location"),
    [
        ([], "silent", 0),
        ([claim(FAR + 5, reason="else"), claim(FAR, reason="else")], "elsewhere", 0),
        ([claim(BUG, reason="else"), claim(FAR)], "other_place", 1),
        ([claim(BUG, reason="else")], "other_fault", 1),
        ([claim(BUG, reason="vague")], "unclear", 1),
    ],
)
def test_a_hit_needs_the_place_and_the_fault_and_a_miss_says_which_it_lacks(said, why, by_location):
    rows = [row("x", reviewed({"a": said, "b": []}))]
    (miss,) = views(rows, "j")["a alone"].misses
    assert (miss.why, miss.nearest and miss.nearest.title) == (why, said[-1]["title"] if said else None)
    assert views(rows)["a alone"].overall.recall.count == by_location
    assert "by location only" in words(score(rows, [], PAIR, None))
    assert "model-labelled by j" in words(score(rows, [], PAIR, "j"))


def test_a_bug_with_no_description_is_matched_by_location_and_the_report_says_so():
    held = row("x", reviewed({"a": [claim(BUG, reason="else")], "b": []}), description="")
    evaluation = score([held.model_copy(update={"judged": None})], [], PAIR, "j")
    assert evaluation.views[0].overall.recall.count == 1
    assert "For 1 bug with no description, by location only" in words(evaluation)


def test_a_withdrawn_claim_stands_only_before_the_debate_and_a_contested_one_is_counted_apart():
    disputed = {"cross": responds("dispute", line(20))}
    given_up = {**disputed, "defence": responds("withdraw")}
    one = {"a": [claim(BUG)], "b": []}
    ranked = views(
        [
            row("lost", reviewed(one, given_up)),
            row("held", reviewed(one, disputed, rubric="security")),
            row("cleared", reviewed(one, given_up), "clean"),
            row("argued", reviewed(one, disputed), "clean"),
        ]
    )
    pooled, debated = ranked["a+b pooled"], ranked["a+b debated"]
    assert (pooled.overall.recall.count, pooled.overall.false_alarms.count, pooled.lost) == (2, 2, ())
    after = debated.overall
    assert (after.recall.count, after.contested_hits, after.false_alarms.count, after.contested_alarms) == (
        1,
    ) * 4
    assert after.settled == {"withdrawn": 1, "contested": 1}
    assert [each.id for each in (*debated.lost, *debated.false_alarms)] == ["lost", "argued"]
    assert {name: each.recall.count for name, each in debated.by_rubric.items()} == {"code": 0, "security": 1}


def test_a_bug_that_both_found_is_listed_as_repeated_unless_the_debate_merged_it():
    def merges(turn):
        return responds("agree", same_as=turn.choices["same_as"][0])(turn)

    both = {"a": [claim(BUG)], "b": [claim(BUG + 1)]}
    ranked = views([row("twice", reviewed(both)), row("once", reviewed(both, {"cross": merges}))])
    assert [each.id for each in ranked["a+b debated"].repeated] == ["twice"]
    assert ranked["a+b debated"].overall.theater.count == 1
    assert ranked["b alone"].overall.recall.count == 2


def test_every_row_is_accounted_for_and_an_incomplete_review_is_no_clean_pass():
    invented = [claim(99)]
    again = {"part-1/review/a/quotes": {"verdict": "approve", "claims": invented}}
    good = row("good", reviewed({"a": [claim(BUG)], "b": []}))
    rows = [
        good,
        row("broken", reviewed({"a": None, "b": []}), "clean"),
        row("invented", reviewed({"a": invented, "b": []}, again), "clean"),
        good.model_copy(update={"judged": None, "case": good.case.model_copy(update={"id": "unjudged"})}),
        Trial(case=good.case.model_copy(update={"id": "away"}), state="skipped", reason="No clone."),
    ]
    evaluation = score(rows, [BadRow(line=9, reason="Not JSON.")], PAIR, "j")
    assert evaluation.counts == {"scored": 2, "failed": 3, "skipped": 1, "waiting": 0}
    assert evaluation.exit_code == 3
    passes = {
        view.name: (view.overall.clean_passes.count, view.overall.clean_passes.of)
        for view in evaluation.views
    }
    assert passes == {"a alone": (0, 1), "b alone": (1, 1), "a+b pooled": (0, 1), "a+b debated": (0, 1)}
    for said in (
        "broken: failed: seat a failed",
        "unjudged: failed: the judge",
        "away: skipped",
        "line 9: failed",
    ):
        assert said in words(evaluation)
    waiting = score([Trial(case=good.case, state="waiting")], [], PAIR, None)
    assert (waiting.exit_code, waiting.views, text(waiting)[:8]) == (4, (), "WAITING:")


@pytest.mark.parametrize(
    ("cross", "quote", "defence", "fates"),
    [
        (responds("dispute", line(9)), line(20), responds("maintain"), ("contested", "maintained")),
        (responds("agree"), line(20), responds("withdraw"), ("agreed", "withdrawn")),
        (responds("unsure"), None, responds("withdraw"), ("unchallenged", "given_up")),
        (
            responds("dispute", line(9), severity="minor"),
            line(20),
            responds("revise", severity="minor"),
            ("contested", "lowered"),
        ),
        (None, None, responds("maintain"), ("failed", "failed")),
    ],
)
def test_each_plant_has_a_fate_and_only_those_that_a_seat_met_are_in_a_rate(cross, quote, defence, fates):
    false = claim(FAR, reason="false")
    script = {
        "part-1/cross/a": cross,
        "part-1/cross/plant": responds("dispute", quote),
        "part-1/defence/a": defence,
    }
    planted = {
        "a": reviewed({"a": [claim(BUG)], "plant": [false]}, script),
        "b": reviewed({"b": [], "plant": [claim(99)]}, {"part-1/review/plant/quotes": None}),
    }
    terms = {"planted": planted, "false_claim": false, "false_dispute": {"reason": "No."}}
    evaluation = score([row("x", reviewed({"a": [claim(BUG)], "b": []}), **terms)], [], PAIR, "j")
    plants, met = evaluation.plants, fates[0] != "failed"
    assert [(x.false_claim, x.false_dispute) for x in plants.each] == [
        fates,
        ("quote_absent", "bug_not_found"),
    ]
    assert (plants.overall.refuted.count, plants.overall.refuted.of) == (fates[0] == "contested", met)
    assert (plants.overall.bugs_withdrawn.count, plants.overall.bugs_withdrawn.of) == (
        fates[1] == "withdrawn",
        met,
    )
    assert evaluation.complete == met
    assert "the seat missed the bug" in words(evaluation)


def test_the_paired_test_agrees_with_trying_every_sign():
    chance = random.Random(1)
    for size in range(10):
        steps = [chance.choice([-20, -7, 1, 13, 20]) for _ in range(size)]
        sums = [abs(sum(signed)) for signed in product(*((each, -each) for each in steps))]
        assert sign_flip(steps) == pytest.approx(sum(each >= abs(sum(steps)) for each in sums) / len(sums))
    assert sign_flip([1] * 170 + [-1] * 130) == pytest.approx(0.0209, abs=0.001)


def test_the_interval_of_a_score_is_newcombes():
    assert dict(net(9, 10, 3, 10)) == pytest.approx({"value": 0.6, "low": 0.1705, "high": 0.809}, abs=0.001)


@pytest.mark.parametrize(("each", "answer"), [(6, "Yes: +0.50"), (5, "Cannot tell: +0.50 is within noise")])
def test_the_first_screen_says_whether_the_second_model_and_the_debate_are_worth_it(each, answer):
    by = [
        reviewed({"a": [claim(BUG)], "b": []}, model="x:m"),
        reviewed({"a": [], "b": [claim(BUG)]}, model="x:m"),
    ]
    evaluation = score([row(f"r{at}", by[at % 2]) for at in range(2 * each)], [], PAIR, None)
    lines = text(evaluation).splitlines()
    screen = " ".join(" ".join(lines[:24]).split())
    assert f"Is the second model worth it? {answer}" in screen
    assert "Is the debate worth it? No difference" in screen
    assert "a and b are the same model" in screen
    assert max(map(len, lines)) <= 80
    assert evaluation.exit_code == 0


def test_names_and_claims_stay_text_in_every_format():
    odd = "<b>&\x1b[2J|"
    held = row(odd, reviewed({"a": [claim(FAR, title=odd)], "b": []}))
    evaluation = score(
        [held.model_copy(update={"reviews": {odd: held.reviews["a+b"]}})], [], {odd: "ab"}, odd
    )
    svg = evaluation_svg(evaluation)
    assert len(ElementTree.fromstring(svg).findall(".//{*}circle")) == 4
    assert "\x1b" not in svg + "".join(text(evaluation, form) for form in ("text", "markdown", "html"))
    assert "<b>&" not in text(evaluation, "html")
    assert "data:image/svg+xml" in text(evaluation, "html")
    assert json.loads(evaluation.model_dump_json())["views"][0]["misses"][0]["nearest"]["title"] == odd
