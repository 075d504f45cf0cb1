"""What `latest` means: the case, of any protocol, that was last opened or returned from the store.

If that case will not do for a command, the error says which would.
"""

import os
import shlex
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from pydantic import ValidationError

from demur.cases.outcome import Outcome
from demur.cases.project import PathLike, Project
from demur.cases.run import load_outcome
from demur.cases.store.history import History
from demur.cases.store.store import Store, Summary
from demur.errors import DemurError
from demur.text import squeezed

MOST_READ = 200
"""Cases. An error must not wait on a large store."""

P = ParamSpec("P")
OutcomeT = TypeVar("OutcomeT", bound=Outcome)


def sets_latest(
    start: Callable[P, Coroutine[Any, Any, OutcomeT]],
) -> Callable[P, Coroutine[Any, Any, OutcomeT]]:
    """Decorate a function that starts a case, so that `latest` is its case and never an earlier one."""

    @wraps(start)
    async def start_and_note(*args: P.args, **kwargs: P.kwargs) -> OutcomeT:
        options: dict[str, Any] = kwargs
        cases = Project(options.get("cwd"), store=options.get("store")).store
        newest = cases.note_request()
        outcome = await start(*args, **kwargs)
        cases.note_result(newest, outcome.case)
        return outcome

    return start_and_note


@contextmanager
def naming_a_better_case(
    cases: Store,
    asked: str,
    will_do: Callable[[Outcome], bool],
    command: Sequence[str],
    store: PathLike | None = None,
) -> Iterator[None]:
    """`command` is the user's, without `demur` and the case. `store` is the one that they named."""
    try:
        yield
    except DemurError as error:
        better = _better(cases, will_do) if asked == "latest" else None
        if better is None:
            raise
        verb, *rest = command
        line = shlex.join(
            ["demur", verb, better.case, *rest, *(["--store", os.fspath(store)] if store else [])]
        )
        raise DemurError(
            f"{error}\nThe latest case with something to {verb} is a {better.protocol}, "
            f"{squeezed(better.title, 60)!r}. For that one, run: {line}"
        ) from None


def _better(cases: Store, will_do: Callable[[Outcome], bool]) -> Summary | None:
    """None as well when the newest will do, since the error is then about something else."""
    for age, each in enumerate(cases.summaries()[:MOST_READ]):
        with suppress(DemurError, ValidationError):
            outcome = load_outcome(History(cases.read(each.case))) if each.state == "closed" else None
            if outcome and will_do(outcome):
                return each if age else None
    return None
