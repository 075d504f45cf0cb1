"""What seats are asked to look for. A rubric is Markdown, and the built-in ones have no special powers.

Every seat gets the text, except for a section headed `Role: NAME`, which one seat gets while sealed.
"""

import posixpath
import re

from demur.cases.prompts import load
from demur.errors import DemurError
from demur.model import Frozen
from demur.subjects.text.intake import paths_of
from demur.subjects.text.markdown import scan_markdown
from demur.subjects.text.subject import Subject

BUILT_IN = ("code", "security", "plan", "architecture", "incident", "docs")

_ROLE = re.compile(r"role\s*:\s*(.*)", re.IGNORECASE)
_PROSE = (".md", ".mdx", ".markdown", ".rst", ".txt", ".adoc", ".org", ".tex")
_NOT_PROSE = re.compile(r"(requirements|constraints).*\.txt|cmakelists\.txt|(make|docker|just|gem|rake)file")
_SIGNS = {
    "incident": r"incidents?|post ?mortems?|outages?|rca|root cause",
    "architecture": r"adrs?|architecture|decisions?",
    "plan": r"plans?|proposals?|rfcs?|design|specs?|roadmap",
}


class Role(Frozen):
    name: str
    text: str


class Rubric(Frozen):
    name: str
    text: str
    roles: tuple[Role, ...] = ()


def built_in(name: str) -> Rubric:
    if name not in BUILT_IN:
        raise DemurError(f"there is no rubric {name!r}. Give a file, or one of {', '.join(BUILT_IN)}.")
    return parse_rubric(load(__package__, f"built_in/{name}.md"), name)


def parse_rubric(text: str, name: str) -> Rubric:
    shared: list[str] = []
    roles: list[tuple[str, list[str]]] = []
    section, depth = shared, 0
    lines = text.removeprefix("\ufeff").splitlines()
    outline = scan_markdown("\n".join(lines))
    # Only a heading with `#` counts: a line of dashes under a sentence is often meant as a rule.
    headings = {heading.lines.start: heading for heading in outline.headings if len(heading.lines) == 1}
    for number, line in enumerate(lines):
        heading = headings.get(number)
        if heading and (role := _ROLE.match(heading.title)):
            section, depth = [], heading.level
            roles.append((role[1].strip(" \t#"), section))
            continue
        if heading and heading.level <= depth:
            section, depth = shared, 0
        section.append(line.rstrip())
    rubric = Rubric(
        name=name,
        text="\n".join(shared).strip(),
        roles=tuple(Role(name=title, text="\n".join(lines).strip()) for title, lines in roles),
    )
    if not rubric.text:
        raise DemurError(f"rubric {name} is empty. Write in it what every seat should look for.")
    if empty := [role.name for role in rubric.roles if not role.text]:
        raise DemurError(
            f"rubric {name}: the role {empty[0]!r} is empty. Say what its seat does, or remove it."
        )
    return rubric


def pick(subject: Subject) -> Rubric:
    """`code` unless all is prose; then by what every file's path or first heading calls it."""
    texts = {document.path: document.text for document in subject.documents}
    kinds = {_kind(path, texts.get(path)) for path in paths_of(subject)}
    if not kinds or "code" in kinds:
        return built_in("code")
    return built_in(kinds.pop() if len(kinds) == 1 else "docs")


def _kind(path: str, text: str | None) -> str:
    name = posixpath.basename(path).lower()
    is_bare_text = "." not in name and (name == "readme" if text is None else not text.startswith("#!"))
    if _NOT_PROSE.fullmatch(name) or not (name.endswith(_PROSE) or is_bare_text):
        return "code"
    heading = re.search(r"(?m)^#+ .*", (text or "")[:1000]) or re.search(r"\S.{0,60}", text or "")
    folder = posixpath.basename(posixpath.dirname(path))
    for clue in (name, heading[0] if heading else "", folder):
        words = re.sub(r"[^a-z]+", " ", clue.lower())
        for kind, signs in _SIGNS.items():
            if re.search(rf"\b({signs})\b", words):
                return kind
    return "docs"
