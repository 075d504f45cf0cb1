import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.subjects.text.diff import decode_diff
from demur.system.decoding import decode, decode_any

JAPANESE = "# 注文の合計を計算します。税込みの価格を返すので注意してください。\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_file_with_a_mark_and_crlf_reads_like_a_clean_one(encoding):
    assert decode("\ufeffcafé\r\n€5\r\n".encode(encoding)) == "café\n€5\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("é", "latin-1"),
        ("Größe äöüÄÖÜß\n", "latin-1"),
        ("“5 €” — señor\n", "cp1252"),
        (JAPANESE, "shift_jis"),
        ("", "utf-8"),
    ],
)
def test_a_file_without_a_mark_is_read_in_its_own_encoding(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(range(256)), bytes(64), b"\1\0\2\0" * 9]
)
def test_binary_data_is_not_text(data):
    assert decode(data) is None
    assert decode_diff(data) is None


def test_each_file_of_a_diff_has_its_own_encoding_and_only_lf_ends_a_line():
    first = "diff --git a/é b/é\n@@ -0,0 +1,2 @@\n+a\fb\rc\n", "+café\n"
    second = f"diff --git a/j b/j\n@@ -0,0 +1 @@\n+{JAPANESE}"
    data = first[0].encode() + first[1].encode("latin-1") + second.encode("shift_jis")
    assert decode_diff(data) == "".join(first) + second


def test_a_diff_saved_by_powershell_is_read():
    assert decode_diff("diff --git a/x b/x\r\n".encode("utf-16")) == "diff --git a/x b/x\n"


@given(st.sampled_from([b"", b"\xff\xfe", b"\xff\xfe\0\0", b"diff -u\n"]), st.binary())
def test_any_bytes_give_none_or_text_that_can_be_saved(start, data):
    for text in (decode(start + data), decode_diff(start + data)):
        assert text is None or text.encode().decode() == text


def test_a_lone_cr_ends_a_line_only_where_nothing_else_does():
    assert decode(b"one\rtwo\r") == "one\ntwo\n"
    assert decode(b"one\rtwo\n") == "one\rtwo\n"


@given(st.text())
def test_valid_utf8_is_always_read_as_utf8(text):
    assert decode_any(f"x{text}".encode()) == (f"x{text}", "utf-8", False)


@given(st.binary())
def test_no_choice_of_encoding_moves_a_line(data):
    assert decode_any(b"x" + data).text.count("\n") == data.count(b"\n")
