"""The diff between two frozen trees. Each changed file is in it, or is listed as skipped."""

import re

from demur.evidence.decoding import decode, decode_diff
from demur.evidence.subject import Skipped
from demur.workspace.trees.git import GitError, printable
from demur.workspace.trees.vault import FILE_MODES, Entry, Vault

SUBMODULE = "160000"
MAX_FUNCTION_CONTEXT = 24_000
"""Bytes for each file. In data files git takes the whole file for one function."""
MAX_DECODED_BYTES = 10_000_000


def diff_between(vault: Vault, old: str, new: str, *options: str) -> tuple[str, list[Skipped]]:
    try:
        patch = _patch(vault, old, new, options)
    except GitError as error:
        raise GitError(
            f"{error}. If this is a partial clone, run `git diff {old[:12]}` once to fetch what is missing."
        ) from None
    if b"\nBinary files " not in patch and SUBMODULE.encode() not in patch:
        return _text(patch), []
    changes = _changes(vault, old, new)
    submodules = dict.fromkeys(e.path for pair, _ in changes for e in pair if e.mode == SUBMODULE)
    before, after = _readable(vault, changes)
    if before or after:
        patch = _patch(vault, vault.replacing(old, before), vault.replacing(new, after), options)
    reason = "a submodule or nested repository; review it from inside"
    return _text(patch), [Skipped(file=printable(path), reason=reason) for path in submodules]


def _text(patch: bytes) -> str:
    return decode_diff(patch) or patch.decode(errors="replace")


def _patch(vault: Vault, old: str, new: str, given: tuple[str, ...]) -> bytes:
    def sections(*options: str) -> list[bytes]:
        flags = ("-r", "-p", "-M", *given, *options)
        patch = vault.output("-c", "core.quotePath=false", "diff-tree", *flags, old, new)
        return re.split(rb"(?m)^(?=diff --git )", patch)

    wide = sections("--function-context")
    if max(map(len, wide)) <= MAX_FUNCTION_CONTEXT:
        return b"".join(wide)
    return b"".join(
        whole if len(whole) - len(narrow) <= MAX_FUNCTION_CONTEXT else narrow
        for whole, narrow in zip(wide, sections("--unified=10"), strict=True)
    )


Change = tuple[tuple[Entry, Entry], bool]
"""A path before and after, and whether git calls it binary."""


def _changes(vault: Vault, old: str, new: str) -> list[Change]:
    fields = vault.git("diff-tree", "-r", "-z", "--raw", "--numstat", old, new).split("\0")[:-1]
    count = len(fields) // 3
    changes = []
    for raw, path, lines in zip(
        fields[: 2 * count : 2], fields[1 : 2 * count : 2], fields[2 * count :], strict=True
    ):
        old_mode, new_mode, old_id, new_id, _ = raw[1:].split()
        changes.append(((Entry(old_mode, old_id, path), Entry(new_mode, new_id, path)), lines[0] == "-"))
    return changes


def _readable(vault: Vault, changes: list[Change]) -> tuple[list[Entry], list[Entry]]:
    """For each side, the entries that take its submodules out and put its UTF-16 files in as UTF-8."""
    binary = {e.id for pair, is_binary in changes if is_binary for e in pair if e.mode in FILE_MODES}
    decoded = {
        blob: vault.store(text.encode())
        for blob, data in vault.read_each(binary, MAX_DECODED_BYTES)
        if (text := decode(data)) is not None
    }
    sides: tuple[list[Entry], list[Entry]] = [], []
    for pair, _ in changes:
        for side, entry in zip(sides, pair, strict=True):
            if entry.mode == SUBMODULE:
                side.append(entry._replace(mode="0"))
            elif entry.id in decoded:
                side.append(entry._replace(id=decoded[entry.id]))
    return sides
