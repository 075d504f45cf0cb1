import asyncio
import json

import pytest

from demur.cases.calls import Draft, text_so_far

TEXT = 'She said "no" \\ twice,\n\té 漢 😀 {"text": "x"} end'


def told(replies, secrets=()):
    async def run():
        draft = Draft(heard.append, secrets)
        for reply in replies:
            draft.write(reply)
            draft.flush()

    heard = []
    asyncio.run(run())
    return heard


def starts(text):
    return [text[:end] for end in range(len(text) + 1)]


@pytest.mark.parametrize("escaped", [True, False])
@pytest.mark.parametrize("wrap", ["%s", "\ufeff```json\n%s\n```", '<think>{"text": "hm"}</think>%s'])
def test_wherever_a_reply_is_cut_its_draft_is_a_start_of_its_text(wrap, escaped):
    reply = {"quote": 'a "text": "decoy"', "inner": {"text": "decoy"}, "demand": "text", "text": TEXT}
    drafts = [text_so_far(each) for each in starts(wrap % json.dumps(reply, ensure_ascii=escaped))]
    assert {text for text, _ in drafts} == set(starts(TEXT))
    assert {text for text, whole in drafts if whole} == {TEXT}


@pytest.mark.parametrize(
    "reply", ["Plain words", '{"text": null, "quote": "q"}', '{"text": ["a"]}', "{" * 9999]
)
def test_a_reply_with_no_text_has_no_draft(reply):
    assert told([reply]) == []


@pytest.mark.parametrize(
    "key", ["sk-ant-" + "Zq7" * 12, 'Zq7/Zq+7 "Zq"7!', "eyJZq7Zq7Zq7.eyJZq7Zq7Zq7.Zq7Zq7Zq7"]
)
def test_no_part_of_a_key_shows_wherever_it_is_split(key):
    drafts = told(starts(json.dumps({"text": f"Use {key} or {key}"})), [key] if " " in key else [])
    assert drafts[0] == "Use "
    assert drafts[-1] == "Use [masked secret] or [masked secret]"
    assert all(drafts[-1].startswith(each) for each in drafts)


@pytest.mark.parametrize(
    "secret", ['password = "Zq7-plum-1874"', "DB_PASSWORD=Zq7!plum#1874", "postgres://app:Zq7plum@db/shop"]
)
def test_no_part_of_a_secret_that_is_known_by_its_context_shows(secret):
    drafts = told(starts(json.dumps({"text": f"It's in {secret} today"})))
    assert [draft for draft in drafts if "Z" in draft] == []
    assert "[masked secret]" in drafts[-1]


def test_a_burst_is_told_once():
    async def run():
        draft = Draft(heard.put_nowait, ())
        for reply in starts('{"text": "one two three"'):
            draft.write(reply)
        return await heard.get(), heard.qsize()

    heard = asyncio.Queue()
    assert asyncio.run(run()) == ("one two three", 0)
