"""When a stored case takes the place of a job's case. A rerun of a batch does only what is missing."""

from demur.cases.reuse import Policy, Resume, Reuse, Start, Step, fingerprint, hash_of, lacks_turns
from demur.cases.run import load_outcome
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.store import Store

MOST_LENDERS = 32


def _key(opened: Opened) -> str:
    """The cache key in a batch, where the budget does not count.

    It differs from a single review's, which may follow up another and so leave dismissed findings out.
    """
    # One run may review the same change in two trees, and each must find its own case again.
    reads_tree = bool(opened.brief.get("look_up") or opened.brief.get("prove"))
    return hash_of(
        ["batch", fingerprint(opened.model_copy(update={"max_cost": None}), reads_tree=reads_tree)]
    )


def _choose_step(opened: Opened, stored: History | None, store: Store) -> Step:
    """Reuse a closed case and resume an open one. One with failed turns starts again, keeping its answers."""
    if stored is None:
        return Start()
    start_again = Start((stored.opened.case, *stored.opened.lenders)[:MOST_LENDERS])
    outcome = load_outcome(stored)
    if outcome is None:
        return Resume(stored, retry=start_again if stored.failed else None)
    return start_again if lacks_turns(outcome) else Reuse(stored)


BATCH_POLICY = Policy(key=_key, choose=_choose_step, exclusive=True)
