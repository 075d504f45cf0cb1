"""From text to a subject: secrets are masked, and each file is either kept or skipped with the reason."""

from collections.abc import Iterable, Sequence

from demur.errors import DemurError
from demur.subjects.text.diff import FileChange, parse_diff
from demur.subjects.text.file_types import (
    UNREAD_DOCUMENT,
    Base,
    find_generated,
    is_binary_format,
    is_document,
    is_text_format,
)
from demur.subjects.text.masking.api import mask, mask_diff, mask_file
from demur.subjects.text.masking.markers import WholeFiles
from demur.subjects.text.notebooks import show_cells
from demur.subjects.text.subject import Document, Skipped, Snapshot, Subject

LIMIT = 50_000_000
BINARY = "binary file"


def subject_from_diff(
    text: str,
    *,
    title: str,
    snapshot: Snapshot | None = None,
    base: Base | None = None,
    whole: WholeFiles | None = None,
    skipped: Iterable[Skipped] = (),
    known_secrets: Iterable[str] = (),
) -> Subject:
    """The subject for a diff. Generated files are read when no other text changed.

    When every file is skipped, the subject's diff is empty and it splits into no parts.
    """
    check_size(len(text))
    known, left_out = tuple(known_secrets), list(skipped)
    changes = parse_diff(text)
    if not changes and not left_out:
        cause = "the text holds no unified diff" if text.strip() else "the change is empty"
        raise DemurError(
            f"nothing to review: {cause}. Name a change with --base REF, --commit REV or a file."
        )
    readable = [change for change in changes if not (change.binary or change.only_named)]
    reasons = find_generated(readable, base)
    if all(change.path in reasons for change in readable if change.hunks):
        reasons = {}
    has_text = any(change.hunks for change in readable)
    already_listed = {skip.file for skip in left_out}
    kept, generated = [], []
    for change in changes:
        if change.only_named:
            reason = "the diff names it without its content (use git diff, or diff -ruN)"
            left_out.append(Skipped(file=change.path, reason=reason))
        elif change.binary:
            if change.path not in already_listed:
                left_out.append(_skip_binary(change, has_text=has_text))
        elif change.path in reasons:
            left_out.append(Skipped(file=change.path, reason=reasons[change.path], harmless=True))
            generated.append(change.text)
        else:
            kept.append(change.text)
    diff, masked = mask_diff(show_nul("".join(kept)), known, whole)
    return Subject(
        kind="diff",
        title=mask(title, known)[0],
        diff=diff,
        generated=mask_diff("".join(generated), known, whole)[0],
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
    """The subject for documents. They have no base, so none can excuse itself as generated."""
    check_size(sum(len(document.text) for document in documents))
    known, left_out = tuple(known_secrets), list(skipped)
    kept, masked = [], 0
    for document in dict.fromkeys(documents):
        if document.text.strip():
            path, shown = document.path, show_nul(show_cells(document.path, document.text))
            text, count = mask_file(path, shown, known, snapshot.secret_name(path) if snapshot else None)
            kept.append(Document(path=document.path, text=text))
            masked += count
        else:
            left_out.append(Skipped(file=document.path, reason="empty file", harmless=True))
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


def show_nul(text: str) -> str:
    """The text with a visible symbol for each NUL, which git and many programs take for the end of text."""
    return text.replace("\0", "\N{SYMBOL FOR NULL}")


def _skip_binary(change: FileChange, *, has_text: bool) -> Skipped:
    """The entry for a file that the diff calls binary and whose bytes nobody has looked at.

    One NUL or one line of `.gitattributes` makes git call a script binary, so the name must agree.
    """
    if change.status == "deleted" and not is_text_format(change.path):
        return Skipped(file=change.path, reason=BINARY, harmless=True)
    if is_document(change.path) and not has_text:
        return Skipped(file=change.path, reason=UNREAD_DOCUMENT)
    if is_binary_format(change.path) and is_binary_format(change.old_path):
        return Skipped(file=change.path, reason=BINARY, harmless=True)
    reason = "the diff calls it binary, but it may be text; review the change in its repository"
    return Skipped(file=change.path, reason=reason)
