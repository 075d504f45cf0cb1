"""Placing a proposed change in the instruction files, exactly or not at all.

Text must be there once. Only trailing spaces and line ends are forgiven. No edit writes the mask marker or
touches a masked line, and none creates a file over another or outside the project.
"""

import json
import re
import unicodedata

from demur.model import Frozen
from demur.subjects.text.edits import Edit, NewFile, shows_a_secret
from demur.subjects.text.instructions import InstructionFile, Instructions
from demur.subjects.text.masking.markers import MARKER

LONGEST_NAME = 64
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])(?:\s+|\Z)")
_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d")
_FRONT = re.compile(r"---\n((?:[\w-]+:.*\n(?:[ \t]+.*\n)*)+)---(?:\n+|\Z)")

Found = tuple[InstructionFile, int, int]


class Misfit(Frozen):
    reason: str
    """A sentence, fit for the seat and for the report."""


class _UnfitError(Exception):
    pass


def place(
    instructions: Instructions,
    action: str,
    old: str = "",
    new: str = "",
    after: str | None = None,
    name: str | None = None,
) -> Edit | Misfit:
    old, new, after = (_lf(text or "") for text in (old, new, after))
    try:
        if action != "remove":
            _check_new(new)
        if action == "add":
            edit = _addition(instructions, new, after)
        elif action == "command":
            edit = _replacement(instructions, old, "") if old.strip() else Edit()
            edit = edit.model_copy(update={"creates": _command(instructions, name or "", new)})
        else:
            edit = _replacement(instructions, old, new if action == "rewrite" else "")
        if edit.path:
            _check_edit(instructions.file(edit.path), edit)
    except _UnfitError as unfit:
        return Misfit(reason=str(unfit))
    return edit


def _lf(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _check_new(new: str) -> None:
    if not new.strip():
        raise _UnfitError("It gives no new text.")
    if MARKER in new:
        raise _UnfitError("The new text holds the mark of a masked secret.")
    if _CONTROL.search(new):
        raise _UnfitError("The new text holds a control character.")


def _check_edit(file: InstructionFile, edit: Edit) -> None:
    if edit.start == edit.end and not edit.lines:
        raise _UnfitError("It changes nothing.")
    if shows_a_secret(file, edit):
        raise _UnfitError("It changes a line that holds a secret, or the line just above one.")
    try:
        "".join(edit.lines).encode(file.encoding)
    except UnicodeEncodeError as error:
        lacking = error.object[error.start]
        raise _UnfitError(f"The encoding of {file.path} cannot hold {lacking!r}.") from None


def _find(instructions: Instructions, text: str, what: str) -> Found:
    lines = [line.rstrip(" \t") for line in text.rstrip().split("\n")]
    wanted = r"[ \t]*\n".join(map(re.escape, "\n".join(lines).lstrip("\n").split("\n")))
    if not wanted:
        raise _UnfitError(f"It does not give {what}.")
    pattern = re.compile(f"(?=({wanted}))")
    found = [(file, *match.span(1)) for file in instructions.files for match in pattern.finditer(file.text)]
    if len(found) != 1:
        where = f"is there {len(found)} times, not once" if found else "is not in the instruction files"
        raise _UnfitError(f"{what.capitalize()} {where}.")
    return found[0]


def _replacement(instructions: Instructions, old: str, new: str) -> Edit:
    file, start, end = _find(instructions, old, "the text to change")
    first, last = file.text.count("\n", 0, start), file.text.count("\n", 0, end) + 1
    head, tail = file.text[:start].rpartition("\n")[2], file.text[end:].partition("\n")[0]
    if new:
        lines = (head + new.rstrip().lstrip("\n") + tail).split("\n")
    elif not tail.strip():
        lines = [head.rstrip()] if head.strip() and not _BULLET.fullmatch(head) else []
    else:
        lines = [head + (tail.lstrip(" ") if head[-1:] in " " else tail)]
    before = file.lines
    # Lines that were quoted only to say where keep their bytes, trailing spaces included.
    while first < last and lines and lines[0].rstrip() == before[first].rstrip():
        first, lines = first + 1, lines[1:]
    while first < last and lines and lines[-1].rstrip() == before[last - 1].rstrip():
        last, lines = last - 1, lines[:-1]
    return Edit(path=file.path, start=first, end=last, lines=tuple(lines))


def _addition(instructions: Instructions, new: str, after: str) -> Edit:
    if after.strip():
        file, _, end = _find(instructions, after, "the text to insert after")
        at = file.text.count("\n", 0, end) + 1
    else:
        file = instructions.files[0]
        at = len(file.lines)
    lines = new.rstrip().lstrip("\n").split("\n")
    above = file.lines[at - 1] if at else ""
    continues_list = _BULLET.match(lines[0]) and (_BULLET.match(above) or above[:1].isspace())
    opens_block = new[0] == "\n" or re.match(r"#{2,6} ", lines[0]) or not (after.strip() or continues_list)
    if above.strip() and opens_block:
        lines.insert(0, "")
    return Edit(path=file.path, start=at, end=at, lines=tuple(lines))


def _command(instructions: Instructions, name: str, new: str) -> NewFile:
    stem = re.sub(r"(?:/skill)?\.(?:md|toml)\Z", "", name.strip().lower()).rstrip("/").rpartition("/")[2]
    letters = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:LONGEST_NAME].strip("-")
    if not slug or _DEVICE.fullmatch(slug):
        raise _UnfitError("The command needs a name of letters, digits and hyphens.")
    if slug in instructions.commands:
        raise _UnfitError(f"A command or skill named {slug} exists already.")
    if (folder := instructions.command_folder) is None:
        raise _UnfitError("The folder for commands is not a folder of this project.")
    text = new.strip() + "\n"
    if instructions.agent == "claude":
        return NewFile(path=f"{folder}/{slug}.md", text=text)
    front = _FRONT.match(text)
    body = text[front.end() :] if front else text
    given = re.search(r"^description: *([^\s>|].*)", front[1], re.M) if front else None
    summary = given[1].strip("\"' ") if given else body.partition("\n")[0].strip("# ")
    description = json.dumps(summary[:200] or slug, ensure_ascii=False)
    if instructions.agent == "codex":
        text = f"---\nname: {slug}\ndescription: {description}\n---\n\n{body}"
        return NewFile(path=f"{folder}/{slug}/SKILL.md", text=text)
    prompt = json.dumps(body, ensure_ascii=False) if "'''" in body else f"'''\n{body}'''"
    return NewFile(path=f"{folder}/{slug}.toml", text=f"description = {description}\nprompt = {prompt}\n")
