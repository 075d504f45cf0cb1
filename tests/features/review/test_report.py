import shlex

import pytest
from support.any_report import render
from support.outcomes import CASE, busy, claim, pending, position, review, saying

from demur.cases.outcome import Failure, Usage
from demur.errors import DemurError
from demur.features.review.protocol.outcome import Coverage
from demur.subjects.text.subject import Skipped


def words(value, **options):
    return " ".join(render(value, "text", **options).split())


def test_the_report_runs_from_the_notice_and_the_verdict_to_the_cost():
    text = words(busy().model_copy(update={"notice": "Too small to trust."}), everything=True)
    order = ["Too small", "FAIL: 1 finding and 1 disagreement", "C2 blocker", "C1 minor", "Disagreements"]
    order += [
        "Set aside",
        "tests failed",
        "a and b read 1 file",
        "request changes",
        "Cross-examination",
        f"Case {CASE}",
    ]
    assert sorted(order, key=text.index) == order
    assert text.startswith("Too small")


def test_a_finding_shows_its_place_and_its_numbered_code():
    text = words(busy())
    assert "src/auth/throttle.py:99 99 │ if attempts" in text
    assert "Raised by a; confirmed by b." in text
    assert "100 │ raise" in text
    assert "throttle.py:99 (removed line" in text


def test_a_disagreement_shows_both_sides_with_their_evidence():
    held, against = words(busy(), width=80).split(" For ")[1].split(" Against ")
    assert "The reset job does not. a quoted text that was not found: │ reset()" in held
    assert "holds the lock. src/auth/store.py:12 (outside the change) 12 │ with" in against


def test_the_closing_commands_say_that_a_plain_fix_skips_disputed_findings():
    agreed, disputed = claim("C1"), claim("C2", "contested", responses=[position("b", "dispute", "No.")])
    both = words(review("fail", claims=(agreed, disputed), fix_with=()))
    assert f"demur mark {CASE} C2 dismissed" in both
    assert both.endswith("fix the findings that are not disputed: demur fix")
    assert words(review("fail", claims=(agreed,), fix_with=())).endswith("fix the rest: demur fix")
    assert words(review("fail", claims=(disputed,), fix_with=())).endswith("demur fix --finding C2")


def test_a_dispute_about_severity_shows_both_severities():
    dispute = position("b", "dispute", "Rare.", severity="minor", severity_only=True)
    lowered = claim(responses=[dispute]).model_copy(update={"severity": "minor"})
    assert "a rated it major. b disputes only the severity (minor): Rare." in words(review(claims=(lowered,)))


def test_claims_set_aside_are_counted_until_everything_is_asked_for():
    folded, opened = words(busy(), flags=" --store 'a b'"), words(busy(), everything=True)
    assert "1 withdrawn, 1 unsupported, 1 dropped" in folded
    assert f"demur show {CASE} --all --store 'a b'" in folded
    assert "--all" not in opened
    for title in ("Given up", "Made up", "Let go"):
        assert title in opened
        assert title not in folded


def test_a_pass_says_that_it_has_no_findings_and_what_was_read():
    text = words(review())
    assert text.startswith("PASS: no findings")
    assert "a and b read 1 file." in text
    assert "src/auth/throttle.py" in words(review(), everything=True)
    assert not any(word in text + words(busy()) for word in ("correct", "verified", "resume"))


def test_a_pass_with_nothing_to_read_does_not_say_that_seats_looked():
    text = words(review(coverage=Coverage(parts=0)))
    assert text.startswith("PASS: the change has no text to read")
    assert "No seat was asked." in text
    assert "a and b" not in text


def test_a_pass_owns_up_to_findings_that_do_not_fail_it():
    assert "no findings at or above major" in words(review(claims=(claim(severity="minor"),)))
    assert words(review(claims=(claim(),), fail_on="never")).startswith(
        "PASS: 1 finding, but --fail-on is never"
    )


@pytest.mark.parametrize("verdict", ["fail", "incomplete"])
def test_failures_and_unread_files_are_never_lost_in_a_fold(verdict):
    skipped = [Skipped(file=f"{n}.png", reason="binary", harmless=True) for n in range(30)]
    skipped += [Skipped(file=f"big{n}.py", reason="too large") for n in range(10)]
    failure = Failure(turn="review/b", seat="b", cause="timeout", reason="timed out")
    text = words(review(verdict, complete=False, failures=(failure,), coverage=Coverage(skipped=skipped)))
    for part in (
        "1 failed call and 10 unread files",
        "b: timed out",
        "big0.py: too large",
        "2 more not read",
    ):
        assert part in text
    assert "0.png" not in text


def test_the_debate_says_what_it_changed_and_cost():
    text = words(busy().model_copy(update={"theater": True}), everything=True)
    assert "- Confirmed: C2 - Withdrawn: C4" in text
    assert "No seat quoted evidence while checking the findings" in text
    assert "The debate took 3 calls, 0 tokens in and 0 out, cost $0.75." in text


@pytest.mark.parametrize(("cost", "shown"), [(None, "unknown"), (0, "$0.00"), (1e-6, "under $0.0001")])
def test_an_unknown_or_tiny_cost_is_not_free(cost, shown):
    assert f"0 out, cost {shown}. " in words(review(usage=Usage(calls=1, cost=cost)))


def test_a_waiting_case_gives_commands_that_a_shell_reads_back_at_any_width():
    waiting = (pending("it's me", "1/review"), pending("it's me", "2/review"), pending("b", "1/review/b"))
    text = render(review("waiting", closed=False, waiting=waiting), "text", width=20, flags=" --store s")
    assert [shlex.split(line)[3:] for line in text.splitlines() if "demur answer" in line] == [
        ["--seat", "it's me", "--turn", "1/review", "FILE", "--store", "s"],
        ["--seat", "it's me", "--turn", "2/review", "FILE", "--store", "s"],
        ["--seat", "b", "FILE", "--store", "s"],
    ]
    assert "resume" not in text


def test_an_open_case_says_how_to_resume():
    assert f"demur resume {CASE}" in words(review("incomplete", closed=False, complete=False))


def test_a_transcript_and_an_estimate_are_reported_too():
    _, transcript, estimate = saying("hello")
    assert "Prompt │ hello Reply │ hello" in words(transcript)
    assert "1 to 3 calls, and one more for each unusable reply. Estimated cost: unknown" in words(estimate)


def test_an_unknown_format_names_the_known_ones():
    with pytest.raises(DemurError, match="text, markdown, json"):
        render(review(), "pdf")
