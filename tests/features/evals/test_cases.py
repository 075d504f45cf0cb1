"""Files of eval cases as people save them, and the rule for a claim's place."""

import json

import pytest

from demur.features.evals.cases import EvalCase, read_cases
from demur.subjects.text.queries import Place

ROWS = [
    {"id": "é", "kind": "bug", "commit": "abc", "file": "a.py", "lines": [100]},
    {"id": "2", "kind": "clean", "diff": "x.diff"},
]
LINES = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in ROWS)


def read(tmp_path, data):
    (tmp_path / "cases").write_bytes(data)
    rows, bad = read_cases([tmp_path / "cases"])
    return [row.case for row in rows], bad


def at(line, end=None, **fields):
    return Place(**{"file": "a.py", "line": line, "end_line": end or line, "excerpt": "", **fields})


@pytest.mark.parametrize(
    "data",
    [
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        json.dumps(ROWS).encode(),
        json.dumps(ROWS, indent=2).encode(),
        f"# Mine\n{LINES}".replace('"kind": "bug"', '"Kind": "Bug", "repo": null').encode(),
        LINES.replace("[100]", "100").replace("a.py", "./a.py").replace('"2"', "2").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    assert read(tmp_path, data) == ([EvalCase(**row) for row in ROWS], [])


def test_each_bad_row_is_named_and_spoils_no_other(tmp_path):
    text = f'{{"id": "cut", "ki\n{LINES}{{"id": "2", "kind": "clean", "diff": "y"}}\n7\n'
    cases, bad = read(tmp_path, (text + '{"id": "b", "kind": "bug", "diff": "y"}').encode())
    assert [case.id for case in cases] == ["é", "2"]
    assert [(row.line, row.id) for row in bad] == [(1, None), (4, "2"), (5, None), (6, "b")]
    assert "line 3" in bad[1].reason
    assert "`file` and `lines`" in bad[3].reason


def test_a_broken_row_of_an_indented_array_is_one_bad_row(tmp_path):
    cases, bad = read(tmp_path, json.dumps(ROWS, indent=2).replace('"bug",', '"bug"').encode())
    assert ([case.id for case in cases], [row.line for row in bad]) == (["2"], [2])


def test_the_corpus_loads_as_it_is(corpus):
    rows, bad = read_cases([corpus / "bugs.jsonl"])
    assert (len(rows), bad) == (43, [])


def test_a_quote_is_at_a_bug_within_ten_lines_in_the_same_file():
    case = EvalCase(**ROWS[0], also=[{"file": "b.py", "lines": [5]}])
    assert all(map(case.is_at, [at(90), at(110), at(80, 90), at(5, file="b.py")]))
    assert not any(map(case.is_at, [at(89), at(111), at(100, file="b.py"), at(None), None]))


def test_removed_lines_are_placed_where_they_would_now_stand():
    diff = "--- a/a.py\n+++ b/a.py\n@@ -100,2 +20 @@\n-far\n x\n@@ -300,2 +100 @@\n-near\n y\n"
    case = EvalCase(**ROWS[0]).aligned(diff)
    assert case.is_at(at(300, side="old"))
    assert not case.is_at(at(100, side="old"))
