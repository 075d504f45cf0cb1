"""Sections that are there twice.

Repetition by design is left alone: the parts of a reference, a briefing mirrored for a second agent, the
READMEs of sibling packages, and boilerplate that many documents carry.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from demur.features.audit.markup import Document, Section
from demur.features.audit.results import Finding
from demur.features.audit.roles import instructs_agents

_ALIKE, _FEWEST_WORDS, _NEAREST, _MOST_COPIES = 0.8, 6, 20, 3
_BOILERPLATE = re.compile(r"licen[sc]e|contribut|install|prerequisite|requirement|support|sponsor", re.I)


def repeats_within(document: Document, least: int) -> Iterator[Finding]:
    if document.role not in ("briefing", "living", "page", "prompt", "log"):
        return
    siblings: dict[tuple[int, str], list[tuple[int, set[tuple[str, str]]]]] = defaultdict(list)
    bodies: dict[str, int] = {}
    for section in document.sections[1:]:
        words = _words(section)
        if len(words) < _FEWEST_WORDS:
            continue
        pairs = set(zip(words, [*words[1:], ""], strict=True))
        namesakes = siblings[section.parent, section.title.casefold()]
        first = next(
            (line for line, old in namesakes[-_NEAREST:] if len(old & pairs) >= _ALIKE * len(old | pairs)), 0
        )
        namesakes.append((section.line, pairs))
        is_own_topic = document.role == "briefing" or (document.role == "living" and section.level <= 2)
        if is_own_topic and len(body := " ".join(words)) >= least:
            first = first or bodies.get(body, 0)
            bodies.setdefault(body, section.line)
        if first:
            yield _repeat(document, section, f"the one at line {first}")


def repeats_across(documents: Sequence[Document], least: int) -> Iterator[Finding]:
    copies: dict[str, dict[str, tuple[Document, Section]]] = defaultdict(dict)
    for document in documents:
        if document.role in ("briefing", "living"):
            name = "agents" if instructs_agents(document.path) else document.path.rpartition("/")[2].lower()
            for section in document.sections[1:]:
                prose = sum(len(line) for _, line, code in section.body if not code and line[:1] != "|")
                if prose >= least and not _BOILERPLATE.search(section.title):
                    copies[" ".join(_words(section))].setdefault(name, (document, section))
    for places in copies.values():
        # A manual's front page is often the README again.
        if len(places) <= _MOST_COPIES and not any(name.startswith("index.") for name in places):
            (original, first), *others = places.values()
            for document, section in others:
                yield _repeat(document, section, f"{original.path}:{first.line}")


def _words(section: Section) -> list[str]:
    return " ".join(line for _, line, _ in section.body).casefold().split()


def _repeat(document: Document, section: Section, original: str) -> Finding:
    message = f'The section "{section.title[:80]}" repeats {original}. Keep one.'
    return Finding(kind="repeated_section", file=document.path, line=section.line, message=message)
