"""Finding the project's rules for the changed files, in AGENTS.md, CLAUDE.md, REVIEW.md and the like.

They are read from git's objects at the base, so a change cannot rewrite them, and no link leads outside.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

from demur.features.review.context.rule_sections import RulesFile
from demur.subjects.repo.snapshots import FILE_MODES, SnapshotStore
from demur.subjects.text.file_types import is_rules_file
from demur.subjects.text.globs import compile_globs
from demur.subjects.text.markdown import without_code
from demur.subjects.text.masking.api import mask_file
from demur.subjects.text.masking.files import holds_secrets
from demur.system.decoding import decode
from demur.system.git import printable

_LINK_MODE = "120000"
_MOST_LINKS = 8
_MOST_FILES = 100
_MOST_GLOBS = 100
_LARGEST_FILE = 200_000
_TOOL_FOLDER = re.compile(
    r"(?:^|/)\.(?:github|cursor|claude|windsurf|gemini)/(?:(?:rules|instructions)/.+|[^/]+)$", re.IGNORECASE
)
_FOR_REVIEWERS = ("review.md", "bugbot.md", "styleguide.md")
_IMPORT = re.compile(r"(?<!\S)[*_]{0,2}@([\w./-]+\.(?:md|mdc|mdx|markdown|txt|rst))\b", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
# Front matter is not parsed as YAML, because Cursor writes `globs: *.ts`, which YAML rejects.
_GLOBS_KEY = re.compile(r"^(?:applyTo|globs|paths):(.*(?:\n[ \t-].*)*)", re.MULTILINE)
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^\s,\[\]\"'])+")
_ALWAYS = re.compile(r"^(?:alwaysApply:\s*true|trigger:\s*always_on)", re.MULTILINE)
_ON_REQUEST = re.compile(r"^(?:alwaysApply:\s*false|trigger:\s*(?:manual|model_decision))", re.MULTILINE)


class BaseTree:
    """The files before the change. Symbolic links are followed, as long as they stay inside the tree."""

    def __init__(self, snapshots: SnapshotStore, tree: str) -> None:
        self._snapshots = snapshots
        self.entries = {entry.path: entry for entry in snapshots.entries(tree)}

    def resolve(self, path: str) -> str | None:
        """The regular file to which the path leads, if any."""
        for _ in range(_MOST_LINKS):
            names = posixpath.normpath(path).split("/")
            prefixes = ("/".join(names[:count]) for count in range(1, len(names) + 1))
            entry = next((self.entries[prefix] for prefix in prefixes if prefix in self.entries), None)
            if entry is None:
                return None
            rest = names[entry.path.count("/") + 1 :]
            if entry.mode != _LINK_MODE:
                return entry.path if entry.mode in FILE_MODES and not rest else None
            target = self._snapshots.read(entry.id).decode(errors="replace")
            path = posixpath.join(posixpath.dirname(entry.path), target, *rest)
        return None

    def cannot_fetch(self, path: str) -> bool:
        """Whether this is a file that a partial clone lacks and cannot get, as when it is offline."""
        return path in self.entries and bool(self._snapshots.fetch([self.entries[path].id]))

    def read(self, path: str) -> bytes | None:
        """The unmasked bytes of a file. None if there is no such file."""
        resolved = self.resolve(path)
        return self._snapshots.read(self.entries[resolved].id) if resolved else None


def find_rules(
    base: BaseTree, changed: Sequence[str], secrets: Sequence[str], is_hidden: Callable[[str], bool]
) -> list[RulesFile]:
    """The masked files that apply, each followed by its imports. The order is that of `_priority`."""
    texts: dict[str, str] = {}

    def read(path: str) -> tuple[str, str]:
        resolved = base.resolve(path)
        if resolved is None or is_hidden(path) or is_hidden(resolved) or holds_secrets(resolved):
            return path, ""
        if resolved not in texts and len(texts) < _MOST_FILES:
            text = decode(base.read(resolved) or b"") or ""
            texts[resolved] = mask_file(resolved, text[:_LARGEST_FILE], secrets)[0]
        return resolved, texts.get(resolved, "")

    found: list[RulesFile] = []
    for rank, name in enumerate(sorted(filter(_holds_rules, base.entries), key=_priority)):
        folder = _folder_of(name)
        below = [path for path in changed if path.startswith(folder)]
        if not below:
            continue
        files = dict([read(name)])
        applies_to = _apply_front_matter(next(iter(files.values())), folder, below)
        waiting = list(files) if applies_to else []
        for path in waiting:
            for imported, text in map(read, _imports(path, files[path])):
                if text and imported not in files:
                    files[imported] = text
                    waiting.append(imported)
            if _has_own_words(body := _without_front_matter(files[path])):
                found.append(
                    RulesFile(printable(path), body, tuple(applies_to), rank, _is_for_reviewers(name))
                )
    return found


def _holds_rules(path: str) -> bool:
    """Below the top, a lower-case name such as `docs/review.md` is an ordinary page."""
    name = posixpath.basename(path)
    is_page = "/" in path and name[:1].islower() and not _TOOL_FOLDER.search(path)
    return is_rules_file(path) and not is_page


def _is_for_reviewers(path: str) -> bool:
    return posixpath.basename(path).lower() in _FOR_REVIEWERS


def _priority(path: str) -> tuple[bool, int, bool, str]:
    return not _is_for_reviewers(path), -_folder_of(path).count("/"), bool(_TOOL_FOLDER.search(path)), path


def _folder_of(path: str) -> str:
    """The folder that a rules file is about, with a closing slash. Empty for the whole project."""
    in_tool_folder = _TOOL_FOLDER.search(path)
    folder = path[: in_tool_folder.start()] if in_tool_folder else posixpath.dirname(path)
    return folder and f"{folder}/"


def _apply_front_matter(text: str, folder: str, paths: list[str]) -> list[str]:
    """Those of the paths to which the file's front matter says that it applies."""
    match = _FRONT_MATTER.match(text)
    settings = (match and match[1]) or ""
    written = [glob for value in _GLOBS_KEY.findall(settings) for glob in _GLOB.findall(value) if glob != "-"]
    if _ALWAYS.search(settings):
        return paths
    if not written:
        return [] if _ON_REQUEST.search(settings) else paths
    globs = (expanded.removeprefix("./") for glob in written for expanded in _expand_braces(glob))
    try:
        matches = compile_globs(tuple(islice(globs, _MOST_GLOBS)))
    except ValueError:
        return []
    return [path for path in paths if matches(path.removeprefix(folder))]


def _expand_braces(glob: str) -> Iterator[str]:
    pieces = re.split(r"\{([^{}]*)\}", glob)
    return map("".join, product(*(piece.replace(" ", "").split(",") for piece in pieces)))


def _without_front_matter(text: str) -> str:
    """Blank lines take its place, so that the other lines keep their numbers."""
    match = _FRONT_MATTER.match(text)
    return "\n" * match[0].count("\n") + text[match.end() :] if match else text


def _imports(path: str, text: str) -> list[str]:
    names = _IMPORT.findall(without_code(text)) if "@" in text else []
    return [posixpath.join(posixpath.dirname(path), name) for name in dict.fromkeys(names)]


def _has_own_words(text: str) -> bool:
    """Whether the file holds more than imports."""
    return bool(re.search(r"\w", _IMPORT.sub("", text)))
