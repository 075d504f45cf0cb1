import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.records import answered, asked, case_of

from demur.cases.store.entries import Closed, Sealed, Unsealed
from demur.cases.store.record import line_for
from demur.cases.store.store import Store
from demur.cases.store.verify import verify
from demur.errors import DemurError

WORDS = 'The "discount" is taken off twice\nwhen the cart is empty.'
ROUND = (Sealed(), asked("a"), asked("b"), answered("a", WORDS))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def case(store):
    cross = asked("b", "cross/b", kind="cross", task=WORDS)
    return case_of(store, *ROUND, answered("b", "Fine."), Unsealed(), cross, Closed(outcome={}))


def rewrite(store, case, change):
    path = store.folder(case) / "record.jsonl"
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))


def rehashed(line):
    fields = json.loads(line)
    return line_for(fields["n"], fields["entry"] | {"time": "earlier"}, fields["prev"])[0]


def test_a_whole_record_passes_even_with_a_bom_and_other_line_ends(store, case):
    result = verify(store, case)
    assert (result.ok, result.entries, result.closed, result.notes) == (True, 9, True, ())
    rewrite(store, case, lambda x: [b"\xef\xbb\xbf", b"".join(x).replace(b"\n", b"\r\n").rstrip()])
    assert verify(store, case) == result


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda x: [*x[:4], x[4].replace(b"twice", b"once"), *x[5:]], "entry 5 was edited"),
        (lambda x: [*x[:4], rehashed(x[4]), *x[5:]], "entry 6 does not follow"),
        (lambda x: [*x[:8], rehashed(x[8])], "entry 9 is not the one"),
        (lambda x: x[1:], "entry 1 was removed"),
        (lambda x: x[:4] + x[6:], "entries 5 to 6 were removed"),
        (lambda x: x[:4] + x[3:], "entry 4 was inserted"),
        (lambda x: [*x[:2], x[3], x[2], *x[4:]], "entry 3 was removed or moved"),
        (lambda x: [*x[:2], b"\xff\0[\n", *x[2:]], "entry 3 is not a line"),
        (lambda x: [b"[" * 100_000 + b"\n", *x], "entry 1 is not a line"),
        (lambda x: x[:-1], "cut off: entry 9"),
        (lambda x: [*x[:-1], x[-1][:40]], "cut off: entry 9"),
        (lambda x: [], "cut off: entry 1"),
    ],
)
def test_damage_is_named_by_entry_and_the_record_is_refused(store, case, change, problem):
    rewrite(store, case, change)
    result = verify(store, store.find(None))
    assert not result.ok
    assert problem in result.problems[0]
    with pytest.raises(DemurError, match="demur verify"):
        store.read(case)
    with pytest.raises(DemurError, match="demur verify"), store.open(case):
        pass


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_no_changed_byte_goes_unnoticed(store, case, data):
    path = store.folder(case) / "record.jsonl"
    whole = path.read_bytes()
    changed = bytearray(whole)
    changed[data.draw(st.integers(0, len(whole) - 2))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(changed)
    result = verify(store, case)
    path.write_bytes(whole)
    assert not result.ok


def test_text_after_the_last_entry_is_found(store, case):
    rewrite(store, case, lambda x: [*x, b"approved"])
    assert "after entry 9" in verify(store, case).problems[0]


def test_a_changed_or_missing_blob_is_found(store, case):
    [blob] = (store.folder(case) / "blobs").iterdir()
    blob.write_text("other")
    assert verify(store, case).problems[0] == f"entry 3 needs blobs/{blob.name}, which was changed."
    blob.unlink()
    with pytest.raises(DemurError, match=r"entry 3 .* missing.*demur verify"):
        store.read(case)


def test_a_record_under_another_id_is_found(store, case):
    store.folder(case).rename(store.folder(case).with_name("20200101-000000-0000"))
    assert "was moved" in verify(store, store.find(None)).problems[0]


def test_without_the_side_file_verify_says_what_it_cannot_tell(store, case):
    (store.folder(case) / "head.json").unlink()
    result = verify(store, case)
    assert result.ok
    assert "nothing shows that entry 9 was the last" in result.notes[0]
    rewrite(store, case, lambda x: x[:-1])
    result = verify(store, case)
    assert (result.ok, result.closed) == (False, False)
    assert "cannot tell which" in result.problems[0]


@pytest.mark.parametrize("field", ["system", "material", "task"])
@pytest.mark.parametrize("shown", [WORDS, json.dumps(WORDS), " ".join(WORDS.split())])
def test_one_seats_words_in_anothers_sealed_request_break_the_seal(store, field, shown):
    [problem] = verify(store, case_of(store, *ROUND, asked("c", **{field: f"Note: {shown}"}))).problems
    assert problem == "entry 6 breaks the seal: the request to 'c' holds words that 'a' said in entry 5."


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        (asked("b", "cross/b", kind="cross"), "entry 6 breaks the seal: a 'cross' request"),
        (Unsealed(), "entry 6 closes the sealed round while entry 4 awaits"),
        (Closed(outcome={}), "entry 6 closes the case before"),
    ],
)
def test_nothing_outside_the_round_comes_before_it_closes(store, entry, problem):
    assert problem in verify(store, case_of(store, *ROUND, entry)).problems[0]


def test_a_repair_turn_may_show_a_seat_its_own_words_though_another_said_them_too(store):
    unusable = answered("b", json.dumps({"reason": WORDS})).model_copy(update={"reply": None})
    repair = asked("b", "b/repair", task=f"You said: {unusable.answer.text}")
    assert verify(store, case_of(store, *ROUND, unusable, repair)).problems == ()


def test_a_quote_from_the_subject_is_nobodys_words(store):
    quote = "total = price * quantity - discount"
    late = asked("b", "part-2/b", material=f"Outline: {quote}")
    assert verify(store, case_of(store, Sealed(), asked("a"), answered("a", quote), late)).problems == ()
