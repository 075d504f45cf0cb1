"""From text to a subject: secrets are masked, and each file is either kept or skipped with the reason.

A change cannot hide a file from review by calling it generated: the name or the mark must have been
there before, unless the file is new.
"""

import posixpath
from collections.abc import Iterable, Sequence

from demur.errors import DemurError
from demur.evidence.diff import FileChange, parse_diff
from demur.evidence.masking import mask
from demur.evidence.subject import Document, Skipped, Snapshot, Subject
from demur.patterns import pattern

LIMIT = 50_000_000
_LOCK_FILES = pattern(
    r"(bun|cargo|composer|deno|flake|gemfile|mix|pdm|pipfile|pixi|podfile|poetry|pubspec|uv|yarn)\.lock"
    r"|go(\.work)?\.sum|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json"
    r"|gradle\.lockfile|package\.resolved|\.terraform\.lock\.hcl|pylock\.toml"
)
_MINIFIED = (".min.js", ".min.mjs", ".min.css", ".js.map", ".css.map")
_GENERATED = (".pb.go", ".pb.gw.go", ".pb.cc", ".pb.h", "_pb2.py", "_pb2.pyi", "_pb2_grpc.py", ".g.dart")
_MARK = pattern(r"\s*(//|#|/?\*|--|;|<!--)\s*(Code generated .*DO NOT EDIT|@generated\b)")
_MARK_WITHIN = 30
"""Lines from the top, which leaves room for a licence above the mark."""
_MARKED = "marked as generated"


def subject_from_diff(
    text: str,
    *,
    title: str,
    snapshot: Snapshot | None = None,
    skipped: Iterable[Skipped] = (),
    known_secrets: Iterable[str] = (),
) -> Subject:
    """When every file is skipped, the subject's diff is empty and it splits into no parts."""
    check_size(len(text))
    known, left_out = tuple(known_secrets), list(skipped)
    kept, generated = [], []
    for change in parse_diff(text):
        if change.binary:
            left_out.append(Skipped(file=change.path, reason="binary file", harmless=True))
        elif change.only_named:
            reason = "the diff names it without its content (use git diff, or diff -ruN)"
            left_out.append(Skipped(file=change.path, reason=reason))
        elif why := _why_generated(change):
            left_out.append(Skipped(file=change.path, reason=why, harmless=True))
            generated.append(change.text)
        else:
            kept.append(change.text)
    if not kept and not left_out:
        cause = "the text holds no unified diff" if text.strip() else "the change is empty"
        raise DemurError(
            f"nothing to review: {cause}. Name a change with --base REF, --commit REV or a file."
        )
    diff, masked = mask("".join(kept), known)
    return Subject(
        kind="diff",
        title=mask(title, known)[0],
        diff=diff,
        generated=mask("".join(generated), known)[0],
        skipped=tuple(dict.fromkeys(left_out)),
        snapshot=snapshot,
        masked=masked,
    )


def subject_from_documents(
    documents: Sequence[Document],
    *,
    title: str,
    snapshot: Snapshot | None = None,
    skipped: Iterable[Skipped] = (),
    known_secrets: Iterable[str] = (),
) -> Subject:
    """Generated files are read after all when the user named nothing else."""
    check_size(sum(len(document.text) for document in documents))
    known, left_out = tuple(known_secrets), list(skipped)
    reasons = {document: _why_unreadable(document) or _why_made(document) for document in documents}
    if all(reasons.values()):
        reasons = {document: _why_unreadable(document) for document in documents}
    kept, masked = [], 0
    for document, reason in reasons.items():
        if reason:
            left_out.append(Skipped(file=document.path, reason=reason, harmless=True))
        else:
            text, count = mask(document.text, known)
            kept.append(Document(path=document.path, text=text))
            masked += count
    if not kept:
        causes = ", ".join(f"{skip.file} ({skip.reason})" for skip in left_out[:5]) or "no documents"
        raise DemurError(f"nothing to review: {causes}. Name a file that holds text.")
    return Subject(
        kind="documents",
        title=mask(title, known)[0],
        documents=tuple(kept),
        skipped=tuple(left_out),
        snapshot=snapshot,
        masked=masked,
    )


def paths_of(subject: Subject) -> list[str]:
    """The files that are to be read, in order, each once."""
    changed = [change.path for change in parse_diff(subject.diff)]
    return list(dict.fromkeys(changed + [document.path for document in subject.documents]))


def check_size(size: int) -> None:
    if size > LIMIT:
        raise DemurError(
            f"the subject is over the limit of {LIMIT // 1_000_000} MB. "
            "Review fewer files or commits at a time, and have git ignore data and build output."
        )


def why_named(path: str) -> str | None:
    name = posixpath.basename(path).lower()
    if _LOCK_FILES.fullmatch(name):
        return "generated lock file"
    if name.endswith(_MINIFIED):
        return "generated (minified) file"
    return "generated file" if name.endswith(_GENERATED) or name.startswith("zz_generated") else None


def _why_generated(change: FileChange) -> str | None:
    if why_named(change.old_path) and (reason := why_named(change.path)):
        return reason
    top = [line for hunk in change.hunks for line in hunk.lines[: 2 * _MARK_WITHIN]]
    likely = [line for line in top if "generated" in line.text and _MARK.match(line.text)]
    marked = {line.marker for line in likely if max(line.old, line.new) <= _MARK_WITHIN}
    before = change.status == "added" or marked & {" ", "-"}
    after = change.status == "deleted" or marked & {" ", "+"}
    return _MARKED if before and after else None


def _why_unreadable(document: Document) -> str | None:
    if "\0" in document.text:
        return "binary file"
    return None if document.text.strip() else "empty file"


def _why_made(document: Document) -> str | None:
    top = document.text.split("\n", _MARK_WITHIN)[:_MARK_WITHIN]
    return why_named(document.path) or (_MARKED if any(map(_MARK.match, top)) else None)
