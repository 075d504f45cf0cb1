"""Running a protocol's function against a record, and reading the outcome of a closed case."""

from demur.cases.floor import LiveFloor, Replay, Waiting, add_failures_and_usage
from demur.cases.outcome import Mark, Outcome
from demur.cases.protocol import find_protocol
from demur.cases.store.entries import Closed
from demur.cases.store.history import History
from demur.cases.store.record import Record
from demur.errors import DemurError, Stopped


async def run(record: Record, floor: LiveFloor) -> Outcome:
    """Go on until the case closes or must wait."""
    try:
        outcome = await run_protocol(floor)
        if outcome.closed:
            record.append(Closed(outcome=outcome.model_dump(mode="json"), open_ids=outcome.open_ids()))
    except DemurError as error:
        raise Stopped(f"{error} Then run: demur resume {record.case}") from None
    return outcome


async def replay(history: History) -> Outcome:
    """An open case as it stands, with no call and no write."""
    outcome = await run_protocol(Replay(history))
    if outcome.closed:
        # Its last entry is missing, so it cannot count as a pass yet.
        verdict = "incomplete" if outcome.exit_code == 0 else outcome.verdict
        return outcome.model_copy(update={"closed": False, "complete": False, "verdict": verdict})
    return outcome


def load_outcome(history: History) -> Outcome | None:
    if history.closed is None:
        return None
    outcome: Outcome = find_protocol(history.opened.protocol).outcome.model_validate(history.closed.outcome)
    marks = [Mark(id=mark.id, mark=mark.mark, reason=mark.reason) for mark in history.marks]
    return outcome.with_marks(marks) if marks else outcome


async def run_protocol(floor: Replay) -> Outcome:
    opened = floor.history.opened
    rules = find_protocol(opened.protocol)
    if rules.version != opened.version:
        raise DemurError(
            f"case {opened.case} was left open under version {opened.version} of the {opened.protocol} "
            f"protocol, and this is version {rules.version}. Start a new case; to read this one, "
            f"run: demur show {opened.case} --transcript"
        )
    try:
        outcome: Outcome = await rules.run(floor, rules.brief.model_validate(opened.brief))
    except Waiting:
        assert floor.partial is not None
        waiting = floor.history.pending()
        verdict = "waiting" if waiting else "incomplete"
        return add_failures_and_usage(floor.partial, floor.history, {"verdict": verdict, "waiting": waiting})
    return add_failures_and_usage(outcome, floor.history, {"closed": True})
