"""Marking what a closed case found. A mark is a new entry, and the closed outcome is never rewritten."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from demur.cases.latest import naming_a_better_case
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
from demur.features.review.protocol.outcome import MISSED, Missed, Review
from demur.subjects.text.masking import mask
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
    if mark.strip().lower() == MISSED:
        return mark_missed(Project(cwd, store=store), case, id, reason, store)[0]
    cases = Project(cwd, store=store).store
    found, said, word = cases.find(case), _said(reason), mark.strip().lower()

    def takes_it(outcome: Outcome) -> bool:
        return any(word in marks for marks in outcome.markable().values())

    command = ["mark", id, word, *(["--reason", said] if said else [])]
    with naming_a_better_case(cases, case, takes_it, command, store):
        outcome = add_mark(cases, found, id, mark, said or None)
    if isinstance(outcome, Review):
        _pass_on(cases, outcome)
    return outcome


def mark_missed(
    project: Project, case: str, place: str, reason: str | None, store: PathLike | None = None
) -> tuple[Review, Missed]:
    """`store` is the project's, if the user named it."""
    from demur.features.evals.missed import add_miss

    found, said = project.store.find(case), _said(reason)
    command = ["mark", "--missed", place, said]
    with naming_a_better_case(project.store, case, lambda each: isinstance(each, Review), command, store):
        return add_miss(project.store, found, place, said, project.cwd)


def _said(reason: str | None) -> str:
    if len(reason or "") > LONGEST_REASON:
        raise DemurError(f"the reason is over {LONGEST_REASON:,} characters. Give a sentence or two.")
    return mask(readable(reason or ""), secret_values(()))[0].strip()


def add_mark(cases: Store, case: str, name: str, word: str, reason: str | None) -> Outcome:
    with cases.open(case) as record:
        history = History(record.entries)
        outcome = load_outcome(history)
        if outcome is None:
            raise DemurError(f"case {case} is still open, so it has nothing to mark. Run: demur show {case}")
        name, word = _checked(outcome, name, word.strip().lower())
        last = next((each for each in reversed(history.marks) if each.id == name), None)
        reason = reason or (last.reason if last and last.mark == word else None)
        return _append(record, history, Marked(id=name, mark=word, reason=reason))


def _append(record: Record, history: History, entry: Marked) -> Outcome:
    history.add([entry])
    marked = load_outcome(history)
    assert marked
    record.append(entry.model_copy(update={"verdict": marked.verdict}))
    return marked


def _pass_on(cases: Store, review: Review) -> None:
    """Give the last mark to the follow-ups that ran that finding's test, since their verdicts rest on it."""
    made = review.marks[-1]
    claim = next(each for each in (*review.claims, *review.dismissed) if each.id == made.id)
    if not claim.reproduced:
        return
    name = f"{review.case}/{claim.id}"
    for later in _naming(cases, review.case):
        # One that is running or damaged must not stop the mark. The next review finds it in its own case.
        with suppress(DemurError), cases.open(later) as record:
            history = History(record.entries)
            outcome = load_outcome(history)
            if not isinstance(outcome, Review):
                continue
            for finding in (each for each in outcome.earlier if each.name == name and each.rerun):
                every = (*outcome.claims, *outcome.dismissed)
                again = [each.id for each in every if each.first == (claim.first or name)]
                for each in (finding.name, *again):
                    _append(record, history, Marked(id=each, mark=made.mark, reason=made.reason))


def _naming(cases: Store, case: str) -> Iterator[str]:
    """The other closed reviews whose records name this case. Only those from its day on are searched."""
    for each in cases.summaries():
        if (each.protocol, each.state) == ("review", "closed") and case[:8] <= each.case != case:
            with suppress(OSError):
                if case.encode() in (cases.root / "cases" / each.case / "record.jsonl").read_bytes():
                    yield each.case


def _checked(outcome: Outcome, name: str, word: str) -> tuple[str, str]:
    markable = outcome.markable()
    known = next((each for each in markable if each.casefold() == name.strip().casefold()), None)
    if known is None:
        fix = f"Give one of {listing(list(markable))}." if markable else "It has nothing to mark."
        raise DemurError(f"case {outcome.case} has no {name[:40]!r}. {fix}")
    if word not in markable[known]:
        raise DemurError(f"{word[:40]!r} is no mark for {known}. Give {' or '.join(markable[known])}.")
    return known, word
