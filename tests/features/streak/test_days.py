from datetime import UTC, datetime, timedelta
from itertools import combinations, groupby
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.features.streak.days import Entry, tally

DAY = timedelta(days=1)
START = datetime(2026, 3, 1, 12, tzinfo=UTC)
KINDS = {"+": "passed", "x": "failed", "?": "could_not_run", "!": "intervention"}
kinds = st.sampled_from(["passed"] * 12 + list(KINDS.values()))
# Each starts just before its clocks change: by an hour, by half of one, or at midnight.
places = st.sampled_from(
    [
        ("UTC", "2028-02-26"),
        ("Europe/Madrid", "2026-03-26"),
        ("America/Los_Angeles", "2026-10-29"),
        ("Australia/Lord_Howe", "2026-04-01"),
        ("America/Santiago", "2026-09-03"),
        ("America/Havana", "2026-10-29"),
        ("Pacific/Kiritimati", "2026-12-28"),
    ]
)


def naive(entries, now, zone):
    """Try every choice of entries to believe, then judge each day by itself."""
    today = now.astimezone(zone).date()
    dates = [each.time.astimezone(zone).date() for each in entries]
    believed = next(
        chosen
        for size in range(len(dates), -1, -1)
        for chosen in combinations(range(len(dates)), size)
        if (run := [*(dates[i] for i in chosen), today]) == sorted(run)
    )
    green = {dates[i] for i in believed if entries[i].kind == "passed"}
    spoilt = {
        next((dates[j] for j in believed if j >= i), today)
        for i, each in enumerate(entries)
        if each.kind != "passed"
    }
    last = today if today in green | spoilt else today - DAY
    marks = [last - back * DAY in green - spoilt for back in range(90)]
    return marks.index(False), max((len(list(run)) for good, run in groupby(marks) if good), default=0)


@settings(max_examples=200)
@given(places, st.lists(st.tuples(kinds, st.integers(0, 30 * 60)), max_size=30), st.integers(0, 50 * 60))
def test_with_true_clocks_the_streak_is_that_of_the_naive_model(place, steps, wait):
    zone, time, entries = ZoneInfo(place[0]), datetime.fromisoformat(f"{place[1]}T00:00Z"), []
    for kind, minutes in steps:
        time += timedelta(minutes=minutes)
        entries.append(Entry(kind, time))
    now = time + timedelta(minutes=wait)
    found = tally(entries, now, zone)
    assert (found.count, found.best, found.warnings) == (*naive(entries, now, zone), ())


@settings(max_examples=300)
@given(places, st.lists(st.tuples(kinds, st.sampled_from([0, 0, 0, -70, -25, -2, 2, 25, 70])), max_size=9))
def test_with_wrong_clocks_it_matches_the_model_and_never_outlasts_a_reset(place, steps):
    zone, start = ZoneInfo(place[0]), datetime.fromisoformat(f"{place[1]}T00:00Z")
    entries = [Entry(kind, start + timedelta(hours=22 * i + skew)) for i, (kind, skew) in enumerate(steps)]
    now = start + timedelta(hours=22 * len(steps))
    found = tally(entries, now, zone)
    assert (found.count, found.best) == naive(entries, now, zone)
    assert found.count <= [*(each.kind == "passed" for each in reversed(entries)), False].index(False)


@pytest.mark.parametrize(
    ("log", "today", "count", "reset"),
    [
        pytest.param("+1 +2 +3", 4, 3, None, id="today has no check yet"),
        pytest.param("+1 +2 +3", 5, 0, "unchecked", id="yesterday had none"),
        pytest.param("+1 x2 +2 +3", 3, 1, "red", id="a later pass does not mend a day"),
        pytest.param("+1 +2 !2", 2, 0, "intervention", id="an intervention resets at once"),
        pytest.param("+1 ?2 +2", 2, 0, "could_not_run", id="could not run is never green"),
        pytest.param("+1 +2 +4 +3 +5", 5, 2, "unchecked", id="a pass with the clock set back fills no gap"),
        pytest.param("+1 +2 +3 !0", 3, 0, "intervention", id="a backdated intervention still resets"),
        pytest.param("+1 +2 +3", 2, 2, None, id="a pass in the future adds nothing"),
        pytest.param("+1 +4 +2 +3 +5", 5, 1, "unchecked", id="nor does it when its day comes"),
        pytest.param("+1 x900 +2 +3 +4", 4, 2, "red", id="a red check in the future resets once"),
        pytest.param("+1 +2 +-20000 +3", 3, 3, None, id="one entry from the seventies spoils no other"),
    ],
)
def test_the_count_follows_the_rules(log, today, count, reset):
    entries = [Entry(KINDS[each[0]], START + int(each[1:]) * DAY) for each in log.split()]
    found = tally(entries, START + today * DAY, ZoneInfo("UTC"))
    assert (found.count, found.last_reset and found.last_reset.state) == (count, reset)


def test_the_date_that_samoa_skipped_is_not_a_missed_check():
    entries = [Entry("passed", datetime(2011, 12, day, 20, tzinfo=UTC)) for day in (28, 29, 30, 31)]
    assert tally(entries, entries[-1].time, ZoneInfo("Pacific/Apia")).count == 4
