"""Traces fixes to the commits that introduced their bugs, and finds commits with no known bug.

Every line given is a line of code that the introducing commit wrote, numbered as that commit left the file.
Causes that a message names come before those that blame suggests, and the newest fix comes first.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from os import cpu_count
from typing import Literal, NamedTuple

from demur.features.evals.mining.history import (
    Change,
    Commit,
    History,
    Method,
    Source,
    find_named_causes,
    is_bug_fix,
    is_repair,
    is_revert,
)
from demur.system.git import GitError

Confidence = Literal["high", "medium", "low"]

NEARBY_LINES = 3
"""Lines on each side of a fix's edit that count as its place, when it changed none of the named commit's."""
SMALL_FIX = 20
"""Lines of code. A larger fix that names no commit changes too much besides the fault."""
MOST_LINES = 60
"""With more labelled lines, any claim about the commit would be at the bug."""
AT_ONCE = 16

_RANK: Sequence[Method] = ("trailer", "phrase", "revert", "mention", "blame")


class Lead(NamedTuple):
    """A commit that looks like a fix, and the commit that its message names as the cause, if any."""

    how: Method
    fix: Commit
    cause: Commit | None


@dataclass(frozen=True)
class Bug:
    """The lines at which one commit introduced a bug that another fixed."""

    cause: Commit
    fix: Commit
    how: Method
    sureness: Confidence
    places: frozenset[tuple[str, int]]
    beside: bool
    """The fix changed lines next to these, and not these."""


class LeftOut(Exception):
    """Raised for a lead that gives no case. Its text is the reason that the summary shows."""


def find_leads(history: History) -> list[Lead]:
    leads = []
    for fix in history.commits.values():
        if len(fix.parents) != 1:
            continue
        causes: dict[Commit, Method] = {}
        for how, name in find_named_causes(fix.message):
            if (cause := history.named(name)) and cause is not fix:
                causes.setdefault(cause, how)
        leads += [Lead(how, fix, cause) for cause, how in causes.items()]
        if set(causes.values()) <= {"mention"} and is_bug_fix(fix.message):
            leads.append(Lead("blame", fix, None))
    # A trailer and a phrase say the same thing, so neither goes before the other.
    return sorted(leads, key=lambda lead: max(1, _RANK.index(lead.how)))


def find_bugs(
    history: History, leads: Sequence[Lead], most: int, left_out: Counter[str], tick: Callable[[int], None]
) -> list[list[Bug]]:
    """The bugs of at most `most` commits, by commit. A guess from blame never joins another bug."""
    undone = {lead.cause for lead in leads if lead.how == "revert"}
    found: dict[Commit, list[Bug]] = {}

    def follow(lead: Lead) -> Bug | str:
        try:
            if lead.fix in undone:
                raise LeftOut("the fix was itself reverted")
            return (
                _trace_named_cause(history, lead, lead.cause)
                if lead.cause
                else _trace_by_blame(history, lead.fix)
            )
        except LeftOut as reason:
            return str(reason)
        except GitError:
            return "git could not read its files"

    with ThreadPoolExecutor(min(8, cpu_count() or 1)) as pool:
        for start in range(0, len(leads), AT_ONCE):
            for bug in pool.map(follow, leads[start : start + AT_ONCE]):
                if len(found) >= most:
                    return list(found.values())
                if isinstance(bug, str):
                    left_out[bug] += 1
                elif bug.cause in found and bug.how == "blame":
                    left_out["its commit is a case already"] += 1
                else:
                    found.setdefault(bug.cause, []).append(bug)
                tick(len(found))
    return list(found.values())


def _trace_named_cause(history: History, lead: Lead, cause: Commit) -> Bug:
    written = _added_lines(history, cause)
    if lead.how == "revert" and is_revert(cause.message):
        raise LeftOut("it undoes a revert")
    change = _read_fix(history, lead.fix)
    is_explicit = lead.how in ("trailer", "phrase")
    for beside in (False, True) if is_explicit else (False,):
        sources = _blame_edits(history, lead.fix, change, NEARBY_LINES if beside else 0, cause)
        if places := written & {
            (source.path, source.line) for source in sources if source.commit == cause.id
        }:
            sure = is_explicit and not beside
            return _make_bug(cause, lead.fix, lead.how, "high" if sure else "medium", places, beside=beside)
    # Blame stops at the last commit to touch a line, which may be later than the one that is named.
    nearby = {} if lead.how == "revert" else _lines_at(change, 1)
    for path, lines in nearby.items():
        if any(file == path for file, _ in written):
            then = history.lines_then(cause.id, lead.fix.parents[0], path, lines)
            if places := written & {(path, line) for line in then}:
                sureness: Confidence = "low" if lead.how == "mention" else "medium"
                return _make_bug(cause, lead.fix, lead.how, sureness, places, beside=True)
    raise LeftOut("the fix is not at the lines of the commit that it names")


def _trace_by_blame(history: History, fix: Commit) -> Bug:
    change = _read_fix(history, fix)
    if change.size > SMALL_FIX:
        raise LeftOut("the fix is too large to blame")
    sources = list(_blame_edits(history, fix, change, 0, None))
    causes = {source.commit for source in sources}
    if len(causes) != 1:
        raise LeftOut("blame gives several commits" if causes else "the fix only adds lines")
    cause = history.commits[causes.pop()]
    if places := _added_lines(history, cause) & {(source.path, source.line) for source in sources}:
        return _make_bug(cause, fix, "blame", "low", places, beside=False)
    raise LeftOut("the commit only moved the lines")


def _make_bug(
    cause: Commit,
    fix: Commit,
    how: Method,
    sureness: Confidence,
    places: set[tuple[str, int]],
    *,
    beside: bool,
) -> Bug:
    if len(places) > MOST_LINES:
        raise LeftOut("the fix changes too many lines to say where the bug is")
    return Bug(cause, fix, how, sureness, frozenset(places), beside)


def _added_lines(history: History, cause: Commit) -> set[tuple[str, int]]:
    if len(cause.parents) != 1:
        raise LeftOut("it leads to a merge or the first commit")
    if (change := history.change(cause)).huge:
        raise LeftOut("it leads to a huge commit")
    return change.added()


def _read_fix(history: History, fix: Commit) -> Change:
    change = history.change(fix)
    if change.huge:
        raise LeftOut("the fix is huge")
    if not change.edits:
        raise LeftOut("the fix changes only tests, docs, comments or whitespace")
    return change


def _blame_edits(
    history: History, fix: Commit, change: Change, around: int, cause: Commit | None
) -> Iterator[Source]:
    for path, lines in _lines_at(change, around).items():
        yield from history.blame(fix.parents[0], path, lines, back_to=cause).values()


def _lines_at(change: Change, around: int) -> dict[str, set[int]]:
    """By file, the lines that a fix took out, or all within `around` of its edits, as they were before it."""
    wanted: dict[str, set[int]] = defaultdict(set)
    for edit in change.edits:
        lines = range(max(1, edit.start - around), edit.end + around) if around else edit.removed
        if edit.old_path and lines:
            wanted[edit.old_path].update(lines)
    return wanted


OLD_DAYS = 180
"""Before the newest commit, so that a history gives the same controls on any day."""
FEWEST_CONTROL_LINES = 5
MOST_CONTROL_LINES = 400
MOST_TRIED = 2000


def find_controls(history: History, leads: Collection[Lead], blamed: Collection[Commit]) -> Iterator[Commit]:
    """Yield old commits whose lines no later fix has touched, the newest first."""
    suspects = {*blamed, *(lead.cause for lead in leads), *(lead.fix for lead in leads)}
    latest = history.head.time - OLD_DAYS * 86_400
    old = (
        commit
        for commit in history.commits.values()
        if commit.time <= latest
        and len(commit.parents) == 1
        and commit not in suspects
        and not is_repair(commit.message)
    )
    files = history.files()
    for commit in islice(old, MOST_TRIED):
        with suppress(GitError):
            if _is_untouched(history, commit, files, suspects):
                yield commit


def _is_untouched(
    history: History, commit: Commit, files: set[str], suspects: Collection[Commit | None]
) -> bool:
    change = history.change(commit)
    written = change.added()
    paths = {path for path, _ in written}
    if change.huge or not (FEWEST_CONTROL_LINES <= len(written) <= MOST_CONTROL_LINES and paths <= files):
        return False
    for path in sorted(paths):
        sources = history.blame(history.head.id, path, back_to=commit)
        own = {line: source for line, source in sources.items() if source.commit == commit.id}
        if {place for place in written if place[0] == path} - {
            (source.path, source.line) for source in own.values()
        }:
            return False
        near = {line + step for line in own for step in range(-NEARBY_LINES, NEARBY_LINES + 1)}
        others = (history.commits[sources[line].commit] for line in near & sources.keys())
        if any(
            other.time > commit.time and (other in suspects or is_repair(other.message)) for other in others
        ):
            return False
    return True
