"""Placing a fixer's edits in a frozen tree, and making a copy of that tree with them.

The fixer is a model, so an edit is placed exactly or refused, with a reason that the fixer can act on.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path, PurePosixPath, PureWindowsPath

from demur.cases.queries import QueryContext
from demur.features.fix.protocol.models import EditedTree, EditReply, EditTree, PlacedEdits, PlaceEdits
from demur.features.fix.settings_for_tests import describe_test_settings
from demur.features.review.followup.changes import describe_findings, read_changes
from demur.features.review.followup.relocate import Files
from demur.subjects.repo.checks import CheckSettings
from demur.subjects.repo.lookup import LARGEST_FILE
from demur.subjects.repo.snapshots import FILE_MODES, Entry, SnapshotStore
from demur.subjects.text.edits import (
    ChangeSet,
    Edit,
    NewFile,
    OfferedChange,
    TextFile,
    overlaps,
    patch,
    read_text_file,
)
from demur.subjects.text.file_types import is_rules_file, why_named
from demur.subjects.text.masking.markers import MARKER
from demur.subjects.text.notebook_edits import read_sources, replace_source
from demur.subjects.text.notebooks import has_cells, is_notebook
from demur.subjects.text.subject import Snapshot
from demur.system.environment import secret_values
from demur.system.files import MAX_FILE_BYTES
from demur.system.git import git_or_none

_SETTINGS = re.compile(
    r"(.*/)?(demur\.toml|\.gitattributes|\.gitignore|\.gitmodules|\.mcp\.json|\.pre-commit-config\.ya?ml"
    r"|\.?lefthook\.ya?ml|(\.git|\.githooks|\.demur|\.claude|\.codex|\.gemini|\.opencode|\.husky)(/.*)?)",
    re.IGNORECASE,
)
"""What decides how the project is reviewed, or runs by itself on the user's machine."""


class _Refused(Exception):
    """Why one finding's edits cannot be placed."""


async def place_edits(query: PlaceEdits, context: QueryContext) -> PlacedEdits:
    snapshots = SnapshotStore.holding(context.snapshot_dir, query.snapshot)
    editor = _Editor(snapshots, query.snapshot, query.protected, secret_values(context.key_names))
    return _warn_of_test_settings(await asyncio.to_thread(editor.place, query.edits), context.checks)


async def edit_tree(query: EditTree, context: QueryContext) -> EditedTree:
    return await asyncio.to_thread(_edit_tree, query, context)


def _edit_tree(query: EditTree, context: QueryContext) -> EditedTree:
    snapshot = query.subject.snapshot
    assert snapshot
    ids = [change.id for change in query.change_set.changes]
    edited = SnapshotStore.holding(context.snapshot_dir, snapshot).with_changes(
        snapshot, query.change_set, ids
    )
    before = Files(context.snapshot_dir, context.key_names, query.subject)
    subject = read_changes(
        before,
        Files(context.snapshot_dir, context.key_names, query.subject.model_copy(update={"snapshot": edited})),
    )
    assert subject
    # No edit may go unread, even in a file that a review would skip as generated.
    skipped = tuple(skip.model_copy(update={"harmless": False}) for skip in subject.skipped)
    subject = subject.model_copy(
        update={"skipped": skipped, "snapshot": edited.model_copy(update={"base": snapshot.tree})}
    )
    after = Files(context.snapshot_dir, context.key_names, subject)
    due = [(claim, claim, before, True) for claim in query.findings]
    findings, diffs = describe_findings(due, after, may_show_others=query.look_up)
    return EditedTree(subject=subject, findings=tuple(findings), diffs=diffs)


class _Editor:
    def __init__(
        self, snapshots: SnapshotStore, snapshot: Snapshot, protected: Sequence[str], secrets: Sequence[str]
    ) -> None:
        self._snapshots, self._snapshot, self._secrets = snapshots, snapshot, secrets
        self._protected = [PurePosixPath(path.casefold()) for path in protected]
        self._entries: Mapping[str, Entry] = {entry.path: entry for entry in snapshots.entries(snapshot.tree)}
        self._files: dict[str, TextFile] = {}

    def place(self, replies: Sequence[EditReply]) -> PlacedEdits:
        changes: list[OfferedChange] = []
        rejected = {}
        for name in dict.fromkeys(reply.claim for reply in replies):
            try:
                edits = self._edits_of([reply for reply in replies if reply.claim == name])
                own = _apart_from(changes, edits)
                needs = tuple(change.id for change in changes if any(edit in change.edits for edit in edits))
                changes.append(OfferedChange(id=name, status="accepted", edits=own, needs=needs))
            except _Refused as refusal:
                rejected[name] = f"The edits could not be made: {refusal}"
        paths = {edit.path for change in changes for edit in change.edits}
        files = tuple(file for path, file in self._files.items() if path in paths)
        return PlacedEdits(change_set=ChangeSet(changes=tuple(changes), files=files), rejected=rejected)

    def _edits_of(self, replies: Sequence[EditReply]) -> list[Edit]:
        """One finding's edits are made one after another, and the result is compared with the file."""
        texts: dict[str, str] = {}
        for reply in replies:
            path = self._checked_path(reply.file)
            old, new = (text.replace("\r\n", "\n") for text in (reply.old, reply.new))
            if path not in texts:
                texts[path] = self._read(path).text if path in self._entries else ""
            replace = _replace_in_cell if old and has_cells(path, texts[path]) else _replace
            texts[path] = replace(path, texts[path], old, new)
        edits = [edit for path, text in texts.items() for edit in self._compare(path, text)]
        if not edits:
            raise _Refused("they change nothing.")
        return edits

    def _checked_path(self, name: str) -> str:
        path = PurePosixPath(name)
        if (
            not (name.isprintable() and path.parts)
            or ".." in path.parts
            or "\\" in name
            or PureWindowsPath(name).anchor
        ):
            raise _Refused(f"{name[:200]!r} is not a path inside the project.")
        name = path.as_posix()
        if self._snapshot.excluded_among([name]):
            raise _Refused(f"{name} is excluded from the review, so no edit to it could be checked.")
        is_named = any(PurePosixPath(name.casefold()).is_relative_to(other) for other in self._protected)
        if is_named or _SETTINGS.fullmatch(name) or is_rules_file(name):
            raise _Refused(
                f"{name} is part of the review's rules, config or tests, which a fix may not touch."
            )
        if self._snapshot.secret_name(name) or why_named(name):
            raise _Refused(f"{name} holds secrets or is generated, so a person must change it.")
        return name

    def _read(self, path: str) -> TextFile:
        if path not in self._files:
            entry = self._entries[path]
            if entry.mode in FILE_MODES and self._snapshots.fetch([entry.id]):
                raise _Refused(f"{path} is missing from this partial clone, and could not be fetched.")
            largest = MAX_FILE_BYTES if is_notebook(path) else LARGEST_FILE
            data = dict(self._snapshots.read_each([entry.id], largest)) if entry.mode in FILE_MODES else {}
            file = read_text_file(path, data[entry.id], self._secrets) if data else None
            if file is None:
                raise _Refused(f"{path} is a link, is binary or is too large.")
            self._files[path] = file
        return self._files[path]

    def _compare(self, path: str, text: str) -> list[Edit]:
        if path not in self._entries:
            self._check_new_file(path, text)
            return [Edit(creates=NewFile(path=path, text=text))]
        file = self._read(path)
        before, after = file.lines, file.model_copy(update={"text": text}).lines
        edits = []
        for kind, start, end, first, last in SequenceMatcher(
            None, before, after, autojunk=False
        ).get_opcodes():
            if kind != "equal":
                _check_lines(path, [*before[start:end], *after[first:last]], file.encoding)
                edits.append(
                    Edit(path=path, start=start, end=end, lines=tuple(after[first:last]), exact=True)
                )
        return edits

    def _check_new_file(self, path: str, text: str) -> None:
        _check_lines(path, [text], "utf-8")
        if is_notebook(path) and not has_cells(path, text):
            raise _Refused(f"{path} would not be a valid notebook.")
        folded = PurePosixPath(path.casefold())
        for other in (PurePosixPath(name.casefold()) for name in self._entries):
            if folded.is_relative_to(other) or other.is_relative_to(folded):
                raise _Refused(f"{path} cannot be created, since {other} is in the way.")
        if git_or_none("check-ignore", "--", f"./{path}", cwd=Path(self._snapshot.root)):
            raise _Refused(f"git ignores {path}, so it would never be committed or reviewed.")


def _replace(path: str, text: str, old: str, new: str) -> str:
    if not old:
        if text:
            raise _Refused(f"{path} exists, so `old` must give the text to replace.")
        return new
    count = text.count(old)
    if count == 0:
        raise _Refused(f"{path} does not have this text, letter for letter: {old[:300]!r}")
    if count > 1:
        raise _Refused(f"{path} has this text {count} times, so `old` needs more lines: {old[:300]!r}")
    return text.replace(old, new)


def _replace_in_cell(path: str, notebook: str, old: str, new: str) -> str:
    """The fixer is shown a notebook's cells, each with LF line ends and a last one, and never its JSON."""
    sources = read_sources(notebook)
    shown = [source.text.replace("\r\n", "\n").removesuffix("\n") + "\n" for source in sources]
    holders = [number for number, text in enumerate(shown) if old in text and sources[number].text]
    if not holders:
        raise _Refused(
            f"no cell of {path} has this text, letter for letter: {old[:300]!r}. "
            "An edit must lie inside one cell, without its `# %%` heading."
        )
    if len(holders) > 1:
        raise _Refused(
            f"{len(holders)} cells of {path} have this text, so `old` needs more lines: {old[:300]!r}"
        )
    source, text = sources[holders[0]], _replace(path, shown[holders[0]], old, new)
    if not source.text.endswith("\n"):
        text = text.removesuffix("\n")
    return replace_source(notebook, source, text.replace("\n", "\r\n") if "\r\n" in source.text else text)


def _warn_of_test_settings(placed: PlacedEdits, checks: Mapping[str, CheckSettings]) -> PlacedEdits:
    """The same edits, with a warning on those of each file in which they change how tests run."""
    change_set = placed.change_set
    edits = change_set.edits_of([change.id for change in change_set.changes])
    before = {file.path: file.text for file in change_set.files}
    after = patch(change_set.files, edits).after
    after |= {edit.creates.path: edit.creates.text for edit in edits if edit.creates}
    warnings = {
        path: describe_test_settings(path, before.get(path, ""), text, checks) for path, text in after.items()
    }

    def warn(edit: Edit) -> Edit:
        return edit.model_copy(
            update={"warning": warnings[edit.creates.path if edit.creates else edit.path or ""]}
        )

    changes = tuple(
        change.model_copy(update={"edits": tuple(map(warn, change.edits))}) for change in change_set.changes
    )
    return placed.model_copy(update={"change_set": change_set.model_copy(update={"changes": changes})})


def _check_lines(path: str, lines: Sequence[str], encoding: str) -> None:
    text = "\n".join(lines)
    if MARKER in text:
        raise _Refused(f"they touch a line of {path} that has a masked secret.")
    try:
        text.encode(encoding)
    except UnicodeError:
        raise _Refused(f"{path} is saved as {encoding}, which lacks a character of the new text.") from None


def _apart_from(changes: Sequence[OfferedChange], edits: Sequence[Edit]) -> tuple[Edit, ...]:
    """The edits that no earlier finding has made. Raises if one of them overlaps another finding's."""
    own = [edit for edit in edits if not any(edit in change.edits for change in changes)]
    for change in changes:
        if any(overlaps(edit, other) for edit in own for other in change.edits):
            raise _Refused(f"they overlap those for {change.id}. Give the edits for both under {change.id}.")
    return tuple(own)
