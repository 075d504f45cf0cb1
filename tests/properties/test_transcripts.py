"""A damaged transcript gives messages that can be recorded, or a refusal."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from support.damage import damaged, dice, share

from demur.errors import DemurError
from demur.features.trim.transcripts.sessions import load_conversation

CALL = {"type": "function_call", "name": "shell", "call_id": "1", "arguments": '{"command": ["ls"]}'}
SAMPLES = [
    [{"type": role, "message": {"content": [{"text": "go"}]}} for role in ("user", "assistant")],
    [
        {"type": "response_item", "payload": each}
        for each in ({"type": "message", "role": "user", "content": "go"}, CALL)
    ],
    [{"projectHash": "1"}, {"id": "1", "type": "gemini", "content": "go", "toolCalls": [{"name": "ls"}]}],
    [{"info": {}, "messages": [{"info": {"role": "user"}, "parts": [{"type": "text", "text": "go"}]}]}],
]
TEXTS = ["\n".join(map(json.dumps, rows)) for rows in SAMPLES] + ["User: go\n\n## Assistant\nDone.\n"]


def loads_or_is_refused(folder, data):
    (folder / "transcript").write_bytes(data)
    with suppress(DemurError):
        found = load_conversation(folder, folder / "transcript", count=5)
        assert 1 <= len(found.messages) <= 5
        assert found == type(found).model_validate_json(found.model_dump_json())


@share(0.8)
@given(st.sampled_from(TEXTS), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), dice)
def test_a_damaged_transcript_loads_or_is_refused(tmp_path, text, encoding, rng):
    loads_or_is_refused(tmp_path, damaged(text.encode(encoding), rng))


@share(0.5)
@given(dice)
def test_a_damaged_real_transcript_loads_or_is_refused(tmp_path, corpus, rng):
    path = rng.choice(sorted(corpus.glob("agent-output/*/transcript*")))
    loads_or_is_refused(tmp_path, damaged(path.read_bytes(), rng))
