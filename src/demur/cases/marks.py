"""Marking what a closed case found. A mark is a new entry, and the closed outcome is never rewritten."""

from contextlib import suppress
from typing import Literal

from pydantic import ValidationError

from demur.cases.api import naming_a_better_case
from demur.cases.outcome import Outcome
from demur.cases.project import PathLike, Project
from demur.cases.prompts import listing
from demur.cases.replies import readable
from demur.cases.run import load_outcome
from demur.cases.store.entries import Marked
from demur.cases.store.history import History
from demur.cases.store.record import Record
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.registry import find_hook
from demur.seats.seat import SeatSettings
from demur.subjects.text.masking.api import mask
from demur.system.environment import secret_values

LONGEST_REASON = 2000


def mark(
    case: str,
    id: str,  # noqa: A002 (the word of the command and of the outcome)
    mark: Literal["fixed", "dismissed", "changed", "unchanged", "missed"],
    *,
    reason: str | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
) -> Outcome:
    """Say what became of a finding, and get the outcome as it now stands. The last mark on an id holds.

    `missed` records a bug that escaped a review: the id is its `FILE:LINE`, and `reason` says what is wrong.
    """
    if mark.strip().lower() == "missed":
        missed: Outcome = find_hook("mark_missed")(Project(cwd, store=store), case, id, reason, store)[0]
        return missed
    project = Project(cwd, store=store)
    cases, found = project.store, project.store.find(case)
    said, word = clean_reason(reason, project, found), mark.strip().lower()
    opened = History(cases.read(found)).opened
    if case_to_mark := find_hook(f"case_to_mark:{opened.protocol}"):
        found = case_to_mark(opened) or found

    def takes_it(outcome: Outcome) -> bool:
        markable = {name.casefold(): marks for name, marks in outcome.markable().items()}
        return word in markable.get(id.strip().casefold(), ())

    command = ["mark", id, word, *(["--reason", said] if said else [])]
    with naming_a_better_case(cases, case, takes_it, command, store):
        outcome = add_mark(cases, found, id, mark, said or None)
    if after_mark := find_hook(f"after_mark:{outcome.protocol}"):
        after_mark(cases, outcome)
    return outcome


def clean_reason(reason: str | None, project: Project, case: str) -> str:
    """The reason without secrets, which include the keys of the case's seats and of the config's."""
    if len(reason or "") > LONGEST_REASON:
        raise DemurError(f"the reason is over {LONGEST_REASON:,} characters. Give a sentence or two.")
    if not reason:
        return ""
    tables = History(project.store.read(case)).opened.seats.values()
    key_names: list[str] = []
    for table in tables:
        with suppress(ValidationError):
            key_names += SeatSettings.model_validate(table).key_names
    # A mark needs no config, so a broken one does not stop it.
    with suppress(DemurError):
        key_names += project.config.key_names
    return mask(readable(reason), secret_values(key_names))[0].strip()


def add_mark(cases: Store, case: str, name: str, word: str, reason: str | None) -> Outcome:
    with cases.open(case) as record:
        history = History(record.entries)
        outcome = load_outcome(history)
        if outcome is None:
            raise DemurError(f"case {case} is still open, so it has nothing to mark. Run: demur show {case}")
        name, word = _checked(outcome, name, word.strip().lower())
        last = next((made for made in reversed(history.marks) if made.id == name), None)
        reason = reason or (last.reason if last and last.mark == word else None)
        return append_mark(record, history, Marked(id=name, mark=word, reason=reason))


def append_mark(record: Record, history: History, entry: Marked) -> Outcome:
    history.add([entry])
    marked = load_outcome(history)
    assert marked
    record.append(entry.model_copy(update={"verdict": marked.verdict, "open_ids": marked.open_ids()}))
    return marked


def _checked(outcome: Outcome, name: str, word: str) -> tuple[str, str]:
    markable = outcome.markable()
    known = next(
        (candidate for candidate in markable if candidate.casefold() == name.strip().casefold()), None
    )
    if known is None:
        fix = f"Give one of {listing(list(markable))}." if markable else "It has nothing to mark."
        raise DemurError(f"case {outcome.case} has no {name[:40]!r}. {fix}")
    if word not in markable[known]:
        raise DemurError(f"{word[:40]!r} is no mark for {known}. Give {' or '.join(markable[known])}.")
    return known, word
