"""Front matter that does not parse, is mostly prose, or is far too long.

YAML is read as a stream of events and never built, so no alias is expanded and no tag is obeyed.
"""

import re
import tomllib
from collections.abc import Iterator

import yaml

from demur.features.audit.markup import Document, Header
from demur.features.audit.results import Finding
from demur.features.audit.settings import AuditSettings

MAX_PARSED_CHARS, MAX_DEPTH = 200_000, 50
_WIDE_LINE = 200
_KEY = re.compile(r"([\w-]+)\s*[:=]")
_MEANT_AS_PROSE = re.compile(r"description|summary|abstract|excerpt|when[-_]to[-_]use|compatibility", re.I)
_WORD = re.compile(r"(?<!\S)[^\W\d_]+[.,;:!?]?(?!\S)|[\u3040-\u9fff]{2}")


def header_findings(document: Document, settings: AuditSettings) -> Iterator[Finding]:
    if not (header := document.header):
        return
    path, name, lines = document.path, f"The {header.language} header", header.lines
    if not header.closed:
        mark = document.text[:3]
        yield Finding(kind="broken_header", file=path, message=f"{name} never ends. Close it with {mark}.")
        return
    size = sum(map(len, lines))
    if size <= MAX_PARSED_CHARS and (fault := _fault(header, document)):
        line, problem = min(fault[0], len(lines)) + 1, fault[1]
        message = f"{name} does not parse: {problem}."
        yield Finding(kind="broken_header", file=path, line=line, message=message)
    prose = _prose(lines)
    if (chars := sum(map(len, prose))) >= settings.header_prose_chars:
        share = chars / size
        if share > settings.header_prose_share:
            counted = f"{len(prose):,} of its {len(lines):,} lines"
            message = f"{name} is {share:.0%} prose ({counted}). Move that into the body."
            yield Finding(kind="prose_header", file=path, message=message)
    # A site's pages keep their data, such as a list of features, in the header.
    is_long = len(lines) > settings.header_lines or size > settings.header_lines * _WIDE_LINE
    if is_long and document.role != "page":
        message = f"{name} has {len(lines):,} lines and {size:,} characters. Keep it to a few short fields."
        yield Finding(kind="long_header", file=path, message=message)


def _fault(header: Header, document: Document) -> tuple[int, str] | None:
    """The line within the header, and what is wrong there."""
    text = "\n".join(header.lines)
    if header.language == "TOML":
        return _toml_fault(text)
    if document.role == "prompt":
        # Agent hosts take these values as the rest of the line. Only a skill's description must be YAML.
        is_skill = document.path.lower().endswith("skill.md")
        loose = "argument-hint" if is_skill else "argument-hint|description|globs"
        if _yaml_fault(text):
            text = re.sub(rf"(?m)^({loose}): [^|>\n].*", r"\1: text", text)
    return _yaml_fault(text)


def _toml_fault(text: str) -> tuple[int, str] | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        return int(line[1]) if line else text.count("\n") + 1, problem
    except (RecursionError, ValueError):
        return 1, "a value is too deep or too long"
    return None


def _yaml_fault(text: str) -> tuple[int, str] | None:
    depth, anchors = 0, set()
    try:
        for event in yaml.parse(text, yaml.SafeLoader):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
                return line, "a value starts with *, and needs quotation marks"
            if isinstance(event, yaml.NodeEvent):
                if not depth and not isinstance(event, yaml.MappingStartEvent):
                    return line, "it is not a list of `name: value` fields"
                anchors.add(event.anchor)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                return line, f"it is nested more than {MAX_DEPTH} deep"
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        return mark.line + 1 if mark else 1, str(error.problem)
    except (yaml.YAMLError, ValueError, OverflowError):
        return 1, "it holds a character that YAML forbids"
    return None


def _prose(lines: list[str]) -> list[str]:
    """Lines that read as sentences, outside the fields that exist to hold some."""
    prose, excused = [], False
    for line in lines:
        if key := _KEY.match(line):
            excused = bool(_MEANT_AS_PROSE.fullmatch(key[1]))
        elif line[:1].strip():
            excused = False
        if not excused and len(_WORD.findall(line)) >= 7:
            prose.append(line)
    return prose
