"""Parsing unified diffs, from git or from `diff -u`, and the file names in their headers.

Every file that a diff mentions becomes a FileChange, or the diff is refused: nothing is half read.
Commit messages, statistics and signatures are dropped, so no seat sees the author's assurances.
"""

import codecs
import re
from functools import lru_cache
from heapq import nsmallest
from typing import Literal, NamedTuple

from demur.errors import DemurError
from demur.system.decoding import decode, decode_any

NO_FILE = "/dev/null"
_ESCAPES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_LONGEST_PAIR = 40_000
_MOST_CUTS = 40


def unquote(name: str) -> str:
    """The real name behind git's C-style quoting."""
    if not _QUOTED.fullmatch(name):
        return name
    raw = _ESCAPE.sub(_unescape, name[1:-1].encode(errors="replace"))
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPES.get(code[0], code[0])])


def name_in(line: str) -> str:
    """The name on a `---` or `+++` line, without the date that may follow it."""
    name, tab, _ = line[4:].partition("\t")
    # Git and diff put a tab after a name that holds a space, so without one the last spaces are padding.
    return unquote(name if tab else name.rstrip(" "))


def without_prefixes(old: str, new: str) -> tuple[str, str]:
    """Drop `a/` and `b/`, or whichever two folders are all that tells the names apart."""
    if old == new:
        return old, new
    if NO_FILE in (old, new):
        name = re.sub(r"^[ab]/", "", new if old == NO_FILE else old)
        return name, name
    old_top, _, old_rest = old.partition("/")
    new_top, _, new_rest = new.partition("/")
    if old_rest and new_rest and (old_rest == new_rest or (old_top, new_top) == ("a", "b")):
        return old_rest, new_rest
    return old, new


def name_pair(text: str, separator: str = " ") -> tuple[str, str]:
    """Two names that may themselves hold the separator: the cut that makes them one file wins."""
    if len(text) > _LONGEST_PAIR:
        return text, text
    # Each try copies the text. One name said twice is cut near the middle, so the far cuts can go.
    places = [cut.start() for cut in re.finditer(separator, text)]
    places = sorted(nsmallest(_MOST_CUTS, places, key=lambda at: abs(2 * at - len(text))))
    cuts = [without_prefixes(unquote(text[:at]), unquote(text[at + len(separator) :])) for at in places]
    same = [(old, new) for old, new in cuts if old == new]
    return same[0] if same else min(cuts, key=lambda pair: len("".join(pair)), default=(text, text))


Status = Literal["added", "deleted", "modified", "renamed", "copied"]
NO_NEWLINE = "\\ No newline at end of file"

_FILE_START = re.compile(rb"^(?=diff |--- [^\n]*\n\+\+\+ )", re.MULTILINE)
_HUNK = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@(.*)")
_FIELD = re.compile(
    r"(index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    r"|(?:dis)?similarity index) (.+)"
)
_EMPTY_BLOB = re.compile(r"\.\.(e69d|473a|0000)")
_MAIL = re.compile(r"From [0-9a-f]{40,64} ")
_COLOURED = re.compile(r"^\x1b\[[0-9;]*m(?:diff |--- |@@ )", re.MULTILINE)
_DIFFER = re.compile(r"(Binary files|Files|Symbolic links) (.+) differ")
_MENTION = re.compile(
    r"Only in ([^:]+): (.+)|\* Unmerged path (.+)"
    r"|Submodule (.+) (?:[0-9a-f]{4,64}\.\.|contains [a-z]+ content).*"
    r"|File (.+) is a [a-z ]{1,30} while file .+"
)
_START = re.compile(
    r"^(?:diff --(?:git|cc|combined) |--- .*\n\+\+\+ |Only in [^:\n]+: |Binary files .* differ$)",
    re.MULTILINE,
)
_PREAMBLE = re.compile(r"(?:From |commit |tag )?[0-9a-f]{7,64}\b|tag \S+\n|diff -|Submodule |\S+ +\| ")


class Line(NamedTuple):
    """`old` and `new` count the line's position on both sides; on the side that lacks it, the next line's."""

    marker: str
    text: str
    old: int
    new: int
    no_newline: bool = False

    @property
    def rendered(self) -> str:
        return f"{self.marker}{self.text}\n" + (f"{NO_NEWLINE}\n" if self.no_newline else "")


class Hunk(NamedTuple):
    lines: tuple[Line, ...]
    heading: str = ""
    """What git prints after the second `@@`, such as the enclosing function."""

    @property
    def old(self) -> range:
        first, last = self.lines[0], self.lines[-1]
        return range(first.old, last.old + (last.marker != "+"))

    @property
    def new(self) -> range:
        first, last = self.lines[0], self.lines[-1]
        return range(first.new, last.new + (last.marker != "-"))

    @property
    def header(self) -> str:
        return f"@@ -{_span(self.old)} +{_span(self.new)} @@" + (f" {self.heading}" if self.heading else "")

    @property
    def text(self) -> str:
        return f"{self.header}\n" + "".join([line.rendered for line in self.lines])


class FileChange(NamedTuple):
    path: str
    old_path: str
    """The same as `path`, unless the file had another name before."""
    status: Status
    header: str
    hunks: tuple[Hunk, ...] = ()
    binary: bool = False
    only_named: bool = False
    """The diff says that the file differs, but not how."""

    @property
    def added(self) -> int:
        return sum(line.marker == "+" for hunk in self.hunks for line in hunk.lines)

    @property
    def removed(self) -> int:
        return sum(line.marker == "-" for hunk in self.hunks for line in hunk.lines)

    @property
    def text(self) -> str:
        return self.header + "".join(hunk.text for hunk in self.hunks)

    def without_text(self) -> "FileChange":
        """The change with only what its header says of the file's name and mode."""
        return self._replace(header=self.header.partition("\nindex ")[0].rstrip("\n") + "\n", hunks=())


def decode_diff(data: bytes) -> str | None:
    """The text of a diff, in which each file may have an encoding of its own. None when it is binary."""
    preamble, *files = _FILE_START.split(data.removeprefix(codecs.BOM_UTF8))
    if not files or b"\n" not in data or b"\0" in preamble:
        return decode(data)
    texts = [decode_any(preamble).text]
    for file in files:
        # The names in the header are not in the encoding of the file's own lines.
        header, marker, hunks = file.partition(b"\n@@ ")
        texts += [decode_any(header).text, decode_any(marker + hunks).text]
    return "".join(texts).replace("\r\n", "\n")


def looks_like_diff(text: str) -> bool:
    """Whether this is a diff, perhaps a broken one, and not a document that shows one."""
    text = _plain(text).lstrip()
    start = _START.search(text)
    if start is None:
        return False
    before = text[: start.start()]
    if not before or _PREAMBLE.match(before):
        return True
    return bool(re.match(r"(From|Subject|Index|Description|Author): ", before)) and "```" not in before


def parse_diff(text: str) -> list[FileChange]:
    """The files in order. One appears twice when its type changed or when two commits touch it."""
    return list(_parsed(text)) if text else []


@lru_cache(maxsize=2)
def _parsed(text: str) -> tuple[FileChange, ...]:
    """A case reads its diff at several steps, and a follow-up the earlier one too."""
    reader = _Reader(_plain(text).removesuffix("\n").split("\n"))
    changes = []
    while reader.at < len(reader.lines):
        if change := reader.next_change():
            changes.append(change)
    return tuple(changes)


def _span(numbers: range) -> str:
    first, count = numbers.start, len(numbers)
    if count == 0:
        return f"{first - 1},0"
    return str(first) if count == 1 else f"{first},{count}"


def _plain(text: str) -> str:
    """Escape codes are colour only when the diff's own lines have them; otherwise they are content."""
    text = text.removeprefix("\ufeff")
    if "\x1b" in text and _COLOURED.search(text):
        text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    return text.replace("\r\n", "\n") if text.partition("\n")[0].endswith("\r") else text


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.lines, self.at = lines, 0

    def peek(self, ahead: int = 0) -> str:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else ""

    def take(self) -> str:
        self.at += 1
        return self.peek(-1)

    def since(self, start: int) -> str:
        return "\n".join(self.lines[start : self.at]) + "\n"

    def broken(self, cause: str) -> DemurError:
        return DemurError(
            f"the diff is broken at line {min(self.at + 1, len(self.lines))}: {cause}. "
            "Make a plain unified diff and leave it unedited, such as with: git diff > change.diff"
        )

    def at_names(self) -> bool:
        return self.peek().startswith("--- ") and self.peek(1).startswith("+++ ")

    def next_change(self) -> FileChange | None:
        line = self.peek()
        if line.startswith(("diff --cc ", "diff --combined ", "@@@ ")):
            raise DemurError(
                f"line {self.at + 1} starts the combined diff of a merge, which has no single old side. "
                "Compare with one parent, such as with: git diff MERGE^ MERGE"
            )
        if line.startswith("diff --git "):
            return self.git_file()
        if self.at_names():
            return self.plain_file()
        if _HUNK.match(line) or line.startswith("+++ "):
            raise self.broken("the `---` and `+++` lines that name the file are missing")
        self.at += 1
        if _MAIL.match(line):
            self.skip_message()
        return _mentioned(line)

    def skip_message(self) -> None:
        while self.at < len(self.lines) and self.peek() != "---":
            if self.peek().startswith("diff --git ") and _FIELD.match(self.peek(1)):
                return
            self.at += 1

    def git_file(self) -> FileChange:
        start = self.at
        old, new = name_pair(self.take().removeprefix("diff --git "))
        fields = {}
        while field := _FIELD.match(self.peek()):
            fields[field[1]] = field[2]
            self.at += 1
        binary = self.peek().startswith(("Binary files ", "GIT binary patch"))
        named = self.at_names() and not self.at_another_file(fields, new)
        if named and old != new:
            old, new = without_prefixes(name_in(self.peek()), name_in(self.peek(1)))
        self.at += 2 if named else binary
        if not (named or binary or _needs_no_hunk(fields)):
            raise self.broken(f"the change to {new} is cut off after its header")
        old = unquote(fields.get("rename from") or fields.get("copy from") or old)
        new = unquote(fields.get("rename to") or fields.get("copy to") or new)
        header = self.since(start)
        return FileChange(new, old, _status(fields), header, self.hunks(new) if named else (), binary)

    def at_another_file(self, fields: dict[str, str], path: str) -> bool:
        """A bare rename or change of mode may stand before a file from `diff -u`, which is no part of it."""
        path = unquote(fields.get("rename to") or fields.get("copy to") or path)
        name = path.rpartition("/")[2].strip()
        return _needs_no_hunk(fields) and not any(name in name_in(self.peek(ahead)) for ahead in (0, 1))

    def plain_file(self) -> FileChange:
        start = self.at
        before, after = self.take(), self.take()
        old, new = without_prefixes(name_in(before), name_in(after))
        header, hunks = self.since(start), self.hunks(new)
        status: Status = "modified"
        if _is_missing(before) and hunks[0].header.startswith("@@ -0,0 "):
            status = "added"
        elif _is_missing(after) and " +0,0 @@" in hunks[0].header:
            status = "deleted"
        return FileChange(new, old, status, header, hunks)

    def hunks(self, path: str) -> tuple[Hunk, ...]:
        hunks = []
        while header := _HUNK.match(self.peek()):
            self.at += 1
            hunks.append(self.hunk(header, path))
            while self.at < len(self.lines) and not self.peek().strip():
                self.at += 1
        if not hunks or self.peek().startswith("@@"):
            raise self.broken(f"{path} needs a hunk header such as `@@ -1,3 +1,4 @@` here")
        signature = self.peek() in ("-- ", "--") and not self.peek(1).startswith(("+", "-"))
        if self.peek().startswith(("+", "-", " ")) and not (signature or self.at_names()):
            raise self.broken(f"a hunk of {path} has more lines than its `@@` header counts")
        return tuple(hunks)

    def hunk(self, header: re.Match[str], path: str) -> Hunk:
        old_count, new_count = int(header[2] or 1), int(header[4] or 1)
        old, new = int(header[1]) + (not old_count), int(header[3]) + (not new_count)
        old_end, new_end = old + old_count, new + new_count
        # This loop meets every line of the diff, so it does without `peek`.
        lines, raw, last = [], self.lines, len(self.lines) - 1
        while old < old_end or new < new_end:
            at = self.at
            if at > last or (marker := raw[at][:1] or " ") not in " +-":
                raise self.broken(
                    f"a hunk of {path} is cut off, with fewer lines than its `@@` header counts"
                )
            no_newline = at < last and raw[at + 1][:2] == "\\ "
            lines.append(Line(marker, raw[at][1:], old, new, no_newline))
            old, new = old + (marker != "+"), new + (marker != "-")
            if old > old_end or new > new_end:
                raise self.broken(f"the lines of a hunk of {path} do not add up to its `@@` header")
            self.at += 1 + no_newline
        if not lines:
            raise self.broken(f"a hunk of {path} is empty")
        return Hunk(tuple(lines), header[5].removeprefix(" "))


def _is_missing(line: str) -> bool:
    """`diff -N` dates a missing file at the epoch, in local time."""
    return name_in(line) == NO_FILE or "\t1970-01-01 " in line or "\t1969-12-31 " in line


def _needs_no_hunk(fields: dict[str, str]) -> bool:
    if "deleted file mode" in fields:
        return True
    if "index" in fields:
        return "new file mode" in fields and bool(_EMPTY_BLOB.search(fields["index"]))
    return bool(fields.keys() & {"new mode", "new file mode", "rename to", "copy to"})


def _status(fields: dict[str, str]) -> Status:
    signs: dict[str, Status] = {
        "new file mode": "added",
        "deleted file mode": "deleted",
        "rename to": "renamed",
        "copy to": "copied",
    }
    return next((status for field, status in signs.items() if field in fields), "modified")


def _mentioned(line: str) -> FileChange | None:
    """A file of which the diff holds one line and no content."""
    if differ := _DIFFER.fullmatch(line):
        old, new = name_pair(differ[2], " and ")
        binary = differ[1] == "Binary files"
        return FileChange(new, old, "modified", f"{line}\n", binary=binary, only_named=not binary)
    if mention := _MENTION.fullmatch(line):
        path = "/".join(name.rstrip("/") for name in mention.groups() if name)
        return FileChange(path, path, "modified", f"{line}\n", only_named=True)
    return None
