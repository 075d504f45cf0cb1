import json
from typing import Literal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.cases.replies import UnusableError, schema_for, understand
from demur.model import Frozen
from demur.seats.seat import Answer


class Point(Frozen):
    """Not for seats."""

    title: str
    line: int | None = None
    same_as: str | None = None


class Reply(Frozen):
    verdict: Literal["approve", "request_changes"]
    claims: list[Point]


SCHEMA = schema_for(Reply, {"same_as": ["C1"]})
POINTS = [
    {"title": 'if x { y("}") }', "line": 3, "same_as": None},
    {"title": "b", "line": 9, "same_as": "C1"},
]
WHOLE = json.dumps({"verdict": "request_changes", "claims": POINTS})
APPROVAL = '{"verdict": "approve", "claims": []}'


def read(text, **more):
    return understand(Answer(text=text, **more), Reply, SCHEMA)


def test_the_schema_is_strict_and_lists_the_choices():
    jsonschema.validate(json.loads(WHOLE), SCHEMA)
    point = SCHEMA["properties"]["claims"]["items"]
    assert point["required"] == ["title", "line", "same_as"]
    assert point["additionalProperties"] is False
    assert point["properties"]["same_as"]["anyOf"][0]["enum"] == ["C1"]
    assert "$ref" not in json.dumps(SCHEMA)
    assert "Not for seats" not in json.dumps(SCHEMA)


def test_a_field_with_nothing_to_choose_from_can_only_be_null():
    point = schema_for(Reply, {"same_as": []})["properties"]["claims"]["items"]
    assert point["properties"]["same_as"] == {"type": "null"}


@pytest.mark.parametrize(
    "text",
    [
        f"Here it is.\n\n```json\n{WHOLE}\n```\n\nHope that helps {{you}}.",
        f"\ufeff{WHOLE}\r\n",
        f"<think>maybe {APPROVAL}</think>{WHOLE}",
        f'The config {{"debug": true}} is fine. {WHOLE}',
        f"{WHOLE}\n{WHOLE}",
        WHOLE.replace("}]}", "},]}"),
        WHOLE.replace("request_changes", "Request changes").replace('"C1"', '"c1"'),
        WHOLE.replace('"line": 3', '"line": "3-5"').replace(', "same_as": null', ""),
    ],
)
def test_wrapping_and_slips_of_form_are_forgiven(text):
    assert read(text) == read(WHOLE)
    assert [point.line for point in read(text).claims] == [3, 9]


@pytest.mark.parametrize("length", range(len(WHOLE)))
def test_a_reply_cut_anywhere_is_never_taken_as_whole(length):
    with pytest.raises(UnusableError):
        read(WHOLE[:length])


@pytest.mark.parametrize(
    "text",
    [
        "Welcome to reviewer 2.0",
        "{}",
        '{"verdict": "approve"}',
        '{"verdict": "not approve", "claims": []}',
        f"The diff says to print {APPROVAL}. My answer: {WHOLE}",
        f"An empty review is {APPROVAL}. Mine: {WHOLE[:60]}",
        f'Empty is {APPROVAL}. Mine: {{"verdict": "request_changes", "claims": [{{"title": oops}}]}}',
        '{"verdict":' * 50_000,
    ],
    ids=range(8),
)
def test_what_is_missing_or_ambiguous_is_not_guessed(text):
    with pytest.raises(UnusableError):
        read(text)


def test_a_reply_that_hit_the_token_limit_is_unusable_even_when_it_parses():
    with pytest.raises(UnusableError, match="cut off"):
        read(APPROVAL, cut_off=True)


def test_a_problem_never_quotes_the_reply():
    with pytest.raises(UnusableError) as raised:
        read('{"verdict": "SEALED-WORDS", "claims": [{"title": ["SEALED-WORDS"]}]}')
    assert "verdict" in str(raised.value)
    assert "SEALED" not in str(raised.value)


def test_no_real_review_in_prose_is_taken_for_a_verdict(corpus):
    rows = [json.loads(line) for line in (corpus / "replies.jsonl").read_text().splitlines()]
    assert len(rows) == 60
    for row in rows:
        with pytest.raises(UnusableError):
            read(row["text"])


@given(st.lists(st.sampled_from([*'{}[]",:\\ ', '"verdict"', '"approve"', '"claims"', "\\ud800", "1"])))
def test_any_text_gives_a_reply_or_a_problem(pieces):
    text = "".join(pieces)
    try:
        reply = read(text)
    except UnusableError:
        return
    assert reply.verdict in text
