from hypothesis import given
from hypothesis import strategies as st

from demur.subjects.text.diff import parse_diff
from demur.subjects.text.intake import subject_from_diff
from demur.subjects.text.parts import estimate_tokens, outline, split
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Document, Skipped, Subject


def subject_of(files):
    text = ""
    for path, lines in files.items():
        old, new = (sum(line[0] != marker for line in lines) for marker in "+-")
        text += f"--- a/{path}\n+++ b/{path}\n@@ -{min(old, 1)},{old} +{min(new, 1)},{new} @@ top\n"
        text += "".join(f"{line}\n" for line in lines)
    return Subject(kind="diff", title="", diff=text)


def changed_lines(text):
    changes = parse_diff(text)
    return [(c.path, line) for c in changes for hunk in c.hunks for line in hunk.lines if line.marker != " "]


def assert_nothing_is_lost(subject, room):
    division = split(subject, room)
    assert division.skipped == []
    assert all(len(part.text) <= room for part in division.parts)
    shown = [(part, each) for part in division.parts for each in changed_lines(part.text)]
    assert [each for _, each in shown] == changed_lines(subject.diff)
    for part, (path, line) in shown[::7]:
        side, number = ("old", line.old) if line.marker == "-" else ("new", line.new)
        place = Place(file=path, line=number, end_line=number, side=side, excerpt="")
        assert [other.number for other in division.parts if other.holds(place)] == [part.number]


LINES = st.lists(
    st.tuples(st.sampled_from("     +-"), st.text("ab -+@", max_size=30)).map("".join), max_size=60
)


@given(st.lists(LINES, min_size=1, max_size=4), st.integers(100, 900))
def test_every_changed_line_is_in_exactly_one_part_under_its_true_number(files, room):
    assert_nothing_is_lost(subject_of({f"f{n}": [*lines, "+x"] for n, lines in enumerate(files)}), room)


def test_real_pull_requests_split_without_loss(corpus):
    for path in corpus.glob("prs/*.diff"):
        assert_nothing_is_lost(subject_from_diff(path.read_bytes().decode(), title=""), 12_000)


def test_context_shrinks_file_by_file_before_a_second_part_is_made():
    def function(size):
        return [" def f():", *(f"   step({n})" for n in range(size)), "+  bug()"]

    subject = subject_of({"long": function(200), "short": function(20)})
    for room, context in [(9000, [50, 21]), (600, [3, 21]), (250, [3, 3])]:
        (part,) = split(subject, room).parts
        assert [len(change.hunks[0].lines) - 1 for change in parse_diff(part.text)] == context
        assert "@@ def f():" in part.text


def test_a_line_longer_than_the_room_is_reported_and_the_rest_is_read():
    division = split(subject_of({"a": ["+before", "+" + "x" * 1_500_000, "+after"], "z": ["+bug"]}), 1000)
    (part,) = division.parts
    assert "+before\n+[line left out: 1500000 characters]\n+after\n" in part.text
    assert part.files == ["a", "z"]
    assert [(s.file, s.harmless, s.reason[:16]) for s in division.skipped] == [
        ("a", False, "line 2: too long")
    ]


@given(LINES, st.integers(-5, 100))
def test_with_too_little_room_what_is_not_shown_is_reported(lines, room):
    subject = subject_of({"a": [*lines, "+x"]})
    division = split(subject, room)
    assert all(len(part.text) <= room for part in division.parts)
    shown = [each for part in division.parts for each in changed_lines(part.text)]
    assert division.skipped or shown == changed_lines(subject.diff)


def document(text):
    return Subject(kind="documents", title="", documents=[Document(path="a.md", text=text)])


def test_a_document_is_split_at_its_headings():
    parts = split(document(f"# One\n{'word ' * 12}\n# Two\nx\n\n{'word ' * 12}\n"), 130).parts
    assert [part.text.split("\n")[:2] for part in parts] == [
        ["=== a.md (lines 1-2 of 6) ===", "# One"],
        ["=== a.md (lines 3-6 of 6) ===", "# Two"],
    ]


@given(st.text("ab #.\n", min_size=1, max_size=400), st.integers(45, 200))
def test_no_character_of_a_document_is_lost(text, room):
    parts = split(document(text), room).parts
    assert all(len(part.text) <= room for part in parts)
    shown = [line for part in parts for line in part.text.split("\n") if not line.startswith("===")]
    assert "".join(shown) == text.replace("\n", "")


def test_the_outline_lists_every_file_or_says_how_many_it_left_off():
    subject = subject_of({f"f{n}": ["-a", "+b", "+c"] for n in range(9)})
    subject = subject.model_copy(update={"skipped": (Skipped(file="i.png", reason="binary file"),)})
    assert outline(subject, 999).startswith("f0 (modified, +2 -1)\n  @@ top\n")
    assert outline(subject, 999).endswith("i.png (skipped: binary file)")
    assert outline(subject, 60) == "f0 (modified, +2 -1)\nand 9 more files, not listed"
    assert all(len(outline(subject, room)) <= room for room in range(300))


def test_token_estimates_round_up():
    assert [estimate_tokens(text) for text in ("", "a", "abcd")] == [0, 1, 2]
