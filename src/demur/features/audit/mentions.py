"""Finds the words of a document that might be paths, and its commands, each with its surroundings.

Knows Markdown and nothing of the project. Time is linear in the text: every pattern is bounded or
cannot backtrack, and a mention carries a bounded amount of context.
"""

import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote

from demur.subjects.text.markdown import Fence, scan_markdown

Form = Literal["link", "code", "prose", "program", "argument", "drawn"]

_LONGEST = 300
_NEAR = 4
_SHELLS = {"", "sh", "bash", "zsh", "fish", "shell", "console", "terminal", "shell-session", "text", "txt"}
_ITEM = re.compile(r"(\s*+)(?:[-*+]|\d{1,3}[.)]|\|)\s++[*_]{0,2}")
_BRANCH = re.compile(r"([\s│|]*?)(?:[├└][─-]++|[|`+\\]--++)\s*+(\S++)")
_INLINE = re.compile(
    r"(?P<skip>\[[^\[\]]{0,300}+\]\(\s*+<?[a-z]{2,9}:[^\s)]{0,2000}+)"
    r"|(?:\[[^\[\]]{0,300}+\]\(\s?|^\s{0,3}\[[^\[\]^]{1,300}+\]:\s++|\]\()"
    r"(?:<(?P<spaced>[^<>]{1,300}+)>"
    # Markdown wants a space escaped, but people leave it bare. What follows a file's ending is no part of it.
    r"|(?<=\()(?P<bare>(?![^\s()]{0,300}\.[a-z]{1,5}\s)(?=[^()]{0,300}(?:/|\.[a-z]))"
    r"[^\s()]{1,300}+(?: [^\s()\"'=][^\s()]{0,100}+){1,12}+)(?=\)| [\"'])"
    r"|(?P<link>(?:[^\s()]|\([^\s()]{0,80}+\)){1,300}+))"
    r"|\b(?:src|href)=[\"'](?P<html>[^\"']{1,300}+)[\"']"
    r"|``[^`]{1,300}+``|`(?P<code>[^`]++)`"
    r"|(?P<prose>[^\s`\[\]()\"]++)"
)
_SEPARATOR = re.compile(r"&&|\|\||[;|]")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?]\s")
_RUNNERS = {"cd", "source", ".", "sh", "bash", "zsh", "python", "python3", "node", "tsx", "ruby", "perl"}
_WRITERS = {"mkdir", "touch", "tee", "cp", "mv", "ln", "rm", "echo", "curl", "wget", "git", "docker"}
_OUTPUT = re.compile(r"\d?>+|-o|--out[\w-]*")


@dataclass(frozen=True, eq=False)
class Mention:
    line: int
    text: str
    form: Form
    near: tuple[str, ...] = ()  # paths that the surrounding text names, nearest first
    before: str = ""  # the sentence up to here
    after: str = ""
    leads_item: bool = False
    parent: "Mention | None" = None  # in a drawn tree
    drawing: int = 0  # the line on which that tree starts
    after_cd: bool = False  # so it may be in a folder outside the project


@dataclass(frozen=True)
class Command:
    line: int
    words: tuple[str, ...]
    folder: str  # where `cd` has led
    before: str = ""


def scan(text: str) -> tuple[list[Mention], list[Command]]:
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    outline = scan_markdown("\n".join(lines))
    fence_at = {index: fence for fence in outline.fences for index in fence.lines}
    level_at = {heading.lines.start: heading.level for heading in outline.headings if len(heading.lines) == 1}
    reader = _Reader()
    for index, line in enumerate(lines):
        if index in fence_at:
            reader.take_fenced(index, line, fence_at[index])
        else:
            reader.take_prose(index, line, level_at.get(index))
    return reader.mentions, reader.commands


@dataclass
class _Reader:
    mentions: list[Mention] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    language: str = ""
    in_comment: bool = False
    folder: str = ""
    previous: str = ""
    # What encloses this line, outermost first: headings rank 1 to 6, a paragraph 7, list items by indent.
    outline: list[tuple[int, tuple[str, ...]]] = field(default_factory=list)
    branches: list[tuple[int, Mention]] = field(default_factory=list)
    drawing: int = 0

    def take_fenced(self, index: int, line: str, fence: Fence) -> None:
        if index == fence.lines.start:
            self.language, self.folder = fence.language, ""
            self.branches, self.drawing = [], index + 1
        elif index in fence.code:
            self._fenced(index + 1, line)
        else:
            self.previous = ""

    def take_prose(self, index: int, line: str, heading: int | None) -> None:
        """`heading` is the line's level, if it is a heading."""
        self._prose(index + 1, self._uncommented(line), heading)

    def _uncommented(self, line: str) -> str:
        kept = []
        for piece in re.split(r"((?<!`)<!--|-->)", line):
            if piece in ("<!--", "-->"):
                self.in_comment = piece == "<!--"
            elif not self.in_comment:
                kept.append(piece)
        return " ".join(kept)

    def _near(self) -> tuple[str, ...]:
        return tuple(path for _, paths in reversed(self.outline[-8:]) for path in paths)[: 2 * _NEAR]

    def _prose(self, number: int, line: str, heading: int | None) -> None:
        if not line.strip():
            self.previous = ""
            return
        item = _ITEM.match(line)
        if heading or item or not self.previous:
            rank = heading or (8 + len(item[1]) if item else 7)
            while self.outline and self.outline[-1][0] >= rank:
                self.outline.pop()
            self.outline.append((rank, ()))
            self.previous = ""
        shift, passage = len(self.previous) + 1, f"{self.previous} {line}"
        for match in _INLINE.finditer(line):
            kind = match.lastgroup
            if kind in (None, "skip") or (kind == "prose" and "/" not in match[0]):
                continue
            start, end = match.start() + shift, match.end() + shift
            before = _SENTENCE_END.split(passage[max(0, start - 120) : start])[-1]
            after = _SENTENCE_END.split(passage[end : end + 60])[0]
            self._inline(number, match, before, after, bool(item and item.end() == match.start()))
        self.previous = "" if heading else line[-120:]

    def _inline(self, number: int, match: re.Match[str], before: str, after: str, leads: bool) -> None:
        kind = match.lastgroup or ""
        text = match[kind].strip()
        if kind == "code" and " " in text:
            self.folder = ""
            self._shell(number, text, before)
            return
        forms: dict[str, Form] = {"code": "code", "prose": "prose"}
        form = forms.get(kind, "link")
        if form == "prose":
            text = text.rstrip(".,;:!?'").removeprefix("'").removeprefix("**").removesuffix("**")
        elif form == "link":
            text = unquote(re.split(r"[#?]", text)[0])
        if 0 < len(text) <= _LONGEST:
            self.mentions.append(Mention(number, text, form, self._near(), before, after, leads))
            rank, paths = self.outline[-1]
            self.outline[-1] = (rank, (text, *paths)[:_NEAR])

    def _fenced(self, number: int, line: str) -> None:
        if self.language not in _SHELLS | {"tree", "plaintext", "plain"}:
            return
        words = line.split()
        if branch := _BRANCH.match(line):
            self._draw(number, len(branch[1]), branch[2], line[branch.end() :])
        elif words and words[0].endswith("/") and (len(words) == 1 or line[0] != " "):
            self._draw(number, len(line) - len(line.lstrip()) - 1, words[0], "")
        elif not words:
            self.previous = ""
        elif words[0].startswith("#"):
            self.previous = line[-120:]
        else:
            self._shell(number, line.partition(" #")[0], self.previous)

    def _draw(self, number: int, column: int, name: str, remark: str) -> None:
        while self.branches and self.branches[-1][0] >= column:
            self.branches.pop()
        if len(name) > _LONGEST:
            return
        parent = self.branches[-1][1] if self.branches else None
        entry = Mention(
            number, name, "drawn", self._near(), after=remark[:120], parent=parent, drawing=self.drawing
        )
        self.mentions.append(entry)
        self.branches.append((column, entry))

    def _shell(self, number: int, line: str, before: str) -> None:
        for part in _SEPARATOR.split(line):
            words = [word.strip("\"'()") for word in part.split()[:40] if len(word) <= _LONGEST]
            while words and (words[0] in ("$", ">", "%", "sudo", "time", "env") or "=" in words[0]):
                del words[0]
            if not words:
                continue
            self.commands.append(Command(number, tuple(words), self.folder, before))
            if words[0] not in _WRITERS:
                self._arguments(number, words, before)
            if words[0] == "cd" and len(words) > 1:
                self.folder = f"{self.folder}/{words[1]}".removeprefix("/")[:_LONGEST]

    def _arguments(self, number: int, words: list[str], before: str) -> None:
        near = (self.folder, *self._near()) if self.folder else self._near()
        for index, word in enumerate(words):
            if _OUTPUT.fullmatch(word):
                return
            runs = index == 0 or (index == 1 and words[0] in _RUNNERS)
            if "/" in word or (runs and index):
                form: Form = "program" if runs else "argument"
                self.mentions.append(Mention(number, word, form, near, before, after_cd=bool(self.folder)))
