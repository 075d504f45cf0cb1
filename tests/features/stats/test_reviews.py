"""The figures for seats and pairs, from stored reviews. tests/cli/test_stats.py holds a real one."""

from pathlib import Path

import pytest
from support.branch import ADMIN_FIX, CONFIRMS, RAISES, SHOP_FIX, start
from support.command_line import demur as command
from support.records import asked, case_of
from support.seats import every

import demur
from demur.cases.store.entries import Answered, Closed, Failed
from demur.cases.store.store import Store
from demur.features.review.protocol.outcome import Claim, Opinion, Position, Review
from demur.seats.seat import Answer

MODELS = {"a": "alpha", "b": "beta"}


@pytest.fixture
def store():
    return Store.locate(Path.cwd(), None)


def says(seat, stance, number=1, evidence="none", **fields):
    return Position(seat=seat, round=number, stance=stance, reason="So.", evidence=evidence, **fields)


def raised(name, authors, status, *positions, **fields):
    sealed = [Position(seat=each, round=0, stance="claim", reason=f"Fault {name}.") for each in authors]
    usual = {"title": "Fault", "severity": "major", "file": "x.py", "line": 1, "quote": name, "reason": name}
    return Claim(
        id=name, status=status, raised_by=[*authors], positions=[*sealed, *positions], **usual | fields
    )


def store_review(store, *claims, models=MODELS, costs=None, lent=None, failed=()):
    """A closed review in which each seat made one call, of $0.10 unless `costs` says otherwise."""
    entries, sealed = [], []
    for seat, model in models.items():
        own = [{"reason": f"Fault {each.id}."} for each in claims if seat in each.raised_by]
        answer = Answer(text="", cost=(costs or {}).get(seat, 0.1))
        lender = (lent or {}).get(seat)
        entries += [
            asked(seat, material=""),
            Failed(turn=seat, seat=seat, cause="timeout", reason="No answer.")
            if seat in failed
            else Answered(turn=seat, seat=seat, answer=answer, reply={"claims": own}, borrowed_from=lender),
        ]
        verdict = None if seat in failed else "request_changes" if own else "approve"
        sealed.append(Opinion(seat=seat, model=model, verdict=verdict))
    review = Review(verdict="fail", complete=True, closed=True, claims=claims, sealed=sealed)
    return case_of(store, *entries, Closed(outcome=review.model_dump(mode="json")))


def figures():
    found = demur.stats().reviews
    return {"all": found.total} | {x.seat: x for x in found.by_seat} | {x.pair: x for x in found.by_pair}


def parts(ratio):
    return ratio.count, ratio.of


def test_findings_are_counted_by_who_raised_them_and_what_became_of_them(store):
    case = store_review(
        store,
        raised("C1", "ab", "independent"),
        raised("C2", "a", "confirmed"),
        raised("C3", "a", "unchallenged"),
        raised("C4", "a", "withdrawn"),
        raised("C5", "b", "contested"),
        raised("C6", "b", "unsupported"),
    )
    demur.mark(case, "C2", "dismissed")
    demur.mark(case, "C5", "fixed")
    found = figures()
    a, b, pair = found["alpha"], found["beta"], found["alpha", "beta"]
    assert (a.findings, parts(a.alone), a.useful, a.dismissed, a.withdrawn) == (3, (2, 3), 1, 1, 1)
    assert (b.findings, parts(b.alone), b.useful, b.fixed, b.unsupported) == (2, (1, 2), 2, 1, 1)
    assert (pair.only, pair.both, pair.findings, pair.cost) == ((2, 1), 1, 4, 0.2)
    assert [each.cost_per_useful for each in (a, b, pair)] == [0.1, 0.05, 0.1]


def test_a_seat_that_nobody_else_read_with_raised_nothing_alone(store):
    store_review(store, raised("C1", "a", "unchallenged"), models={"a": "alpha"})
    store_review(store, raised("C1", "a", "unchallenged"), failed="b")
    found = figures()
    assert (found["alpha"].findings, parts(found["alpha"].alone)) == (2, (0, 0))
    assert (parts(found["beta"].approvals_over_findings), found["beta"].cost) == ((0, 0), None)


def test_concessions_rubber_stamps_and_theater_go_to_the_seat_that_made_them(store):
    dispute = says("b", "dispute")
    store_review(
        store,
        raised("C1", "a", "withdrawn", says("b", "dispute", 1, "found"), says("a", "withdraw", 2)),
        raised("C2", "a", "contested", dispute, says("a", "withdraw", 2, capitulation=True)),
        raised("C3", "a", "contested", dispute, says("b", "agree", 3, capitulation=True)),
        raised("C4", "a", "unchallenged", says("b", "agree", 1, "echo")),
        raised("C5", "a", "confirmed", says("b", "agree", 1, "found")),
    )
    store_review(store, raised("C1", "ab", "independent", says("a", "agree"), says("b", "agree")))
    store_review(store, raised("C1", "a", "confirmed", severity="minor"))
    found = figures()
    a, b = found["alpha"], found["beta"]
    assert [(x.concessions_with_evidence, x.concessions_without_evidence) for x in (a, b)] == [(1, 1), (0, 1)]
    assert [parts(x.bare_agreements) for x in (a, b)] == [(0, 0), (1, 2)]
    assert [parts(x.approvals_over_findings) for x in (a, b)] == [(0, 1), (1, 2)]
    assert [parts(x.theater) for x in (a, b, found["alpha", "beta"])] == [(2, 2), (1, 2), (1, 2)]


def test_seats_go_by_model_and_two_on_one_model_are_still_a_pair(store):
    store_review(store, raised("C1", "x", "confirmed"), models={"x": "alpha", "me": "external"})
    store_review(store, raised("C1", "b", "confirmed"), models={"a": "alpha", "b": "alpha"})
    found = figures()
    assert (found["alpha"].names, found["alpha"].cases, found["alpha"].calls) == (("a", "b", "x"), 2, 3)
    assert (found["alpha", "me"].only, found["alpha", "alpha"].only) == ((1, 0), (0, 1))


def test_a_finding_that_a_follow_up_repeats_is_one_under_its_latest_mark(store):
    first = store_review(store, raised("C1", "a", "confirmed"))
    second = store_review(store, raised("C2", "a", "confirmed", first=f"{first}/C1"))
    assert parts(figures()["beta"].approvals_over_findings) == (1, 1)
    demur.mark(second, "C2", "dismissed")
    assert parts(figures()["beta"].approvals_over_findings) == (0, 0)
    demur.mark(first, "C1", "fixed")
    a = figures()["alpha"]
    assert (a.findings, a.fixed, a.dismissed, a.cost_per_useful) == (1, 1, 0, 0.2)


def test_borrowed_work_counts_once_for_its_seat_and_once_for_each_pair(store):
    claim = raised("C1", "a", "confirmed")
    lender = store_review(store, claim)
    store_review(store, claim, models={"a": "alpha", "c": "gamma"}, lent={"a": lender})
    found = figures()
    assert (found["alpha"].findings, found["alpha"].calls, found["alpha"].cost) == (1, 1, 0.1)
    assert (found["all"].findings, found["all"].cost) == (1, 0.3)
    assert [found["alpha", other].cost_per_useful for other in ("beta", "gamma")] == [0.2, 0.2]


def test_an_unknown_cost_is_never_zero(store):
    store_review(store, raised("C1", "ab", "independent"), costs={"b": None})
    found = figures()
    assert [found[each].cost_per_useful for each in ("alpha", "beta", "all")] == [0.1, None, None]
    lines = [" ".join(line.split()) for line in command("stats").out.splitlines()]
    assert "b 0/1 (too few) unknown unknown" in lines
    assert "a+b 0/1 (too few) at least $0.10 at least $0.10" in lines


def test_the_tables_fit_80_columns_and_give_intervals_once_there_are_enough(store, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    models = {"a": "openrouter:some-vendor/a-very-long-name-of-a-model-2026-03-15\x1b[2J", "b": "beta"}
    store_review(
        store, *(raised(f"C{n}", "a", "unchallenged", says("b", "agree")) for n in range(20)), models=models
    )
    out = command("stats").out
    assert max(map(len, out.splitlines())) <= 80
    assert "b 20/20 100% (84%-100%) 1/1 (too few)" in [" ".join(line.split()) for line in out.splitlines()]
    assert "too few reviews" in " ".join(out.split())
    assert "\x1b" not in out


def test_a_large_store_is_read_once_yet_marks_and_damage_are_still_seen(store, home, monkeypatch):
    monkeypatch.setattr("demur.features.stats.closed.FEWEST_TO_CACHE", 2)
    marked, damaged, _ = (store_review(store, raised("C1", "a", "confirmed")) for _ in range(3))
    before = demur.stats()
    with monkeypatch.context() as patch:
        patch.delattr(Store, "read")
        assert demur.stats() == before
    demur.mark(marked, "C1", "fixed")
    record = store.folder(damaged) / "record.jsonl"
    record.write_bytes(record.read_bytes().replace(b"alpha", b"gamma"))
    after = demur.stats()
    assert (after.review_cases, after.reviews.total.fixed, after.reviews_left_out[0].case) == (2, 1, damaged)
    (cache,) = home.rglob("stats/*.json")
    cache.write_text('{"torn')
    assert demur.stats() == after


@pytest.mark.parametrize(("name", "pair", "keys"), [("codex", "claude+codex", 0), ("x" * 30, "A+B", 2)])
def test_rows_go_by_the_seats_names_or_else_each_section_has_the_key(store, monkeypatch, name, pair, keys):
    monkeypatch.setenv("COLUMNS", "80")
    store_review(store, raised("C1", ["claude"], "unchallenged"), models={"claude": "alpha", name: "beta"})
    out = command("stats").out
    assert (out.count(f"  {pair} "), out.count("Key: A is alpha (as claude); B is beta")) == (5, keys)
    assert max(map(len, out.splitlines())) <= 80


def test_a_finding_that_later_reviews_carry_counts_once_and_as_fixed_when_it_closes(repo, panel):
    def counts():
        apart = {"cases", "calls", "unpriced_calls"}
        return {name: tally.model_dump(exclude=apart) for name, tally in figures().items()}

    start(repo)
    panel.a.follow(RAISES)
    panel.b.follow(CONFIRMS)
    demur.review()
    first = counts()
    assert (first["all"]["findings"], first["b"]["bare_agreements"]["of"]) == (1, 1)

    panel.a.follow({})
    for files in (SHOP_FIX, {"notes.txt": "x\n"}):
        repo.commit(files)
        assert [claim.id for claim in demur.review().claims] == ["C1"]
    assert (counts(), figures()["all"].cases) == (first, 3)

    repo.commit(ADMIN_FIX)
    for seat in (panel.a, panel.b):
        seat.follow({"recheck": every("fixed", 'charge(fee, "EUR")')})
    assert demur.review().verdict == "pass"
    assert (counts()["all"], counts()["b"]) == (first["all"] | {"fixed": 1}, first["b"])
