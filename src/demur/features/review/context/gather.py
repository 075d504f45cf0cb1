"""Gathering what the first round is shown besides the change. All of it is masked."""

from collections.abc import Sequence
from pathlib import Path

from demur.features.review.context.code import find_code_context
from demur.features.review.context.notes import note_unchanged_lock_files, note_unshown
from demur.features.review.context.rule_sections import fit_rules
from demur.features.review.context.rules import BaseTree, find_rules
from demur.features.review.protocol.brief import Context, ContextItem
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.fences import digest
from demur.subjects.text.masking.api import mask
from demur.subjects.text.subject import Subject
from demur.system.environment import secret_values


def gather_context(
    snapshots: Path, key_names: Sequence[str], subject: Subject, *, diff_only: bool
) -> Context:
    """The rules, related code and notes for a diff. Documents have no base, and get none of them."""
    if subject.kind != "diff":
        return Context()
    secrets, snapshot = secret_values(key_names), subject.snapshot
    notes = note_unshown([skip for skip in subject.skipped if not skip.is_excluded])
    items: list[ContextItem] = []
    cut: list[str] = []
    if snapshot and snapshot.rules_base and subject.diff and not diff_only:
        base = BaseTree(SnapshotStore.holding(snapshots, snapshot), snapshot.rules_base)
        changes = parse_diff(subject.diff)
        paths = list(dict.fromkeys(change.path for change in changes))
        items, cut = fit_rules(find_rules(base, paths, secrets, subject.excludes))
        items += find_code_context(snapshots, key_names, subject)
        changed = {*paths, *(change.old_path for change in changes), *(skip.file for skip in subject.skipped)}
        notes = [*note_unchanged_lock_files(changes, changed, changed | base.entries.keys()), *notes]
    return Context(
        items=tuple(items), notes=tuple(mask(note, secrets)[0] for note in notes), rules_cut=tuple(cut)
    )


def narrow_context(context: Context, snapshots: Path, key_names: Sequence[str], changes: Subject) -> Context:
    """The context for a follow-up that reads only `changes`.

    The rules stay as they are: the base of `changes` is earlier work, which may have edited them.
    """
    rules = [item for item in context.items if item.kind == "rule"]
    code = find_code_context(snapshots, key_names, changes) if changes.diff else []
    return context.model_copy(update={"items": (*rules, *code)})


def digest_context(context: Context) -> str:
    """What stands for the context in the cache key. Commit messages and line numbers do not count."""
    facts = [*(text for item in context.items for text in (item.kind, item.file, item.text)), *context.notes]
    return digest(*facts) if facts else ""
