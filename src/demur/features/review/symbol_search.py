"""Finding in a frozen tree where the names that claims mention are defined and used.

One search serves every claim, and files are fetched in one batch. Only masked text is shown. That a name has
no other use, or only those shown, is said only when the search ran and it is so.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from demur.features.review.protocol.queries import (
    ClaimNames,
    Excerpt,
    LineRange,
    LookUpNames,
    NameSearch,
    SymbolMatch,
    SymbolMatches,
)
from demur.subjects.repo.lookup import LARGEST_FILE, FrozenTree
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.file_types import why_named
from demur.subjects.text.masking.files import holds_secrets
from demur.subjects.text.names import defines, extent, imports_of, is_aside, is_compound, is_prose, language
from demur.subjects.text.subject import Snapshot
from demur.system.git import GitError, printable

CLAIM_ROOM = 6000
"""Characters of code for one claim."""
LONGEST_BODY = 40
FEW_USES = 6
FEW_DEFINITIONS = 3
AROUND = 2
_LONGEST_LINE = 240
_MOST_NAMES = 1000
_WORD = re.compile(r"\w+", re.ASCII)
_WORDS_APART = bytes(code if bytes([code]).isalnum() or code == ord("_") else ord(" ") for code in range(256))
"""Splitting a line with this is several times quicker than the pattern."""


class _Hit(NamedTuple):
    path: str
    line: int
    text: str
    """Unmasked, so never shown."""


class _Lead(NamedTuple):
    """A sighting whose files are yet to be read."""

    name: str
    kind: Literal["definition", "uses", "source_uses", "some_uses", "no_use", "many_uses", "many_definitions"]
    hits: Sequence[_Hit] = ()


class _Found:
    """What the search found. Claims share their common names, so each name's lines are sifted once."""

    def __init__(
        self, hits: dict[str, list[_Hit]], partial: set[str], seen: Sequence[dict[str, set[int]]]
    ) -> None:
        self.hits, self.partial, self._seen = hits, partial, seen
        self.by_path = cache(self._by_path)
        self.definitions = cache(self._definitions)
        self.uses = cache(self._uses)

    def _by_path(self, name: str) -> dict[str, list[_Hit]]:
        return {path: list(each) for path, each in groupby(self.hits.get(name, ()), lambda hit: hit.path)}

    def _definitions(self, name: str, path: str) -> list[_Hit]:
        return [hit for hit in self.by_path(name).get(path, ()) if defines(hit.text, name)]

    def _uses(self, name: str, part: int) -> _Lead:
        seen = self._seen[part]
        return _uses(name, [hit for hit in self.hits[name] if hit.line not in seen.get(hit.path, ())])


def look_up_names(query: LookUpNames, snapshot_dir: Path, key_names: Sequence[str]) -> SymbolMatches:
    """Nothing is found, and nothing denied, in a tree that cannot be searched."""
    search, snapshot = query.search, query.snapshot
    tree, holder = (
        FrozenTree(snapshot_dir, snapshot, key_names),
        SnapshotStore.holding(snapshot_dir, snapshot),
    )
    seen = [_by_file(lines) for lines in search.shown]
    try:
        with ThreadPoolExecutor(1) as beside:
            listing = beside.submit(_tracked, holder, snapshot, search)
            beside.submit(lambda: tree.files)
            hits = _search(holder, snapshot, search)
        hits, partial = _fit_to_show(_outside_secrets(hits, tree, seen), listing.result())
        found = _Found(hits, partial, seen)
        leads = [list(_leads(each, found)) for each in search.wanted]
        tree.read_ahead({hit.path for each in leads for lead in each for hit in lead.hits}, LARGEST_FILE)
    except GitError:
        return SymbolMatches(search=search, by_claim={})
    by_claim = {
        wanted.claim: (
            *_imports(wanted, tree, seen[wanted.part]),
            *_within_room(each, tree, seen[wanted.part]),
        )
        for wanted, each in zip(search.wanted, leads, strict=True)
    }
    return SymbolMatches(search=search, by_claim=by_claim)


def _by_file(shown: Sequence[LineRange]) -> dict[str, set[int]]:
    numbers: dict[str, set[int]] = defaultdict(set)
    for lines in shown:
        numbers[lines.file].update(range(lines.first, lines.last + 1))
    return numbers


def _tracked(snapshots: SnapshotStore, snapshot: Snapshot, search: NameSearch) -> set[str]:
    """A working tree is frozen with its untracked files, which the user never chose to send."""
    committed = snapshots.files(snapshot.commit) if snapshot.commit else ()
    return {*committed, *search.files}


def _search(snapshots: SnapshotStore, snapshot: Snapshot, search: NameSearch) -> dict[str, list[_Hit]]:
    names = dict.fromkeys(
        name for each in search.wanted for name in (*each.argued, *each.quoted) if _WORD.fullmatch(name)
    )
    hits: dict[str, list[_Hit]] = {name: [] for name in list(names)[:_MOST_NAMES]}
    lists = {name.encode(): each for name, each in hits.items()}
    sought = set(lists)
    for path, number, line in snapshots.lines_with(snapshot.tree, hits) if hits else ():
        hit = _Hit(path, number, line.decode(errors="replace"))
        for name in sought.intersection(line.translate(_WORDS_APART).split()):
            lists[name].append(hit)
    return hits


def _outside_secrets(
    hits: dict[str, list[_Hit]], tree: FrozenTree, seen: Sequence[dict[str, set[int]]]
) -> dict[str, list[_Hit]]:
    """The hits without those inside a masked value, since even their number could confirm a guess at it.

    Only the files of a rare name are read for this. A common one is reported as having many uses anyway.
    """
    paths: set[str] = set()
    for lines in hits.values():
        for part in seen:
            unseen = [hit.path for hit in lines if hit.line not in part.get(hit.path, ())]
            source = {path for path in set(unseen) if not is_aside(path)}
            paths.update(next((group for group in (set(unseen), source) if len(group) <= 2 * FEW_USES), ()))
    tree.read_ahead(paths, LARGEST_FILE)
    masked = {path: text.split("\n") for path in paths if (text := tree.read(path))}

    def is_visible(name: str, hit: _Hit) -> bool:
        return hit.path not in masked or name in "".join(masked[hit.path][hit.line - 1 : hit.line])

    return {name: [hit for hit in lines if is_visible(name, hit)] for name, lines in hits.items()}


def _fit_to_show(hits: dict[str, list[_Hit]], tracked: set[str]) -> tuple[dict[str, list[_Hit]], set[str]]:
    """The lines that may be shown, and the names that are also on others."""
    withheld = {
        path
        for path in {hit.path for each in hits.values() for hit in each}
        if path not in tracked or why_named(path) or holds_secrets(path)
    }
    shown = {name: [hit for hit in each if hit.path not in withheld] for name, each in hits.items()}
    return shown, {name for name, each in hits.items() if len(shown[name]) < len(each)}


def _imports(wanted: ClaimNames, tree: FrozenTree, seen: dict[str, set[int]]) -> Iterator[SymbolMatch]:
    """A diff seldom shows what its file imports, or whether the rest of that file uses it."""
    if wanted.imports is None or not (shown := seen.get(wanted.file)):
        return
    lines = (tree.read(wanted.file) or "").split("\n")
    block = imports_of(lines)
    if not all(at + 1 in shown for at in block):
        excerpt = _excerpt(wanted.file, lines, block[:LONGEST_BODY], cut=len(block) > LONGEST_BODY)
        yield SymbolMatch(name=wanted.file, kind="imports", excerpts=(excerpt,))
    for module in wanted.imports:
        use = re.compile(rf"(?<![\w.]){re.escape(module)}\.\w")
        uses = [at for at in range(block.stop, len(lines)) if at + 1 not in shown and use.search(lines[at])]
        if uses:
            excerpts = tuple(_excerpt(wanted.file, lines, range(at, at + 1)) for at in uses[:FEW_DEFINITIONS])
            yield SymbolMatch(name=module, kind="some_uses", excerpts=excerpts)


def _leads(wanted: ClaimNames, found: _Found) -> Iterator[_Lead]:
    """The names that the claim argues from come before those that it only quotes, and rare ones first."""
    hits = found.hits
    for names in (wanted.argued, wanted.quoted):
        # By order of magnitude, so that one more use somewhere seldom changes what is shown.
        ranked = sorted((name for name in names if name in hits), key=lambda name: len(str(len(hits[name]))))
        for name in ranked:
            yield from _definitions(name, wanted, found)
        for name in ranked:
            if name in wanted.in_subject and (name in wanted.argued or is_compound(name)):
                lead = found.uses(name, wanted.part)
                # Of a plain word, it is no news that it is everywhere.
                telling = is_compound(name) or lead.kind in ("uses", "no_use")
                if name in found.partial and lead.kind != "many_uses":
                    yield from [lead._replace(kind="some_uses")] if telling and lead.hits else ()
                elif telling and (lead.hits or name in wanted.argued):
                    yield lead


def _definitions(name: str, wanted: ClaimNames, search: _Found) -> Iterator[_Lead]:
    """Of many namesakes, those that are nearest to the claim, or beside another name that it mentions."""
    own, folder = language(wanted.file), posixpath.dirname(wanted.file)
    # Files are ruled out before lines are read, since a plain word may be on tens of thousands.
    paths = [path for path in search.by_path(name) if not is_prose(path)]
    if not (is_compound(name) or is_prose(wanted.file)):
        paths = [x for x in paths if language(x) == own and (x == wanted.file or not is_aside(x))]
    found = [hit for path in paths for hit in search.definitions(name, path)]
    kin = [hit for hit in found if language(hit.path) == own]
    found = kin or (found if is_compound(name) or is_prose(wanted.file) else [])
    source = [hit for hit in found if hit.path == wanted.file or not is_aside(hit.path)]
    found = source or (found if is_compound(name) else [])
    types, places = [x for x in wanted.argued if x != name and x[0].isupper()], {hit.path for hit in found}
    homes = {path for path in places for each in types if search.definitions(each, path)}
    tiers = (
        found if is_compound(name) or (name in wanted.argued and not found[1:]) else [],
        [hit for hit in found if hit.path == wanted.file],
        [hit for hit in found if hit.path in homes],
        [hit for hit in found if posixpath.dirname(hit.path) == folder and is_compound(name)],
    )
    best = next((tier for tier in tiers if 0 < len(tier) <= FEW_DEFINITIONS), [])
    for hit in sorted(best, key=lambda hit: (hit.path != wanted.file, posixpath.dirname(hit.path) != folder)):
        yield _Lead(name, "definition", [hit])
    if len(found) > len(best) and name in wanted.argued and (best or is_compound(name)):
        yield _Lead(name, "many_definitions")


def _uses(name: str, others: Sequence[_Hit]) -> _Lead:
    if len(others) <= FEW_USES:
        return _Lead(name, "uses" if others else "no_use", sorted(others, key=lambda hit: is_aside(hit.path)))
    aside = set(filter(is_aside, {hit.path for hit in others}))
    source = [hit for hit in others if hit.path not in aside]
    return _Lead(name, "source_uses", source) if len(source) <= FEW_USES else _Lead(name, "many_uses")


def _within_room(
    leads: Sequence[_Lead], tree: FrozenTree, seen: dict[str, set[int]]
) -> Iterator[SymbolMatch]:
    room = CLAIM_ROOM
    kept: list[Excerpt] = []
    for lead in leads:
        excerpts = _excerpts(lead, tree, seen, kept)
        size = sum(len(each.text) for each in excerpts or () if each not in kept)
        if excerpts is not None and size <= room:
            room -= size
            kept += excerpts
            yield SymbolMatch(name=lead.name, kind=lead.kind, excerpts=tuple(excerpts))
        elif lead.kind != "definition":
            yield SymbolMatch(name=lead.name, kind="many_uses")
        elif excerpts:
            yield SymbolMatch(name=lead.name, kind="many_definitions")


def _excerpts(
    lead: _Lead, tree: FrozenTree, seen: dict[str, set[int]], kept: Sequence[Excerpt]
) -> list[Excerpt] | None:
    """None when there is nothing to show, or some of it cannot be shown."""
    excerpts: list[Excerpt] = []
    for path, number, _ in lead.hits:
        lines, at = (tree.read(path) or "").removesuffix("\n").split("\n"), number - 1
        if at >= len(lines) or lead.name not in lines[at][:_LONGEST_LINE]:
            return None
        if lead.kind == "definition":
            return _body(path, lines, at, seen.get(path, set()))
        first, last = max(0, at - AROUND), min(len(lines), at + AROUND + 1)
        same_file = [each for each in (*excerpts, *kept) if each.file == printable(path)]
        if holder := next(
            (each for each in same_file if each.first <= first + 1 and last <= each.last), None
        ):
            excerpts += [] if holder in excerpts else [holder]
        elif excerpts and excerpts[-1] in same_file and excerpts[-1].first - 1 <= first <= excerpts[-1].last:
            excerpts[-1] = _excerpt(path, lines, range(excerpts[-1].first - 1, last))
        else:
            excerpts.append(_excerpt(path, lines, range(first, last)))
    return excerpts


def _body(path: str, lines: Sequence[str], head: int, seen: set[int]) -> list[Excerpt] | None:
    """From the first of its lines that the subject does not show."""
    unseen = [at for at in extent(lines, head) if at + 1 not in seen and lines[at].strip()]
    if not unseen or unseen[-1] < head:
        return None
    last = max(at for at in unseen if at < unseen[0] + LONGEST_BODY)
    return [_excerpt(path, lines, range(unseen[0], last + 1), cut=last < unseen[-1])]


def _excerpt(path: str, lines: Sequence[str], span: range, *, cut: bool = False) -> Excerpt:
    text = "\n".join(lines[at][:_LONGEST_LINE] + " ..." * (len(lines[at]) > _LONGEST_LINE) for at in span)
    return Excerpt(file=printable(path), first=span[0] + 1, last=span[-1] + 1, text=text, cut=cut)
