"""Decides which mentions are paths of this project that it does not have.

A path is sought from the document and the folders above it, and from folders that the nearby text names.
Absence alone proves nothing, since `and/or` is absent too. It also takes one of: history knows the path;
it is a link; it starts in a real folder; it is listed under a real folder; it is in a drawn tree that is
mostly true; or it is a script that the reader is told to run.
"""

import fnmatch
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from demur.features.audit.mentions import Mention


def ancestors(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def join(folder: str, path: str) -> str | None:
    """The path from the root (which is ""), or None if it leaves the project."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    if joined == ".." or joined.startswith(("../", "/")):
        return None
    return "" if joined == "." else joined


def extension(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


class Listing:
    """The paths that a project has and once had. Its indexes are built when first needed."""

    def __init__(self, files: Collection[str], renames: Mapping[str, str], deleted: Collection[str]) -> None:
        self.files = frozenset(files)
        self.folders = _folders(self.files) | {""}
        self._renames = renames
        self._former = {*renames, *deleted}
        self._former |= _folders(self._former)

    def has(self, path: str) -> bool:
        return path in self.files or path in self.folders

    def may_have(self, path: str) -> bool:
        """Also true of a module named without its extension, and inside a submodule or a link."""
        return self.has(path) or path in self._stems or any(a in self.files for a in ancestors(path))

    def once_had(self, path: str) -> bool:
        return path in self._former

    def matches(self, glob: str) -> bool:
        """Whether the pattern matches the end of some path. As people write them, `*` may span folders."""
        pattern = re.compile(fnmatch.translate("*/" + glob.replace("**/", "*").rstrip("/")))
        return any(pattern.match(f"/{path}") for path in (*self.files, *self.folders))

    def ends_some_path(self, tail: str) -> bool:
        return tail in self._tails

    def only_path_ending(self, tail: str) -> str | None:
        return self._tails.get(tail)

    def holds_kind(self, folder: str, suffix: str) -> bool:
        """Whether a file with this extension lies directly in the folder."""
        return (folder, suffix) in self._kinds

    def knows_kind(self, suffix: str) -> bool:
        return suffix in self._extensions

    def moved_to(self, path: str) -> str | None:
        """Where history took a file or folder, if it is still there."""
        if path in self._renames:
            return self._follow(path)
        return self._moved_folders.get(path)

    def lookalike(self, path: str) -> str | None:
        """The same name spelt another way in the same folder."""
        return self._spellings.get(_spelling(path))

    def _follow(self, path: str) -> str | None:
        seen = set()
        while not self.has(path):
            if path in seen or path not in self._renames:
                return None
            seen.add(path)
            path = self._renames[path]
        return path

    @cached_property
    def _moved_folders(self) -> dict[str, str]:
        """A folder went where most of its renamed files went with their inner paths intact."""
        votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for old in self._renames:
            new = self._follow(old) or ""
            for was, now in zip(ancestors(old), ancestors(new), strict=False):
                votes[was][now] += 1
                if posixpath.basename(was) != posixpath.basename(now):
                    break
        winners = {old: count.most_common(1)[0] for old, count in votes.items()}
        return {old: new for old, (new, count) in winners.items() if 2 * count > votes[old].total()}

    @cached_property
    def _tails(self) -> dict[str, str | None]:
        """Every ending of every path, with the path if only one ends so."""
        tails: dict[str, str | None] = {}
        for path in (*self.files, *self.folders):
            tail = path
            while tail:
                tails[tail] = None if tail in tails else path
                tail = tail.partition("/")[2]
        return tails

    @cached_property
    def names(self) -> set[str]:
        """Every file's name, without its folder."""
        return {path.rpartition("/")[2] for path in self.files}

    @cached_property
    def _stems(self) -> set[str]:
        return {posixpath.splitext(path)[0] for path in self.files}

    @cached_property
    def _kinds(self) -> set[tuple[str, str]]:
        return {(path.rpartition("/")[0], extension(path)) for path in self.files}

    @cached_property
    def _extensions(self) -> set[str]:
        return {suffix for _, suffix in self._kinds if suffix}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {_spelling(path): path for path in sorted((*self.files, *self.folders))}


def _folders(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        for folder in ancestors(path):
            if folder in folders:
                break
            folders.add(folder)
    return folders


def _spelling(path: str) -> str:
    return re.sub(r"[-_]", "", posixpath.splitext(path)[0].lower())


_PLACEHOLDER = re.compile(
    r"(?:^|/)path/|(?:^|[/_.-])(?:foo|bar|baz|qux|xxx+|xyz|yyyy|nnn+|your|my|some|specific)(?:$|[/_.-])"
    r"|(?:^|/)(?:test_)?(?:file|filename|name|dir|folder|something|example|[a-cxyz])\d?\.[\w.]+$"
    r"|(?:^|/)new[-_]|[-_]name(?:$|[/.])",
    re.I,
)
_CASED_PLACEHOLDER = re.compile(
    r"(?:^|/)(?:[Mm]y|[Yy]our|[Ff]oo|[Ss]ome|New)[A-Z]|[a-z](?:Name|Here)(?:$|[/.])"
    r"|(?:^|/)[A-Z_]+/|(?:^|/)[A-Z_]+\.(?:py|ts|js|go|rs|json|toml|ya?ml)$|(?:^|[/_-])NAME\b"
)
_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|_build|out|target|coverage|htmlcov|tmp|temp|logs?|vendor|generated"
    r"|__pycache__|site-packages|[\w.-]*venv|\.git|\.tox|\.next|\.?[\w-]*cache|\.env(?:\.\w+)?)(?:/|$)"
    r"|\.(?:log|pyc|o|so|exe|db|sqlite3?|pid|egg-info)$|\.local(?:\.|$)"
)
_GONE = re.compile(
    r"\b(?:formerly|previously|used to|no longer|(?:was|were|been|now|since) "
    r"(?:removed|deleted|moved|renamed|replaced|dropped)|(?:moved|renamed|migrated) from"
    r"|there is no|does(?: not|n't) exist)\b",
    re.I,
)
_DENIED = re.compile(r"\b(?:not|no|never|don't|instead of|rather than|old)(?: use| run| in)?\W*$", re.I)
_SUPPOSED = re.compile(
    r"\be\.g\b|\b(?:for (?:example|instance)|examples?:|such as|like\W*$|say\W*$|would"
    r"|your (?:own|project|repo|app)"
    r"|creat(?:e|es|ed|ing)|generat(?:e|es|ed|ing)|"
    r"(?:writes?|written|saved?|saves|outputs?|stored)(?: \w+){0,3}"
    r" (?:to|in|at|under)|writes|produces|emits|add(?:ing)? an?|new (?:file|folder|directory)|defaults? to"
    r"|branch(?:es)?\W*$|upstream)",
    re.I,
)
_OPTIONAL = re.compile(
    r"\b(?:if (?:it |they |one )?(?:exists?|present|any)|optional|(?:git-?)?ignored|untracked"
    r"|not (?:committed|tracked)"
    r"|(?:auto-?)?generated|created|planned|in your)\b|^\W*(?:branch|exists)\b",
    re.I,
)


def is_placeholder(path: str) -> bool:
    return bool(_PLACEHOLDER.search(path) or _CASED_PLACEHOLDER.search(path))


def is_generated(path: str) -> bool:
    return bool(_GENERATED.search(path))


def says_gone(before: str, after: str = "") -> bool:
    """Whether the words around a path say that it no longer exists."""
    return bool(_GONE.search(before) or _GONE.search(after) or _DENIED.search(before))


def says_supposed(before: str, after: str = "") -> bool:
    """Whether the words around a path present it as an example, an output or optional."""
    return bool(_SUPPOSED.search(before) or _OPTIONAL.search(after))


_PATH = re.compile(r"[\w.][\w.+@/-]*")
_GLOB = re.compile(r"[\w.-]+(?:/[\w.*-]+)+/?")
_SCRIPT = re.compile(r"\./(?:[\w.-]+/)*[\w.-]+\.(?:sh|bash|py)")
_LINK = re.compile(r"[\w./][\w.+@/() -]*")
_LOCATION = re.compile(r"(?::[\w:]|#).*")
_COMMON_EXTENSIONS = frozenset(
    ".c .cc .cfg .cpp .cs .css .go .h .html .ini .java .js .json .jsx .kt .md .mjs .php .py .rb .rs .rst "  # noqa: SIM905
    ".sh .sql .swift .toml .ts .tsx .txt .xml .yaml .yml".split()
)
# A site's pages and a TypeScript import name the output, while the project holds the source.
_SOURCES = {".html": (".md", ".mdx", ".rst"), ".js": (".ts", ".tsx"), ".md": (".mdx",)}
_DEEPEST = 1000


@dataclass(frozen=True)
class Missing:
    mention: Mention
    path: str
    moved_to: str | None


def missing_paths(mentions: list[Mention], home: str, listing: Listing) -> list[Missing]:
    search = _Search(listing, home)
    drawings: defaultdict[int, list[Mention]] = defaultdict(list)
    absent: list[tuple[Mention, str]] = []
    for mention in mentions:
        if mention.form == "drawn":
            drawings[mention.drawing].append(mention)
        elif path := (search.link(mention) if mention.form == "link" else search.word(mention)):
            absent.append((mention, path))
    for drawing in drawings.values():
        absent += search.drawing(drawing)
    return [
        Missing(m, path, listing.moved_to(path))
        for m, path in absent
        if not _is_expected_absent(m, path, listing)
    ]


def _is_expected_absent(mention: Mention, path: str, listing: Listing) -> bool:
    if says_gone(mention.before, mention.after):
        return True
    if listing.moved_to(path):
        return False
    # What is generated counts only below the folders that are really there: `build/` may hold source.
    real = next((folder for folder in ancestors(path) if folder in listing.folders), "")
    unreal = path[len(real) :]
    if is_generated(unreal):
        return True
    if listing.once_had(path):
        return False
    supposed = mention.form != "link" and says_supposed(mention.before, mention.after)
    return supposed or is_placeholder(unreal)


def _as_path(text: str) -> str | None:
    """Without its line number or symbol. None for a glob, URL, variable, package or absolute path."""
    text = _LOCATION.sub("", text)
    if text.startswith("@") and text.endswith(".md"):  # an import in a briefing
        text = text[1:]
    return text if _PATH.fullmatch(text) and "..." not in text and "//" not in text else None


class _Search:
    """Looks for mentioned paths. Each public method returns where a missing path should have been."""

    def __init__(self, listing: Listing, home: str) -> None:
        self._listing = listing
        self._homes = list(dict.fromkeys([home, *ancestors(home), ""]))
        self._named: dict[str, str | None] = {}

    def link(self, mention: Mention) -> str | None:
        text = mention.text
        if not _LINK.fullmatch(text) or text.startswith(("//", "www.")) or "..." in text:
            return None
        if text.startswith("/"):  # as often a route of a site as a path from the root
            path = join("", text.lstrip("/"))
            return path if path and self._listing.once_had(path) and not self._exists(path) else None
        places = self._places(text, self._homes)
        path = join(self._homes[0], text)
        if not path or any(map(self._exists, places)):
            return None
        file_like = self._is_file(text) or extension(text) in (".png", ".svg", ".jpg", ".gif", ".pdf")
        if self._listing.once_had(path) or (file_like and extension(text) != ".html"):
            return path
        return path if not self._homes[0] and self._starts_in_folder("", text) else None

    def word(self, mention: Mention) -> str | None:
        text = _as_path(mention.text)
        if not text:
            return self._unmatched_glob(mention)
        near = self._near(mention)
        bases = [*self._homes, *near]
        places = self._places(text, bases)
        if not places or any(map(self._exists, places)):
            return None
        bare = "/" not in text.rstrip("/")
        elsewhere = self._listing.ends_some_path(posixpath.normpath(text))
        if bare and (elsewhere or not (self._is_file(text) or text.endswith("/"))):
            return None
        if former := next(filter(self._listing.once_had, places), None):
            return former
        if elsewhere:
            return None
        return (
            self._find_in_listed_folder(mention, text, near)
            if bare
            else self._find_under_real_folder(mention, text, bases)
        )

    def drawing(self, entries: list[Mention]) -> list[tuple[Mention, str]]:
        """The missing entries of a drawn directory tree, placed under the folder where most of it exists.

        Its top line may be the project's own name.
        """
        bases = [*self._homes, *self._near(entries[0])]
        tops = {entry for entry in entries if entry.parent is None}
        layouts = [self._place_tree(entries, base, None) for base in bases]
        if len(tops) == 1:
            own = self._folder(entries[0].text) or ""
            layouts += [self._place_tree(entries, base, entries[0]) for base in (own, *bases)]
        placed = max(layouts, key=lambda layout: sum(map(self._exists, layout.values())))
        existing = {entry for entry, path in placed.items() if self._exists(path)}
        known = existing | {entry for entry, path in placed.items() if self._listing.once_had(path)}
        if len(known) < 2 or len(known) < 0.6 * len(placed):
            return []
        # Only the top of a missing branch is reported, and a bare word may be a remark.
        return [
            (entry, path)
            for entry, path in placed.items()
            if entry not in existing
            and (entry.parent in existing or entry.parent not in placed)
            and (entry in known or entry.text.endswith("/") or self._is_file(entry.text))
        ]

    def _place_tree(self, entries: list[Mention], base: str, title: Mention | None) -> dict[Mention, str]:
        placed: dict[Mention, str] = {}
        for entry in entries:
            folder = base if entry.parent in (None, title) else placed.get(entry.parent or entry)
            text = _as_path(entry.text)
            if entry is title or not text or folder is None or len(folder) > _DEEPEST:
                continue
            if path := join(folder, text):
                placed[entry] = path
        return placed

    def _unmatched_glob(self, mention: Mention) -> str | None:
        """A pattern with a folder, such as `src/**/*.ts`, that matches no path from any folder."""
        text = mention.text.removeprefix("./")
        if mention.form not in ("code", "argument") or not _GLOB.fullmatch(text) or "*" not in text:
            return None
        bases = [*self._homes, *self._near(mention)]
        if not (self._is_file(text) or any(self._starts_in_folder(base, text) for base in bases)):
            return None
        return None if self._listing.matches(text) else text

    def _find_in_listed_folder(self, mention: Mention, text: str, near: list[str]) -> str | None:
        """A bare name that heads an item in a list of a folder's contents."""
        if not (mention.leads_item and near) or text.startswith("."):
            return None
        fits = text.endswith("/") or self._listing.holds_kind(near[0], extension(text))
        return join(near[0], text) if fits else None

    def _find_under_real_folder(self, mention: Mention, text: str, bases: list[str]) -> str | None:
        shaped = self._is_file(text) or (text.endswith("/") and mention.form != "prose")
        for base in bases:
            path = join(base, text)
            if not path:
                continue
            folder = posixpath.dirname(path)
            script = mention.form == "program" and text.startswith("./") and text.endswith(".sh")
            if script and self._listing.holds_kind(folder, ".sh"):
                return path
            if not self._starts_in_folder(base, text):
                continue
            if mention.form == "argument":  # often the reader's own file, so it must look like its neighbours
                if shaped and self._listing.holds_kind(folder, extension(text)):
                    return path
            elif shaped or (mention.form != "prose" and self._is_deep(text, folder)):
                return path
        if mention.form in ("program", "code") and _SCRIPT.fullmatch(text) and not mention.after_cd:
            return join("", text)
        # In a workspace, `src/x.ts` is written from some package: judge it if its folder is recognisable.
        source = (
            mention.form == "code" and text.startswith("src/") and self._listing.knows_kind(extension(text))
        )
        return join("", text) if source and self._listing.ends_some_path(posixpath.dirname(text)) else None

    def _is_deep(self, text: str, folder: str) -> bool:
        """`tools/list` may be a method or a branch; `src/tools/list` is a path."""
        return (
            text.removeprefix("./").count("/") > 1 and folder in self._listing.folders and not extension(text)
        )

    def _starts_in_folder(self, base: str, text: str) -> bool:
        start = re.match(r"(?:\.\.?/)*+[^/]+(?=/)", text)
        return bool(start and join(base, start[0]) in self._listing.folders)

    def _is_file(self, text: str) -> bool:
        return extension(text) in _COMMON_EXTENSIONS or self._listing.knows_kind(extension(text))

    def _exists(self, path: str) -> bool:
        stem, suffix = posixpath.splitext(path)
        sources = (stem + source for source in _SOURCES.get(suffix, ()))
        return self._listing.may_have(path) or any(map(self._listing.has, sources))

    def _places(self, text: str, bases: list[str]) -> list[str]:
        return [path for base in bases if (path := join(base, text)) is not None]

    def _near(self, mention: Mention) -> list[str]:
        for text in mention.near:
            if text not in self._named:
                self._named[text] = self._folder(text)
        return [folder for text in mention.near if (folder := self._named[text])]

    def _folder(self, text: str) -> str | None:
        if "/" in text and (only := self._listing.only_path_ending(text.rstrip("/"))):
            places = [*self._places(text, self._homes), only]
        else:
            places = self._places(text, self._homes)
        return next((place for place in places if place in self._listing.folders), None)
