"""Freezing: turning the user's selection into a subject that later work cannot change.

The user's index, tree and refs are never written. Only a partial clone gains objects: those that it lacked.
"""

import os
import shlex
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from demur.errors import DemurError
from demur.model import Frozen
from demur.subjects.repo.compare import diff_between, subject_from_change
from demur.subjects.repo.digest import with_digest
from demur.subjects.repo.documents import name_of, read_documents
from demur.subjects.repo.merges import Merged, repeat_unfinished, repeat_update
from demur.subjects.repo.moved_secrets import with_moved_secrets
from demur.subjects.repo.own_files import list_own_files
from demur.subjects.repo.repository import Repository, RepositoryCache, default_base, named_base
from demur.subjects.text.diff import decode_diff, looks_like_diff
from demur.subjects.text.intake import subject_from_documents
from demur.subjects.text.subject import Document, Skipped, Snapshot, Subject
from demur.system.files import read_bytes
from demur.system.git import git_or_none, printable

DIFF_SUFFIXES = (".diff", ".patch")
PROSE_SUFFIXES = (".md", ".markdown", ".rst", ".adoc")


class NoChange(DemurError):
    """What was chosen holds no change."""


class Selection(Frozen):
    """At most one of these. With none, the branch and its uncommitted work."""

    paths: tuple[str, ...] = ()
    text: str | None = None
    """A diff or a document, already decoded."""
    base: str | None = None
    commit: str | None = None
    staged: bool = False
    uncommitted: bool = False


class _Change(NamedTuple):
    title: str
    snapshot: Snapshot
    unread: Sequence[Skipped] = ()
    merged: Merged | None = None
    """What git merged by itself, which is no part of the change."""


def freeze(
    selection: Selection,
    *,
    cwd: Path,
    snapshot_dir: Path,
    known_secrets: Sequence[str] = (),
    visits: RepositoryCache | None = None,
    noted_in: Path | None = None,
) -> Subject:
    # Git lengthens a diff's hashes as the store borrows more repositories, and a rerun must find its cases.
    steady = ("--abbrev=10",) if visits else ()
    visits = visits or RepositoryCache(snapshot_dir, noted_in)
    _refuse_two_choices(selection)
    try:
        if selection.text is not None:
            return _freeze_text(selection.text, cwd, visits, known_secrets)
        if selection.paths:
            _refuse_a_revision(selection.paths[0], cwd)
            return _freeze_paths([cwd / path for path in selection.paths], cwd, visits, known_secrets)
        repository = visits.repository(cwd, or_bare=selection.commit is not None)
        if selection.commit is not None:
            title, snapshot, unread, merged = _commit(repository, selection.commit)
        else:
            title, snapshot, unread, merged = _work(repository, selection, visits)
    except OSError as error:
        raise DemurError(
            f"cannot take a snapshot of the subject: {error}. Check permissions and free space."
        ) from None
    assert snapshot.base
    old_tree = merged.tree if merged else snapshot.base
    is_part = selection.staged or selection.uncommitted or selection.commit is not None
    start = _find_branch_start(repository, snapshot.base) if is_part else None
    snapshot = snapshot.model_copy(update={"merged": merged.tree if merged else None, "branch_start": start})
    diff, skipped = diff_between(repository.snapshots, old_tree, snapshot.tree, *steady)
    skipped = list({gap.file: gap for gap in [*unread, *skipped]}.values())
    if merged and not diff and not skipped:
        # This is no error, or a pre-commit hook would refuse every clean merge.
        skipped = [Skipped(file=".", reason=f"all of it comes from {merged.operation}", harmless=True)]
    if not diff and not skipped:
        raise NoChange(
            f"nothing to review: no changes in {title}. Choose a change with --base REF or --commit REV, "
            "or name a file."
        )
    return subject_from_change(
        diff,
        repository.snapshots,
        snapshot,
        title=title,
        skipped=skipped,
        known_secrets=known_secrets,
        checkout=repository.root if selection.commit is None else None,
    )


def _find_branch_start(repository: Repository, commit: str) -> str | None:
    """Where the commit's history leaves the default branch. None if it does not, or there is none."""
    with suppress(DemurError):
        default = default_base(repository)
        if default and (start := repository.ask("merge-base", default.name, commit)) not in (None, commit):
            repository.snapshots.fetch_change(start, start)
            return start
    return None


def _apart_from(merged: Merged | None) -> str:
    return f", apart from {merged.operation}" if merged else ""


def _refuse_two_choices(selection: Selection) -> None:
    choices = {
        "paths": bool(selection.paths),
        "standard input": selection.text is not None,
        "--base": selection.base is not None,
        "--commit": selection.commit is not None,
        "--staged": selection.staged,
        "--uncommitted": selection.uncommitted,
    }
    if len(chosen := [name for name, is_chosen in choices.items() if is_chosen]) > 1:
        raise DemurError(f"{' and '.join(chosen)} each choose what to review. Give only one of them.")


def _refuse_a_revision(name: str, cwd: Path) -> None:
    """Git takes a revision where demur takes a path, so people type one."""
    if os.path.lexists(cwd / name) or not name.isprintable() or name.startswith("-"):
        return
    start, dots, end = name.replace("...", "..").partition("..")
    for side in filter(None, (start, end)):
        if not git_or_none("rev-parse", "--verify", "--quiet", f"{side}^{{commit}}", cwd=cwd):
            return
    if dots and end not in ("", "HEAD"):
        fix = f"Pipe it in, with - as the path: git diff {shlex.quote(name)} | demur review -"
    else:
        fix = f"For all the work since then, use --base {shlex.quote(start or 'HEAD')}"
        fix += "" if dots else f"; for that commit alone, --commit {shlex.quote(name)}"
    raise DemurError(f"{name!r} is a git {'range' if dots else 'revision'}, not a file. {fix}")


def _work(repository: Repository, selection: Selection, visits: RepositoryCache) -> _Change:
    where = repository.branch or "detached HEAD"
    start = repository.head or repository.snapshots.store(b"", "tree")
    if selection.staged:
        repository.refuse_conflicts()
        merged = repeat_unfinished(repository)
        snapshot = _snapshot(repository, repository.staged_tree(), start)
        return _Change(f"staged work on {where}{_apart_from(merged)}", snapshot, merged=merged)
    # Reading the files is the slow part, so the other questions are put meanwhile.
    with ThreadPoolExecutor(1) as beside:
        reading = beside.submit(repository.working_tree, visits.reports_among(repository.new_files()))
        repository.refuse_conflicts()
        base = None
        if selection.base is not None:
            base = named_base(repository, selection.base)
        elif not selection.uncommitted:
            base = default_base(repository)
    merged = None if base else repeat_unfinished(repository)
    title = f"uncommitted work on {where}{_apart_from(merged)}"
    if base:
        start = base.merge_base
        title = f"{where} against {printable(base.name)} (merge base {start[:7]})"
    tree, unread = reading.result()
    return _Change(title, _snapshot(repository, tree, start), unread, merged)


def _commit(repository: Repository, name: str) -> _Change:
    """The raw object is read because it names its parents even at the edge of a shallow clone."""
    commit = repository.commit_named(name)
    header, _, message = printable(repository.snapshots.git("cat-file", "commit", commit)).partition("\n\n")
    lines = header.split("\n")
    parents = [line.removeprefix("parent ") for line in lines if line.startswith("parent ")]
    if parents and repository.ask("cat-file", "-e", parents[0]) is None:
        raise DemurError(f"this shallow clone lacks the parent of {commit[:7]}. Run: git fetch --deepen 1")
    merged = repeat_update(repository, commit, parents)
    against = _apart_from(merged) or (" against its first parent" if len(parents) > 1 else "")
    summary = message.partition("\n")[0].strip()[:100]
    base = parents[0] if parents else repository.snapshots.store(b"", "tree")
    snapshot = _snapshot(repository, lines[0].removeprefix("tree "), base)
    repository.snapshots.fetch([snapshot.tree])
    title = f"commit {commit[:7]}{against}: {summary}"
    return _Change(title, snapshot.model_copy(update={"commit": commit}), merged=merged)


def _freeze_text(text: str, cwd: Path, visits: RepositoryCache, secrets: Sequence[str]) -> Subject:
    title = "standard input"
    here = visits.surroundings(cwd)
    if looks_like_diff(text):
        snapshot = here and _with_diff(*here, text.encode(errors="replace"))
        return subject_from_change(
            text, here[0].snapshots if here else None, snapshot, title=title, known_secrets=secrets
        )
    documents = [Document(path="stdin", text=text)]
    subject = subject_from_documents(
        documents, title=title, snapshot=here and _around_documents(*here), known_secrets=secrets
    )
    return with_digest(subject, [document.text for document in documents])


def _freeze_paths(paths: list[Path], cwd: Path, visits: RepositoryCache, secrets: Sequence[str]) -> Subject:
    # Each file is read once, since it may be a pipe.
    contents = {path: read_bytes(path, "file") for path in paths if not path.is_dir()}
    diffs = {path: data for path, data in contents.items() if _is_diff(path, data)}
    if diffs and len(set(paths)) > 1:
        raise DemurError(f"{next(iter(diffs))} is a diff, and a diff is reviewed alone. Name only that file.")
    here = visits.surroundings(cwd)
    top = here[0].root if here else cwd
    names = [name_of(path, top) for path in paths]
    title = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    if diffs:
        data = diffs[paths[0]]
        if (text := decode_diff(data)) is None:
            raise DemurError(f"{paths[0]} is binary, not a diff. Make one with: git diff > change.diff")
        snapshot = here and (_with_diff(*here, data) or _with_diff(*here, text.encode()))
        return subject_from_change(
            text, here[0].snapshots if here else None, snapshot, title=title, known_secrets=secrets
        )
    snapshot = here and _around_documents(*here, named={name_of(path, top) for path in contents})
    documents, skipped = read_documents(paths, contents, top, visits, snapshot.own_files if snapshot else ())
    subject = subject_from_documents(
        documents,
        title=title,
        snapshot=snapshot,
        skipped=skipped,
        known_secrets=secrets,
    )
    return with_digest(subject, [document.text for document in documents])


def _is_diff(path: Path, data: bytes) -> bool:
    if (suffix := path.suffix.lower()) in DIFF_SUFFIXES + PROSE_SUFFIXES:
        return suffix in DIFF_SUFFIXES
    return looks_like_diff(decode_diff(data) or "")


def _with_diff(repository: Repository, tree: str, diff: bytes) -> Snapshot | None:
    diff = diff if diff.endswith(b"\n") else diff + b"\n"
    if after := repository.snapshots.applying(tree, diff):
        return _snapshot(repository, after, tree)
    if before := repository.snapshots.applying(tree, diff, "--reverse"):
        return _snapshot(repository, tree, before)
    return None


def _around_documents(repository: Repository, tree: str, named: Collection[str] = ()) -> Snapshot:
    """The snapshot for documents, which have no base. What is not committed counts as the change."""
    snapshot = _snapshot(repository, tree)
    own = tuple(path for path in list_own_files(repository.snapshots, snapshot) if path not in named)
    snapshot = snapshot.model_copy(update={"own_files": own})
    if repository.head is None:
        return snapshot
    start = _find_branch_start(repository, repository.head)
    return with_moved_secrets(repository.snapshots, snapshot, repository.head, branch_start=start)


def _snapshot(repository: Repository, tree: str, base: str | None = None) -> Snapshot:
    root = printable(str(repository.root))
    return Snapshot(root=root, tree=tree, base=base, commit=repository.head, branch=repository.branch)
