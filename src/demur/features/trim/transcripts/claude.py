"""Claude Code: `projects/FOLDER/SESSION.jsonl`, where a tool's result is a `user` row after its call."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from demur.features.trim.transcripts.places import Project, agent_folder, entries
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
    tables,
    without,
    words,
)

SESSION_VARIABLE = "CLAUDE_CODE_SESSION_ID"
_INJECTED = (
    "system-reminder", "local-command-caveat", "local-command-stdout", "local-command-stderr",
    "command-message", "ide_opened_file", "ide_selection", "ide_diagnostics", "task-notification",
    "user-prompt-submit-hook",
)  # fmt: skip
_NOT_SPOKEN = ("isMeta", "isCompactSummary", "isApiErrorMessage", "isVisibleInTranscriptOnly")
_AWAITED_CALLS = 100


def recognises(row: Row) -> bool:
    return row.get("type") in ("user", "assistant") and "content" in table(row.get("message"))


def events(source: Source) -> Iterator[Event]:
    results: dict[str, tuple[str, bool]] = {}
    for row, is_current in _mark_current_branch(source):
        if any(map(row.get, _NOT_SPOKEN)):
            continue
        message, attachment = table(row.get("message")), table(row.get("attachment"))
        # Results of parallel calls can lie on side branches. A result is shown only if its call is.
        _note_results(tables(message.get("content")), results)
        if not is_current:
            continue
        # What the user types while the agent works is stored as an attachment.
        if attachment.get("type") == "queued_command" and attachment.get("commandMode") in (None, "prompt"):
            yield from _typed(words(attachment.get("prompt")))
        elif row.get("type") == "user":
            yield from _typed(words(message.get("content")))
        elif row.get("type") == "assistant" and message.get("model") != "<synthetic>":
            yield from _answered(message.get("content"), results)


def _mark_current_branch(source: Source) -> Iterator[tuple[Row, bool]]:
    """Yield each row, newest first, with whether it is still part of the conversation.

    Each row names its parent. A rewind leaves the old rows in the file and continues from an earlier parent,
    so the conversation is the chain of parents from the last row.
    """
    is_sub_agent = bool(_first(source).get("isSidechain"))
    parent = ""
    has_started = False
    for row in source.rows():
        if row.get("isSidechain") and not is_sub_agent:
            continue
        if row.get("type") == "last-prompt" and not has_started:
            parent = parent or string(row.get("leafUuid"))
        if parent and row.get("uuid") != parent:
            yield row, False
            continue
        yield row, True
        has_started = has_started or "uuid" in row
        blocks = tables(table(row.get("message")).get("content"))
        is_result = any(block.get("type") == "tool_result" for block in blocks)
        if is_result or row.get("subtype") == "compact_boundary" or "parentUuid" not in row:
            # No rewind starts at such a row, so the conversation continues with the row above it.
            parent = ""
        elif row["parentUuid"] is None:
            return
        else:
            parent = string(row["parentUuid"])


def _typed(text: str) -> Iterator[TextEvent]:
    text = without(text, *_INJECTED).strip()
    if text.startswith("<command-name>"):
        text = " ".join(re.sub(r"</?command-(?:name|args)>", " ", text).split())
    if text:
        yield TextEvent("tool" if text.startswith("<bash-stdout>") else "user", text)


def _note_results(blocks: list[Row], results: dict[str, tuple[str, bool]]) -> None:
    for block in blocks:
        if block.get("type") == "tool_result":
            output = abridge(without(words(block.get("content")), "system-reminder"))
            results[string(block.get("tool_use_id"))] = output, bool(block.get("is_error"))
            if len(results) > _AWAITED_CALLS:
                del results[next(iter(results))]


def _answered(content: object, results: dict[str, tuple[str, bool]]) -> Iterator[Event]:
    for block in reversed(tables(content) or [{"text": content}]):
        if block.get("type") == "tool_use":
            output, failed = results.pop(string(block.get("id")), ("", False))
            yield ToolCall(string(block.get("name")), arguments(block.get("input")), output, failed)
        elif text := string(block.get("text")).strip():
            yield TextEvent("assistant", text)


def sessions(project: Project) -> Iterator[Path]:
    """A folder's name is the working folder with its punctuation lost and its end cut: only a first sieve."""
    starts = tuple(_letters(root)[:80] for root in project.spellings)
    for folder in entries(_projects()):
        if _letters(folder.name).startswith(starts):
            yield from (path for path in entries(folder) if path.suffix == ".jsonl")


def belongs(path: Path, source: Source, project: Project) -> bool:
    first = _first(source)
    return not first.get("isSidechain") and project.holds(string(first.get("cwd")))


def named(session: str) -> Iterator[Path]:
    return (folder / f"{session}.jsonl" for folder in entries(_projects()))


def _first(source: Source) -> Row:
    return next(filter(recognises, source.first_rows()), {})


def _projects() -> Path:
    return agent_folder("CLAUDE_CONFIG_DIR", ".claude") / "projects"


def _letters(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFC", name)).lower()
