"""Documents that nothing links to and nobody has touched.

Any mention of the name counts as a link, in a document, a site's menu or code. So does a link to its folder.
"""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from demur.features.audit.history import DAY
from demur.features.audit.markup import Document
from demur.features.audit.results import Finding
from demur.features.audit.roles import MARKUP
from demur.features.audit.survey import Survey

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
    ages = {
        document.path: days
        for document in survey.documents
        if _needs_a_link(document) and (days := _age(document.path, survey, now)) is not None
        if days >= survey.settings.orphan_days
    }
    for path in _unlinked(set(ages), survey):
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


def _unlinked(paths: set[str], survey: Survey) -> set[str]:
    """Documents are read first, so that code is read only while some path is left."""
    waiting: dict[str, set[str]] = {}
    for path in paths:
        folder, _, name = path.lower().rpartition("/")
        for key in (_NAME.findall(name)[-1], f"stem:{_stem(path)}", f"folder:{folder}"):
            waiting.setdefault(key, set()).add(path)
    suffixes = {f".{path.rpartition('.')[2]}" for path in paths}
    signs = [each.encode(errors="replace") for each in (*suffixes, _TOCTREE)]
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
        found |= {f"folder:{posixpath.join(here, each)}".rstrip("/") for each in ("", *found)}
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
