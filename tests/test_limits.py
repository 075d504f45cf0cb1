"""Each limit holds at its number, is refused with a cause and a fix, and is the number that the docs give."""

import json
import re
import tracemalloc
from pathlib import Path

import pytest
from support.command_line import demur
from support.manual import TOP
from support.records import asked, case_of
from support.seats import claim, finds

import demur as library
from demur.cases.sizing import MOST_PARTS
from demur.cases.store import record as blobs
from demur.cases.store.store import Store
from demur.config.settings import MAX_SEATS
from demur.errors import DemurError
from demur.features.review.protocol.replies import MOST_CLAIMS, ReviewReply
from demur.seats.seat import MAX_REPLY_BYTES
from demur.subjects.text import intake
from demur.subjects.text.nesting import MAX_NESTING
from demur.system.files import MAX_FILE_BYTES

PAGE = TOP / "docs/reference.md"
PLAN = "Drop the old table, then copy its rows.\n"


@pytest.fixture
def case():
    return library.review(text=PLAN, seats=["external"], rounds=0).case


def test_the_docs_give_the_limits_that_the_code_keeps():
    section = PAGE.read_text().partition("\n## Limits\n")[2]
    rows = re.findall(r"^\| (.+?) \| ([\d,]+)( MB)?[^|]*\|", section, re.MULTILINE)
    assert {what: int(number.replace(",", "")) * (10**6 if mega else 1) for what, number, mega in rows} == {
        "a subject": intake.LIMIT,
        "a file, or standard input": MAX_FILE_BYTES,
        "parts of a subject": MOST_PARTS,
        "seats on a panel": MAX_SEATS,
        "a reply": MAX_REPLY_BYTES,
        "claims in a reply": MOST_CLAIMS,
        "an entry of a record": blobs.MAX_ENTRY_BYTES,
        "nesting": MAX_NESTING,
    }


@pytest.mark.integration
def test_a_file_or_a_subject_over_the_limit_opens_no_case():
    with Path("plan.md").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    ran = demur("review", "plan.md", "--seat", "external", "--rounds", 0)
    assert (ran.code, "50 MB" in ran.err) == (2, True)
    with pytest.raises(DemurError, match=r"over the limit of 50 MB\. Review fewer files"):
        library.review(text="x" * (intake.LIMIT + 1), seats=["external"], rounds=0)
    assert library.list_cases() == []


def test_standard_input_over_the_limit_is_refused():
    ran = demur("review", "-", "--seat", "external", stdin=b"x" * (MAX_FILE_BYTES + 1))
    assert (ran.code, "standard input is over 50 MB" in ran.err) == (2, True)


@pytest.mark.integration
def test_a_change_over_the_limit_is_refused_without_being_held_whole(repo):
    repo.commit({"a.py": "a = 1\n"})
    repo.write({f"data{number}.sql": f"{number:099}\n" * 400_000 for number in range(6)})
    tracemalloc.start()
    ran = demur("review", "--uncommitted", "--seat", "external", "--rounds", 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (ran.code, "over the limit of 50 MB" in ran.err, library.list_cases()) == (2, True, [])
    assert peak < 3 * intake.LIMIT


@pytest.mark.integration
@pytest.mark.parametrize("size", [12_000_000, MAX_FILE_BYTES + 200])
def test_a_large_utf16_file_is_read_or_counted_as_unread_and_never_as_binary(repo, size):
    # With a character that spans the end of the first 8,000 bytes.
    rows = "a" * 3998 + "\U0001f600\r\n" + f"{0:098}\r\n" * (size // 200)
    repo.commit({"load.sql": rows.encode("utf-16"), "old.sql": f"-- Moved.\r\n{rows}".encode("utf-16")})
    repo.git("mv", "old.sql", "new.sql")
    repo.write({"load.sql": f"{rows}DROP TABLE orders;\r\n".encode("utf-16")})
    repo.write({"film.mp4": b"\0\0\0\x18\x01\x02" * (size // 6)})
    review = library.review(uncommitted=True, seats=["external"], rounds=0)
    skipped = {each.file: each.harmless for each in review.coverage.skipped}
    if size < MAX_FILE_BYTES:
        assert (skipped, "DROP TABLE" in review.waiting[0].prompt) == ({"film.mp4": True}, True)
    else:
        assert (skipped, review.verdict) == ({"film.mp4": True, "load.sql": False}, "waiting")
        assert (
            library.answer(review.case, "external", finds() | {"verdict": "approve"}).verdict == "incomplete"
        )


def test_a_debate_names_its_own_limit_of_seats():
    with pytest.raises(DemurError, match="two to six seats, and this has 13"):
        library.debate("Which?", seats=["external"] * (MAX_SEATS + 1))


def test_a_panel_may_have_twelve_seats_and_no_more():
    assert len(library.review(text=PLAN, seats=["external"] * MAX_SEATS).waiting) == MAX_SEATS
    with pytest.raises(DemurError, match=r"13 seats are too many\. Name at most 12"):
        library.review(text=PLAN, seats=["external"] * (MAX_SEATS + 1))


def claims(count):
    return finds(*(claim("Drop the old table", "stdin", title=f"Fault {each}") for each in range(count)))


def nested(levels):
    return (
        '{"verdict": "approve", "claims": [], "more": ' + "[" * (levels - 1) + "1" + "]" * (levels - 1) + "}"
    )


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (" " * (MAX_REPLY_BYTES + 1), "over 4 MB. Give only the JSON object"),
        (claims(MOST_CLAIMS + 1), "501 are too many; give the 500 most serious"),
        (nested(MAX_NESTING + 1), "nested too deeply, over 100 levels"),
        (nested(500_000), "nested too deeply, over 100 levels"),
    ],
    ids=["size", "claims", "nesting", "endless nesting"],
)
def test_a_reply_over_a_limit_is_refused_and_the_case_still_waits(case, reply, problem):
    with pytest.raises(DemurError, match=problem):
        library.answer(case, "external", reply)
    assert library.show(case).verdict == "waiting"


@pytest.mark.integration
def test_a_reply_at_the_limits_is_taken_whole(case):
    reply = json.loads(nested(MAX_NESTING)) | claims(MOST_CLAIMS)
    assert len(library.answer(case, "external", reply).claims) == MOST_CLAIMS


def test_a_recorded_reply_may_have_any_number_of_claims():
    assert len(ReviewReply.model_validate(claims(MOST_CLAIMS + 1)).claims) == MOST_CLAIMS + 1


@pytest.mark.parametrize(
    "line",
    [
        "goal = " + "[" * 102 + "]" * 102,
        "goal = " + "{a = " * 100_000,
        "a." * 200_000 + "a = 1",
        "[" + '"a".' * 200_000 + "a]",
        "goal = {" + "a." * 200_000 + "a = 1}",
    ],
    ids=["lists", "tables", "dotted key", "header", "inline key"],
)
def test_a_config_that_nests_too_deeply_is_refused(line):
    Path("deep.toml").write_text(line)
    ran = demur("review", "-", "--config", "deep.toml", stdin=PLAN)
    assert ran.code == 2
    assert "too deep (over 100 levels) or too long to read. Remove it." in ran.err


@pytest.mark.parametrize("long", [{"material": "y" * 20_001}, {"reply_schema": {"enum": ["y" * 99] * 200}}])
def test_an_entry_over_the_limit_is_not_written_but_one_that_was_still_opens(monkeypatch, long):
    store = Store(Path("store"))
    stored = case_of(store, asked("a", material="x" * 20_001))
    monkeypatch.setattr(blobs, "MAX_ENTRY_BYTES", 20_000)
    with store.open(stored) as record:
        record.append(*(asked(seat, material=seat * 15_000) for seat in "bc"))
        record.flush()
        files = {path: path.stat().st_size for path in store.folder(stored).rglob("*")}
        with pytest.raises(DemurError, match=r"entry of the record would be over .* fewer or smaller files"):
            record.append(asked("d", material="b" * 15_000).model_copy(update=long))
    assert {path: path.stat().st_size for path in store.folder(stored).rglob("*")} == files
    assert [each.seat for each in store.read(stored)[1:]] == ["a", "b", "c"]
