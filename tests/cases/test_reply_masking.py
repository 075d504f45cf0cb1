import json

import pytest
from support.model_server import ModelServer
from support.seats import claim, every, finds, scripted, served, write_config

import demur
from demur.cases.calls import mask_reply

SECRET = "Zq7-plum-1874"
LINE = f'password = "{SECRET}"'
KEY = "ghp_" + "a1B2c3D4e5" * 4


@pytest.mark.parametrize("wrap", ["%s", "```json\n%s\n```", 'A 3" nail. %s Done.'])
@pytest.mark.parametrize("written", [LINE, f"see\n{LINE}\n\tand \\ é", f"DB_PASSWORD={SECRET}", KEY])
def test_a_secret_is_masked_and_the_json_stays_valid(wrap, written):
    reply = json.dumps({"claims": [{"reason": written, "line": 3}], "verdict": "approve"})
    expected = reply.replace(SECRET, "[masked secret]").replace(KEY, "[masked secret]")
    masked = mask_reply(wrap % reply.replace("g", "\\u0067").replace("Z", "\\u005a"), (), "")
    assert json.loads(masked[masked.index("{") : masked.rindex("}") + 1]) == json.loads(expected)


@pytest.mark.parametrize(
    "reply", [f"I found {LINE}.", json.dumps({"reason": LINE})[:-2], f"<think>{LINE}</think>{{}}"]
)
def test_prose_and_broken_json_are_masked_too(reply):
    assert mask_reply(reply, (), "") == reply.replace(SECRET, "[masked secret]")


def test_a_reply_with_no_secret_is_unchanged():
    reply = '{ "quote":"if (token == \\"\\u00e9\\") {",\n"n": 1.50, }'
    assert mask_reply(reply, (), "") == reply


def test_a_quote_of_text_that_the_seat_was_shown_is_kept():
    reply = json.dumps({"quote": LINE})
    assert mask_reply(reply, (), f"+{LINE}\n") == reply


def test_a_secret_that_a_seat_writes_is_neither_stored_nor_sent_on_and_its_quote_is_found(repo, tmp_path):
    repo.commit({"db.py": "pass\n"})
    repo.write({"db.py": f"pass\n{LINE}\nconnect(password)\n"})
    found = finds(claim(LINE, "db.py", reason=f"It commits {LINE} to git."))
    with ModelServer(
        scripted({"a": {"review": found}, "b": {"cross": every("agree", "connect(password)")}})
    ) as server:
        outcome = demur.review(
            config=write_config(tmp_path / "panel", {name: served(server, name) for name in "ab"})
        )
    assert [(finding.line, finding.status) for finding in outcome.claims] == [(2, "confirmed")]
    assert SECRET not in repr([outcome, [call.body for call in server.requests]])
    stored = [path.read_bytes() for path in (repo.root / ".demur").rglob("*") if path.is_file()]
    assert any(b"It commits" in data for data in stored)
    assert not any(SECRET.encode() in data for data in stored)
