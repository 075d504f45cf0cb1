import json
import re
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len
from support.any_report import render
from support.outcomes import busy, saying

from demur.reports.blocks import Paragraph, Table, literal
from demur.reports.render import render_blocks
from demur.reports.text import plain

TRICKS = [
    *"`*_~|\\<>[]()!#-+=:&\n\r\t x1.",
    *(
        "```",
        "\n```\n",
        "~~~",
        "    ",
        "\n# ",
        "\n---\n",
        "1. ",
        "<b>",
        "<!--",
        "[a](b)",
        "![a](b)",
        "[a]: b",
    ),
    *("@someone", "&#64;x", "#12", "GH-3", "https://example.com", "www.example.com", "<a@example.com>"),
    *("::error::", "\n::stop::", "##[error]", "\x1b[2J", "\x9b", "\u202e", "\u2028", "\xa0", "界"),
]
hostile = st.lists(st.sampled_from(TRICKS), min_size=1, max_size=8).map("".join)
quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def structure(tokens):
    # A paragraph of blank text is left out, so paragraphs cannot be compared.
    return [(each.type, each.tag) for each in tokens if each.type != "inline" and each.tag != "p"]


def assert_inert(text):
    assert plain(text) == text
    assert not re.search(r"^\s*::|##\[| $", text, re.MULTILINE)


@quick
@given(hostile)
@example("".join(TRICKS))
def test_no_text_becomes_markdown(text):
    for value, tame in zip(saying(text), saying("x"), strict=True):
        written = render(value, "markdown", everything=True)
        assert_inert(written)
        tokens = PARSER.parse(written)
        assert structure(tokens) == structure(PARSER.parse(render(tame, "markdown", everything=True)))
        for child in (child for token in tokens for child in token.children or ()):
            assert child.type in ("text", "code_inline", "strong_open", "strong_close")
            if child.type == "text":
                assert not re.search(r"@\w|#\d|GH-\d|://|www\.", child.content)


@quick
@given(hostile)
@example("".join(TRICKS))
def test_no_text_acts_on_a_terminal_or_a_log(text):
    for value in saying(text):
        assert_inert(render(value, "text", everything=True, width=30))
        written = render(value, "json")
        assert_inert(written)
        assert written.isascii()
        assert json.loads(written) == value.model_dump(mode="json")


def test_markdown_reads_as_the_text_that_it_was_given():
    text = r"1. a_b <i> *c* [d](e) \ &amp; $x$ | @f"
    children = PARSER.parse(render_blocks([Paragraph(text)], "markdown"))[1].children
    assert "".join(child.content for child in children) == text


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("It calls self.begin().", "It calls `self.begin()`."),
        ('It calls "self.begin()", twice', 'It calls "`self.begin()`", twice'),
        ("(see self.begin())", "(see `self.begin()`)"),
        ("(db.query('x'))", "(`db.query('x')`)"),
        ("(a.rows).count() fails", "`(a.rows).count()` fails"),
        ("Use os.getenv(name, default) here", "Use `os.getenv(name, default)` here"),
    ],
)
def test_code_in_prose_keeps_its_own_brackets_and_quotes(text, written):
    assert render_blocks([Paragraph(text)], "markdown").strip() == written


def test_plain_spells_out_controls_and_keeps_layout():
    assert plain("a\x1b[0m\x9b\u202e\ud800\r\n\tb\r") == "a\\x1b[0m\\x9b\\u202e\ufffd\n\tb\\x0d"


@pytest.mark.parametrize("name", ["text", "markdown", "json"])
def test_a_lone_surrogate_can_be_printed(name):
    assert b"caf" in render(busy().model_copy(update={"title": "caf\udce9"}), name).encode()


@pytest.mark.parametrize("width", [1, 40, 80, 160])
def test_no_width_loses_text_or_breaks_a_place(width):
    text = render(busy(), "text", width=width)
    assert not Counter(re.findall(r"\w", render(busy(), "text", width=300))) - Counter(text)
    assert text.count("src/auth/throttle.py:99") == 3
    # A command overruns the width, so that it can be copied.
    prose = [line for line in text.splitlines() if not line.lstrip().startswith("demur ")]
    assert width == 1 or max(map(cell_len, prose)) <= width


def test_wide_characters_wrap_by_their_cells():
    assert render_blocks([Paragraph("界" * 30)], "text", 20) == ("界" * 10 + "\n") * 3


def test_sides_stand_together_only_where_there_is_room():
    assert re.search("For +Against", render(busy(), "text", width=160))
    assert not re.search("For +Against", render(busy(), "text", width=80))


def test_colour_changes_nothing_but_colour():
    colored, bare = render(busy(), "text", color=True), render(busy(), "text")
    assert colored != bare
    assert re.sub(r"\x1b\[[\d;]+m", "", colored) == bare


def test_a_table_too_wide_for_the_window_becomes_a_list():
    table = Table(["case", "verdict"], [[literal("x" * 18), "pass"]])
    assert render_blocks([table], "text", 40) == f"{'case':21}verdict\n{'x' * 18}   pass\n"
    assert render_blocks([table], "text", 20) == f"{'x' * 18}\n  verdict: pass\n"
