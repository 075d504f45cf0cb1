"""Commits with no known bug, which is all that a history can say of any.

A control is old, is no fix, and is named by no fix. Every line of code that it wrote still stands, and no
later fix wrote a line beside one.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from demur.features.evals.mining.bugs import BESIDE, Lead
from demur.features.evals.mining.history import Commit, History
from demur.features.evals.mining.messages import is_repair
from demur.system.git import GitError

OLD_DAYS = 180
"""Before the newest commit, so that a history gives the same controls on any day."""
FEWEST_LINES = 5
MOST_LINES = 400
MOST_TRIED = 2000


def find_controls(history: History, leads: Collection[Lead], blamed: Collection[Commit]) -> Iterator[Commit]:
    """The newest first."""
    suspects = {*blamed, *(lead.cause for lead in leads), *(lead.fix for lead in leads)}
    latest = history.head.time - OLD_DAYS * 86_400
    old = (
        each
        for each in history.commits.values()
        if each.time <= latest
        and len(each.parents) == 1
        and each not in suspects
        and not is_repair(each.message)
    )
    files = history.files()
    for commit in islice(old, MOST_TRIED):
        with suppress(GitError):
            if _stands(history, commit, files, suspects):
                yield commit


def _stands(history: History, commit: Commit, files: set[str], suspects: Collection[Commit | None]) -> bool:
    change = history.change(commit)
    written = change.added()
    paths = {path for path, _ in written}
    if change.huge or not (FEWEST_LINES <= len(written) <= MOST_LINES and paths <= files):
        return False
    for path in sorted(paths):
        sources = history.blame(history.head.id, path, back_to=commit)
        own = {line: each for line, each in sources.items() if each.commit == commit.id}
        if {place for place in written if place[0] == path} - {
            (each.path, each.line) for each in own.values()
        }:
            return False
        near = {line + step for line in own for step in range(-BESIDE, BESIDE + 1)}
        others = (history.commits[sources[line].commit] for line in near & sources.keys())
        if any(each.time > commit.time and (each in suspects or is_repair(each.message)) for each in others):
            return False
    return True
