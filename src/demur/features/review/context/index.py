"""The one search for symbols in a frozen tree, for the first round's context and for later lookups.

git finds the lines that hold a name, and only the most promising files are then read and parsed. Every step
has a limit that is a count and not a time, so the same tree always gives the same answer.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from demur.features.review.context.resolution import LINKED, POSSIBLE, likelihood, module_name
from demur.subjects.repo.lookup import FrozenTree
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.file_types import has_generated_header, why_named
from demur.subjects.text.names import is_aside, is_compound, is_prose, is_vendored, language, may_define
from demur.subjects.text.subject import Snapshot
from demur.subjects.text.syntax import Definition, Reference, SourceFile
from demur.system.git import GitError

MOST_NAMES = 1000
MOST_HITS = 300
"""Lines that are kept for one name."""
LINES_IN_PASS = 30_000
PASSES = 3
LARGEST_SOURCE = 600_000
"""Bytes in one file."""
MOST_READ = 5_000_000
"""Bytes in all the files that are read."""
_FILES_FOR_DEFINITION = 4
_MOST_HIDDEN_FILES = 30
_LONGEST_HIT = 300
_WORD = re.compile(r"\w+", re.ASCII)


class Hit(NamedTuple):
    path: str
    line: int
    """Counted from 1."""
    text: str
    """Unmasked, so never shown."""


class Located(NamedTuple):
    source: SourceFile
    definition: Definition


class SymbolIndex:
    """Its methods raise `GitError` if the tree cannot be read.

    `subject_files` may be shown even if git does not track them, and `hidden` files are never shown.
    """

    def __init__(
        self,
        snapshots: Path,
        snapshot: Snapshot,
        key_names: Sequence[str],
        subject_files: Collection[str],
        hidden: Collection[str] = (),
    ) -> None:
        self._snapshot, self._subject_files, self._hidden = snapshot, set(subject_files), set(hidden)
        self._store = SnapshotStore.holding(snapshots, snapshot)
        self._tree = FrozenTree(snapshots, snapshot, key_names)
        self._sources: dict[str, SourceFile | None] = {}
        self._bytes_left = MOST_READ
        self.hits: dict[str, list[Hit]] = {}
        """For each name that was searched for, its lines in the files that may be shown."""
        self.common: set[str] = set()
        """The names whose search was stopped at a limit."""
        self.has_gaps = False
        """Whether git could not search every file."""
        self.withheld: dict[str, list[Hit]] = {}
        """For each name, its lines in the files that may not be shown."""

    def search(self, names: Iterable[str]) -> None:
        """Find these names. When common ones use up a pass, the next pass looks only for the others."""
        sought = [name for name in dict.fromkeys(names) if _WORD.fullmatch(name)][:MOST_NAMES]
        try:
            for _ in range(PASSES):
                sought = self._search_once(sought) if sought else []
        except GitError:
            # git reports the files that it lacks, as in a partial clone, and still searches the others.
            self.has_gaps = True
        else:
            self.common.update(sought)

    def _search_once(self, names: Sequence[str]) -> list[str]:
        """Returns the names that need another pass."""
        for name in names:
            self.hits[name], self.withheld[name] = [], []
        unfinished, counts, work = set(names), Counter[str](), 0
        with closing(self._store.lines_with(self._snapshot.tree, names)) as lines:
            for path, number, data in lines:
                text = data.decode(errors="replace")
                for name in unfinished.intersection(word[0] for word in _WORD.finditer(text)):
                    counts[name] += 1
                    kept = self.hits if self.may_show(path) else self.withheld
                    kept[name].append(Hit(path, number, text[:_LONGEST_HIT]))
                    if counts[name] >= MOST_HITS:
                        self.common.add(name)
                        unfinished.remove(name)
                work += 1 + len(data) // _LONGEST_HIT
                if work >= LINES_IN_PASS or not unfinished:
                    # A name that is frequent so far would use up the next pass too.
                    self.common.update(name for name in unfinished if counts[name] > MOST_HITS // 3)
                    return [name for name in names if name not in self.common]
        return []

    def drop_masked_hits(self) -> None:
        """Forget the hits inside a secret, since even their number could confirm a guess at it.

        This covers the files that were loaded, and a limited number of those that may not be shown.
        """
        hidden = dict.fromkeys(hit.path for hits in sorted(self.withheld.values(), key=len) for hit in hits)
        paths = sorted(hidden, key=lambda path: not self._snapshot.secret_name(path))[:_MOST_HIDDEN_FILES]
        self._tree.read_ahead(paths, LARGEST_SOURCE)
        masked = {path: text.split("\n") for path in paths if (text := self._tree.read(path))}
        masked.update({path: source.lines for path, source in self._sources.items() if source})

        def is_visible(name: str, hit: Hit) -> bool:
            return hit.path not in masked or name in "".join(masked[hit.path][hit.line - 1 : hit.line])

        for found in (self.hits, self.withheld):
            for name, hits in found.items():
                hits[:] = [hit for hit in hits if is_visible(name, hit)]

    @cached_property
    def _tracked(self) -> Collection[str]:
        """A working tree is frozen with its untracked files, which the user never chose to send."""
        return set(self._store.files(self._snapshot.commit)) if self._snapshot.commit else ()

    def may_show(self, path: str) -> bool:
        known = path in self._tracked or path in self._subject_files
        return known and not (path in self._hidden or why_named(path) or self._snapshot.secret_name(path))

    def load(self, paths: Iterable[str]) -> None:
        """Read these files in one batch, in order, as far as `MOST_READ` allows."""
        files = self._tree.files
        new = [path for path in dict.fromkeys(paths) if path not in self._sources]
        self._sources.update(dict.fromkeys(new))
        new = [path for path in new if path in files and self.may_show(path)]
        if not new:
            return
        sizes, marked, chosen = (
            self._store.sizes(files[path] for path in new),
            self._marked_generated(new),
            [],
        )
        for path in new:
            size = sizes.get(files[path], LARGEST_SOURCE + 1)
            if size <= min(LARGEST_SOURCE, self._bytes_left) and path not in marked:
                self._bytes_left -= size
                chosen.append(path)
        self._tree.read_ahead(chosen, LARGEST_SOURCE)
        for path in chosen:
            if (text := self._tree.read(path)) and not has_generated_header(text):
                self._sources[path] = SourceFile(path, text)

    def _marked_generated(self, paths: Sequence[str]) -> set[str]:
        if not (
            self._snapshot.rules_base and any(path.endswith(".gitattributes") for path in self._tree.files)
        ):
            return set()
        values = self._store.attributes(self._snapshot.rules_base, paths, "linguist-generated")
        return {path for (path, _), value in values.items() if value in ("set", "true")}

    def source(self, path: str) -> SourceFile | None:
        """A file's masked text, if it was loaded and may be shown."""
        return self._sources.get(path)

    @cached_property
    def _by_place(self) -> dict[str, list[str]]:
        """The paths by folder, which ends in a slash, and by module name."""
        places: dict[str, list[str]] = {}
        for path in self._tree.files:
            for place in (posixpath.dirname(path) + "/", module_name(path)):
                places.setdefault(place, []).append(path)
        return places

    def files_that_may_use(self, name: str, home: str, owner: str, most: int) -> list[str]:
        """The likeliest first: those that also name the module or class, then the nearest."""
        linked = {hit.path for word in (module_name(home), owner) for hit in self.hits.get(word, ())}
        paths = {hit.path for hit in self.hits.get(name, ())}
        unsearched: set[str] = set()
        if name in self.common:
            unsearched = {home, *linked, *self._by_place.get(posixpath.dirname(home) + "/", ())} - paths

        def rank(path: str) -> tuple[bool, bool, bool, int, str]:
            related = path == home or path in linked
            return is_aside(path), not related, path in unsearched, _distance(home, path), path

        return sorted(_same_project(paths | unsearched, home), key=rank)[:most]

    def files_that_may_define(self, name: str, user: SourceFile) -> list[str]:
        """The likeliest first: the user's own file, those that it imports, then the nearest."""
        imported = set().union(*user.imported_words)
        paths = {hit.path for hit in self.hits.get(name, ()) if may_define(hit.text, name)}
        if name in self.common:
            modules = set().union(*(words for words in user.imported_words if name in words)) or imported
            paths.update(path for word in modules for path in self._by_place.get(word, ()))

        def rank(path: str) -> tuple[bool, bool, int, str]:
            return module_name(path) not in imported, is_aside(path), _distance(user.path, path), path

        others = sorted(_same_project(paths - {user.path}, user.path), key=rank)
        return [user.path, *others[:_FILES_FOR_DEFINITION]]

    def is_distinctive(self, name: str) -> bool:
        """Whether the name alone is good evidence that a use and a definition belong together."""
        homes = {hit.path for hit in self.hits.get(name, ()) if may_define(hit.text, name)}
        return is_compound(name) and name not in self.common and len(homes) <= 3

    def namesakes(self, user: SourceFile, name: str) -> list[Located]:
        """The definitions of this name in the loaded files. Those in tests count only for a test."""
        return [
            Located(source, definition)
            for path in self.files_that_may_define(name, user)
            if (source := self.source(path)) and (is_aside(user.path) or not is_aside(path))
            for definition in source.named(name)
        ]

    def resolve(self, user: SourceFile, reference: Reference) -> list[Located]:
        """The likeliest definitions of a reference, among the loaded files."""
        scored = [
            (likelihood(user, reference, *found), found) for found in self.namesakes(user, reference.name)
        ]
        best = max((score for score, _ in scored), default=0)
        enough = best >= (POSSIBLE if self.is_distinctive(reference.name) else LINKED)
        return [located for score, located in scored if enough and score == best]


def _same_project(paths: Iterable[str], other: str) -> list[str]:
    """The code in the same language, without copies of libraries. Documentation may speak of any language."""
    return [
        path
        for path in paths
        if (is_prose(other) or language(path) == language(other))
        and not is_prose(path)
        and (is_vendored(other) or not is_vendored(path))
    ]


def _distance(one: str, other: str) -> int:
    """How many folders lie between two files."""
    left, right = one.split("/")[:-1], other.split("/")[:-1]
    return len(left) + len(right) - 2 * len(posixpath.commonprefix([left, right]))
