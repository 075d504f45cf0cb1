"""In a file of eval cases or batch rows, a damaged row is reported and spoils no other."""

import json
from contextlib import suppress

from hypothesis import given
from support.damage import damaged, dice, share

from demur.errors import DemurError
from demur.features.batch.reviews import ReviewJob, distinct, from_rows
from demur.features.evals.cases import read_cases
from demur.subjects.repo.freeze import Selection

CLAIM = {"title": "t", "file": "f", "quote": "q", "reason": "r"}
CASE = {"id": "a", "kind": "bug", "commit": "HEAD", "file": "f", "lines": [1], "false_claim": CLAIM}
ROW = {"id": "a", "repo": "~/r", "paths": ["a.diff"], "seats": ["b"], "rubric": "code", "rounds": 1}


def between_sound_rows(row, rng):
    first, last = (json.dumps(row | {"id": name}).encode() for name in ("first", "last"))
    return b"\n".join([first, damaged(json.dumps(row).encode(), rng), last])


@share(0.8)
@given(dice)
def test_a_damaged_eval_case_spoils_no_other(tmp_path, rng):
    (tmp_path / "cases").write_bytes(between_sound_rows(CASE, rng))
    with suppress(DemurError):
        rows, bad = read_cases([tmp_path / "cases"])
        assert {"first", "last"} <= {row.case.id for row in rows}
        assert all(each.model_dump_json() for each in (*bad, *(row.case for row in rows)))


@share(0.8)
@given(dice)
def test_every_line_of_a_batch_becomes_a_job_or_a_failed_row(tmp_path, rng):
    text = between_sound_rows(ROW, rng).decode(errors="replace")
    lines = distinct(
        from_rows(text, "rows", tmp_path, ReviewJob(id="", repo=tmp_path, selection=Selection()))
    )
    assert len({line.model_dump_json() for line in lines}) == sum(
        bool(each.strip()) for each in text.split("\n")
    )
    assert all(isinstance(line, ReviewJob) for line in (lines[0], lines[-1]))


def test_eval_cases_of_any_length_are_read_whole_among_bad_rows(tmp_path):
    sizes = [10, 1900, 3950, 4096, 70_000]
    lines = [
        json.dumps(CASE | {"id": size, "description": "x" * size}, indent=1) + "\n{'a'}" for size in sizes
    ]
    (tmp_path / "cases").write_text("\n".join(lines))
    rows, bad = read_cases([tmp_path / "cases"])
    assert ([len(row.case.description) for row in rows], len(bad)) == (sizes, len(sizes))
