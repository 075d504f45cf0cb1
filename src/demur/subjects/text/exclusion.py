"""Taking the files that the user excludes out of a subject."""

from collections.abc import Sequence

from demur.errors import DemurError
from demur.subjects.text.diff import FileChange, Hunk, parse_diff
from demur.subjects.text.globs import compile_globs
from demur.subjects.text.intake import paths_of
from demur.subjects.text.subject import EXCLUDED, Skipped, Subject


def exclude_files(subject: Subject, only: Sequence[str], exclude: Sequence[str]) -> Subject:
    """The subject without the files that match `exclude` or, if `only` is given, do not match that.

    They are listed as skipped, and the snapshot hides them from whatever reads it for a seat.
    """
    if not (only or exclude):
        return subject
    paths = list(dict.fromkeys([*paths_of(subject), *(skip.file for skip in subject.skipped)]))
    for glob in only:
        if not glob.startswith("!") and not any(map(compile_globs((glob,)), paths)):
            raise DemurError(
                f"--only {glob} matches none of the files to review, such as {paths[0]!r}. "
                "Write it as in a .gitignore at the top of the repository."
            )
    is_chosen, is_excluded = compile_globs(tuple(only or ["*"])), compile_globs(tuple(exclude))
    if not any(map(is_chosen, paths)):
        raise DemurError("--only leaves no file to review. Give a pattern without ! too, or use --exclude.")
    excluded = dict.fromkeys(path for path in paths if is_excluded(path) or not is_chosen(path))

    kept = []
    for change in parse_diff(subject.diff):
        if change.path not in excluded:
            kept.append(_without_removed_lines(change) if is_excluded(change.old_path) else change)
        elif change.status == "renamed" and is_chosen(change.old_path) and not is_excluded(change.old_path):
            # Seats are told that the file has left the reviewed code, and are shown none of it.
            kept.append(change.without_text())
    generated = [change for change in parse_diff(subject.generated) if change.path not in excluded]
    skipped = [skip for skip in subject.skipped if skip.file not in excluded]
    if not any(change.hunks for change in kept):
        # As in any change, generated files are read when no other text is left.
        shown = {change.path for change in generated}
        kept, generated = kept + generated, []
        skipped = [skip for skip in skipped if skip.file not in shown]
    hidden = {"excluded_globs": tuple(exclude), "excluded_files": tuple(excluded)}
    update = {
        "diff": _join(kept),
        "generated": _join(generated),
        "documents": tuple(document for document in subject.documents if document.path not in excluded),
        "skipped": (*skipped, *(Skipped(file=path, reason=EXCLUDED, harmless=True) for path in excluded)),
        "snapshot": subject.snapshot and subject.snapshot.model_copy(update=hidden),
    }
    return subject.model_copy(update=update)


def _without_removed_lines(change: FileChange) -> FileChange:
    """For a file that was moved out of an excluded path, where those lines stay."""
    hunks = []
    for hunk in change.hunks:
        lines, number = [], hunk.old.start
        for line in hunk.lines:
            if line.marker != "-":
                lines.append(line._replace(old=number))
                number += line.marker == " "
        if lines:
            hunks.append(Hunk(tuple(lines)))
    return change._replace(hunks=tuple(hunks))


def _join(changes: Sequence[FileChange]) -> str:
    return "".join(change.text for change in changes)
