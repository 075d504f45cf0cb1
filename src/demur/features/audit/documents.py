"""A project's documents: the role that a path gives a file, and a document's header and sections.

The role decides which checks apply to the file.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from demur.subjects.text.markdown import scan_markdown

Role = Literal["briefing", "living", "page", "log", "changelog", "record", "prompt", "code", "other"]
"""A page belongs to a generated site, a record tells of the past or of plans, and a tool loads a prompt."""

PAPERWORK = frozenset({"briefing", "living", "page", "log", "changelog", "record", "prompt"})
MARKUP = frozenset({"md", "mdx", "markdown", "rst", "adoc"})


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()))


_CODE = _any_of(
    r"pyi? pyx [cm]?[jt]sx? vue svelte astro go rs [ch](pp|xx)? cc hh mm? java kts? scala groovy swift rb "
    r"php cs fs vb dart exs? erl hs mli? clj[sc]? el lisp scm lua p[lm] r jl zig nim (ba|z|fi)?sh ps1 bat "
    r"sql tf nix s?css less html? proto sol cu f90 s asm s?v vhdl? gd vim cmake mk makefile dockerfile"
)
_FOREIGN = _any_of(
    r"node_modules _?vendor(ed)? third[-_]?party 3rdparty extern(al)? deps pods site-packages \.?venv dist "
    r"build _build _site target generated \.git \.demur \.tox \.next \.yarn __pycache__ \.\w+_cache"
)
_DATA = _any_of(
    r"(__)?(tests?|fixtures?|snapshots?|mocks)(__)? test[-_]?data corpus _?templates? i18n l10n locales? "
    r"translat\w+ versioned_docs licen[sc]es"
)
_LANGUAGE = r"(ar|bn|cs|cn|da|de|el|es|fa|fi|fr|he|hi|hu|id|it|ja|jp|ko|kr|nl|pl|pt|ro|ru|sv|th|tr|uk|vi|zh)"
_LOCALE = re.compile(rf"{_LANGUAGE}([-_][a-z]{{2,4}})?")
_TRANSLATED = re.compile(rf"(.+\.|readme[-_]){_LOCALE.pattern}|.+[-_](zh|ja|ko)([-_][a-z]{{2,4}})?")
_LEGAL = _any_of(r"(un)?licen[sc]e.* copying.* notices? third[-_]?party.* code[-_]of[-_]conduct authors")
_INSTRUCTIONS = _any_of(r"(claude|agents?|gemini)(\.local|\.override)? copilot-instructions")
_RULE_FILES = frozenset({".cursorrules", ".windsurfrules", ".clinerules"})
_STATUS = _any_of(r"((project|current)[-_])?(status|state) hand[-_]?(off|over) briefing progress")
_CHANGELOG = _any_of(r"change[-_]?log.* changes history news release[-_]?notes.* releases what.?s[-_]?new")
_LOG = _any_of(r"(.+[-_.]|work|dev)?log(book)? (.+[-_])?(journal|diary) decisions")
_LOG_FOLDERS = _any_of(r"(work|dev)?logs? journal diary")
_RECORD_FOLDERS = _any_of(
    r"adrs? decisions?([-_]records)? rfcs? peps proposals? plans? specs? archived? blog _?posts news history "
    r"\.changesets? changelogs?(\.d)? changes releases? release[-_]?notes post-?mortems? incidents meetings "
    r"migrations?"
)
_RECORD = _any_of(r"\d{4}-.* .*\d{4}-\d\d-\d\d.* (adr|rfc)[-_]?\d.* (.+[-_])?(migrat|upgrad).* roadmap todo")
_PROMPT_FOLDERS = _any_of(r"skills prompts? \.(claude|codex|cursor|gemini|opencode|agents) \w+_template")
_PROMPT = _any_of(r"skill .*template .+\.(prompt|instructions|agent|chatmode)")
_SOURCE_FOLDERS = _any_of(r"src lib app pkg internal assets resources static public examples? samples?")
_DOCS_FOLDERS = _any_of(r"docs? documentation content pages site website guides? book")
_SITE = re.compile(
    r"(?:^|/)(?:mkdocs\.ya?ml|_config\.yml|(?:hugo|book|zensical)\.toml|hugo\.ya?ml|(?:mint|docs)\.json"
    r"|(?:docusaurus|astro|eleventy)\.config\.\w+|\.v(?:ite|ue)press/config\.\w+)$"
)


def sites_among(files: Iterable[str]) -> tuple[str, ...]:
    """The folders, each empty or ending in a slash, from which a generator builds a site."""
    found = (match for path in files if (match := _SITE.search(path)))
    return tuple({match.string[: match.start() + match[0].startswith("/")] for match in found})


def is_foreign(folder_name: str) -> bool:
    return bool(_FOREIGN.fullmatch(folder_name.lower()))


def instructs_agents(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return name in _RULE_FILES or bool(_INSTRUCTIONS.fullmatch(name.removesuffix(".md")))


def role_of(path: str, sites: tuple[str, ...] = ()) -> Role:
    folder, _, name = path.lower().rpartition("/")
    stem, _, suffix = name.rpartition(".") if "." in name else (name, "", "")
    if _under(folder, _FOREIGN):
        return "other"
    if name in _RULE_FILES:
        return "briefing"
    is_text = suffix in ("", "txt") and any(pattern.fullmatch(stem) for pattern in (_CHANGELOG, _LOG))
    if suffix not in MARKUP and not is_text:
        return "code" if _CODE.fullmatch(suffix or stem) and not stem.endswith(".min") else "other"
    if _under(folder, _DATA) or _under(folder, _LOCALE) or _TRANSLATED.fullmatch(stem):
        return "other"
    if _LEGAL.fullmatch(stem):
        return "other"
    return _document_role(path, folder, stem, path.startswith(sites))


def _document_role(path: str, folder: str, stem: str, in_site: bool) -> Role:
    written = path.rpartition("/")[2].partition(".")[0]
    # In a manual, `docs/agents.md` and `docs/status.md` are pages about those subjects.
    stands_out = written.isupper() or folder in ("", ".claude", ".github")
    in_docs = _under(folder, _DOCS_FOLDERS)
    if _CHANGELOG.fullmatch(stem):
        return "changelog"
    if _under(folder, _RECORD_FOLDERS):
        return "record"
    if stands_out and (instructs_agents(path) or _STATUS.fullmatch(stem)):
        return "briefing"
    if _under(folder, _PROMPT_FOLDERS) or _PROMPT.fullmatch(stem):
        return "prompt"
    if in_site and in_docs:
        return "page"
    if _LOG.fullmatch(stem) or _under(folder, _LOG_FOLDERS):
        return "log"
    if _RECORD.fullmatch(stem):
        return "record"
    is_data = _under(folder, _SOURCE_FOLDERS) and not (in_docs or stands_out or stem == "readme")
    return "other" if is_data else "living"


@lru_cache(maxsize=4096)
def _under(folder: str, names: re.Pattern[str]) -> bool:
    return any(map(names.fullmatch, folder.split("/")))


_FIELD = re.compile(r"""\s*(?:[\w.-]+|"[^"]*"|'[^']*')\s*(?::(?!//)|=)""")


class Header(NamedTuple):
    language: Literal["YAML", "TOML"]
    lines: list[str]
    """Those between the marks; the first is line 2 of the file."""
    closed: bool


class Section(NamedTuple):
    title: str
    level: int
    """0 for what stands before the first heading."""
    parent: int
    """The line of the heading above it, or 0."""
    line: int
    body: list[tuple[int, str, bool]]
    """Up to the next heading of any level: each line's number, its text, and whether it is code."""


@dataclass(frozen=True)
class Document:
    path: str
    role: Role
    text: str

    @cached_property
    def header(self) -> Header | None:
        if not self.text.startswith(("---", "+++")):
            return None
        mark, *lines = (line.rstrip() for line in self.text.split("\n"))
        if mark not in ("---", "+++"):
            return None
        end = next((index for index, line in enumerate(lines) if line in (mark, "...")), None)
        opening = next((line for line in lines[:end] if line and not line.startswith("#")), "")
        has_fields = end is not None and bool(lines[0]) and any(map(_FIELD.match, lines[:end]))
        # Three dashes are also a rule across the page.
        if mark == "---" and not (_FIELD.match(opening) or has_fields):
            return None
        return Header("YAML" if mark == "---" else "TOML", lines[:end], end is not None)

    @cached_property
    def sections(self) -> list[Section]:
        skipped = len(self.header.lines) + 2 if self.header and self.header.closed else 0
        lines = self.text.split("\n")[skipped:]
        outline = scan_markdown("\n".join(lines))
        in_code = {index for fence in outline.fences for index in fence.lines}
        # A rule under several lines of text is seldom meant to make them a title.
        headings = [heading for heading in outline.headings if heading.title and len(heading.lines) <= 2]
        heading_at = {index: heading for heading in headings for index in heading.lines}
        sections = [Section("", 0, 0, skipped + 1, [])]
        above = sections[:]
        for index, line in enumerate(lines):
            number = skipped + index + 1
            heading = heading_at.get(index)
            if heading is None:
                sections[-1].body.append((number, line, index in in_code))
            elif index == heading.lines.start:
                above = [section for section in above if section.level < heading.level]
                parent = above[-1].line if above[-1].level else 0
                sections.append(Section(heading.title, heading.level, parent, number, []))
                above.append(sections[-1])
        return sections
