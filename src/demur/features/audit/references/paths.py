"""Decides which mentions are paths of this project that it does not have.

A path is sought from the document and the folders above it, and from folders that the nearby text names.
Absence alone proves nothing, since `and/or` is absent too. It also takes one of: history knows the path;
it is a link; it starts in a real folder; it is listed under a real folder; or it is in a drawn tree that
is mostly true.
"""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass

from demur.features.audit.references import wording
from demur.features.audit.references.listing import Listing, ancestors, extension, join
from demur.features.audit.references.mentions import Mention

_PATH = re.compile(r"[\w.][\w.+@/-]*")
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
    return [Missing(m, path, listing.moved_to(path)) for m, path in absent if not _excused(m, path, listing)]


def _excused(mention: Mention, path: str, listing: Listing) -> bool:
    if wording.says_gone(mention.before, mention.after):
        return True
    if listing.moved_to(path):
        return False
    # What is generated counts only below the folders that are really there: `build/` may hold source.
    real = next((folder for folder in ancestors(path) if folder in listing.folders), "")
    unreal = path[len(real) :]
    if wording.is_generated(unreal):
        return True
    if listing.once_had(path):
        return False
    supposed = mention.form != "link" and wording.says_supposed(mention.before, mention.after)
    return supposed or wording.is_placeholder(unreal)


def _as_path(text: str) -> str | None:
    """Without its line number or symbol. None for a glob, URL, variable, package or absolute path."""
    text = _LOCATION.sub("", text)
    if text.startswith("@") and text.endswith(".md"):  # an import in a briefing
        text = text[1:]
    return text if _PATH.fullmatch(text) and "..." not in text and "//" not in text else None


class _Search:
    """Each public method gives the place where a mention should have been, or nothing if it is sound."""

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
            return path if path and self._listing.once_had(path) and not self._found(path) else None
        places = self._places(text, self._homes)
        path = join(self._homes[0], text)
        if not path or any(map(self._found, places)):
            return None
        file_like = self._is_file(text) or extension(text) in (".png", ".svg", ".jpg", ".gif", ".pdf")
        if self._listing.once_had(path) or (file_like and extension(text) != ".html"):
            return path
        return path if not self._homes[0] and self._starts_in_folder("", text) else None

    def word(self, mention: Mention) -> str | None:
        text = _as_path(mention.text)
        if not text:
            return None
        near = self._near(mention)
        bases = [*self._homes, *near]
        places = self._places(text, bases)
        if not places or any(map(self._found, places)):
            return None
        bare = "/" not in text.rstrip("/")
        elsewhere = self._listing.ends_some_path(posixpath.normpath(text))
        if bare and (elsewhere or not (self._is_file(text) or text.endswith("/"))):
            return None
        if former := next(filter(self._listing.once_had, places), None):
            return former
        if elsewhere:
            return None
        return self._listed(mention, text, near) if bare else self._anchored(mention, text, bases)

    def drawing(self, entries: list[Mention]) -> list[tuple[Mention, str]]:
        """A tree is laid where most of it fits. Its top line may be the project's own name."""
        bases = [*self._homes, *self._near(entries[0])]
        tops = {entry for entry in entries if entry.parent is None}
        layouts = [self._lay(entries, base, None) for base in bases]
        if len(tops) == 1:
            own = self._folder(entries[0].text) or ""
            layouts += [self._lay(entries, base, entries[0]) for base in (own, *bases)]
        laid = max(layouts, key=lambda layout: sum(map(self._found, layout.values())))
        true = {entry for entry, path in laid.items() if self._found(path)}
        known = true | {entry for entry, path in laid.items() if self._listing.once_had(path)}
        if len(known) < 2 or len(known) < 0.6 * len(laid):
            return []
        # Only the top of a missing branch is reported, and a bare word may be a remark.
        return [
            (entry, path)
            for entry, path in laid.items()
            if entry not in true
            and (entry.parent in true or entry.parent not in laid)
            and (entry in known or entry.text.endswith("/") or self._is_file(entry.text))
        ]

    def _lay(self, entries: list[Mention], base: str, title: Mention | None) -> dict[Mention, str]:
        laid: dict[Mention, str] = {}
        for entry in entries:
            folder = base if entry.parent in (None, title) else laid.get(entry.parent or entry)
            text = _as_path(entry.text)
            if entry is title or not text or folder is None or len(folder) > _DEEPEST:
                continue
            if path := join(folder, text):
                laid[entry] = path
        return laid

    def _listed(self, mention: Mention, text: str, near: list[str]) -> str | None:
        """A bare name that heads an item in a list of a folder's contents."""
        if not (mention.leads_item and near) or text.startswith("."):
            return None
        fits = text.endswith("/") or self._listing.holds_kind(near[0], extension(text))
        return join(near[0], text) if fits else None

    def _anchored(self, mention: Mention, text: str, bases: list[str]) -> str | None:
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

    def _found(self, path: str) -> bool:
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
