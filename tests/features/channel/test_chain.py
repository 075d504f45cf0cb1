import pytest
from support.mailboxes import assert_sound, debate, debate_post, edit, problems, with_history


@pytest.fixture(params=[None, "demo"])
def box(tmp_path, request):
    return with_history(tmp_path / "channel", request.param)


def rearrange(box, order):
    _, *entries = box.log_path.read_bytes().split(b"\n## ")
    box.log_path.write_bytes(b"".join(b"\n## " + entries[number - 1] for number in order))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda box: edit(box.log_path, b"second", b"2nd"), [("edited", 2)]),
        (lambda box: edit(box.log_path, b"from: b", b"from: a"), [("edited", 2)]),
        (lambda box: edit(box.log_path, b"fourth\n", b"fourth\nmore\n"), [("edited", 4)]),
        (lambda box: edit(box.log_path, "ï".encode(), b"\xef"), [("encoding", 2), ("edited", 2)]),
        (lambda box: rearrange(box, [1, 3, 4]), [("removed", 2)]),
        (lambda box: rearrange(box, [1, 2, 3]), [("removed", 4)]),
        (lambda box: rearrange(box, []), [("removed", number) for number in (1, 2, 3, 4)]),
        (lambda box: rearrange(box, [2, 1, 3, 4]), [("reordered", 1)]),
        (lambda box: rearrange(box, [1, 2, 2, 3, 4]), [("repeated", 2)]),
    ],
)
def test_a_change_is_named_and_later_posts_do_not_launder_it(box, change, expected):
    change(box)
    assert problems(box) == expected
    box.post("b", "info", "new", "ours")
    if expected[0][0] != "encoding":  # The old tool cannot read such a log at all.
        debate_post(box, "a", "info", "new", "theirs")
    assert problems(box) == expected


def test_an_adopted_entry_is_held_like_any_other(box):
    debate_post(box, "b", "info", "new", "theirs")
    assert [(note.kind, note.number) for note in box.verify().notes] == [("adopted", 5)]
    edit(box.log_path, b"theirs", b"mine")
    assert problems(box) == [("edited", 5)]


def test_an_entry_removed_before_it_was_adopted_is_missed(box):
    debate_post(box, "b", "info", "new", "x")
    debate_post(box, "a", "info", "new", "y")
    rearrange(box, [1, 2, 3, 4, 6])
    assert problems(box) == [("removed", 5)]


@pytest.mark.parametrize("kept", [0, 3])
def test_shortening_the_chain_does_not_launder_an_edit(box, kept):
    chain = box.side_file("chain.jsonl")
    chain.write_bytes(b"".join(chain.read_bytes().splitlines(keepends=True)[:kept]))
    edit(box.log_path, b"fourth", b"forth")
    box.post("b", "info", "new", "x")
    assert problems(box) == [("chain", kept + 1)]


def test_what_git_said_is_sealed_too(box):
    edit(box.side_file("chain.jsonl"), b'"x"', b'"y"')
    assert problems(box) == [("chain", 1)]


def test_the_chain_survives_crlf_a_bom_and_then_compaction(box):
    box.log_path.write_bytes(box.log_path.read_bytes().lstrip())
    for path in (box.log_path, box.side_file("chain.jsonl"), box.side_file("head.json")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    box.post("b", "info", "new", "x")
    assert problems(box) == []
    box.compact(0)
    assert box.since(0)[0].resolved == [{"branch": "x"}]
    assert_sound(box)


def test_a_number_that_the_old_tool_reused_is_reported_and_not_used_again(box):
    debate_post(box, "b", "close", "new", "x")
    box.signal_path.unlink()
    debate(box, "post", "--from", "a", "--type", "close", "--thread", "t", "--body", "again")
    assert box.post("a", "info", "t", "x").number == 6
    assert ("repeated", 1) in problems(box)
