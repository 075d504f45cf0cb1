from pathlib import Path

import pytest
from support import changes, seats
from support.command_line import demur
from support.manual import TOP
from support.scripted_floor import ScriptedFloor

from demur.cases.outcome import Mark
from demur.cases.protocol import SeatInfo
from demur.cases.queries import QueryContext
from demur.errors import DemurError
from demur.features.review.definition import REVIEW
from demur.features.review.protocol.brief import Brief, Dismissal, Earlier, OpenFinding
from demur.features.review.protocol.plan import estimate, window
from demur.features.review.protocol.queries import HowTestsRun, Run, RunProof, Testing, Trial
from demur.features.review.protocol.rubrics import built_in
from demur.subjects.text.intake import subject_from_diff
from demur.subjects.text.queries import FindQuotes, Places
from demur.subjects.text.subject import Snapshot

DIFF = (TOP / "examples" / "refunds.diff").read_text()
SNAPSHOT = Snapshot(root="/project", tree="1" * 40, base="2" * 40)
SUBJECT = subject_from_diff(DIFF, title="Refunds").model_copy(update={"snapshot": SNAPSHOT})
BUG = "return int(float(dollars) * 100)"
GUARD = "if amount <= 0:"
OTHER = "left = order.total - refunded_so_far(order)"
A, B, TESTS = "part-1/review/a", "part-1/review/b", "part-1/proof/a"
PASSED, FAILED = Run(ending="exit 0", output="1 passed"), Run(ending="exit 1", output="assert 1998 == 1999")
TRIALS = {
    "fails": Trial(result="reproduced", base=PASSED, change=FAILED),
    "passes": Trial(result="not_reproduced", change=PASSED),
    "broken": Trial(result="inconclusive", cause="did_not_start", detail="no module named shpo"),
    "slow": Trial(result="inconclusive", cause="timeout"),
    "loud": Trial(result="reproduced", change=Run(ending="exit 1", output="x" * 90_000 + "the end")),
}


def claim(title="Loses a cent", quote=BUG):
    return {"title": title, "severity": "major", "file": "shop/views.py", "quote": quote, "reason": title}


def says(*claims):
    return {"verdict": "request_changes" if claims else "approve", "claims": claims}


def writes(**contents):
    """Each test's content names its trial."""
    proofs = [
        {
            "claim": name,
            "file": f"test_{name}.py",
            "content": content,
            "command": ["pytest", f"test_{name}.py"],
        }
        for name, content in contents.items()
    ]
    return {"proofs": proofs}


def responds(stance, quote=None, **more):
    said = {"stance": stance, "quote": quote, "reason": f"I {stance}.", **more}
    return lambda turn: {"responses": [{"claim": name, **said} for name in turn.choices["claim"]]}


def brief_for(names="ab", context=128_000, **terms):
    panel = tuple(SeatInfo(name=name, lab=name, context_tokens=context) for name in names)
    return Brief(subject=SUBJECT, panel=panel, rubric=built_in("code"), **{"prove": True, **terms})


def run(script, rerun=None, **terms):
    def facts(query):
        if isinstance(query, HowTestsRun):
            return Testing(text="Tests run with pytest -q.")
        if isinstance(query, FindQuotes):
            return Places(places=(None,) * len(query.quotes))
        return TRIALS[rerun if query.rerun else query.content]

    usual = {"review": says(), A: says(claim()), "cross": responds("unsure")}
    floor = ScriptedFloor(usual | script, facts)
    return floor.run(REVIEW, brief_for(**terms)), floor


def runs(floor):
    return [each for each in floor.queries.values() if isinstance(each, RunProof)]


def test_a_reproduced_claim_carries_its_test_and_comes_first_even_after_a_mark():
    review, floor = run({A: says(claim(), claim("Races", OTHER)), "proof": writes(C2="fails")})
    assert [(each.id, each.reproduced) for each in review.claims] == [("C2", True), ("C1", False)]
    proof = review.claims[0].proof
    assert (proof.seat, proof.file, proof.command) == ("a", "test_C2.py", ("pytest", "test_C2.py"))
    assert (proof.base_output, proof.output, review.claims[1].proof) == (PASSED.output, FAILED.output, None)
    assert list(floor.turns) == [A, B, TESTS, "part-1/cross/b"]
    assert [each.id for each in review.with_marks([Mark(id="C1", mark="fixed", time="now")]).claims] == [
        "C2",
        "C1",
    ]


def test_without_prove_nothing_runs_and_the_turns_are_those_of_a_review_with_no_test():
    _, plain = run({}, prove=False)
    _, proving = run({"proof": writes()})
    assert not plain.queries
    assert plain.turns == {key: turn for key, turn in proving.turns.items() if key != TESTS}


def test_a_claimant_is_asked_only_about_its_own_located_claims_and_told_how_tests_run():
    absent = claim("Invented", "nothing like this")
    script = {A: says(claim(), absent), f"{A}/quotes": says(absent), B: says(claim("Races", OTHER))}
    _, floor = run(script | {"proof": writes()})
    turn = floor.turns[TESTS]
    assert (turn.kind, turn.choices, turn.material) == ("proof", {"claim": ["C2"]}, floor.turns[A].material)
    assert "Tests run with pytest -q." in turn.task
    assert "Races" not in turn.task
    assert "Invented" not in turn.task


def test_only_the_first_test_of_a_claim_that_was_asked_about_is_run():
    proofs = [*writes(C1="passes", C7="fails")["proofs"], *writes(C1="fails")["proofs"]]
    review, floor = run({"proof": {"proofs": proofs}})
    assert ([each.content for each in runs(floor)], review.claims[0].proof.result) == (
        ["passes"],
        "not_reproduced",
    )


@pytest.mark.parametrize(
    ("repair", "content"),
    [
        (writes(C1="fails", C2="fails"), "fails"),
        (writes(C1="broken"), "broken"),
        (writes(), "broken"),
        (None, "broken"),
    ],
)
def test_there_is_one_repair_turn_and_only_for_tests_that_did_not_start(repair, content):
    script = {A: says(claim(), claim("Races", OTHER)), TESTS: writes(C1="broken", C2="slow"), "proof": repair}
    review, floor = run(script)
    assert [key for key in floor.turns if "proof" in key] == [TESTS, f"{TESTS}/start"]
    assert floor.turns[f"{TESTS}/start"].choices == {"claim": ["C1"]}
    assert "no module named shpo" in floor.turns[f"{TESTS}/start"].task
    assert [each.proof.content for each in review.claims] == [content, "slow"]
    assert review.claims[1].proof.cause == "timeout"


def test_a_failed_proof_turn_loses_no_claim():
    review, _ = run({"proof": None, "cross": responds("agree", GUARD)})
    assert [(each.status, each.proof) for each in review.claims] == [("confirmed", None)]
    assert (review.verdict, review.complete) == ("fail", False)


@pytest.mark.parametrize("content", ["passes", "slow"])
def test_a_failed_attempt_refutes_nothing(content):
    review, floor = run({"proof": writes(C1=content)})
    assert (review.verdict, review.claims[0].status) == ("fail", "unchallenged")
    assert "no refutation" in floor.turns["part-1/cross/b"].task


@pytest.mark.parametrize(("content", "status"), [("fails", "contested"), ("passes", "withdrawn")])
def test_both_sides_see_the_test_and_a_reproduced_claim_cannot_be_withdrawn(content, status):
    script = {
        "proof": writes(C1=content),
        "cross": responds("dispute", GUARD),
        "defence": responds("withdraw"),
    }
    review, floor = run(script)
    assert review.claims[0].status == status
    for key in ("part-1/cross/b", "part-1/defence/a"):
        assert "command: pytest test_C1.py" in floor.turns[key].task
        assert TRIALS[content].change.output in floor.turns[key].task


def test_one_reproduced_member_holds_a_merged_claim_and_is_the_proof_shown():
    script = {
        B: says(claim("Truncates")),
        TESTS: writes(C1="passes"),
        "proof": writes(C2="fails"),
        "part-1/cross/b": responds("agree", same_as="C2"),
        "cross": responds("dispute", GUARD),
        "defence": responds("withdraw"),
    }
    review, floor = run(script, names="abc")
    assert [(each.status, each.proof.seat) for each in review.claims] == [("contested", "b")]
    assert FAILED.output in floor.turns["part-1/defence/a"].task


@pytest.mark.parametrize("context", [128_000, 4000])
def test_a_long_output_is_cut_to_its_end_and_fits_the_seat(context):
    _, floor = run({"proof": writes(C1="loud")}, context=context)
    turn = floor.turns["part-1/cross/b"]
    assert "xthe end" in turn.task
    assert len(turn.task) < 6000
    assert len(turn.system + turn.material + turn.task) <= window(SeatInfo(name="b", context_tokens=context))


def test_an_estimate_counts_the_calls_for_tests():
    plain, proving = (estimate(brief_for(prove=each), lambda *_: 1.0) for each in (False, True))
    assert (proving.fewest_calls, proving.most_calls) == (plain.fewest_calls, plain.most_calls + 2)
    assert proving.seats[0].most_cost == plain.seats[0].most_cost + 1


def follow_up(rerun, recheck=None, mark=None, status="confirmed", severity="major", **terms):
    [found] = run({"proof": writes(C1="fails")})[0].claims
    update = {"first": "first/C1", "status": status, "severity": severity}
    found = found.model_copy(update=update | {"mark": mark and Mark(id="C1", mark=mark)})
    earlier = Earlier(case="first", dismissals=(Dismissal(claim=found),))
    if found.is_open:
        finding = OpenFinding(claim=found, due=True, changes="0")
        earlier = Earlier(case="first", open=(finding,), diffs={"0": DIFF})
    return run({A: says(), "recheck": recheck}, rerun, earlier=earlier, **terms)


@pytest.mark.parametrize(
    ("rerun", "terms", "fate", "verdict"),
    [
        ("passes", {}, "fixed", "pass"),
        ("fails", {}, "still_there", "fail"),
        ("fails", {"mark": "fixed"}, "still_there", "fail"),
        ("fails", {"status": "contested"}, "still_there", "contested"),
        ("fails", {"severity": "minor"}, "still_there", "pass"),
    ],
)
def test_a_follow_up_goes_by_the_earlier_test_and_asks_no_seat_about_it(rerun, terms, fate, verdict):
    review, floor = follow_up(rerun, **terms)
    assert (review.earlier[0].fate, review.verdict) == (fate, verdict)
    assert [each.rerun.result for each in (*review.claims, *review.fixed)] == [fate]
    assert [(each.rerun, each.content) for each in runs(floor)] == [(True, "fails")]
    assert list(floor.turns) == [A, B]


@pytest.mark.parametrize("mark", [None, "fixed"])
@pytest.mark.parametrize(("stance", "verdict"), [("open", "fail"), ("fixed", "pass")])
def test_the_seats_recheck_a_finding_whose_test_gives_no_result(stance, verdict, mark):
    assert follow_up("broken", responds(stance, GUARD), mark)[0].verdict == verdict


def test_a_dismissed_findings_test_is_not_run():
    review, floor = follow_up("fails", mark="dismissed")
    assert (review.verdict, runs(floor)) == ("pass", [])


def test_without_prove_a_follow_up_runs_nothing_and_says_that_it_could():
    review, floor = follow_up("fails", responds("open"), prove=False)
    assert (review.verdict, review.claims[0].rerun, runs(floor)) == ("fail", None, [])
    assert "--prove" in review.warnings[0]


@pytest.fixture
def seat(repo, home, tmp_path, monkeypatch):
    """A claimant with a reproduced claim to make. A trial fails while the project holds the bug."""

    answer = QueryContext.answer

    async def fact(context, query, *more):
        if isinstance(query, HowTestsRun):
            return Testing(text="Tests run with pytest -q.")
        if not isinstance(query, RunProof):
            return await answer(context, query, *more)
        return TRIALS["fails" if changes.BUG in Path("pay.py").read_text() else "passes"]

    monkeypatch.setattr("demur.features.review.api.require_sandbox", lambda: "scripted")
    monkeypatch.setattr(QueryContext, "answer", fact)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    repo.commit({"pay.py": changes.BEFORE})
    repo.write({"pay.py": changes.AFTER})
    made = seats.CommandSeat(tmp_path, "a")
    made.follow({"review": seats.finds(seats.claim(changes.BUG, "pay.py")), "proof": writes(C1="fails")})
    seats.write_config(home / ".config" / "demur", {"a": made.settings})
    return made


def reviewed(*flags):
    return demur("review", "--rounds", "0", "--format", "json", *flags).json


def test_a_test_is_carried_through_follow_ups_until_it_passes(seat, repo):
    def after(text, *flags):
        repo.write({"pay.py": text})
        review = reviewed(*flags)
        findings = review["claims"] + review["fixed"]
        return review["verdict"], [each["rerun"] and each["rerun"]["result"] for each in findings]

    assert reviewed("--prove")["claims"][0]["proof"]["result"] == "reproduced"
    assert after(f"{changes.AFTER}A = 1\n") == ("fail", [None])
    seat.follow({"review": seats.APPROVE})
    assert after(f"{changes.BEFORE}A = 2\n") == ("fail", [None])
    assert after(f"{changes.AFTER}A = 3\n", "--prove") == ("fail", ["still_there"])
    assert after(f"{changes.BEFORE}A = 4\n", "--prove") == ("pass", ["fixed"])
    assert after(f"{changes.BEFORE}A = 5\n", "--prove") == ("pass", [])


def test_a_stored_pass_does_not_hide_a_later_test_and_a_dismissal_costs_no_call(seat):
    claiming = {"review": seats.finds(seats.claim(changes.BUG, "pay.py")), "proof": writes(C1="fails")}
    seat.follow({"review": seats.APPROVE})
    assert reviewed("--prove")["verdict"] == "pass"
    seat.follow(claiming)
    found = reviewed("--prove", "--focus", "Empty lists")
    seat.follow({"review": seats.APPROVE})
    assert reviewed("--prove")["verdict"] == "fail"
    calls = len(seat.requests)
    assert demur("mark", found["case"], "C1", "dismissed").code == 0
    assert (reviewed("--prove")["verdict"], len(seat.requests)) == ("pass", calls)


def test_prove_is_refused_before_any_call_without_two_states_or_a_sandbox(seat, repo, monkeypatch):
    def none():
        raise DemurError("there is no sandbox.")

    repo.write({"plan.md": "# Plan\n", "change.diff": DIFF})
    for path in ("plan.md", "change.diff"):
        ran = demur("review", path, "--rounds", "0", "--prove")
        assert (ran.code, "before and after a change" in ran.err) == (2, True)
    monkeypatch.setattr("demur.features.review.api.require_sandbox", none)
    ran = demur("review", "--rounds", "0", "--prove")
    assert (ran.code, "no sandbox" in ran.err, seat.requests) == (2, True, [])


@pytest.mark.parametrize("raised_again", [False, True])
def test_a_finding_that_still_fails_keeps_its_alert_until_it_is_dismissed(seat, repo, raised_again):
    def alerts():
        (run,) = demur("show", "--format", "sarif").json["runs"]
        return [each["partialFingerprints"] for each in run["results"]]

    def verdicts():
        return demur("show").code, demur("list", "--format", "json").json[0]["verdict"]

    first, (alert,) = reviewed("--prove")["case"], alerts()
    seat.follow(
        {"proof": writes()}
        | ({"review": seats.finds(seats.claim(changes.BUG, "pay.py"))} if raised_again else {})
    )
    repo.write({"pay.py": f"A = 1\n{changes.AFTER}"})
    assert [each["rerun"]["result"] for each in reviewed("--prove")["claims"]] == ["still_there"]
    assert (alerts(), verdicts()) == ([alert], (1, "fail"))
    demur("mark", first, "C1", "dismissed")
    assert verdicts() == (0, "pass")
    demur("mark", first, "C1", "fixed")
    assert (verdicts(), demur("verify").code) == ((1, "fail"), 0)


def test_evidence_and_consent_cannot_lower_a_claim_that_a_test_reproduced():
    lowered = {"cross": responds("agree", GUARD, severity="minor")}
    lowered["defence"] = responds("revise", OTHER, severity="minor")
    review, _ = run({A: says(claim()), TESTS: writes(C1="fails"), **lowered})
    assert (review.claims[0].severity, review.verdict) == ("major", "contested")
