import json
import os
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from demur.errors import DemurError
from demur.features.trim.transcripts import source
from demur.features.trim.transcripts.sessions import load_conversation

KEY = "sk-ant-" + "a1B2" * 12


def user(content, **more):
    return {"type": "user", "message": {"content": content}, **more}


def assistant(content):
    return {"type": "assistant", "message": {"content": content}}


def call(name, output, failed=False):
    return [
        assistant([{"type": "tool_use", "id": name, "name": name, "input": {"command": "make"}}]),
        user([{"type": "tool_result", "tool_use_id": name, "content": output, "is_error": failed}]),
    ]


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def save(path, items, written=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(lines(items))
    if written:
        os.utime(path, (written, written))
    return path


def texts(conversation):
    return [message.text for message in conversation.messages]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        content = lines(content) if isinstance(content, list) else content
        (tmp_path / "chat").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_conversation(tmp_path, tmp_path / "chat", **options)

    return read


def claude_session(top, cwd, text, written, name="s", **more):
    path = top / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(cwd)) / f"{name}.jsonl"
    return save(path, [user(text, cwd=str(cwd), **more)], written)


def codex_session(top, cwd, text, written, name="s", **more):
    header = {"type": "session_meta", "payload": {"cwd": str(cwd), **more}}
    row = {"type": "event_msg", "payload": {"type": "user_message", "message": text}}
    return save(top / f".codex/sessions/2026/01/02/rollout-t-{name}.jsonl", [header, row], written)


def gemini_session(top, cwd, text, written, name="s", **more):
    folder = top / ".gemini/tmp" / f"{cwd.name}-{name}"
    items = [{"sessionId": name, "projectHash": "0", **more}, {"id": "1", "type": "user", "content": text}]
    path = save(folder / f"chats/session-t-{name[:8]}.jsonl", items, written)
    (folder / ".project_root").write_text(str(cwd))
    return path


SESSIONS = [claude_session, codex_session, gemini_session]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_transcript_reads_alike_however_saved(read, encoding):
    saved = lines([user("Café?"), assistant("Yes.")]).replace("\n", "\r\n").encode(encoding)
    assert texts(read(saved)) == ["Café?", "Yes."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("agent", "rest"),
    [
        ("claude", ["first answer", "second answer"]),
        ("codex", ["first answer", "second answer"]),
        ("gemini", ["first answer", "MARK_BLOCK_REASON", "second answer"]),
        ("opencode", ["done"]),
    ],
)
def test_real_transcripts_read_alike_however_saved_and_torn(corpus, read, agent, rest, encoding):
    [sample] = (corpus / "agent-output" / agent).glob("transcript-*")
    found = read((sample.read_text().replace("\n", "\r\n") + '{"type": "user", "mess').encode(encoding))
    assert found.agent == agent
    assert found.messages == load_conversation(corpus, sample).messages
    prompt, tools, *others = texts(found)
    assert (prompt, tools.count("FILE_BODY"), others) == ("PROMPT_TEXT", 1, rest)


def test_the_last_messages_are_numbered_from_one(read):
    found = read([(assistant if n % 2 else user)(f"m{n}") for n in range(100)])
    assert [(m.number, m.text) for m in found.messages] == [(n - 69, f"m{n}") for n in range(70, 100)]


def test_injected_text_is_dropped_and_what_the_user_typed_is_kept(read):
    found = read(
        [
            user("summary", isCompactSummary=True),
            user("<system-reminder>be good</system-reminder>\nwhat is a <skill>x</skill>?"),
            user("<command-name>/fix</command-name>\n<command-args>it</command-args>"),
            user("<local-command-stdout>ok</local-command-stdout>"),
            {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "no, use uv"}},
        ]
    )
    assert texts(found) == ["what is a <skill>x</skill>?", "/fix it", "no, use uv"]


def test_a_run_of_calls_is_one_message_that_keeps_its_failure(read):
    calls = [row for n in range(1000) for row in call(f"t{n}", f"out{n}", failed=n == 3)]
    asked, tools = texts(read([user("go"), *calls]))
    assert asked == "go"
    assert all(part in tools for part in ("failed: out3", "result: out999"))
    assert tools.startswith(f"[{1000 - tools.count(': make')} of these calls left out]")
    assert len(tools) < 2500


def test_the_user_keeps_a_place_however_long_the_agent_went_on(read):
    found = texts(read([user("use uv"), *(assistant(f"m{n}") for n in range(100))]))
    assert found == ["use uv\n[some later messages are left out]", *(f"m{n}" for n in range(71, 100))]


def test_long_output_keeps_its_start_its_errors_and_its_end(read):
    [text] = texts(read(call("Bash", "START\n" + "ok\n" * 900 + "KeyError: x\n" + "ok\n" * 900 + "END")))
    assert re.search("START.*KeyError: x.*END", text, re.DOTALL)
    assert len(text) < 600


def test_no_cut_leaves_part_of_a_secret(read):
    for pad in range(0, 300, 7):
        output = f"{'. ' * pad}{KEY} plain-known-value{' .' * 2000} {KEY}{' .' * pad}"
        [text] = texts(read(call("Bash", output), known_secrets=["plain-known-value"]))
        assert not re.search("a1B2|plain-", text)


def test_a_line_of_many_megabytes_is_read_in_little_memory(tmp_path):
    path = save(tmp_path / "chat", [user("go"), *call("Bash", "START" + 'é "\\\n' * 2_000_000 + "END")])
    tracemalloc.start()
    try:
        found = load_conversation(tmp_path, path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert re.search("START.*END", texts(found)[1], re.DOTALL)
    assert peak < path.stat().st_size / 3


def test_older_codex_and_gemini_files_are_read(read):
    payloads = [
        {"type": "message", "role": "user", "content": [{"text": "# AGENTS.md instructions for x"}]},
        {"type": "message", "role": "user", "content": [{"text": "go"}]},
        {"type": "function_call", "name": "shell", "call_id": "1", "arguments": "make"},
        {"type": "function_call_output", "call_id": "1", "output": "Exit code: 2"},
    ]
    found = read([{"type": "response_item", "payload": payload} for payload in payloads])
    assert texts(found) == ["go", "shell: make\nfailed: Exit code: 2"]
    document = {"projectHash": "0", "messages": [{"type": t, "content": t} for t in ("user", "gemini")]}
    for indent in (None, 2):
        assert texts(read(json.dumps(document, indent=indent))) == ["user", "gemini"]


@pytest.mark.parametrize(
    "text",
    [
        "User: café\n\nnow\nAssistant: done",
        "## User\ncafé\n\nnow\n## Claude\ndone",
        "**You:** café\n\nnow\n**Codex**: done",
        "Chat\n\x1b[1mUser:\x1b[0m café\n\nnow\nAssistant: done",
        "> café\n\nnow\n⏺ done",
    ],
)
def test_plain_text_is_split_at_its_speakers(read, text):
    found = read(text.replace("\n", "\r\n").encode("utf-16"))
    assert [(m.role, m.text) for m in found.messages] == [("user", "café\n\nnow"), ("assistant", "done")]


def test_plain_text_without_speakers_is_split_into_paragraphs(read):
    assert texts(read("café\n\n> quoted".encode("cp1252"))) == ["café", "> quoted"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\x89PNG\0\0\0\1\2\3", "is binary"), ('{"name": "x"}', "is JSON, but not"), ("", "holds no messages")],
)
def test_a_file_that_is_no_transcript_is_refused_with_the_fix(read, content, cause):
    with pytest.raises(DemurError, match=f"{cause}.*Name a Claude Code"):
        read(content)


def test_a_missing_file_a_folder_and_an_unknown_session_are_refused(home):
    claude_session(home, home, "hello", 1)
    for path, session, cause in [(home / "x", None, "not exist"), (home, None, "folder"), (None, "*", "id")]:
        with pytest.raises(DemurError, match=cause):
            load_conversation(home, path, session=session)


@pytest.mark.parametrize("session", SESSIONS)
def test_the_latest_session_of_this_project_is_found(home, tmp_path, session):
    root = tmp_path / "app"
    assert load_conversation(root, None) is None
    for other in SESSIONS:
        other(home, root, "older", 1, "a")
    path = session(home, root / "web", "wanted", 2, "b")
    session(home, tmp_path / "app-web", "another project", 3, "c")
    session(home, root, "spawned", 4, "d", isSidechain=True, source={"subagent": {}}, kind="subagent")
    session(home, root, "", 5, "e")
    session(home, root, "/clear", 6, "f")
    found = load_conversation(root, None)
    assert (texts(found), found.source) == (["wanted"], str(path))


@pytest.mark.parametrize(
    ("session", "variable", "folder"),
    [
        (claude_session, "CLAUDE_CONFIG_DIR", ".claude"),
        (codex_session, "CODEX_HOME", ".codex"),
        (gemini_session, "GEMINI_CLI_HOME", ""),
    ],
)
def test_an_agents_folder_may_be_moved(tmp_path, monkeypatch, session, variable, folder):
    session(tmp_path / "moved", tmp_path, "wanted", 1)
    monkeypatch.setenv(variable, str(tmp_path / "moved" / folder))
    assert texts(load_conversation(tmp_path, None)) == ["wanted"]


@pytest.mark.parametrize(
    ("session", "variable"),
    list(zip(SESSIONS, ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "GEMINI_SESSION_ID"], strict=True)),
)
def test_a_named_session_wins_over_the_latest(home, tmp_path, monkeypatch, session, variable):
    for written, name in enumerate(["asked", "calling", "latest"], 1):
        session(home, tmp_path, name, written, name)
    monkeypatch.setenv(variable, "calling")
    assert texts(load_conversation(tmp_path, None)) == ["calling"]
    assert texts(load_conversation(tmp_path, None, session="asked")) == ["asked"]
    monkeypatch.setenv(variable, "unsaved")
    assert load_conversation(tmp_path, None) is None
    monkeypatch.delenv(variable)
    assert texts(load_conversation(tmp_path, None)) == ["latest"]


WORDS = st.sampled_from(
    re.findall(
        r"\w+",
        "type message content text user assistant gemini tool_use tool_result id payload item item_completed "
        "UserMessage CommandExecution command toolCalls result info role parts tool state input",
    )
)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS | st.text(st.characters(exclude_categories=()), max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
REUSING = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])


@REUSING
@given(VALUES, VALUES)
def test_fields_of_any_type_give_messages_that_can_be_recorded(read, a, b):
    item = {"type": "CommandExecution", "command": a, "aggregated_output": b, "status": a, "exit_code": b}
    parts = [a, {"type": "tool", "tool": a, "state": b}, {"type": "text", "text": "go"}]
    payloads = [
        {"type": "item_completed", "item": i} for i in ({"type": "UserMessage", "content": "go"}, item)
    ]
    for items in (
        [user("go"), user(a), assistant(b), *call(a, b), a],
        [{"type": "event_msg", "payload": payload} for payload in (*payloads, a)],
        [
            {"type": "gemini", "content": "go", "toolCalls": [{"name": a, "args": b, "result": a}]},
            {"$set": b},
        ],
        [{"info": a, "messages": [{"info": {"role": "user"}, "parts": parts}, {"info": b}]}],
    ):
        found = read(items)
        assert "go" in texts(found)
        assert found == type(found).model_validate_json(found.model_dump_json())


@REUSING
@given(st.lists(st.text('a"\\\né😀', max_size=80), max_size=4), st.integers(7, 40), st.booleans())
def test_long_strings_lose_only_their_middle_wherever_blocks_end(
    tmp_path, monkeypatch, strings, block, plain
):
    monkeypatch.setattr(source, "BLOCK", block)
    monkeypatch.setattr(source, "KEPT", 12)
    (tmp_path / "rows").write_bytes(json.dumps({"all": strings}, ensure_ascii=plain).encode())
    with (tmp_path / "rows").open("rb") as file:
        [row] = source.Source(file).rows()
    for whole, clipped in zip(strings, row["all"], strict=True):
        head, gap, tail = clipped.encode(errors="ignore").decode().partition(source.CUT)
        # A cut may spoil the character beside it, and that margin is never shown.
        assert (whole.startswith(head[:-3]) and whole.endswith(tail[6:])) if gap else head == whole


def test_a_secret_across_the_cut_in_an_enormous_string_does_not_show(read):
    for inside in (10, 30, 50):
        output = f"{'.' * 300_000} {KEY} error\n".ljust(300_001 + inside + source.KEPT, ".")
        [text] = texts(read(call("Bash", output, failed=True)))
        assert "a1B2" not in text


def test_a_large_or_torn_export_is_read_from_its_end(read):
    def message(n):
        tool = {"type": "tool", "tool": "t", "state": {"input": {"info": {"a": 1}}, "output": "x " * 5000}}
        return {"info": {"role": "user"}, "parts": [tool, {"type": "text", "text": f"m{n}"}]}

    whole = json.dumps({"info": {}, "messages": [message(n) for n in range(200)]}, indent=2)
    assert texts(read(whole, count=4))[1::2] == ["m198", "m199"]
    assert texts(read(whole[:-500], count=4))[1::2] == ["m197", "m198"]


def test_an_export_is_read_inside_a_fence_and_with_its_keys_in_any_order(read):
    message = {"parts": [{"type": "text", "text": "go"}], "info": {"role": "user"}}
    assert texts(read(f"```json\n{json.dumps({'messages': [message], 'info': {}})}\n```")) == ["go"]


def test_talk_above_a_stray_label_is_kept(read):
    assert texts(read("use uv\n\nnot pip\nModel: small")) == ["use uv", "not pip", "small"]


def test_a_pipe_is_read_like_a_file(tmp_path):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"):
        with os.fdopen(writing, "w") as pipe:
            pipe.write(lines([user("go")]))
        assert texts(load_conversation(tmp_path, Path(f"/dev/fd/{reading}"))) == ["go"]


def test_a_repository_inside_the_project_is_another_project(home, tmp_path):
    (tmp_path / "vendor/.git").mkdir(parents=True)
    claude_session(home, tmp_path, "wanted", 1)
    claude_session(home, tmp_path / "vendor", "another project", 2)
    assert texts(load_conversation(tmp_path)) == ["wanted"]


def linked(row, name, parent):
    return {**row, "uuid": name, "parentUuid": parent}


def test_what_was_rewound_in_claude_code_is_left_out(read):
    start = [linked(user("go"), "1", None), linked(assistant("ok"), "2", "1")]
    rewound = [linked(user("private"), "3", "2"), linked(assistant("private too"), "4", "3")]
    assert texts(read([*start, *rewound, linked(user("again"), "5", "2")])) == ["go", "ok", "again"]
    assert texts(read([*start, *rewound, linked(user("again"), "5", None)])) == ["again"]
    assert texts(read([*start, *rewound, {"type": "last-prompt", "leafUuid": "2"}])) == ["go", "ok"]


def test_parallel_calls_and_compaction_are_not_taken_for_a_rewind(read):
    (call_a, result_a), (call_b, result_b) = call("a", "A"), call("b", "B")
    rows = [
        linked(user("go"), "1", None),
        linked(call_a, "2", "1"),
        linked(call_b, "3", "2"),
        linked(result_b, "4", "3"),
        linked(result_a, "5", "2"),
        linked({"type": "system", "subtype": "compact_boundary"}, "6", None),
        linked(assistant("done"), "7", "6"),
    ]
    assert texts(read(rows)) == ["go", "a: make\nresult: A\n\nb: make\nresult: B", "done"]


@pytest.mark.parametrize(
    "message",
    [
        lambda role, text: {"type": {"user": "user_message"}.get(role, "agent_message"), "message": text},
        lambda role, text: {"type": "message", "role": role, "content": text},
        lambda role, text: {
            "type": "item_completed",
            "item": {"type": {"user": "UserMessage"}.get(role, "AgentMessage"), "content": text},
        },
    ],
)
def test_turns_rolled_back_in_codex_are_left_out(read, message):
    def turn(text):
        return [message("user", text), message("assistant", text.upper())]

    back = {"type": "thread_rolled_back", "num_turns": 1}
    payloads = [*turn("go"), *turn("private"), *turn("secret"), back, back, *turn("again")]
    found = read([{"type": "event_msg", "payload": payload} for payload in payloads])
    assert texts(found) == ["go", "GO", "again", "AGAIN"]


def test_what_was_rewound_in_gemini_is_left_out(read):
    go, private, reply, again = ({"id": text, "type": "user", "content": text} for text in "abcd")
    start = [{"projectHash": "0"}, go, private, reply, {"$set": {"messages": [go, private, reply]}}]
    assert texts(read([*start, {"$rewindTo": "b"}, again])) == ["a", "d"]
    assert texts(read([*start, {"$patch": {"removeIds": ["b", "c"]}}, again])) == ["a", "d"]


def test_what_was_undone_in_opencode_is_left_out(read):
    messages = [{"info": {"id": text}, "parts": [{"type": "text", "text": text}]} for text in "abc"]
    assert texts(read(json.dumps({"info": {"revert": {"messageID": "b"}}, "messages": messages}))) == ["a"]
