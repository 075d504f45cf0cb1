"""Edits to text files, and what they produce: the new bytes, and a patch that shows them.

The patch and the bytes both come from `rows`, so they agree. A patch never shows a line whose real bytes it
does not know: a masked one, or one in another encoding.
"""

import codecs
import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from demur.model import Frozen
from demur.subjects.text.masking.api import mask_file
from demur.subjects.text.masking.markers import MARKER
from demur.subjects.text.notebook_edits import mask_cells
from demur.subjects.text.notebooks import has_cells
from demur.subjects.text.parts import estimate_tokens
from demur.system.decoding import decode_exactly

CONTEXT = 3
BOM = "\ufeff"


class TextFile(Frozen):
    """A file as it was read, with what is needed to write it back in the same form."""

    path: str
    """From the top of the project, with links resolved."""
    text: str
    """Masked, with LF line ends. Its lines are the real file's lines."""
    digest: str = ""
    """SHA-256 of the real bytes."""
    encoding: str = "utf-8"
    bom: bool = False
    newline: str = "\n"
    """What most lines end in, and new ones will."""
    odd_ends: tuple[int, ...] = ()
    """The lines, from 0, that end in the other of LF and CRLF."""

    @property
    def wide(self) -> bool:
        """Whether it is in UTF-16 or UTF-32."""
        return self.encoding.startswith(("utf-16", "utf-32"))

    @property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n") if self.text else []


class NewFile(Frozen):
    """A file to create, in UTF-8."""

    path: str
    text: str


class Edit(Frozen):
    """`lines` take the place of lines `start` to `end` of `path`, counted from 0 as in a slice."""

    path: str | None = None
    """None when it only creates a file."""
    start: int = 0
    end: int = 0
    lines: tuple[str, ...] = ()
    creates: NewFile | None = None
    exact: bool = False
    """Unless this is set, removing lines also removes a blank line that they leave over."""
    warning: str = ""
    """What the user should know before making it."""


class OfferedChange(Frozen):
    """One change that `demur apply` can be asked for."""

    id: str
    status: str
    """`accepted` is applied by default, `contested` only by id, and any other never."""
    reason: str = ""
    edits: tuple[Edit, ...] = ()
    needs: tuple[str, ...] = ()
    """The other changes that hold some of its edits, without which it cannot be applied."""


class ChangeSet(Frozen):
    """Changes by id, with the files that their edits were placed in."""

    changes: tuple[OfferedChange, ...] = ()
    files: tuple[TextFile, ...] = ()
    """An edit is made only in a file that still has the digest given here. A new file needs no entry."""
    root: str = ""
    """The project's folder. Empty when it is that of the case's snapshot."""

    def edits_of(self, ids: Collection[str]) -> list[Edit]:
        """The edits of these changes, in the order of the set."""
        return [edit for change in self.changes if change.id in ids for edit in change.edits]


class Row(NamedTuple):
    origin: int | None
    """Its line in the file as it was read, or None when it is new."""
    text: str
    end: str


class Count(Frozen):
    added: int = 0
    removed: int = 0
    net: int = 0


class Counts(Frozen):
    lines: Count = Count()
    characters: Count = Count()
    tokens: Count = Count()
    """An estimate."""


class Patch(Counts):
    """The counts are of all the edits, new files included."""

    text: str = ""
    own: Counts = Counts()
    """The counts without the new files."""
    after: dict[str, str]
    """By path, the masked text of every given file once the edits are made."""
    notes: tuple[str, ...] = ()
    """Names each file that is counted but that `text` cannot carry, and gives the edits' warnings."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_text_file(path: str, data: bytes, known_secrets: Sequence[str] = ()) -> TextFile | None:
    """Describe a file's bytes so that edits can be placed in it. None when it is binary."""
    decoded = decode_exactly(data)
    if decoded is None:
        return None
    is_crlf = [line.endswith("\r") for line in decoded.text.split("\n")[:-1]]
    mostly_crlf = 2 * sum(is_crlf) > len(is_crlf)
    if mostly_crlf:
        newline = "\r\n"
    elif "\r" in decoded.text and not is_crlf:
        newline = "\r"
    else:
        newline = "\n"
    text = decoded.with_lf()
    if has_cells(path, text):
        # JSON's escapes hide some secrets from the rules for code.
        text = mask_cells(text, lambda source: mask_file(path, source, known_secrets)[0])
    return TextFile(
        path=path,
        text=mask_file(path, text, known_secrets)[0],
        digest=digest(data),
        encoding=decoded.encoding,
        bom=decoded.bom,
        newline=newline,
        odd_ends=tuple(number for number, crlf in enumerate(is_crlf) if crlf != mostly_crlf),
    )


def edit_bytes(file: TextFile, data: bytes, edits: Sequence[Edit], already: Sequence[Edit] = ()) -> bytes:
    """The file's bytes with `edits` made, in its own encoding. `data` has the edits `already` made.

    A line that stays is copied from `data`, never from `file.text`, which is masked.
    """
    # Latin-1 carries any bytes there and back, and no narrow encoding has a line end inside a character.
    carrier = file.encoding if file.wide else "latin-1"
    mark = ""
    if file.bom:
        mark = BOM if file.wide else codecs.BOM_UTF8.decode(carrier)
    pieces = data.decode(carrier).removeprefix(mark).split(file.newline[-1])
    kept = {
        row.origin: piece.removesuffix(row.end[:-1])
        for row, piece in zip(rows(file, already), pieces, strict=False)
        if row.origin is not None
    }
    lines = []
    for row in rows(file, edits):
        if row.origin in kept:
            lines.append(kept[row.origin] + row.end)
        else:
            lines.append(row.text.encode(file.encoding).decode(carrier) + row.end)
    return (mark + "".join(lines)).encode(carrier)


def rows(file: TextFile, edits: Iterable[Edit] = ()) -> list[Row]:
    """The file's lines after those edits that are its own. They must not overlap."""
    odd, other = set(file.odd_ends), "\n" if file.newline == "\r\n" else "\r\n"
    old = [Row(at, line, other if at in odd else file.newline) for at, line in enumerate(file.lines)]
    made: list[Row] = []
    done, cut = 0, False
    own = [edit for edit in edits if edit.path == file.path]
    for edit in sorted(own, key=lambda edit: (edit.start, edit.end)):
        cut = _copy_lines(made, old, done, edit.start, cut)
        made += [Row(None, line, file.newline) for line in edit.lines]
        done, cut = edit.end, not (edit.lines or edit.exact) and (cut or edit.end > edit.start)
    if _copy_lines(made, old, done, len(old), cut) and made and not made[-1].text.strip():
        made.pop()
    if made and file.text[-1:] not in "\n" and made[-1].text and made[-1].origin in (None, len(old) - 1):
        made[-1] = made[-1]._replace(end="")
    return made


def _copy_lines(made: list[Row], old: list[Row], start: int, end: int, cut: bool) -> bool:
    """Copy lines, less the blank that a cut left over. Returns whether the cut is still the last thing."""
    kept = old[start:end]
    if cut and kept and not kept[0].text.strip() and not (made and made[-1].text.strip()):
        if not any(MARKER in row.text for row in old[start + 1 : start + 2]):
            del kept[0]
        elif made:
            made.pop()
    made += kept
    return cut and not kept


def patch(files: Iterable[TextFile], edits: Iterable[Edit]) -> Patch:
    """For `git apply` at the top of the project. The edits must not overlap."""
    chosen = list(edits)
    text, notes, after = "", [], {}
    own: list[str] = []
    for file in files:
        after[file.path] = "".join(row.text + "\n" * bool(row.end) for row in rows(file, chosen))
        marked = _marked(file, chosen)
        own += marked
        if (hunks := _hunks(file, marked)) is None:
            notes.append(
                f"The patch leaves out {file.path}: {_obstacle(file)}. "
                "Its changes are counted, and demur apply makes them."
            )
        elif hunks:
            text += _header(file.path, new=False) + hunks
    notes += dict.fromkeys(edit.warning for edit in chosen if edit.warning)
    created: list[str] = []
    for new in (edit.creates for edit in chosen if edit.creates):
        marked = [f"+{line}\n" for line in new.text.split("\n")]
        marked[-1:] = [marked[-1][:-1]] if marked[-1] != "+\n" else []
        created += marked
        text += _header(new.path, new=True) + (_hunk(marked, 0, 0) if marked else "")
    return Patch(text=text, own=_counts(own), after=after, notes=tuple(notes), **dict(_counts(own + created)))


def as_read(file: TextFile) -> TextFile:
    """The file as a person sees it, whatever it is saved as."""
    return TextFile(path=file.path, text=file.text)


def shows_a_secret(file: TextFile, edit: Edit) -> bool:
    """Whether git could not place the edit without a masked line."""
    plain = as_read(file).model_copy(update={"bom": file.bom})
    return _hunks(plain, _marked(plain, [edit])) is None


def _obstacle(file: TextFile) -> str:
    if file.newline == "\r":
        return "its lines end in CR alone"
    return "it would show a secret" if file.encoding == "utf-8" else "it is not saved as UTF-8"


def _marked(file: TextFile, edits: Sequence[Edit]) -> list[str]:
    """Every line, old and new, with its real end and behind a space, a minus or a plus."""
    made = rows(file, edits)
    old, new = _with_line_ends(file, rows(file)), _with_line_ends(file, made)
    marked: list[str] = []
    added: list[str] = []
    done = 0
    for row, line in zip(made, new, strict=False):
        if row.origin is not None and old[row.origin] == line:
            marked += [*(f"-{removed}" for removed in old[done : row.origin]), *added, f" {line}"]
            done, added = row.origin + 1, []
        else:
            added.append(f"+{line}")
    added += [f"+{line}" for line in new[len(made) :]]
    rest = [*(f"-{removed}" for removed in old[done:]), *added]
    return marked + rest if old != new else []


def _with_line_ends(file: TextFile, lines: list[Row]) -> list[str]:
    spelt = [row.text + row.end for row in lines]
    if file.bom and not file.wide:
        spelt[:1] = [BOM + "".join(spelt[:1])]
    return spelt


def _hunks(file: TextFile, marked: list[str]) -> str | None:
    """None when git could not take them: it needs a line after each change, unless the file ends there."""
    if marked and (file.newline == "\r" or file.wide):
        return None
    known = [MARKER not in line and (file.encoding == "utf-8" or line.isascii()) for line in marked]
    shown = [False] * len(marked)
    for at in (at for at, line in enumerate(marked) if line[0] != " "):
        if not all(known[at : at + 2]):
            return None
        for step in (-1, 1):
            for near in range(at, at + step * (CONTEXT + 1), step):
                if not (0 <= near < len(marked) and known[near]):
                    break
                shown[near] = True
    text = ""
    for start, end in _runs(shown):
        old, new = (sum(line[0] != sign for line in marked[:start]) for sign in "+-")
        text += _hunk(marked[start:end], old, new)
    return text


def _runs(flags: list[bool]) -> Iterator[tuple[int, int]]:
    padded = [False, *flags, False]
    edges = [at for at in range(len(flags) + 1) if padded[at] != padded[at + 1]]
    return zip(edges[::2], edges[1::2], strict=True)


def _hunk(marked: list[str], old_before: int, new_before: int) -> str:
    old, new = (sum(line[0] != sign for line in marked) for sign in "+-")
    # git ties a hunk at line 1 to the top of the file, even one that adds below that line.
    old_start = old_before + (old > 0 or old_before == 1)
    body = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in marked)
    return f"@@ -{old_start},{old} +{new_before + (new > 0)},{new} @@\n{''.join(body)}"


def _header(path: str, *, new: bool) -> str:
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    source = "new file mode 100644\n--- /dev/null" if new else f"--- {a}"
    return f"diff --git {a} {b}\n{source}\n+++ {b}\n"


def _quoted(name: str) -> str:
    spelt = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in name.encode()
    )
    return name if spelt == name and " " not in name else f'"{spelt}"'


def _counts(marked: list[str]) -> Counts:
    sides = [[line[1:] for line in marked if line[0] == sign] for sign in "+-"]
    texts = ["".join(side).replace("\r\n", "\n").replace(BOM, "") for side in sides]
    return Counts(
        lines=_count(*map(len, sides)),
        characters=_count(*map(len, texts)),
        tokens=_count(*(estimate_tokens(text) if text else 0 for text in texts)),
    )


def _count(added: int, removed: int) -> Count:
    return Count(added=added, removed=removed, net=added - removed)


def overlaps(a: Edit, b: Edit) -> bool:
    """Whether both cannot be made: they share a line or a new file, or add the same text at one place."""
    if a.creates and b.creates:
        one, other = (f"{new.path.casefold()}/" for new in (a.creates, b.creates))
        if one.startswith(other) or other.startswith(one):
            return True
    return a.path is not None and a.path == b.path and (a == b or (a.start < b.end and b.start < a.end))
