"""Turning GitLab's list of changed files into a git diff, and an anchor into a position in that diff."""

import re
from hashlib import sha1

from pydantic import BaseModel

from demur.errors import DemurError
from demur.forges.forge import Anchor, AnchorRefusedError, Line
from demur.subjects.text import diff
from demur.subjects.text.diff import NO_FILE, FileChange, parse_diff

_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f]')
_LINE_TYPES = {"+": "new", "-": "old", " ": "old"}


class ChangedFile(BaseModel):
    old_path: str
    new_path: str
    a_mode: str | None = None
    b_mode: str | None = None
    new_file: bool
    deleted_file: bool
    diff: str | None = None
    too_large: bool | None = None
    collapsed: bool | None = None
    """Older versions of GitLab do not give these two."""


def build_patch(file: ChangedFile) -> str:
    """The file's part of a git diff, or nothing if any of it may be missing."""
    if file.too_large or file.collapsed:
        return ""
    old, new = _quote(f"a/{file.old_path}"), _quote(f"b/{file.new_path}")
    lines = [f"diff --git {old} {new}", *_describe_status(file)]
    old, new = NO_FILE if file.new_file else old, NO_FILE if file.deleted_file else new
    if not file.diff:
        # An empty diff is a bare rename, a new mode or an empty file only if GitLab says that it cut nothing.
        if file.too_large is None or len(lines) == 1:
            return ""
    elif file.diff.startswith("Binary files "):
        lines.append(f"Binary files {old} and {new} differ")
    elif file.diff.startswith("@@ "):
        lines += [f"--- {old}", f"+++ {new}", file.diff.replace("\r\n", "\n").removesuffix("\n")]
    else:
        return ""
    text = "\n".join([*lines, ""])
    try:
        return text if len(parse_diff(text)) == 1 else ""
    except DemurError:
        return ""


def build_position(anchor: Anchor, whole_diff: str) -> dict[str, object]:
    """The fields of a new thread's position, but for its commits."""
    paths = {"old_path": anchor.old_path, "new_path": anchor.path}
    if not (anchor.start and anchor.end):
        return {"position_type": "file", **paths}
    file, last = _find_line(anchor.path, anchor.end, whole_diff)
    position: dict[str, object] = {"position_type": "text", **paths, **_line_numbers(last)}
    if anchor.start != anchor.end:
        _, first = _find_line(anchor.path, anchor.start, whole_diff)
        position["line_range"] = {"start": _range_end(file, first), "end": _range_end(file, last)}
    return position


def _describe_status(file: ChangedFile) -> list[str]:
    if file.new_file:
        return [f"new file mode {file.b_mode or 100644}"]
    if file.deleted_file:
        return [f"deleted file mode {file.a_mode or 100644}"]
    lines = []
    if file.a_mode != file.b_mode:
        lines += [f"old mode {file.a_mode}", f"new mode {file.b_mode}"]
    if file.old_path != file.new_path:
        lines += [f"rename from {_quote(file.old_path)}", f"rename to {_quote(file.new_path)}"]
    return lines


def _quote(name: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):03o}", name)
    return name if escaped == name and " " not in name else f'"{escaped}"'


def _find_line(path: str, wanted: Line, whole_diff: str) -> tuple[FileChange, diff.Line]:
    """GitLab can store a thread on a line that it lacks and then fail, so no such thread is sent."""
    for file in parse_diff(whole_diff):
        for hunk in file.hunks if file.path == path else ():
            for line in hunk.lines:
                if _line_numbers(line).get(f"{wanted.side}_line") == wanted.number:
                    return file, line
    raise AnchorRefusedError(f"line {wanted.number} of {path} is not in the merge request's diff.")


def _line_numbers(line: diff.Line) -> dict[str, int]:
    """An unchanged line needs both of its numbers, and any other line must have only one."""
    numbers = {}
    if line.marker != "+":
        numbers["old_line"] = line.old
    if line.marker != "-":
        numbers["new_line"] = line.new
    return numbers


def _range_end(file: FileChange, line: diff.Line) -> dict[str, object]:
    name = sha1(file.path.encode(), usedforsecurity=False).hexdigest()
    old, new = 0 if file.status == "added" else line.old, 0 if file.status == "deleted" else line.new
    return {"line_code": f"{name}_{old}_{new}", "type": _LINE_TYPES[line.marker], **_line_numbers(line)}
