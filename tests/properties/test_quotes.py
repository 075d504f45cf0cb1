"""Any quote is found or absent, and one that is found has every word of it at its place."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.damage import damaged, dice, share

from demur.subjects.text.intake import subject_from_diff
from demur.subjects.text.queries import Quote
from demur.subjects.text.quotes import Locator, locate_in_file

pieces = st.sampled_from(
    [*" \t\n\n+-@.…(!\\\x01\u200d\u2028é", "```", "~~~", "...", "total", "tax", "1", "=="]
)
texts = st.lists(pieces, max_size=12).map("".join)


@share(1)
@given(texts, texts, st.data())
def test_a_found_quote_has_its_words_on_the_lines_that_are_named(text, noise, data):
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    for words in (noise, text[start:end], text[start:end] + noise):
        quote = Quote(text=words, file=noise, line=start)
        if place := locate_in_file("f", text, quote):
            shown = "\n".join(text.split("\n")[place.line - 1 : place.end_line])
            assert place.excerpt == shown
            if "```" not in words and "~~~" not in words:
                assert all(word in shown for word in re.findall("total|tax|1", words))


@share(1)
@given(st.lists(st.tuples(st.sampled_from("+- "), texts), min_size=1, max_size=5), texts)
def test_any_quote_from_a_diff_is_absent_or_within_the_hunk(rows, noise):
    lines = [marker + text.replace("\n", "") for marker, text in rows]
    old, new = (sum(marker != other for marker, _ in rows) for other in "+-")
    diff = f"--- a/f\n+++ b/f\n@@ -10,{old} +10,{new} @@\n" + "\n".join(lines) + "\n"
    locator = Locator(subject_from_diff(diff, title="A change"))
    for words in (noise, *lines, "\n".join(lines), f"{lines[0]}\n...\n{lines[-1]}"):
        if (place := locator.locate(Quote(text=words, file=noise))) and place.line:
            assert 10 <= place.line <= place.end_line < 10 + (old if place.side == "old" else new)


@share(0.3)
@given(dice)
def test_a_real_quote_with_a_word_that_the_diff_lacks_is_never_found(corpus, rng):
    row = json.loads(rng.choice((corpus / "quotes.jsonl").read_bytes().splitlines()))
    locator = Locator(subject_from_diff((corpus / "prs" / row["diff"]).read_text(), title="A change"))
    words = damaged(row["quote"].encode(), rng).decode(errors="replace")
    locator.locate(Quote(text=words))
    assert locator.locate(Quote(text=f"{words}\nqzxj")) is None


@pytest.mark.parametrize("letter", "~a")
def test_a_long_run_of_one_character_is_searched_to_an_end(letter):
    assert locate_in_file("f", "a" * 200_000, Quote(text=letter * 100_000)) is None


def test_an_invisible_character_beside_an_elision_is_nothing_to_search_for():
    assert locate_in_file("f", "x\ntotal = 1\n", Quote(text="\u200d... total = 1")).line == 2
