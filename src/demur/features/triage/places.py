"""Finding the lines that a comment is about. Only the frozen subject is read, never the path on the disk."""

import posixpath
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from demur.cases.sizing import cut
from demur.features.review.followup.relocate import Files
from demur.features.triage.protocol.models import Comment, LocatedComment
from demur.subjects.text.queries import Place

_AROUND = 15
_MOST_LINES = 20
"""Of a comment's own range."""
_LONGEST_LINE = 500
_LONGEST_CODE = 6000


def locate_comment(comment: Comment, files: Files, cwd: Path, *, may_show_others: bool) -> LocatedComment:
    """The comment with its lines, or with the reason why they cannot be shown."""
    names = list(_possible_names(comment.file, files, cwd))
    file = next(filter(files.is_tracked, names), None)
    comment = comment.model_copy(update={"file": file or comment.file, "line": comment.line or None})
    if not comment.file:
        return LocatedComment(comment=comment, problem="it names no file")
    if any(map(files.subject.excludes, [file] if file else names[:1])):
        return LocatedComment(comment=comment, problem="its file is excluded", excluded=True)
    if file is None:
        return LocatedComment(comment=comment, problem="its file was not found")
    if not (may_show_others or files.is_in_subject(file)):
        return LocatedComment(comment=comment, problem="its file is outside the change, and is not sent")

    in_diff = files.shown(file, " -" if comment.side == "old" else " +").numbered
    lines = files.side(file, comment.side).numbered if may_show_others or file in files.documents else in_diff
    first = comment.line
    if first is None or comment.outdated or first not in lines:
        problem = "its line is of an earlier commit" if comment.outdated else "its line was not found"
        text = files.changes[file].text if file in files.changes else "\n".join(lines.values())
        code = cut(f"=== {file}\n{text}", _LONGEST_CODE)
        return LocatedComment(comment=comment, code=code, problem=problem if first else "it names no line")

    def show(start: int, end: int) -> str:
        return "\n".join(
            cut(lines[number], _LONGEST_LINE) for number in range(start, end + 1) if number in lines
        )

    wanted = range(first, min(max(comment.end_line or first, first) + 1, first + _MOST_LINES))
    last = max(number for number in wanted if number in lines)
    is_in_subject = first in in_diff or file in files.documents
    # Blank lines alone could not be found again after an edit.
    while not show(first, last).strip() and first - 1 in lines and last - first < _MOST_LINES:
        first -= 1
    place = Place(
        file=file,
        line=first,
        end_line=last,
        side=comment.side,
        within="subject" if is_in_subject else "repository",
        excerpt=show(first, last),
    )
    start = max(first - _AROUND, 1)
    code = "" if is_in_subject else f"=== {file} (from line {start})\n{show(start, last + _AROUND)}"
    return LocatedComment(comment=comment, place=place, code=code)


def _possible_names(given: str, files: Files, cwd: Path) -> Iterator[str]:
    """The paths from the project's root that a comment's path may mean, the likeliest first."""
    name = posixpath.normpath(given.replace("\\", "/"))
    root = Path(files.subject.snapshot.root) if files.subject.snapshot else cwd
    from_here = Path(posixpath.normpath(cwd.resolve() / name))
    is_absolute = bool(PureWindowsPath(name).root)
    if not is_absolute:
        yield from (given, name)
    if from_here.is_relative_to(root):
        yield from_here.relative_to(root).as_posix()
    elif is_absolute:
        # The tool may have run in another checkout, as in CI.
        parts = name.split("/")
        yield from ("/".join(parts[start:]) for start in range(1, len(parts)))
