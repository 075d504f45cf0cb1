"""`demur answer --requests`: answers every waiting case through a folder of files."""

import asyncio
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from demur.cases.api import go_on
from demur.cases.budget import Budget
from demur.cases.outcome import Outcome
from demur.cases.project import Project
from demur.cli.output import Output
from demur.cli.run_case import until_signalled
from demur.cli.terminal.signals import Interrupted
from demur.cli.terminal.streams import say
from demur.errors import DemurError
from demur.features.batch.cli import progress_bar
from demur.features.batch.jobs import Done
from demur.features.batch.request_folder import answered_cases, take_replies, write_requests
from demur.reports.blocks import Block, Command, Paragraph, Table, Text, literal
from demur.reports.render import FOR_TOOLS
from demur.text import counted


def blocks(recorded: int, outcomes: Sequence[Outcome], waiting: int, folder: str, flags: str) -> list[Block]:
    report: list[Block] = [Paragraph(f"Recorded {recorded:,} {'reply' if recorded == 1 else 'replies'}.")]
    if outcomes:
        rows: list[list[Text]] = [
            [literal(outcome.case), outcome.verdict, outcome.title] for outcome in outcomes
        ]
        report.append(Table(("case", "verdict", "title"), rows))
    if not waiting:
        return [*report, Paragraph("No request waits.")]
    lead = (
        f"Waiting in {folder}: {counted(waiting, 'request')}. Write the reply that each .md names, then run:"
    )
    return [*report, Command(lead, f"demur answer --requests {shlex.quote(folder)}{flags}")]


AT_ONCE = 4
"""Cases that go on together."""


def answer_requests(folder: Path, results: Output) -> int:
    if results.form in FOR_TOOLS:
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
    outcomes = [outcome for outcome in went_on if outcome]
    data = {
        "recorded": taken.recorded,
        "problems": taken.problems,
        "cases": [
            outcome.model_dump(include={"case", "protocol", "title", "verdict"}) for outcome in outcomes
        ],
        "waiting": waiting,
    }
    results.facts(data, blocks(taken.recorded, outcomes, waiting, str(folder), results.flags))
    codes = {outcome.exit_code if outcome else 3 for outcome in went_on}
    return 4 if waiting else next((code for code in (1, 3) if code in codes), 0)


async def _go_on(project: Project, cases: list[str], on_done: Callable[[Done], None]) -> list[Outcome | None]:
    """None for a case that could not go on."""

    room = asyncio.Semaphore(AT_ONCE)
    budgets: dict[float, Budget] = {}

    async def resume(case: str) -> Outcome | None:
        async with room:
            try:
                outcome = await go_on(project, case, None, budgets)
            except DemurError as error:
                say(f"demur: case {case} could not continue: {error}")
                on_done(Done(id=case, state="failed"))
                return None
        on_done(Done(id=case, state="waiting" if outcome.waiting else "closed", verdict=outcome.verdict))
        return outcome

    return await asyncio.gather(*map(resume, cases))
