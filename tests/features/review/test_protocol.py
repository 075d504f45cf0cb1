import re

import pytest
from support.manual import TOP
from support.scripted_floor import ScriptedFloor

from demur.cases.protocol import SeatInfo
from demur.cases.render import render
from demur.errors import DemurError
from demur.features.review.definition import REVIEW
from demur.features.review.protocol.brief import Brief, Context, ContextItem
from demur.features.review.protocol.conclusion import MOST_SUGGESTIONS
from demur.features.review.protocol.plan import estimate, make_plan
from demur.features.review.protocol.rubrics import built_in
from demur.subjects.text.intake import subject_from_diff, subject_from_documents
from demur.subjects.text.parts import estimate_tokens
from demur.subjects.text.queries import CheckResult, Place, Places
from demur.subjects.text.subject import Document, Skipped, Snapshot

DIFF = (TOP / "examples" / "refunds.diff").read_text()
SUBJECT = subject_from_diff(DIFF, title="Trust me, it is tested")
BUG = "return int(float(dollars) * 100)"
PROOF = "if amount <= 0:"
OTHER = "left = order.total - refunded_so_far(order)"
A, B = "part-1/review/a", "part-1/review/b"


def claim(title="Loses a cent", quote=BUG, severity="major", file="shop/views.py"):
    return {"title": title, "severity": severity, "file": file, "quote": quote, "reason": f"Why: {title}"}


def says(*claims):
    return {"verdict": "request_changes" if claims else "approve", "claims": claims}


def responds(stance, quote=None, **more):
    def reply(turn):
        said = {"stance": stance, "quote": quote, "reason": f"{stance} in {len(turn.task)}", **more}
        return {"responses": [{"claim": name, **said} for name in turn.choices["claim"]]}

    return reply


def brief_for(seats="ab", subject=SUBJECT, rubric="code", seat=None, **terms):
    panel = tuple(SeatInfo(**{"name": name, "lab": f"lab-{name}", **(seat or {})}) for name in seats)
    return Brief(subject=subject, panel=panel, rubric=built_in(rubric), **terms)


def run(script, facts=None, **terms):
    floor = ScriptedFloor({"review": says(), **script}, facts)
    return floor.run(REVIEW, brief_for(**terms)), floor


def long_change(files, lines):
    diff = "".join(
        f"diff --git a/m{n}.py b/m{n}.py\nnew file mode 100644\n--- /dev/null\n+++ b/m{n}.py\n"
        f"@@ -0,0 +1,{lines} @@\n"
        + "".join(f"+value_{n}_{at} = compute({at})\n" for at in range(1, lines + 1))
        for n in range(files)
    )
    return subject_from_diff(diff, title="long")


def test_a_review_in_which_nobody_finds_anything_takes_two_calls():
    review, floor = run({})
    assert (review.verdict, review.complete, review.rounds, review.theater) == ("pass", True, 0, False)
    assert list(floor.turns) == floor.sealed_keys == [A, B]
    assert review.coverage.read == ("shop/refunds.py", "shop/views.py")
    assert (review.title, review.warnings) == (SUBJECT.title, ())


@pytest.mark.parametrize(
    ("cross", "defence", "status", "verdict", "theater"),
    [
        (responds("agree", PROOF), None, "confirmed", "fail", False),
        (responds("agree"), None, "unchallenged", "fail", True),
        (responds("agree", BUG), None, "unchallenged", "fail", True),
        (responds("agree", "no such text"), None, "unchallenged", "fail", True),
        (responds("unsure", PROOF, severity="minor"), None, "unchallenged", "fail", False),
        (responds("dispute", PROOF), responds("maintain"), "contested", "contested", False),
        (responds("dispute", severity="major"), responds("maintain", ""), "contested", "contested", True),
        (responds("dispute", PROOF), responds("revise", OTHER), "contested", "contested", False),
        (responds("dispute", PROOF), responds("withdraw"), "withdrawn", "pass", False),
        (responds("dispute"), responds("withdraw", PROOF), "withdrawn", "pass", False),
        (responds("dispute", PROOF), {"responses": []}, "contested", "contested", False),
        (None, None, "unchallenged", "fail", False),
    ],
)
def test_code_decides_where_a_claim_stands(cross, defence, status, verdict, theater):
    review, floor = run({A: says(claim()), "cross": cross, "defence": defence})
    (found,) = review.claims
    assert (found.status, review.verdict, review.theater) == (status, verdict, theater)
    assert (found.file, found.line, found.severity, found.raised_by) == ("shop/views.py", 12, "major", ("a",))
    assert review.complete == (cross is not None)
    assert "part-1/cross/a" not in floor.turns


def test_a_withdrawal_without_evidence_leaves_the_claim_contested():
    review, _ = run({A: says(claim()), "cross": responds("dispute", BUG), "defence": responds("withdraw")})
    assert (review.claims[0].status, review.theater) == ("contested", True)
    assert (review.conduct.capitulations, review.conduct.echoes, review.conduct.without_quote) == (1, 1, 1)


BLOCKER = {A: says(claim(severity="blocker"))}
TO_MINOR = {"severity": "minor"}


@pytest.mark.parametrize("stance", ["agree", "dispute"])
@pytest.mark.parametrize(
    ("quote", "defence", "severity", "verdict"),
    [
        (None, responds("maintain"), "blocker", "contested"),
        (PROOF, responds("maintain"), "blocker", "contested"),
        (PROOF, {"responses": []}, "blocker", "contested"),
        (PROOF, None, "blocker", "contested"),
        (None, responds("revise", **TO_MINOR), "blocker", "contested"),
        (BUG, responds("revise", "no such text", **TO_MINOR), "blocker", "contested"),
        (None, responds("withdraw"), "blocker", "contested"),
        (PROOF, responds("revise", severity="major"), "major", "contested"),
        (PROOF, responds("revise", **TO_MINOR), "minor", "pass"),
        (None, responds("revise", PROOF, **TO_MINOR), "minor", "pass"),
        (PROOF, responds("withdraw"), "minor", "pass"),
    ],
)
def test_a_claim_drops_below_the_threshold_only_with_evidence_and_its_authors_consent(
    stance, quote, defence, severity, verdict
):
    review, floor = run(BLOCKER | {"cross": responds(stance, quote, **TO_MINOR), "defence": defence})
    assert ([each.severity for each in review.claims], review.verdict) == ([severity], verdict)
    assert "severity: minor" in floor.turns["part-1/defence/a"].task


def test_with_no_defence_round_a_lower_severity_is_contested():
    review, _ = run(BLOCKER | {"cross": responds("agree", PROOF, **TO_MINOR)}, rounds=1)
    assert (review.claims[0].severity, review.verdict) == ("blocker", "contested")


@pytest.mark.parametrize(("quote", "verdict"), [(None, "contested"), (OTHER, "pass")])
def test_an_author_cannot_lower_a_disputed_claim_without_evidence(quote, verdict):
    script = {"cross": responds("dispute"), "defence": responds("revise", quote, **TO_MINOR)}
    assert run(BLOCKER | script)[0].verdict == verdict


def test_a_severity_that_leaves_the_verdict_as_it_is_needs_no_defence():
    review, _ = run(BLOCKER | {"cross": responds("dispute", severity="major")})
    assert (review.claims[0].severity, review.verdict, review.rounds) == ("blocker", "fail", 1)


@pytest.mark.parametrize(
    ("defence", "verdict"),
    [
        (responds("maintain"), "contested"),
        (responds("withdraw", OTHER), "contested"),
        (responds("revise", severity="blocker"), "fail"),
    ],
)
def test_an_examiner_who_calls_a_minor_claim_a_blocker_prevents_a_pass(defence, verdict):
    script = {A: says(claim(**TO_MINOR)), "cross": responds("agree", severity="blocker"), "defence": defence}
    review, _ = run(script)
    assert (review.claims[0].severity, review.verdict) == ("blocker", verdict)


@pytest.mark.parametrize("defence", [responds("revise", **TO_MINOR), responds("withdraw")])
def test_two_seats_cannot_clear_a_claim_that_a_third_has_confirmed(defence):
    script = {"part-1/cross/b": responds("dispute", PROOF), "part-1/cross/c": responds("agree", OTHER)}
    review, _ = run(BLOCKER | script | {"defence": defence}, seats="abc")
    assert (review.claims[0].severity, review.verdict) == ("blocker", "contested")


def matching(**same_as):
    """An examiner that agrees with every claim, and matches some of them with its own."""
    return lambda turn: {
        "responses": [
            {"claim": name, "stance": "agree", "reason": "Yes.", "same_as": same_as.get(name)}
            for name in turn.choices["claim"]
        ]
    }


NIT = claim("Rename it", severity="minor")
LOSS = claim("Loses money", severity="blocker")


def test_a_doubtful_match_merges_nothing():
    script = {A: says(LOSS), B: says(NIT), "cross": matching()}
    review, _ = run(script | {"part-1/cross/b": responds("unsure", same_as="C2")})
    assert [each.title for each in review.claims] == ["Loses money", "Rename it"]


@pytest.mark.parametrize(("answer", "count"), [(matching(), 2), (matching(C1="C2"), 1)])
def test_claims_on_different_lines_merge_only_if_both_authors_say_so(answer, count):
    far = claim("A name", PROOF, "minor", "shop/refunds.py")
    review, _ = run({A: says(LOSS), B: says(far), "part-1/cross/b": matching(C2="C1"), "cross": answer})
    assert len(review.claims) == count
    assert (review.claims[-1].title, review.claims[-1].line) == ("Loses money", 12)
    assert (review.claims[-1].severity, review.verdict) == ("blocker", "fail")
    assert "A name" in render(review, "text")


@pytest.mark.parametrize(("answer", "authors"), [(matching(), [1, 1, 1]), (matching(C1="C2"), [2, 1])])
def test_two_claims_of_one_seat_never_merge_through_a_third(answer, authors):
    script = {A: says(claim("Broad")), B: says(claim("First bug"), claim("Second bug"))}
    rest = matching(C2="C1", C3="C1")
    review, _ = run(script | {"part-1/cross/a": rest, "part-1/cross/b": answer})
    assert [len(each.raised_by) for each in review.claims] == authors
    assert review.claims[-1].title == "Second bug"
    assert all(claim.was_examined for claim in review.claims)


def test_correcting_a_quote_cannot_lower_a_claim():
    script = {A: says(claim(quote="misquoted", severity="blocker")), "cross": responds("unsure")}
    review, _ = run(script | {f"{A}/quotes": says(claim(**TO_MINOR))})
    assert (review.claims[0].severity, review.verdict) == ("blocker", "fail")


def test_a_seat_that_drops_its_claims_and_still_asks_for_changes_prevents_a_pass():
    still = {"verdict": "request_changes", "claims": []}
    assert run({A: says(claim(quote="misquoted")), f"{A}/quotes": still})[0].verdict == "incomplete"


TWINS = {A: says(claim("Cent lost")), B: says(claim("Float truncates", severity="blocker"))}
SAME = {"cross": responds("agree"), "part-1/cross/b": responds("agree", same_as="C2")}


def test_claims_merge_by_same_as_and_never_by_nearness():
    assert len(run(TWINS | {"cross": responds("agree")})[0].claims) == 2
    review, floor = run(TWINS | SAME)
    (found,) = review.claims
    assert (found.status, found.severity, found.raised_by) == ("independent", "blocker", ("a", "b"))
    assert (found.id, found.title) == ("C1", "Float truncates")
    assert [each.stance for each in found.positions] == ["claim", "claim", "agree"]
    assert list(floor.turns) == [A, B, "part-1/cross/b"]


def test_claims_on_the_same_lines_that_are_not_matched_are_both_examined():
    review, floor = run(TWINS | {"cross": responds("agree", PROOF)})
    asked = {key: turn.choices["claim"] for key, turn in floor.turns.items() if turn.kind == "cross"}
    assert asked == {"part-1/cross/b": ["C1"], "part-1/cross/a": ["C2"]}
    assert ([each.status for each in review.claims], review.rounds) == (["confirmed"] * 2, 1)


def test_a_seat_that_denies_a_claim_is_not_made_its_author():
    script = {"part-1/cross/b": responds("dispute", same_as="C2"), "cross": responds("agree", same_as="C1")}
    review, _ = run(TWINS | script | {"defence": responds("maintain")})
    assert [each.status for each in review.claims] == ["contested", "unchallenged"]


@pytest.mark.parametrize(("stance", "status"), [("maintain", "contested"), ("withdraw", "withdrawn")])
def test_a_shared_claim_is_withdrawn_only_by_all_its_authors(stance, status):
    script = {
        "part-1/cross/c": responds("dispute", PROOF),
        "part-1/defence/a": responds("withdraw"),
        "part-1/defence/b": responds(stance),
    }
    assert [each.status for each in run(TWINS | SAME | script, seats="abc")[0].claims] == [status]


def test_responses_to_unknown_claims_are_ignored_and_missing_ones_are_reported():
    stray = {"responses": [{"claim": "C9", "stance": "dispute", "reason": "No."}]}
    review, _ = run({A: says(claim()), B: {"verdict": "request_changes", "claims": []}, "cross": stray})
    assert (review.claims[0].status, review.conduct.responses) == ("unchallenged", 0)
    assert review.warnings == (
        "Seat b asked for changes but made no claim.",
        "Seat b gave no response on C1 in cross-examination.",
    )


def test_responses_repeated_word_for_word_are_counted():
    script = {A: says(claim(), claim("Two", PROOF)), "cross": responds("agree", reason="Looks right.")}
    conduct = run(script)[0].conduct
    assert (conduct.responses, conduct.repeated, conduct.bare_agreements) == (2, 1, 2)


def test_seats_see_nothing_of_each_other_while_sealed_and_no_names_afterwards():
    script = {
        "part-1/review/alpha": says(claim("Alef", "misquoted")),
        "part-1/review/alpha/quotes": says(claim("Alef")),
        "part-1/review/omega": says(claim("Tav", PROOF)),
        "cross": responds("dispute", "not there"),
        "defence": responds("maintain"),
    }
    _, floor = run(script, seats=("alpha", "omega"))
    assert len(floor.sealed_keys) == 3
    assert len(floor.turns) == 7
    assert len({turn.system for turn in floor.turns.values()}) == 1
    assert len({floor.turns[key].material for key in floor.sealed_keys}) == 1
    for key, turn in floor.turns.items():
        sent = turn.system + turn.material + turn.task
        assert not re.search("alpha|omega|Trust me", sent)
        assert ({"alpha": "Tav", "omega": "Alef"}[turn.seat] in sent) == ("cross" in key)
    assert "quote absent" in floor.turns["part-1/defence/alpha"].task
    assert "quote found at shop/views.py:12" in floor.turns["part-1/cross/omega"].task
    assert [(each.verdict, each.claims, each.sealed) for each in floor.partials] == [("waiting", (), ())]


def test_each_examiner_gets_the_claims_in_its_own_repeatable_order():
    script = {A: says(*(claim(f"Fault {n}") for n in range(8))), "cross": responds("unsure")}
    first, again = (run(script, seats="abc")[1].turns for _ in range(2))
    assert first == again
    assert first["part-1/cross/b"].choices["claim"] != first["part-1/cross/c"].choices["claim"]


@pytest.mark.parametrize(
    ("repair", "statuses", "dropped", "verdict"),
    [
        (says(claim("Slip")), ["unchallenged"] * 2, [], "fail"),
        (says(claim("Retitled")), ["unchallenged"] * 2, [], "fail"),
        (says(), ["unchallenged"], ["Slip"], "pass"),
        (says(claim("Kept", PROOF, "minor")), ["unchallenged"], ["Slip"], "pass"),
        (says(claim("Slip", "still wrong")), ["unchallenged", "unsupported"], [], "incomplete"),
        (None, ["unchallenged", "unsupported"], [], "incomplete"),
    ],
)
def test_an_absent_quote_gets_one_repair_turn_that_cannot_lose_found_claims(
    repair, statuses, dropped, verdict
):
    first = says(claim("Kept", PROOF, "minor"), claim("Slip", "return int(dollars * 100)"))
    review, floor = run({A: first, f"{A}/quotes": repair, "cross": responds("unsure")})
    assert [each.status for each in review.claims] == statuses
    assert ([each.title for each in review.dropped], review.verdict) == (dropped, verdict)
    assert "Kept" not in floor.turns[f"{A}/quotes"].task
    assert len(floor.turns["part-1/cross/b"].choices["claim"]) == statuses.count("unchallenged")


@pytest.mark.parametrize(
    ("rule", "status"), [("Count in cents.", "unchallenged"), ("No floats.", "unsupported")]
)
def test_a_claim_that_a_rule_is_broken_must_quote_one_that_exists(rule, status):
    rules = ContextItem(kind="rule", file="AGENTS.md", first=1, last=1, text="- Count in cents.")
    said = says(claim() | {"rule": rule})
    review, _ = run(
        {A: said, f"{A}/quotes": said, "cross": responds("unsure")}, context=Context(items=[rules])
    )
    assert [each.status for each in review.claims] == [status]


def test_only_quotes_that_the_subject_lacks_are_sought_in_the_repository():
    place = Place(file="shop/auth.py", line=7, end_line=7, within="repository", excerpt="def check():")
    subject = SUBJECT.model_copy(update={"snapshot": Snapshot(root="/project", tree="abc")})
    script = {A: says(claim(), claim("Far", "def check():")), "cross": responds("agree", "")}
    review, floor = run(script, lambda _: Places(places=(place,)), subject=subject)
    assert [[quote.text for quote in each.quotes] for each in floor.queries.values()] == [["def check():"]]
    assert review.claims[0].place == place


def test_a_joiner_in_a_quote_is_neither_a_changed_token_nor_evidence():
    joined = BUG.replace("dollars", "dol\u200dlars")
    review, _ = run({A: says(claim(quote=joined)), "cross": responds("agree", BUG)})
    assert (review.claims[0].line, review.conduct.echoes) == (12, 1)


@pytest.mark.parametrize(
    ("rounds", "defence", "held"), [(0, None, 0), (1, None, 1), (2, OTHER, 2), (6, PROOF, 2), (6, OTHER, 3)]
)
def test_rounds_end_at_the_cap_or_when_nothing_moves(rounds, defence, held):
    script = {A: says(claim()), "cross": responds("dispute", PROOF), "defence": responds("maintain", defence)}
    review, floor = run(script, rounds=rounds)
    assert (review.rounds, len(floor.turns)) == (held, 2 + held)


@pytest.mark.parametrize(
    ("defence", "status"), [(responds("maintain", OTHER), "unchallenged"), (responds("revise"), "contested")]
)
def test_an_examiner_can_give_up_a_dispute_only_on_evidence(defence, status):
    script = {"cross": responds("dispute", PROOF), "defence": defence, "part-1/cross-2/b": responds("agree")}
    review, _ = run({A: says(claim()), **script}, rounds=4)
    assert (review.claims[0].status, review.rounds) == (status, 3)


@pytest.mark.parametrize(
    ("result", "verdict"), [("passed", "pass"), ("failed", "fail"), ("could_not_run", "incomplete")]
)
def test_seats_are_told_of_a_check_and_it_counts_even_with_fail_on_never(result, verdict):
    check = CheckResult(
        name="tests", result=result, detail="", output="x" * 9000 + "1998 != 1999", time="noon"
    )
    review, floor = run({}, lambda _: check, checks=("tests",), fail_on="never")
    assert (review.verdict, review.checks) == (verdict, (check,))
    assert f"`tests` {result.replace('_', ' ')}" in floor.turns[A].material
    assert ("1998 != 1999" in floor.turns[A].material) == (result == "failed")


def test_a_missing_seat_or_an_unread_file_is_never_a_pass():
    review, _ = run({B: None}, fail_on="never")
    assert (review.verdict, [each.verdict for each in review.sealed]) == ("incomplete", ["approve", None])
    coverage = run({"review": None})[0].coverage
    assert (coverage.read, len(coverage.skipped)) == ((), 2)
    skipping = SUBJECT.model_copy(update={"skipped": (Skipped(file="big.py", reason="too long"),)})
    assert run({}, subject=skipping)[0].verdict == "incomplete"


def test_models_too_small_to_trust_give_no_verdict():
    review, _ = run({A: says(claim()), "cross": responds("agree", PROOF)}, seat={"too_small_to_trust": True})
    assert (review.verdict, review.complete) == ("incomplete", False)
    assert "too small to trust" in review.notice


def test_a_change_with_no_text_has_nothing_to_review():
    diff = "diff --git a/a.png b/a.png\nindex 1..2 100644\nBinary files a/a.png and b/a.png differ\n"
    review, floor = run({}, subject=subject_from_diff(diff, title="picture"))
    assert (review.verdict, review.exit_code, floor.turns) == ("nothing_to_review", 0, {})


def test_a_shared_lab_and_masked_secrets_are_reported():
    review, _ = run({}, subject=SUBJECT.model_copy(update={"masked": 2}), seat={"lab": "acme"})
    assert "a and b come from the same lab (acme)" in review.warnings[0]
    assert "2 secrets were masked" in review.warnings[1]


def test_one_seat_plays_devils_advocate_and_all_get_the_focus():
    subject = subject_from_documents([Document(path="adr.md", text="We choose queues.\n")], title="adr")
    _, floor = run({}, subject=subject, rubric="architecture", focus="cost of {{claims}}")
    assert ["devil's advocate" in floor.turns[key].task for key in (A, B)] == [False, True]
    assert "cost of {{claims}}" in floor.turns[A].system


@pytest.mark.parametrize("context", [2000, 4000, 8000])
def test_a_split_change_fits_small_seats_and_its_duplicates_merge(context):
    said = says(claim(quote="value_3_150 = compute(150)", file="m3.py"))
    script = {"review": lambda turn: said if turn.seat == "a" else says(), "cross": responds("unsure")}
    review, floor = run(script, subject=long_change(4, 150), seat={"context_tokens": context})
    assert [(each.file, each.line, len(each.positions)) for each in review.claims] == [("m3.py", 150, 2)]
    assert list(floor.turns)[-1] == f"part-{review.coverage.parts}/cross/b"
    assert "no seat saw it whole" in review.warnings[0]
    for turn in floor.turns.values():
        assert estimate_tokens(turn.system + turn.material + turn.task) + turn.max_output_tokens <= context
    sent = "".join(turn.material for turn in floor.turns.values() if turn.seat == "a")
    assert len(set(re.findall(r"\+value_\d+_\d+ ", sent))) == 600


def test_text_that_recurs_in_a_split_file_is_placed_where_the_seat_saw_it():
    text = "".join(f"Step {n} of the rollout.\n\nRestart the server.\n\n" for n in range(300))
    subject = subject_from_documents([Document(path="plan.md", text=text)], title="plan")
    script = {"part-2/review/a": says(claim(quote="Restart the server.", file="plan.md"))}
    _, floor = run(script | {"cross": responds("unsure")}, subject=subject, seat={"context_tokens": 4000})
    assert list(floor.turns)[-1] == "part-2/cross/b"


def test_a_subject_that_the_panel_cannot_read_is_refused_with_the_fix():
    with pytest.raises(DemurError, match=r"seat [ab] holds 1,000 tokens.*context_tokens"):
        make_plan(brief_for(seat={"context_tokens": 1000}))
    with pytest.raises(DemurError, match=r"limit is 200.*fewer files"):
        make_plan(brief_for(subject=long_change(50, 300), seat={"context_tokens": 2000}))


def test_the_estimate_bounds_the_calls_and_leaves_an_unknown_price_unknown():
    made = estimate(brief_for(), lambda seat, sent, got: (sent + got) / 1e6 if seat == "a" else None)
    turn = run({})[1].turns[A]
    assert (made.fewest_calls, made.most_calls) == (2, 6)
    assert made.seats[0].input_tokens == estimate_tokens(turn.system + turn.material + turn.task)
    assert 0 < made.seats[0].cost < made.seats[0].most_cost
    assert (made.seats[1].cost, made.seats[1].most_cost) == (None, None)


def test_later_rounds_carry_the_claims_code_and_not_the_whole_of_a_large_subject():
    said = says(claim(quote="value_1_200 = compute(200)", file="m1.py"))
    script = {
        A: said,
        "cross": responds("dispute", "value_2_30 = compute(30)"),
        "defence": responds("maintain"),
    }
    _, floor = run(script, subject=long_change(3, 400))
    first, cross, defence = (floor.turns[key] for key in (A, "part-1/cross/b", "part-1/defence/a"))
    for turn in (cross, defence):
        assert all(f"+value_1_{line} = " in turn.material for line in (195, 200, 205))
        assert "value_0_" not in turn.material + turn.task
        assert len(turn.material + turn.task) < 0.2 * len(first.material)
    assert "+value_2_31 = " in defence.material


@pytest.mark.parametrize("seats", ["a", "ab", "abc"])
def test_only_the_last_seat_is_told_the_task_while_sealed(seats):
    _, floor = run({}, seats=seats, context=Context(task="Round down, on purpose."))
    sent = {turn.seat: turn.system + turn.material + turn.task for turn in floor.turns.values()}
    assert [seat for seat in seats if "Round down" in sent[seat]] == [seats[-1]]


def test_every_examiner_is_told_the_task():
    script = {B: says(claim()), "cross": responds("unsure")}
    _, floor = run(script, context=Context(task="Round down, on purpose."))
    assert "Round down" in floor.turns["part-1/cross/a"].material


def suggests(*points):
    return says() | {"suggestions": list(points)}


def suggestion(title, quote=BUG, file="shop/views.py"):
    return {"title": title, "file": file, "line": 999, "quote": quote, "reason": f"Why: {title}"}


def test_a_suggestion_is_located_and_reported_but_never_fails_a_review():
    script = {A: suggests(suggestion("Add a test"), suggestion("Invented", "no such text"))}
    review, floor = run(script, fail_on="minor")
    assert [(point.title, point.line) for point in review.suggestions] == [("Add a test", 12)]
    assert (review.verdict, review.claims, list(floor.turns)) == ("pass", (), [A, B])
    assert "Add a test" in render(review, "text").partition("Suggestions")[2]


def test_a_suggestion_is_never_shown_to_an_examiner():
    script = {A: says(claim()) | {"suggestions": [suggestion("Add a test")]}, "cross": responds("unsure")}
    review, floor = run(script)
    assert len(review.suggestions) == 1
    assert not any("Add a test" in turn.material + turn.task for turn in floor.turns.values())


def test_suggestions_merge_across_seats_on_the_same_lines_and_come_first():
    own = [suggestion("Elsewhere", OTHER, "shop/refunds.py"), suggestion("Test it"), suggestion("Rename it")]
    review, _ = run({A: suggests(*own), B: suggests(suggestion("Add a test"))})
    assert [point.raised_by for point in review.suggestions] == [("a", "b"), ("a",), ("a",)]
    assert [point.title for point in review.suggestions[1:]] == ["Elsewhere", "Rename it"]


def test_a_suggestion_on_the_lines_of_another_seats_finding_is_left_out():
    elsewhere = suggestion("Elsewhere", OTHER, "shop/refunds.py")
    script = {A: says(claim()), B: suggests(suggestion("Round it"), elsewhere), "cross": responds("unsure")}
    assert [point.title for point in run(script)[0].suggestions] == ["Elsewhere"]


def test_suggestions_are_capped_and_each_seat_keeps_its_best():
    def many(file):
        lines = range(1, 3 * MOST_SUGGESTIONS)
        quotes = (f"value_{file}_{line} = compute({line})" for line in lines)
        return suggests(*(suggestion(quote, quote, f"m{file}.py") for quote in quotes))

    review, _ = run({A: many(0), B: many(1)}, subject=long_change(2, 50))
    best = range(1, MOST_SUGGESTIONS // 2 + 1)
    assert [(point.file, point.line) for point in review.suggestions] == [
        (file, line) for line in best for file in ("m0.py", "m1.py")
    ]


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [
        ({}, "pass"),
        ({"code": "edited"}, "fail"),
        ({"severity": "minor"}, "fail"),
        ({"title": "Other"}, "fail"),
    ],
)
def test_a_dismissal_in_the_brief_of_a_case_that_format_1_left_open_still_applies(changed, verdict):
    script = {A: says(claim()), "cross": responds("unsure")}
    (found,) = run(script)[0].claims
    stored = {"case": "old", "first": "old/C1", "title": found.title, "severity": "major", "code": "same"}
    stored |= {"now": found.place, "mark": {"id": "C1", "mark": "dismissed"}}
    review, floor = run(script, earlier={"case": "old", "findings": [stored | changed]})
    dismissed = [claim.first for claim in review.dismissed]
    expected = (["old/C1"], 2) if verdict == "pass" else ([], 3)
    assert (review.verdict, dismissed, len(floor.turns)) == (verdict, *expected)
