from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path
from unittest.mock import patch

import pytest
from support.command_line import demur as command
from support.records import asked, case_of, opened

import demur
from demur.cases.store.entries import Closed
from demur.cases.store.store import Store
from demur.features.counter_read.protocol.outcome import CounterRead, Objection
from demur.reports.intervals import share
from demur.subjects.text.queries import Place
from demur.system.dates import first_day
from demur.text import percent

PLACE = Place(file="plan.md", line=1, end_line=1, excerpt="Ship it.")


@pytest.fixture
def store():
    return Store.locate(Path.cwd(), None)


def begun(store, *entries, day="2026-03-04"):
    case = store.new_case()
    with store.open(case) as record, patch("demur.cases.store.record.datetime") as clock:
        clock.now.return_value = datetime.fromisoformat(f"{day}T23:59:59Z")
        record.append(opened(case).model_copy(update={"protocol": "counter-read"}), *entries)
    return case


def read(store, *changed, reader="a", model=None, parked=(), day="2026-03-04"):
    """A closed counter-reading with one objection for each of `changed`."""
    words = {"point": "No backup.", "quote": "Ship it.", "place": PLACE, "if_right": "Data is lost."}
    outcome = CounterRead(
        verdict="closed",
        complete=True,
        closed=True,
        reader=reader,
        reader_model=model,
        parked=parked,
        objections=[
            Objection(id=f"O{n}", round=n, changed_outcome=each, **words) for n, each in enumerate(changed, 1)
        ],
    )
    return begun(store, asked(reader), Closed(outcome=outcome.model_dump(mode="json")), day=day)


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("count", "total", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611), (20, 20, 0.8389, 1)],
)
def test_the_interval_is_wilsons(count, total, low, high):
    found = share(count, total)
    assert (found.low, found.high) == (low, high)


def test_rounding_never_says_none_or_all_of_what_is_neither():
    assert [percent(each) for each in (0, 0.005, 0.5, 0.995, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]


def test_each_reader_has_a_yield_in_which_parked_points_play_no_part(store):
    read(store, True, False, parked=("PARKED one", "PARKED two"))
    read(store, True, True)
    read(store, reader="b", parked=("PARKED three",))
    ran, data = command("stats"), command("stats", "--format", "json")
    assert ran.code == 0
    assert {"a 2 4 3 2 75% 30%-95%", "b 1 0 0 1 - -", "all 3 4 3 3 75% 30%-95%"} <= set(rows(ran.out))
    assert [each["share"] for each in data.json["objection_yield"]["by_reader"]] == [
        {"value": 0.75, "low": 0.3006, "high": 0.9544},
        None,
    ]
    assert "PARKED" not in ran.out + data.out


def test_a_seat_name_that_passes_to_another_model_is_another_reader(store):
    read(store, True, model="old")
    read(store, False, False, model="new")
    found = demur.stats().objection_yield.by_reader
    assert [(each.label, each.changed, each.sent) for each in found] == [("a (new)", 0, 2), ("a (old)", 1, 1)]


def test_the_last_mark_corrects_the_yield(store):
    case = read(store, False, False)
    for name, word in [("O1", "changed"), ("O2", "changed"), ("O2", "unchanged")]:
        assert command("mark", case, name, word).code == 0
    total = demur.stats().objection_yield.total
    assert (total.sent, total.changed, total.marked) == (2, 1, 2)


def test_a_short_span_goes_by_week_and_a_long_one_by_month(store):
    for day in ("2026-01-05", "2026-01-04", "2025-12-29"):
        read(store, True, day=day)

    def periods():
        found = demur.stats().objection_yield
        return found.period, [(str(each.start), each.sent) for each in found.by_period]

    assert periods() == ("week", [("2025-12-29", 2), ("2026-01-05", 1)])
    read(store, False, day="2026-06-30")
    assert periods() == ("month", [("2025-12-01", 1), ("2026-01-01", 2), ("2026-06-01", 1)])
    assert "2026-06 1 1 0 0 0% 0%-79%" in rows(command("stats").out)


def test_since_keeps_its_own_day_and_drops_older_cases_whatever_their_state(store):
    begun(store, day="2026-02-01")
    read(store, False, day="2026-02-28")
    read(store, True, day="2026-03-01")
    found = command("stats", "--since", "2026-03", "--format", "json").json
    assert (found["since"], found["cases"], found["left_out"]) == ("2026-03-01", 1, [])
    assert found["objection_yield"]["total"]["changed"] == 1
    assert "case since 2026-03-02" in command("stats", "--since", "2026-03-02").out


def test_since_counts_back_from_today_in_utc():
    with patch("demur.system.dates.datetime", type("Clock", (datetime,), {})) as clock:
        clock.now = lambda zone: datetime(2026, 3, 15, tzinfo=UTC)
        assert [first_day(each).day for each in ("3d", "2W", " 1 week ago")] == [12, 1, 8]
    assert first_day(datetime(2026, 3, 2, 1, tzinfo=timezone(timedelta(hours=9)))) == date(2026, 3, 1)


@pytest.mark.parametrize("since", ["", "soon", "2026-13", "2026-02-30", "-3d", "99999999999w"])
def test_a_since_that_names_no_day_is_refused_with_examples(since):
    ran = command("stats", "--since", since)
    assert ran.code == 2
    assert "30d" in ran.err


def test_open_and_damaged_cases_are_named_and_the_rest_still_count(store):
    read(store, True)
    edited, blobless, wiped = (read(store, False) for _ in range(3))
    record = store.folder(edited) / "record.jsonl"
    # Of the same length, so the case's summary still calls it closed.
    record.write_bytes(record.read_bytes().replace(b'"changed_outcome": false', b'"changed_outcome":  true'))
    next((store.folder(blobless) / "blobs").iterdir()).unlink()
    (store.folder(wiped) / "record.jsonl").write_text("gone\n")
    (store.folder(wiped) / "head.json").unlink()
    expected = dict.fromkeys((edited, blobless, wiped), "damaged") | {
        begun(store): "interrupted",
        begun(store, asked("builder", later=True)): "waiting",
        begun(store, Closed(outcome={"verdict": "from the future"})): "unreadable",
    }
    review = case_of(store)

    found, ran = demur.stats(), command("stats")
    assert {each.case: each.why for each in found.left_out} == expected
    assert [(each.case, each.why) for each in found.reviews_left_out] == [(review, "interrupted")]
    assert f"{review} interrupted" in rows(ran.out)
    assert (found.cases, found.objection_yield.total.sent, ran.code) == (1, 1, 0)
    assert {f"{case} {why}" for case, why in expected.items()} <= set(rows(ran.out))


def test_many_open_cases_are_counted_and_hide_no_damaged_one(store):
    damaged = read(store, True)
    (store.folder(damaged) / "record.jsonl").write_text("")
    for _ in range(12):
        begun(store)
    out = command("stats").out
    assert "Left out: 13 cases" in out
    assert "the other 3" in out
    assert f"demur verify {damaged}" in out


def test_an_empty_store_says_what_to_run_and_is_not_created(store):
    assert "demur review" in command("stats").out
    assert demur.stats().objection_yield is None
    assert not store.root.exists()


def test_a_readers_name_stays_text_in_a_terminal_and_in_markdown(store):
    read(store, True, model="x|<b>\x1b[2J")
    assert "\x1b" not in command("stats").out
    assert command("stats", "--output", "yield.md").code == 0
    page = Path("yield.md").read_text()
    assert "x|<b>" not in page
    assert "| 1 | 1 | 1 | 0 |" in page
