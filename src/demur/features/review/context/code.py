"""The code that the first round is shown: the callers of what changed, and what the change newly calls.

Each candidate gets a rank, and the best are taken while there is room. A removed definition or a changed
signature ranks first, then a changed result or exception, then any other changed body, then a definition that
is newly called. Each further caller of one definition ranks lower, so that no name takes all the room.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

from demur.features.review.context.excerpts import excerpt_of_definition, excerpt_of_use, lines_in
from demur.features.review.context.index import Located, SymbolIndex
from demur.features.review.context.resolution import LIKELY, LINKED, POSSIBLE, likelihood, module_name
from demur.features.review.protocol.brief import ContextItem
from demur.features.review.protocol.queries import Excerpt
from demur.subjects.text.diff import FileChange, parse_diff
from demur.subjects.text.names import is_aside, is_code, is_compound, is_name
from demur.subjects.text.parts import wide_hunks
from demur.subjects.text.subject import Subject
from demur.subjects.text.syntax import Definition, Reference, SourceFile
from demur.system.git import GitError

LEAST_ROOM, MOST_ROOM = 3000, 16_000
"""Characters. Between these, the room is a fifth of the diff."""
_LABEL = 50
"""Characters of the fence around an item, besides its path."""
_MOST_FILES = 60
_MOST_SYMBOLS = 40
_MOST_USES_IN_FILE = 30
_CONSTRUCTORS = frozenset({"__init__", "__new__", "constructor", "__construct", "initialize"})
_RESULT = re.compile(r"\b(?:return|raise|throw|throws|yield|panic)\b")


class _Urgency(NamedTuple):
    first_rank: float
    step: float
    """What each further caller adds to the rank."""
    most_callers: int


_INTERFACE, _OUTCOME, _BODY = _Urgency(0, 0.5, 10), _Urgency(2, 1.5, 3), _Urgency(3, 2, 2)
_CALLED_RANK = 3.5
_TEST_PENALTY = 3


class _Changed(NamedTuple):
    """A definition that the change removed or altered, as it was before."""

    urgency: _Urgency
    file: str
    home: SourceFile
    definition: Definition


class _Called(NamedTuple):
    user: SourceFile
    reference: Reference


class _Candidate(NamedTuple):
    rank: float
    kind: Literal["caller", "definition"]
    name: str
    for_file: str
    source: SourceFile
    target: int | Definition
    """The line of the call, or the definition."""


def find_code_context(snapshots: Path, key_names: Sequence[str], subject: Subject) -> list[ContextItem]:
    """Callers and definitions from outside the diff, the most useful first. Empty if the tree is gone."""
    changes = [change for change in parse_diff(subject.diff) if change.hunks and is_code(change.path)]
    if subject.snapshot is None or not changes:
        return []
    hidden = [skipped.file for skipped in subject.skipped]
    index = SymbolIndex(snapshots, subject.snapshot, key_names, [change.path for change in changes], hidden)
    shown: dict[str, set[int]] = defaultdict(set)
    for change in changes:
        shown[change.path].update(number - 1 for hunk in wide_hunks(change) for number in hunk.new)
    try:
        candidates = _find_candidates(index, changes, shown)
    except GitError:
        return []
    return _choose(candidates, shown, min(max(len(subject.diff) // 5, LEAST_ROOM), MOST_ROOM))


def _find_candidates(
    index: SymbolIndex, changes: Sequence[FileChange], shown: dict[str, set[int]]
) -> list[_Candidate]:
    changes = sorted(changes, key=lambda change: is_aside(change.path))[:_MOST_FILES]
    index.load(change.path for change in changes)
    changed: list[_Changed] = []
    calls_by_file = []
    for change in changes:
        new = SourceFile(change.path, "") if change.status == "deleted" else index.source(change.path)
        if new:
            changed += _changed_definitions(change, new)
            calls_by_file.append(_new_calls(change, new))
    changed = sorted(changed, key=lambda symbol: symbol.urgency)[:_MOST_SYMBOLS]
    called = [call for turn in zip_longest(*calls_by_file) for call in turn if call]
    called = sorted(called, key=lambda call: is_aside(call.user.path))[: 3 * _MOST_SYMBOLS]

    homes = [word for symbol in changed for word in (module_name(symbol.home.path), symbol.definition.owner)]
    names = [symbol.definition.name for symbol in changed] + [call.reference.name for call in called]
    index.search(names + homes)
    wanted = [_files_to_read(index, symbol) for symbol in changed]
    wanted += [index.files_that_may_define(call.reference.name, call.user)[1:] for call in called]
    index.load(path for turn in zip_longest(*wanted) for path in turn if path)
    callers = [candidate for symbol in changed for candidate in _callers(index, symbol, shown)]
    return callers + [candidate for call in called for candidate in _definitions(index, call)]


def _old_text(change: FileChange, new_lines: Sequence[str]) -> str:
    lines: list[str] = []
    done = 0
    for hunk in change.hunks:
        lines += new_lines[done : hunk.new.start - 1]
        lines += [line.text for line in hunk.lines if line.marker != "+"]
        done = hunk.new.stop - 1
    return "\n".join([*lines, *new_lines[done:]])


def _changed_definitions(change: FileChange, new: SourceFile) -> Iterator[_Changed]:
    if change.status in ("added", "copied"):
        return
    old = SourceFile(change.old_path, _old_text(change, new.lines))
    now: dict[tuple[str, str], list[Definition]] = defaultdict(list)
    for definition in new.definitions:
        now[definition.owner, definition.name].append(definition)
    for before in old.definitions:
        urgency = _urgency(old, before, new, now[before.owner, before.name])
        if urgency is None or before.local or (is_aside(change.path) and urgency != _INTERFACE):
            continue
        if before.name in _CONSTRUCTORS and before.owner:
            yield _Changed(urgency, change.path, old, before._replace(name=before.owner, owner=""))
        elif is_name(before.name):
            yield _Changed(urgency, change.path, old, before)


def _urgency(
    old: SourceFile, before: Definition, new: SourceFile, now: Sequence[Definition]
) -> _Urgency | None:
    """None if the definition is as it was, but for comments and layout."""
    if before.kind == "value" and now:
        return (
            None if _body(old, before, old.lines) in [_body(new, it, new.lines) for it in now] else _OUTCOME
        )
    same_signature = [definition for definition in now if definition.signature == before.signature]
    if not same_signature:
        return _INTERFACE
    if before.kind == "type":
        return None
    was, bodies = _body(old, before, old.code), [_body(new, after, new.code) for after in same_signature]
    if was in bodies:
        return None
    return _OUTCOME if any(map(_RESULT.search, set(was) ^ set(bodies[0]))) else _BODY


def _body(source: SourceFile, definition: Definition, lines: Sequence[str]) -> list[str]:
    """The definition's lines that have code on them."""
    numbers = range(definition.lines.start, min(definition.lines.stop, len(lines)))
    return [source.lines[at].strip() for at in numbers if lines[at].strip()]


def _new_calls(change: FileChange, new: SourceFile) -> list[_Called]:
    """The calls on added lines, each name once. One that a removed line of the hunk made too is not new."""
    calls: dict[tuple[str, str], _Called] = {}
    heads = {(definition.head, definition.name) for definition in new.definitions}
    for hunk in change.hunks:
        removed = {line.text.strip() for line in hunk.lines if line.marker == "-"}
        for line in hunk.lines:
            if line.marker == "+" and line.text.strip() not in removed and 0 < line.new <= len(new.code):
                for call in new.calls(line.new - 1):
                    if is_name(call.name) and (call.line, call.name) not in heads:
                        calls.setdefault((call.receiver, call.name), _Called(new, call))
    return sorted(calls.values(), key=lambda call: not is_compound(call.reference.name))


def _files_to_read(index: SymbolIndex, symbol: _Changed) -> list[str]:
    name, owner = symbol.definition.name, symbol.definition.owner
    return index.files_that_may_use(name, symbol.home.path, owner, 2 * symbol.urgency.most_callers + 2)


def _callers(index: SymbolIndex, symbol: _Changed, shown: dict[str, set[int]]) -> Iterator[_Candidate]:
    """One caller from each file comes before a second from any."""
    definition, urgency = symbol.definition, symbol.urgency
    least = LIKELY if urgency == _INTERFACE else LINKED
    if index.is_distinctive(definition.name):
        least = POSSIBLE
    found = []
    for user in filter(None, map(index.source, _files_to_read(index, symbol))):
        unseen = (use for use in user.references(definition.name) if use.line not in shown[user.path])
        uses = [
            (score, use)
            for use in islice(unseen, _MOST_USES_IN_FILE)
            if use.is_call or definition.kind != "function" or _may_be_passed(user, use)
            if urgency == _INTERFACE or not user.is_prototype(use)
            if (score := likelihood(user, use, symbol.home, definition)) >= least
        ]
        uses.sort(key=lambda pair: (-pair[0], not pair[1].is_call))
        found += [
            ((is_aside(user.path), score <= LIKELY, place, -score), user, use)
            for place, (score, use) in enumerate(uses)
        ]
    found.sort(key=lambda entry: entry[0])
    for place, (_, user, use) in enumerate(found[: urgency.most_callers]):
        rank = urgency.first_rank + place * urgency.step + _TEST_PENALTY * is_aside(user.path)
        yield _Candidate(rank, "caller", definition.name, symbol.file, user, use.line)


def _may_be_passed(user: SourceFile, use: Reference) -> bool:
    """Whether a function's name without brackets means the function. A plain word is often a variable."""
    return is_compound(use.name) or user.grammar in (None, "ruby") or use.receiver in ("self", "this")


def _definitions(index: SymbolIndex, call: _Called) -> Iterator[_Candidate]:
    found = [_constructor_of(located) for located in index.resolve(call.user, call.reference)]
    # A function says more than the class that it constructs.
    found = [located for located in found if located.definition.kind == "function"] or found
    for place, (source, definition) in enumerate(found[:2] if len(found) <= 3 else ()):
        rank = _CALLED_RANK + 2 * place + (definition.kind != "function")
        rank += _TEST_PENALTY * is_aside(call.user.path)
        yield _Candidate(rank, "definition", call.reference.name, call.user.path, source, definition)


def _constructor_of(located: Located) -> Located:
    """For a class, its constructor if it has one. Anything else stays as it is."""
    source, definition = located
    for member in source.definitions if definition.kind == "type" else ():
        if member.owner == definition.name and member.name in _CONSTRUCTORS:
            return Located(source, member)
    return located


def _choose(candidates: Sequence[_Candidate], shown: dict[str, set[int]], room: int) -> list[ContextItem]:
    """The best candidates that fit. One that serves several changed files is given once, for all of them."""
    files: dict[tuple[str, int | Definition], list[str]] = defaultdict(list)
    for candidate in candidates:
        files[candidate.source.path, candidate.target].append(candidate.for_file)
    items = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.rank):
        path = candidate.source.path
        excerpt = _excerpt(candidate, shown[path])
        if excerpt is None or (size := len(excerpt.text) + len(path) + _LABEL) > room:
            continue
        room -= size
        shown[path] |= lines_in(excerpt)
        item = ContextItem(
            kind=candidate.kind,
            name=candidate.name,
            file=excerpt.file,
            first=excerpt.first,
            last=excerpt.last,
            text=excerpt.text + "\n..." * excerpt.cut,
            for_files=tuple(dict.fromkeys(files[path, candidate.target])),
        )
        items.append(item)
    return items


def _excerpt(candidate: _Candidate, shown: set[int]) -> Excerpt | None:
    target = candidate.target
    if isinstance(target, Definition):
        return None if target.head in shown else excerpt_of_definition(candidate.source, target, shown)
    return None if target in shown else excerpt_of_use(candidate.source, target, shown)
