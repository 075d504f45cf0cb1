"""The checks of an audit. Each public function finds one kind of problem in a project's documents."""

import os
import posixpath
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

import yaml

from demur.features.audit.documents import MARKUP, PAPERWORK, Document, Header, Section, instructs_agents
from demur.features.audit.models import AuditSettings, Finding, Paperwork
from demur.features.audit.references import References
from demur.features.audit.survey import DAY, Survey, ignored_among, lines_changed

_ABOUT_THE_FOLDER_ABOVE = re.compile(r"(?:(?<=/)|^)(?:\.[^/]+|docs?|notes|planning)/.*", re.I)
_POINTER = re.compile(r"(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|README)\.md|^@\S+$", re.M)
_POINTER_CHARS = 200


def briefing_findings(document: Document, survey: Survey) -> Iterator[Finding]:
    """Find a briefing (an instruction or status file) that stayed unchanged while its code changed.

    Days are counted to the last change of that code, not to today, so an idle project never goes stale.
    """
    history, settings = survey.history, survey.settings
    if document.role != "briefing" or _only_points_elsewhere(document):
        return
    if (touch := history.last_touch(document.path)) is None:
        return
    scope = _ABOUT_THE_FOLDER_ABOVE.sub("", document.path[: document.path.rfind("/") + 1])
    times = [
        commit.time
        for commit in history.commits[:touch]
        if any(path.startswith(scope) and survey.role(path) == "code" for path in commit.paths)
    ]
    days = (max(times, default=0) - history.commits[touch].time) // DAY
    if len(times) >= settings.briefing_commits and days >= settings.briefing_days:
        least = "" if history.is_exact(touch) else "at least "
        where = f" in {scope}" if scope else ""
        message = f"Untouched for {least}{days:,} days while {len(times):,} commits changed the code{where}."
        yield Finding(
            kind="stale_briefing", file=document.path, message=message, days=days, commits=len(times)
        )


def _only_points_elsewhere(document: Document) -> bool:
    body = "\n".join(line for section in document.sections for _, line, _ in section.body).strip()
    return not document.text.strip() or (len(body) < _POINTER_CHARS and bool(_POINTER.search(body)))


MAX_PARSED_CHARS = 200_000
MAX_DEPTH = 50
_WIDE_LINE = 200
_KEY = re.compile(r"([\w-]+)\s*[:=]")
_MEANT_AS_PROSE = re.compile(r"description|summary|abstract|excerpt|when[-_]to[-_]use|compatibility", re.I)
_WORD = re.compile(r"(?<!\S)[^\W\d_]+[.,;:!?]?(?!\S)|[\u3040-\u9fff]{2}")


def header_findings(document: Document, settings: AuditSettings) -> Iterator[Finding]:
    """Find front matter that does not parse, is mostly prose, or is far too long."""
    if not (header := document.header):
        return
    path, name, lines = document.path, f"The {header.language} header", header.lines
    if not header.closed:
        mark = document.text[:3]
        yield Finding(kind="broken_header", file=path, message=f"{name} never ends. Close it with {mark}.")
        return
    size = sum(map(len, lines))
    if size <= MAX_PARSED_CHARS and (fault := _find_header_error(header, document)):
        line, problem = min(fault[0], len(lines)) + 1, fault[1]
        message = f"{name} does not parse: {problem}."
        yield Finding(kind="broken_header", file=path, line=line, message=message)
    prose = _prose_lines(lines)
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


def _find_header_error(header: Header, document: Document) -> tuple[int, str] | None:
    """The line within the header, and what is wrong there."""
    text = "\n".join(header.lines)
    if header.language == "TOML":
        return _find_toml_error(text)
    if document.role == "prompt":
        # Agent hosts take these values as the rest of the line. Only a skill's description must be YAML.
        is_skill = document.path.lower().endswith("skill.md")
        loose = "argument-hint" if is_skill else "argument-hint|description|globs"
        if _find_yaml_error(text):
            text = re.sub(rf"(?m)^({loose}): [^|>\n].*", r"\1: text", text)
    return _find_yaml_error(text)


def _find_toml_error(text: str) -> tuple[int, str] | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        return int(line[1]) if line else text.count("\n") + 1, problem
    except (RecursionError, ValueError):
        return 1, "a value is too deep or too long"
    return None


def _find_yaml_error(text: str) -> tuple[int, str] | None:
    """The line and cause of a YAML error. Only events are read, so no alias is expanded and no tag is run."""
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


def _prose_lines(lines: list[str]) -> list[str]:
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


_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[/.]\d\d?[/.]\d{4})"
_DATED_TITLE = re.compile(_DATE)
_DATED_LINE = re.compile(rf"(?:[-*+] )?[*_\[]{{0,3}}{_DATE}")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+\.) ")


def log_findings(document: Document, limit: int) -> Iterator[Finding]:
    """Find log entries of more than `limit` characters.

    An entry starts at a date or, in a log without dates, at a heading. In a changelog, each list item is an
    entry, and so is the prose under a heading.
    """
    if document.role == "changelog":
        sizes = _item_sizes(document.sections)
    elif document.role in ("log", "briefing"):
        sizes = _dated_entry_sizes(document.sections)
        if not sizes and document.role == "log":
            sizes = _item_sizes(document.sections)
    else:
        return
    for line, size in sizes.items():
        if size > limit:
            message = f"One entry runs to {size:,} characters; the limit is {limit:,}."
            yield Finding(kind="oversize_log_entry", file=document.path, line=line, message=message)


def _dated_entry_sizes(sections: list[Section]) -> Counter[int]:
    sizes, start, level = Counter[int](), 0, 0
    for section in sections:
        if _DATED_TITLE.search(section.title):
            start, level = section.line, section.level
        elif section.level <= level or not level:
            start = level = 0
        for number, line, is_code in section.body:
            if not is_code and _DATED_LINE.match(line):
                start = number
            if start:
                sizes[start] += len(line)
    return sizes


def _item_sizes(sections: list[Section]) -> Counter[int]:
    sizes = Counter[int]()
    for section in sections:
        start, after_blank = section.line, False
        for number, line, is_code in section.body:
            if is_code or line.startswith(("[", "|", "<")):
                continue
            if _ITEM.match(line) or (after_blank and not section.level):
                start = number
            elif after_blank and line[:1].strip():
                start = section.line
            sizes[start] += len(line)
            after_blank = not line.strip()
    return sizes


_FOUND_BY_CONVENTION = re.compile(
    r"readme.*|_?index|_sidebar|home|summary|contribut\w+|security|support|governance|maintainers|owners"
    r"|credits|citation|funding|install(ation|ing)?|building|architecture|design|develop\w+|hacking"
    r"|releas(e|ing)|testing|faq|privacy|style_?guide|404"
)
_MENU = re.compile(r"(?i)sidebar|toc|nav|menu|mkdocs|_meta|config|\.rst$")
_NAME = re.compile(r"[\w.+-]+")
_TARGET = re.compile(r"(?:\]\(<?|\]: |href=\"|\[\[)([^\n)\]>\"#|]{1,300})")
_TOCTREE = "{toctree}"
_MAX_CODE_BYTES = 300_000


def orphan_findings(survey: Survey, now: float) -> Iterator[Finding]:
    """Find old documents that nothing links to.

    Any mention of the name in a document, a site's menu or code counts as a link. So does a link to its
    folder.
    """
    ages = {}
    for document in filter(_needs_a_link, survey.documents):
        days = _age(document.path, survey, now)
        if days is not None and days >= survey.settings.orphan_days:
            ages[document.path] = days
    for path in _find_unlinked(set(ages), survey):
        message = f"Nothing links to it, and it is untouched for {ages[path]:,} days. Link it or delete it."
        yield Finding(kind="orphan_document", file=path, message=message, days=ages[path])


def _needs_a_link(document: Document) -> bool:
    is_for_a_tool = document.path.startswith(".") or "/." in document.path
    return document.role == "living" and not (
        is_for_a_tool or _FOUND_BY_CONVENTION.fullmatch(_stem(document.path))
    )


def _age(path: str, survey: Survey, now: float) -> int | None:
    if not survey.in_git:
        return int(now - survey.files[path].st_mtime) // DAY
    touch = survey.history.last_touch(path)
    return None if touch is None else int(now - survey.history.commits[touch].time) // DAY


def _find_unlinked(paths: set[str], survey: Survey) -> set[str]:
    """Those of `paths` that no other file mentions.

    Documents are read first, so that code is read only while some path is left.
    """
    waiting: dict[str, set[str]] = {}
    for path in paths:
        folder, _, name = path.lower().rpartition("/")
        for key in (_NAME.findall(name)[-1], f"stem:{_stem(path)}", f"folder:{folder}"):
            waiting.setdefault(key, set()).add(path)
    suffixes = {f".{path.rpartition('.')[2]}" for path in paths}
    signs = [sign.encode(errors="replace") for sign in (*suffixes, _TOCTREE)]
    for source in sorted(survey.files, key=lambda path: not _is_markup(path)):
        if not paths:
            break
        is_small = survey.files[source].st_size <= _MAX_CODE_BYTES
        if _is_markup(source) or (is_small and (_is_menu(source) or survey.may_hold(source, signs))):
            for key in waiting.keys() & _mentions(source, survey.read(source) or ""):
                paths -= waiting[key] - {source}
    return paths


def _mentions(source: str, text: str) -> set[str]:
    is_menu = _is_menu(source) or _TOCTREE in text
    text, here = unquote(text).lower(), posixpath.dirname(source).lower()
    found = {name.rstrip(".") for name in set(_NAME.findall(text))}
    if is_menu:
        found |= {f"stem:{name}" for name in found}
    if ":glob:" in text:
        found |= {f"folder:{posixpath.join(here, name)}".rstrip("/") for name in ("", *found)}
    for target in _TARGET.findall(text):
        target = target.strip().rstrip("/")
        found.add(f"stem:{target.rpartition('/')[2].removesuffix('.html')}")
        found.add(f"folder:{posixpath.normpath(posixpath.join(here, target)).lstrip('/')}")
    return found - {"folder:"}


def _is_menu(path: str) -> bool:
    return bool(_MENU.search(path.rpartition("/")[2]))


def _is_markup(path: str) -> bool:
    return path.rpartition(".")[2].lower() in MARKUP


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0].lower()


_OVERHEAD = PAPERWORK - {"page", "prompt"}
_CODE = frozenset({"code"})


def compare_with_code(survey: Survey) -> tuple[Paperwork, list[Finding]]:
    """Measure the documents against the code, and report a ratio above its threshold.

    Where documents are the product, as in a project with no code or on a site's pages, nothing is reported.
    """

    def total(amounts: Mapping[str, int], roles: frozenset[str]) -> int:
        return sum(amount for path, amount in amounts.items() if survey.role(path) in roles)

    settings = survey.settings
    sizes = {path: status.st_size for path, status in survey.files.items() if survey.is_regular(path)}
    changed = lines_changed(survey.root, survey.history, settings.recent_days)
    ones = dict.fromkeys(sizes, 1)
    paperwork = Paperwork(
        documents=total(ones, PAPERWORK),
        document_bytes=total(sizes, PAPERWORK),
        code_files=total(ones, _CODE),
        code_bytes=total(sizes, _CODE),
        recent_days=settings.recent_days,
        document_lines_changed=None if changed is None else total(changed, PAPERWORK),
        code_lines_changed=None if changed is None else total(changed, _CODE),
    )
    findings: list[Finding] = []
    if not (code := paperwork.code_bytes):
        return paperwork, findings
    size = total(sizes, _OVERHEAD)
    if size >= settings.size_bytes and size > settings.size_ratio * code:
        message = f"The documentation is {size / code:,.1f} times the size of the code."
        findings.append(Finding(kind="paperwork_size", file=".", message=message))
    lines, code_lines = total(changed or {}, _OVERHEAD), paperwork.code_lines_changed or 0
    if lines >= settings.change_lines and lines > settings.change_ratio * code_lines:
        message = (
            f"In the last {settings.recent_days} days of commits, {lines:,} lines of documentation changed, "
            f"against {code_lines:,} of code."
        )
        findings.append(Finding(kind="paperwork_change", file=".", message=message))
    return paperwork, findings


_LEAST_SIMILARITY = 0.8
_FEWEST_WORDS = 6
_NEAREST = 20
_MOST_COPIES = 3
_BOILERPLATE = re.compile(r"licen[sc]e|contribut|install|prerequisite|requirement|support|sponsor", re.I)


def repeats_within(document: Document, least: int) -> Iterator[Finding]:
    """Find sections that repeat an earlier one in the same document."""
    if document.role not in ("briefing", "living", "page", "prompt", "log"):
        return
    siblings: dict[tuple[int, str], list[tuple[int, set[tuple[str, str]]]]] = defaultdict(list)
    bodies: dict[str, int] = {}
    for section in document.sections[1:]:
        words = _words(section)
        if len(words) < _FEWEST_WORDS:
            continue
        pairs = set(zip(words, [*words[1:], ""], strict=True))
        same_title = siblings[section.parent, section.title.casefold()]
        first = next(
            (
                line
                for line, old in same_title[-_NEAREST:]
                if len(old & pairs) >= _LEAST_SIMILARITY * len(old | pairs)
            ),
            0,
        )
        same_title.append((section.line, pairs))
        is_own_topic = document.role == "briefing" or (document.role == "living" and section.level <= 2)
        if is_own_topic and len(body := " ".join(words)) >= least:
            first = first or bodies.get(body, 0)
            bodies.setdefault(body, section.line)
        if first:
            yield _repeat(document, section, f"the one at line {first}")


def repeats_across(documents: Sequence[Document], least: int) -> Iterator[Finding]:
    """Find sections that were copied between documents.

    Deliberate copies are left alone: instructions mirrored for a second agent, the READMEs of sibling
    packages, and boilerplate that many documents carry.
    """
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


def reference_findings(documents: Sequence[Document], survey: Survey) -> Iterator[Finding]:
    """Find references to paths and scripts that no longer exist, in documents that describe the present.

    Git is asked only once what it ignores: a first pass collects the missing paths, and a second uses the
    answer.
    """
    missing: set[str] = set()
    excused: set[str] = set()

    def ignored(paths: Collection[str]) -> set[str]:
        missing.update(paths)
        return excused.intersection(paths)

    history = survey.history
    references = References(
        survey.files, read=survey.read, renames=history.renames, deleted=history.deleted, ignored=ignored
    )
    living = [document for document in documents if document.role in ("briefing", "living", "page")]
    suspects = [document for document in living if references.stale(document.path, document.text)]
    excused.update(path for path in missing if _cannot_be_judged(path, survey))
    if survey.in_git and (rest := missing - excused):
        excused.update(ignored_among(survey.root, sorted(rest)))
    for document in suspects:
        for stale in references.stale(document.path, document.text):
            yield Finding(
                kind="stale_reference",
                file=document.path,
                line=stale.line,
                message=f"{stale.message.removesuffix('.')}.",
                reference=stale.reference,
                moved_to=stale.moved_to,
            )


def _cannot_be_judged(path: str, survey: Survey) -> bool:
    """Whether a path exists but is unlisted, or lies beyond a link, a submodule or the project's root."""
    place = PurePosixPath(path)
    return (
        ".." in place.parts
        or any(str(parent) in survey.files for parent in place.parents)
        or os.path.lexists(f"{survey.root}/{place}")
    )
