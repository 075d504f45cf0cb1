"""Any text is a reply or a problem, and one that was cut short never reads as whole."""

import json
from contextlib import suppress
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.damage import damaged, dice, share

from demur.cases.replies import UnusableError, schema_for, understand
from demur.model import Frozen
from demur.seats.seat import Answer


class Point(Frozen):
    title: str
    line: int | None = None


class Reply(Frozen):
    verdict: Literal["approve", "request_changes"]
    claims: list[Point]


SCHEMA = schema_for(Reply, {})
titles = st.lists(st.sampled_from([*"{}[]\"',:\\ x\n", "}]}", "]}", "```"]), max_size=4).map("".join)
replies = st.lists(titles, min_size=1, max_size=3).map(
    lambda each: {"verdict": "request_changes", "claims": [{"title": title, "line": 1} for title in each]}
)
spellings = st.sampled_from(
    [
        json.dumps,
        lambda reply: "Here it is:\n```json\n" + json.dumps(reply, indent=1),
        lambda reply: json.dumps(reply).replace("1}", "1,}"),
        repr,
    ]
)


def read(text):
    return understand(Answer(text=text), Reply, SCHEMA)


@share(0.5)
@given(replies, spellings)
def test_no_start_of_a_reply_reads_as_a_reply(reply, spell):
    text = spell(reply)
    for end in range(len(text)):
        with suppress(UnusableError):
            assert not read(text[:end]), text[:end]


@share(1)
@given(replies, spellings, dice)
def test_a_damaged_reply_is_a_problem_or_can_be_recorded_with_its_verdict(reply, spell, rng):
    with suppress(UnusableError):
        found = read(damaged(spell(reply).encode(), rng, [b"'", b"/*", b"//", b"("]).decode(errors="replace"))
        assert Reply.model_validate_json(found.model_dump_json()).verdict == "request_changes"


@share(0.2)
@given(dice)
def test_damaged_prose_from_a_real_model_is_never_a_reply(corpus, rng):
    row = json.loads(rng.choice((corpus / "replies.jsonl").read_bytes().splitlines()))
    with suppress(UnusableError):
        assert not read(damaged(row["text"].encode(), rng).decode(errors="replace"))


def test_a_reply_cut_off_in_quoted_brackets_is_not_mended():
    with pytest.raises(UnusableError):
        read('{"verdict": "request_changes", "claims": [{"title": "the call f({a: [{b: 1}]}')


def test_a_reply_with_a_stray_quotation_mark_is_still_mended():
    reply = read('{"verdict": "request_changes", "claims": [{"title": "a 5" gap", "line": 1}]}')
    assert reply.claims == [Point(title='a 5" gap', line=1)]


@pytest.mark.parametrize("bracket", "{(")
def test_a_model_that_repeats_a_bracket_is_refused(bracket):
    with pytest.raises(UnusableError):
        read('{"verdict":' + bracket * 90_000 + "}")
