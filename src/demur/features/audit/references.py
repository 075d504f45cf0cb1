"""Finds a document's references to paths, make targets and package scripts that the project no longer has.

It does no I/O: the project is a list of paths, what history knows of them, and a way to read a manifest. A
false alarm costs more than a miss, so a reference is reported only on evidence that it meant this project.
"""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from demur.features.audit.mentions import Command, scan
from demur.features.audit.paths import (
    Listing,
    Missing,
    ancestors,
    is_placeholder,
    join,
    missing_paths,
    says_gone,
    says_supposed,
)

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MAKEFILE_SOURCES = (
    "CMakeLists.txt",
    "configure",
    "configure.ac",
    "Makefile.am",
    "Makefile.in",
    "Makefile.PL",
)
_PACKAGES = ("package.json",)
_NAME = re.compile(r"\w[\w:-]*")
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*+):(?!:{0,2}=)", re.M)
_INCLUDE = re.compile(r"^ *+[-s]?include[ \t]++([^#\n]++)", re.M)
_ASSIGNED = re.compile(r"^[^\t=\n][^=\n]*+=(.*)", re.M)
_VARIABLE = re.compile(r"\$[({][^$(){}]*+[)}]")
_MOST_PATTERNS = 200  # each is tried on every command
_FOLDER_FLAGS = {"-C", "--directory", "--prefix", "--dir", "--cwd"}
_VALUE_FLAGS = {"--filter", "-F", "--workspace", "-w", "workspace"}
_ENGLISH = {"sure", "a", "an", "the", "it", "this", "that", "your", "changes", "target", "targets", "script"}


@dataclass(frozen=True)
class _Defined:
    names: frozenset[str]
    patterns: frozenset[tuple[str, str]] = frozenset()  # what stands before and after a wildcard

    def __contains__(self, name: str) -> bool:
        return name in self.names or any(name.startswith(a) and name.endswith(z) for a, z in self.patterns)


class Scripts:
    """The make targets and package scripts that a project defines.

    A manifest that is empty, unreadable or computed proves nothing. Documents seldom say where a command is
    run, so unless it names a folder, any manifest of the project may define it.
    """

    def __init__(self, listing: Listing, read: Callable[[str], str | None]) -> None:
        self._listing = listing
        self._read = read
        self._manifests: dict[str, _Defined | None] = {}
        self._everywhere: dict[tuple[str, ...], _Defined] = {}

    def missing(self, command: Command, home: str) -> Iterator[tuple[str, str]]:
        """The reference and a message, for each script of the command that is not defined."""
        program = command.words[0]
        if program not in ("make", "npm", "pnpm", "yarn", "bun") or says_gone(command.before):
            return
        folder, words = _split(command)
        kinds, noun = (_MAKEFILES, "target") if program == "make" else (_PACKAGES, "script")
        manifest = self._manifest(kinds, folder, home)
        defined = self._defined(manifest) if manifest else None
        if not (manifest or folder or self._may_have(kinds)) and not says_supposed(command.before):
            named = _targets(words) if program == "make" else _scripts(program, words)
            yield from (
                (text, f"{text}: the project has no {kinds[-1]}")
                for text, name in named
                if not is_placeholder(name)
            )
        if defined is None:
            return
        for reference, name in _targets(words) if program == "make" else _scripts(program, words):
            if name in defined or is_placeholder(name) or (not folder and name in self._any(kinds)):
                continue
            yield reference, f"{reference}: {manifest} has no {noun} {name}"

    def _manifest(self, kinds: tuple[str, ...], folder: str, home: str) -> str | None:
        for base in (home, *ancestors(home), ""):
            for kind in kinds:
                if (path := join(base, posixpath.join(folder, kind))) in self._listing.files:
                    return path
        return None

    def _may_have(self, kinds: tuple[str, ...]) -> bool:
        """Whether such a manifest is anywhere in the project, or its build may write one."""
        sources = {*kinds, *(_MAKEFILE_SOURCES if kinds == _MAKEFILES else ())}
        return not sources.isdisjoint(self._listing.names)

    def _any(self, kinds: tuple[str, ...]) -> _Defined:
        if kinds not in self._everywhere:
            paths = (path for path in self._listing.files if path.rpartition("/")[2] in kinds)
            names = (name for path in paths if (defined := self._defined(path)) for name in defined.names)
            self._everywhere[kinds] = _Defined(frozenset(names))
        return self._everywhere[kinds]

    def _defined(self, path: str) -> _Defined | None:
        if path not in self._manifests:
            self._manifests[path] = self._package(path) if path.endswith(".json") else self._makefile(path)
        return self._manifests[path]

    def _text(self, path: str) -> str:
        return (self._read(path) or "").removeprefix("\ufeff").replace("\r\n", "\n")

    def _package(self, path: str) -> _Defined | None:
        try:
            package = json.loads(self._text(path))
        except (ValueError, RecursionError):
            return None
        scripts = package.get("scripts", {}) if isinstance(package, dict) else None
        return _Defined(frozenset(scripts)) if isinstance(scripts, dict) else None

    def _makefile(self, path: str) -> _Defined | None:
        text = self._with_includes(path)
        if not text.strip() or "$(eval" in text:
            return None
        names: set[str] = set()
        for rule in _RULE.findall(text):
            names.update(_VARIABLE.sub("$", rule).split())
        if "$" in names:  # a variable lists targets, so any assigned word may be one
            names.update(word for value in _ASSIGNED.findall(text) for word in value.split())
        if ".DEFAULT" in names:
            return None
        wild = (re.split(r"[%$]", name) for name in names if "%" in name or "$" in name)
        patterns = {(parts[0], parts[-1]) for parts in wild if parts[0] or parts[-1] or "%" in names}
        return _Defined(frozenset(names), frozenset(patterns)) if len(patterns) <= _MOST_PATTERNS else None

    def _with_includes(self, path: str) -> str:
        """Empty if a part of it cannot be read."""
        texts: dict[str, str] = {}
        waiting: list[str | None] = [path]
        while waiting:
            part = waiting.pop()
            if part is None or part not in self._listing.files:
                return ""
            if part not in texts:
                texts[part] = self._text(part).replace("\\\n", " ")
                included = " ".join(_INCLUDE.findall(texts[part])).split()
                waiting += [join(posixpath.dirname(path), name) for name in included if name != ".env"]
        return "\n".join(texts.values())


def _split(command: Command) -> tuple[str, list[str]]:
    """The folder that a command runs in, and its words without options."""
    folder, words = command.folder, []
    rest = iter(command.words[1:])
    for word in rest:
        flag, _, value = word.partition("=")
        if word == "--":
            break
        if flag in ("-f", "--file", "--if-present"):
            return folder, []
        if flag in _FOLDER_FLAGS:
            folder = posixpath.join(folder, value or next(rest, ""))
        elif word in _VALUE_FLAGS:
            next(rest, None)
        elif not (word.startswith("-") or "=" in word or word.isdigit()):
            words.append(word)
    return folder, words


def _targets(words: list[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        if word in _ENGLISH or not _NAME.fullmatch(word):
            return
        yield f"make {word}", word


def _scripts(program: str, words: list[str]) -> Iterator[tuple[str, str]]:
    runs = words[:1] in (["run"], ["run-script"])
    said = words[: 1 + runs]
    name = said[-1] if len(said) > runs else ""
    if not _NAME.fullmatch(name) or name in _ENGLISH:
        return
    # The others also run their own commands and installed programs, whose names never hold a colon.
    certain = (runs and program in ("npm", "pnpm")) or (program, name) == ("npm", "test")
    if certain or ":" in name:
        yield " ".join([program, *said]), name


# These describe the past, so what they name is meant to be gone.
_CHRONICLE = re.compile(
    r"(?:^|/)(?:change-?logs?|changes|history|news|release[-_ ]?notes|\.changeset)(?:[./]|$)", re.I
)


@dataclass(frozen=True)
class Stale:
    """A reference to something that is gone.

    `reference` is the path as written, or the command. `moved_to` is set only where history knows it.
    """

    line: int
    reference: str
    message: str
    moved_to: str | None = None


class References:
    """Checks documents against one project.

    Built once for a project, from its relative POSIX paths. `renames` maps an old path to the next.
    """

    def __init__(
        self,
        files: Collection[str],
        *,
        read: Callable[[str], str | None],
        renames: Mapping[str, str] = MappingProxyType({}),
        deleted: Collection[str] = (),
        ignored: Callable[[Collection[str]], Collection[str]] = lambda paths: (),
    ) -> None:
        self._listing = Listing(files, renames, deleted)
        self._scripts = Scripts(self._listing, read)
        self._ignored = ignored

    def stale(self, path: str, text: str) -> list[Stale]:
        """The stale references of one document, in order of line. Asks `ignored` at most once."""
        if _CHRONICLE.search(path):
            return []
        home = posixpath.dirname(path)
        mentions, commands = scan(text)
        missing = self._not_ignored(missing_paths(mentions, home, self._listing))
        found = [Stale(m.mention.line, m.mention.text, self._explain(m), m.moved_to) for m in missing]
        for command in commands:
            found += [Stale(command.line, *lost) for lost in self._scripts.missing(command, home)]
        return sorted(dict.fromkeys(found), key=lambda stale: stale.line)

    def _not_ignored(self, missing: list[Missing]) -> list[Missing]:
        if not missing:
            return []
        # A rule such as `cache/` matches an absent folder only when it is asked about with its slash.
        forms = {m.path: (m.path, m.path + "/") for m in missing}
        ignored = set(self._ignored([form for both in forms.values() for form in both]))
        return [m for m in missing if ignored.isdisjoint(forms[m.path])]

    def _explain(self, missing: Missing) -> str:
        written = missing.mention.text
        where = "" if written.removeprefix("./").strip("/") == missing.path else f" ({missing.path})"
        if "*" in written:
            return f"{written} matches no file"
        if missing.moved_to:
            return f"{written}{where} has moved to {missing.moved_to}"
        if self._listing.once_had(missing.path):
            return f"{written}{where} was deleted"
        guess = self._listing.lookalike(missing.path)
        return f"{written}{where} does not exist" + (f"; perhaps {guess}" if guess else "")
