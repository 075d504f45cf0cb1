"""Codex: `sessions/Y/M/D/rollout-TIME-SESSION.jsonl`.

A rollout tells everything twice, as events and as the model's input. Only the input holds injected text, so
the events are read. Older rollouts have no events for tools; their calls come from the input.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from demur.features.trim.transcripts.places import Project, agent_folder
from demur.features.trim.transcripts.source import (
    Event,
    Row,
    Source,
    TextEvent,
    ToolCall,
    abridge,
    arguments,
    string,
    table,
    words,
)

SESSION_VARIABLE = "CODEX_THREAD_ID"
_INJECTED = re.compile(r"\s*(?:<[a-z]+_[a-z_]+[ >]|<skill>|# AGENTS\.md instructions)")
_EXIT = re.compile(r'(?:Exit code:|exited with code|"exit_code":) ?(-?\d+)')
_AWAITED_CALLS = 100


def recognises(row: Row) -> bool:
    return row.get("type") in ("session_meta", "event_msg", "response_item") and "payload" in row


def events(source: Source) -> Iterator[Event]:
    for row in source.first_rows():
        payload = table(row.get("payload"))
        if payload.get("type") == "user_message":
            return _older(source, has_events=True)
        if payload.get("history_mode") == "paginated" or any(_item(table(payload.get("item")))):
            return _completed_items(source)
    return _older(source, has_events=False)


def _current_payloads(source: Source, starts_turn: Callable[[Row], bool]) -> Iterator[Row]:
    """Yield the payloads, newest first, without the turns that the user rolled back."""
    turns_to_skip = 0
    for row in source.rows():
        payload = table(row.get("payload"))
        if payload.get("type") == "thread_rolled_back" and isinstance(payload.get("num_turns"), int):
            turns_to_skip += payload["num_turns"]
        elif turns_to_skip <= 0:
            yield payload
        elif starts_turn(payload):
            turns_to_skip -= 1


def _completed_items(source: Source) -> Iterator[Event]:
    def completed_item(payload: Row) -> Row:
        return table(payload.get("item")) if payload.get("type") == "item_completed" else {}

    def starts_turn(payload: Row) -> bool:
        return completed_item(payload).get("type") == "UserMessage"

    for payload in _current_payloads(source, starts_turn):
        yield from _item(completed_item(payload))


def _item(item: Row) -> Iterator[Event]:
    kind = item.get("type")
    failed = item.get("status") in ("failed", "declined") or item.get("exit_code") not in (None, 0)
    if kind == "UserMessage":
        yield _typed(words(item.get("content")))
    elif kind == "AgentMessage":
        yield TextEvent("assistant", words(item.get("content")))
    elif kind == "CommandExecution":
        yield ToolCall("shell", arguments(item.get("command")), string(item.get("aggregated_output")), failed)
    elif kind == "FileChange":
        yield ToolCall(
            "apply_patch", ", ".join(table(item.get("changes"))), string(item.get("stderr")), failed
        )
    elif kind == "McpToolCall":
        result = table(item.get("result"))
        output = string(table(item.get("error")).get("message")) or words(result.get("content"))
        name = f"{string(item.get('server'))}.{string(item.get('tool'))}"
        yield ToolCall(name, arguments(item.get("arguments")), output, failed or bool(result.get("isError")))


def _older(source: Source, *, has_events: bool) -> Iterator[Event]:
    def starts_turn(payload: Row) -> bool:
        if has_events:
            return payload.get("type") == "user_message"
        return payload.get("role") == "user" and not _INJECTED.match(words(payload.get("content")))

    outputs: dict[str, str] = {}
    for payload in _current_payloads(source, starts_turn):
        kind, call = payload.get("type"), string(payload.get("call_id"))
        if kind == "user_message":
            yield _typed(string(payload.get("message")))
        elif kind == "agent_message":
            yield TextEvent("assistant", string(payload.get("message")))
        elif kind == "message" and not has_events:
            text = words(payload.get("content"))
            if payload.get("role") in ("user", "assistant") and not _INJECTED.match(text):
                yield TextEvent(payload["role"], text)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            outputs[call] = abridge(words(payload.get("output")))
            if len(outputs) > _AWAITED_CALLS:
                del outputs[next(iter(outputs))]
        elif kind in ("function_call", "custom_tool_call"):
            yield _used(payload, outputs.pop(call, ""))


def _used(call: Row, output: str) -> ToolCall:
    given = string(call.get("arguments") or call.get("input"))
    code = _EXIT.search(output[:300] + output[-100:])
    output = string(_parsed(output).get("output")) or output
    failed = bool(code and code[1] != "0")
    return ToolCall(string(call.get("name")), arguments(_parsed(given) or given), output, failed)


def _parsed(text: str) -> Row:
    try:
        return table(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def _typed(text: str) -> TextEvent:
    """The editor's extension puts its open files above the request."""
    return TextEvent("user", text.rpartition("## My request for Codex:")[2])


def sessions(project: Project) -> Iterator[Path]:
    return _rollouts("")


def belongs(path: Path, source: Source, project: Project) -> bool:
    meta = table(next(source.first_rows(), {}).get("payload"))
    is_sub_agent = "subagent" in table(meta.get("source")) or meta.get("thread_source") == "subagent"
    return not is_sub_agent and project.holds(string(meta.get("cwd")))


def named(session: str) -> Iterator[Path]:
    return _rollouts(f"-{session}")


def _rollouts(ending: str) -> Iterator[Path]:
    return (agent_folder("CODEX_HOME", ".codex") / "sessions").rglob(f"rollout*{ending}.jsonl")
