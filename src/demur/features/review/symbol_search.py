"""Finding in a frozen tree where the names that claims mention are defined and used.

One search serves every claim, and files are fetched in batches. Only masked text is shown. That a name has
no other use, or only those shown, is said only when the search for it was finished and it is so.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from demur.features.review.context.excerpts import (
    LONGEST_LINE,
    excerpt_of_definition,
    excerpt_of_lines,
    excerpt_of_use,
    lines_in,
)
from demur.features.review.context.index import Hit, Located, SymbolIndex
from demur.features.review.protocol.queries import (
    ClaimNames,
    Excerpt,
    LineRange,
    LookUpNames,
    SymbolMatch,
    SymbolMatches,
)
from demur.subjects.text.names import is_aside, is_compound
from demur.subjects.text.syntax import SourceFile
from demur.system.git import GitError

CLAIM_ROOM = 2000
"""Characters of code for one claim."""
FEW_USES = 6
FEW_DEFINITIONS = 3
_MOST_IMPORT_LINES = 30


class _Claim(NamedTuple):
    names: ClaimNames
    source: SourceFile
    shown: dict[str, set[int]]
    """By file, the indexes of the lines that its request shows anyway."""


def look_up_names(query: LookUpNames, snapshots: Path, key_names: Sequence[str]) -> SymbolMatches:
    """Nothing is found, and nothing denied, in a tree that cannot be searched."""
    search = query.search
    index = SymbolIndex(snapshots, query.snapshot, key_names, search.files)
    try:
        index.search(name for wanted in search.wanted for name in (*wanted.argued, *wanted.quoted))
        index.load(wanted.file for wanted in search.wanted)
        claims = []
        for wanted in search.wanted:
            source = index.source(wanted.file) or SourceFile(wanted.file, "")
            claims.append(_Claim(wanted, source, _by_file(search.shown[wanted.part])))
        index.load(path for claim in claims for path in _files_to_read(index, claim))
        index.drop_masked_hits()
    except GitError:
        return SymbolMatches(search=search, by_claim={})
    by_claim = {claim.names.claim: tuple(_within_room(_matches(index, claim))) for claim in claims}
    return SymbolMatches(search=search, by_claim=by_claim)


def _by_file(shown: Sequence[LineRange]) -> dict[str, set[int]]:
    numbers: dict[str, set[int]] = defaultdict(set)
    for lines in shown:
        numbers[lines.file].update(range(lines.first - 1, lines.last))
    return numbers


def _files_to_read(index: SymbolIndex, claim: _Claim) -> Iterator[str]:
    for name in (*claim.names.argued, *claim.names.quoted):
        yield from index.files_that_may_define(name, claim.source)
        # Twice as many as are shown, since some of the hits may turn out to be inside secrets.
        paths = list(dict.fromkeys(hit.path for hit in _other_hits(index, claim, name)))
        groups = (paths, [path for path in paths if not is_aside(path)])
        if name in claim.names.in_subject:
            yield from next((group for group in groups if len(group) <= 2 * FEW_USES), ())


def _other_hits(index: SymbolIndex, claim: _Claim, name: str) -> list[Hit]:
    return [hit for hit in index.hits.get(name, ()) if hit.line - 1 not in claim.shown.get(hit.path, ())]


def _matches(index: SymbolIndex, claim: _Claim) -> Iterator[SymbolMatch]:
    """The names that the claim argues from come before those that it only quotes, and rare ones first."""
    yield from _imports(claim)
    wanted, hits = claim.names, index.hits
    for names in (wanted.argued, wanted.quoted):
        # By order of magnitude, so that one more use somewhere seldom changes what is shown.
        ranked = sorted((name for name in names if name in hits), key=lambda name: len(str(len(hits[name]))))
        ranked.sort(key=lambda name: not _members(index, claim, name))
        # A named method says more than the top of its class, which would take its room.
        owners = {found.definition.owner for name in ranked for found in _members(index, claim, name)}
        for name in ranked:
            if name not in owners:
                yield from _definitions(index, claim, name)
        for name in ranked:
            if name in wanted.in_subject and (name in wanted.argued or is_compound(name)):
                match = _uses(index, claim, name)
                # Of a plain word, it is no news that it is everywhere.
                telling = match and (is_compound(name) or match.kind in ("uses", "no_use"))
                if match and telling and (match.excerpts or name in wanted.argued):
                    yield match


def _imports(claim: _Claim) -> Iterator[SymbolMatch]:
    """Only for a claim about imports: what its file imports, and whether the rest of that file uses it."""
    source = claim.source
    if claim.names.imports is None or not (shown := claim.shown.get(source.path)):
        return
    imports = sorted(set().union(*source.imports))
    if not shown.issuperset(imports):
        excerpt = excerpt_of_lines(
            source, imports[:_MOST_IMPORT_LINES], cut=len(imports) > _MOST_IMPORT_LINES
        )
        yield SymbolMatch(name=source.path, kind="imports", excerpts=(excerpt,))
    for module in claim.names.imports:
        use = re.compile(rf"(?<![\w.]){re.escape(module)}\.\w")
        lines = [found.line for found in source.references(module) if use.search(source.code[found.line])]
        if unseen := [at for at in lines if at not in shown][:FEW_DEFINITIONS]:
            excerpts = tuple(excerpt_of_lines(source, [at]) for at in unseen)
            yield SymbolMatch(name=module, kind="some_uses", excerpts=excerpts)


def _definitions(index: SymbolIndex, claim: _Claim, name: str) -> Iterator[SymbolMatch]:
    found = _resolve(index, claim, name)
    if len(found) > FEW_DEFINITIONS:
        if name in claim.names.argued and is_compound(name):
            yield SymbolMatch(name=name, kind="many_definitions")
        return
    for source, definition in found:
        if excerpt := excerpt_of_definition(source, definition, claim.shown.get(source.path, ())):
            yield SymbolMatch(name=name, kind="definition", excerpts=(excerpt,))


def _members(index: SymbolIndex, claim: _Claim, name: str) -> list[Located]:
    """Its definitions in the classes that the claim names, however many other classes have one too."""
    user, argued = claim.source, claim.names.argued
    homes = {found.source.path: found.source for other in argued for found in index.namesakes(user, other)}
    return [
        Located(source, definition)
        for source in homes.values()
        for definition in source.named(name)
        if definition.owner in argued
    ]


def _resolve(index: SymbolIndex, claim: _Claim, name: str) -> list[Located]:
    """What the claim's file means by the name. If the file does not use it, the nearest namesakes."""
    user, argued = claim.source, claim.names.argued
    if members := _members(index, claim, name):
        return members
    namesakes = index.namesakes(user, name)
    if user.grammar and (references := list(user.references(name))):
        shown = claim.shown.get(user.path, ())
        return index.resolve(user, min(references, key=lambda use: (use.line not in shown, not use.is_call)))
    if own := [located for located in namesakes if located.source.path == user.path]:
        return own
    return namesakes if is_compound(name) or (name in argued and len(namesakes) == 1) else []


def _uses(index: SymbolIndex, claim: _Claim, name: str) -> SymbolMatch | None:
    """Every line that holds the word counts, in comments and strings too."""
    others = _other_hits(index, claim, name)
    few = others if len(others) <= FEW_USES else [hit for hit in others if not is_aside(hit.path)]
    if len(few) > FEW_USES or (name in index.common and len(others) > FEW_USES):
        return SymbolMatch(name=name, kind="many_uses")
    whole = not (index.has_gaps or name in index.common or index.withheld.get(name))
    shown: dict[str, set[int]] = {}
    excerpts = []
    for path, number, _ in sorted(few, key=lambda hit: is_aside(hit.path)):
        source, at = index.source(path), number - 1
        seen = shown.setdefault(path, set(claim.shown.get(path, ())))
        if source is None or name not in "".join(source.lines[at : at + 1])[:LONGEST_LINE]:
            whole = False
        elif at not in seen:
            excerpts.append(excerpt_of_use(source, at, seen))
            seen |= lines_in(excerpts[-1])
    if not whole:
        return SymbolMatch(name=name, kind="some_uses", excerpts=tuple(excerpts)) if excerpts else None
    if not others:
        return SymbolMatch(name=name, kind="no_use")
    return SymbolMatch(name=name, kind="uses" if few is others else "source_uses", excerpts=tuple(excerpts))


def _within_room(matches: Iterator[SymbolMatch]) -> Iterator[SymbolMatch]:
    """Uses that do not all fit are shown in part, and are then not called complete."""
    room = CLAIM_ROOM
    kept: list[Excerpt] = []
    for match in matches:
        fitting = []
        for excerpt in match.excerpts:
            size = 0 if excerpt in kept else len(excerpt.text)
            if size <= room:
                room -= size
                fitting.append(excerpt)
        kept += fitting
        if len(fitting) == len(match.excerpts):
            yield match
        elif fitting:
            yield SymbolMatch(name=match.name, kind="some_uses", excerpts=tuple(fitting))
