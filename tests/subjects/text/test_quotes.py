import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.subjects.text.intake import subject_from_diff
from demur.subjects.text.queries import Quote
from demur.subjects.text.quotes import Locator, adds_evidence, locate_in_file
from demur.subjects.text.subject import Subject

DIFF = """\
diff --git a/src/pay.py b/src/pay.py
--- a/src/pay.py
+++ b/src/pay.py
@@ -10,5 +20,6 @@ def pay(order):
     log(order)
-    if count2 <= limit:
+    if discount <= limit:
+        charge(order, -1.5)
     retry(*args, ...)
     ok = !valid(order)
     log(order)
@@ -50 +61,2 @@
     close()
+    log(order)
diff --git a/other.py b/other.py
--- a/other.py
+++ b/other.py
@@ -1 +1,2 @@
 log(order)
+- item one
"""
LOCATOR = Locator(Subject(kind="diff", title="", diff=DIFF))


def where(text, prefer=(), **hints):
    place = LOCATOR.locate(Quote(text=text, **hints), prefer)
    return place and (place.file, place.side, place.line, place.end_line)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("if discount<=limit :", ("new", 21, 21)),
        ("if discount <= limit: charge(order, -1.5)", ("new", 21, 22)),
        ("+    if discount <= limit:\n+        charge(", ("new", 21, 22)),
        ("  + if discount <= limit:\n  + charge(", ("new", 21, 22)),
        ("log(order)\nif discount", ("new", 20, 21)),
        ("log(order)\n+if discount", ("new", 20, 21)),
        ("if count2 <= limit:", ("old", 11, 11)),
        ("-    if count2 <= limit:\n     retry(", ("old", 11, 12)),
        ("-    if count2 <= limit:\n+    if discount <= limit:", ("new", 21, 21)),
        ("@@ -11 +21 @@\n-    if count2 <= limit:\n+    if discount", ("new", 21, 21)),
        ("if discount … close()", ("new", 21, 61)),
        ("+if discount <= limit:\n+  # ...\n ok =", ("new", 21, 24)),
        ("retry(*args, ...)", ("new", 23, 23)),
        ("```python\ncharge(order, -1.5)\n```", ("new", 22, 22)),
        ("`valid`", ("new", 24, 24)),
        ("def pay(order):", ("new", None, None)),
    ],
)
def test_a_quote_is_placed_by_its_text_and_not_by_its_hints(text, expected):
    assert where(text, file="other.py", line=14342) == ("src/pay.py", *expected)


@pytest.mark.parametrize(
    "text",
    [
        *["", " \n", "...", "… ...", "``", "+ ..."],
        *["if discount < limit", "if discount <", "= limit", "count", "if count", "ifdiscount", "dis count"],
        *["charge(order, 1.5)", "charge(order, -1", "1.5)", "ok = valid(order)", "valid(order)", "-limit"],
        *["+ limit", "+    if count2 <= limit:", "-    if discount <= limit:"],
        *["close() ... if discount", "close() ... item one", "log(order) close()"],
    ],
)
def test_a_changed_token_or_an_empty_quote_is_absent(text):
    assert where(text) is None


def test_hints_choose_among_true_occurrences():
    assert where("log(order)") == ("src/pay.py", "new", 62, 62)
    assert where("log(order)", line=24) == ("src/pay.py", "new", 25, 25)
    assert where("<= limit") == ("src/pay.py", "new", 21, 21)
    assert where("log(order)", prefer=["other.py"])[0] == "other.py"
    for hint in ("src/pay.py", "b/src/pay.py", "./src/pay.py", "pay.py", "src\\pay.py:20"):
        assert where("log(order)", prefer=["other.py"], file=hint, line=1) == ("src/pay.py", "new", 20, 20)


@pytest.mark.parametrize("text", ["+- item one", "- item one", "item one"])
def test_a_list_item_is_not_mistaken_for_a_removed_line(text):
    assert where(text) == ("other.py", "new", 2, 2)


def test_the_excerpt_is_the_real_text_and_a_long_line_is_cut_around_the_quote():
    assert LOCATOR.locate(Quote(text="+if discount<=limit")).excerpt == "    if discount <= limit:"
    place = locate_in_file(
        "a.js", "a\fb\n" + "x = 1; " * 9000 + "eval(q);" + "y;" * 9000, Quote(text="eval(q)")
    )
    assert (place.line, place.within) == (2, "repository")
    assert "eval(q)" in place.excerpt
    assert len(place.excerpt) < 500


def test_text_without_spaces_can_be_quoted_from_the_middle():
    assert locate_in_file("a.md", "\n注文の合計を計算します", Quote(text="合計を計算")).line == 2


@given(st.lists(st.text("ab1 +-<=!(.`", max_size=9), min_size=1), st.data())
def test_any_whole_line_with_a_word_is_found_where_it_stands(lines, data):
    at = data.draw(st.integers(0, len(lines) - 1))
    lines[at] += "a"
    place = locate_in_file("x", "\n".join(lines), Quote(text=lines[at], line=at + 1))
    assert place.line <= at + 1 <= place.end_line


SOURCE = """\
if total <= limit and user.active:
    charge(total)
We deploy on Friday, after lunch. Rollback takes a minute.
"""


@pytest.mark.parametrize(
    ("own", "text", "expected"),
    [
        ("total <= limit", "`total<=limit`", False),
        ("total <= limit", "limit", False),
        ("total <= limit", "+if total <= limit and user.active:", False),
        ("total <= limit", "limit and user.active", False),
        ("total <= limit", "total ... limit", False),
        ("charge(total)", ":\n    charge(total)", False),
        ("deploy on Friday", "We deploy on Friday, after lunch.", False),
        ("total <= limit", "We", False),
        ("total <= limit", "not there at all", False),
        ("total <= limit", "charge(total)", True),
        ("total <= limit", "if total <= limit and user.active:\n    charge(total)", True),
        ("total <= limit", "if total <= limit and user.active: charge(total)", True),
        ("deploy on Friday", "Rollback takes a minute.", True),
        ("deploy on Friday", "We deploy on Friday, after lunch. Rollback takes a minute.", True),
    ],
)
def test_evidence_is_a_found_quote_that_is_more_than_an_echo(own, text, expected):
    own_place, place = (locate_in_file("x", SOURCE, Quote(text=each)) for each in (own, text))
    assert adds_evidence(text, place, [("unrelated", None), (own, own_place)]) is expected


@pytest.mark.parametrize(
    "take_in",
    [lambda text: Subject(kind="diff", title="", diff=text), lambda text: subject_from_diff(text, title="")],
)
def test_every_labelled_quote_of_real_pull_requests_comes_out_right(corpus, take_in):
    rows = [json.loads(line) for line in (corpus / "quotes.jsonl").read_bytes().splitlines()]
    locators = {path.name: Locator(take_in(path.read_bytes().decode())) for path in corpus.glob("prs/*.diff")}
    found = [row for row in rows if locators[row["diff"]].locate(Quote(text=row["quote"]))]
    assert found
    assert found == [row for row in rows if row["expect"] == "found"]
