"""`demur answer`."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from demur.cases.api import answer_async, go_on
from demur.cases.budget import Budget
from demur.cases.outcome import Outcome
from demur.cases.project import Project
from demur.cli import completion, options
from demur.cli.output import Output
from demur.cli.run_case import run_case, until_signalled
from demur.cli.terminal.signals import Interrupted
from demur.cli.terminal.streams import read_stdin, say
from demur.errors import DemurError
from demur.system.files import as_text, read_text
from demur.text import counted

if TYPE_CHECKING:
    from demur.features.batch.jobs import Done

AT_ONCE = 4
"""Cases that go on together."""


@click.command("answer")
@click.argument("case", required=False, shell_complete=completion.cases)
@click.argument("file", metavar="[FILE|-]", required=False, type=click.Path(readable=False, allow_dash=True))
@click.option("--seat", metavar="SEAT", help="The seat that answers.")
@click.option("--turn", metavar="KEY", help="The request to answer. Default: the seat's first open one.")
@click.option(
    "--requests", type=options.PATH, metavar="DIR", help="Answer every waiting case through this folder."
)
@options.results
def command(
    case: str | None,
    file: str | None,
    seat: str | None,
    turn: str | None,
    requests: Path | None,
    results: Output,
) -> int:
    """Give a waiting seat's reply, as JSON in FILE or on standard input, and go on with CASE.

    `demur show CASE --format json` lists each request and its schema under `waiting`. A reply that does not
    fit is refused, and the case goes on waiting.

    With --requests and no CASE, it records the replies in DIR, goes on with their cases, and writes each
    request that waits as DIR/SEAT/NAME.md. Run it until it no longer exits 4.
    """
    if requests is not None:
        if any(each is not None for each in (case, file, seat, turn)):
            raise click.UsageError("--requests answers every case. Leave out CASE, FILE, --seat and --turn.")
        return _in_bulk(requests, results)
    if case is None or file is None or seat is None:
        missing = (
            "argument 'CASE'" if case is None else "argument 'FILE|-'" if file is None else "option '--seat'"
        )
        raise click.UsageError(f"Missing {missing}. Give CASE --seat SEAT FILE, or --requests DIR.")

    results.refuse_overwrite([file])
    if file == "-":
        reply = as_text(read_stdin(), Path("on standard input"), "the reply")
    else:
        reply = read_text(Path(file), "reply file")
    outcome = run_case(
        lambda tell: answer_async(
            case, seat, reply, turn=turn, config=results.config, store=results.store, progress=tell
        ),
        results,
    )
    return results.outcome(outcome)


def _in_bulk(folder: Path, results: Output) -> int:
    from demur.features.batch.cli import progress_bar
    from demur.features.batch.request_folder import answered_cases, take_replies, write_requests
    from demur.features.batch.request_report import blocks

    if results.form in ("sarif", "github"):
        raise DemurError(f"--format {results.form} shows one case's findings. Use text, markdown or json.")
    project = Project(None, results.config, results.store)
    try:
        taken = until_signalled(take_replies(project, folder))
        for problem in taken.problems:
            say(f"demur: {problem}")
        cases = answered_cases(project, taken.cases)
        if cases:
            say(f"demur: going on with {counted(len(cases), 'case')}.")
        with progress_bar(len(cases)) as on_done:
            went_on = until_signalled(_go_on(project, cases, on_done))
    except KeyboardInterrupt:
        raise Interrupted(
            f"The replies are kept. For cases to resume, run: demur list{results.flags}"
        ) from None
    waiting = write_requests(project, folder)
    outcomes = [each for each in went_on if each]
    data = {
        "recorded": taken.recorded,
        "problems": taken.problems,
        "cases": [each.model_dump(include={"case", "protocol", "title", "verdict"}) for each in outcomes],
        "waiting": waiting,
    }
    results.facts(data, blocks(taken.recorded, outcomes, waiting, str(folder), results.flags))
    codes = {each.exit_code if each else 3 for each in went_on}
    return 4 if waiting else next((code for code in (1, 3) if code in codes), 0)


async def _go_on(
    project: "Project", cases: list[str], on_done: "Callable[[Done], None]"
) -> "list[Outcome | None]":
    """None for a case that could not go on."""

    from demur.features.batch.jobs import Done

    room = asyncio.Semaphore(AT_ONCE)
    budgets: dict[float, Budget] = {}

    async def resume(case: str) -> "Outcome | None":
        async with room:
            try:
                outcome = await go_on(project, case, None, budgets)
            except DemurError as error:
                say(f"demur: case {case} could not go on: {error}")
                on_done(Done(id=case, state="failed"))
                return None
        on_done(Done(id=case, state="waiting" if outcome.waiting else "closed", verdict=outcome.verdict))
        return outcome

    return await asyncio.gather(*map(resume, cases))
