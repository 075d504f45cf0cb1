"""The commands that go on with an open case: `demur resume` and `demur answer`."""

from pathlib import Path

import click

from demur.cases.api import answer_async
from demur.cases.project import Project
from demur.cases.reuse import can_retry, lacks_turns
from demur.cases.run import load_outcome
from demur.cases.store.history import History
from demur.cli import options
from demur.cli.output import Output
from demur.cli.run_case import resume_case, run_case
from demur.cli.terminal.streams import read_stdin, say
from demur.registry import find_hook
from demur.system.files import as_text, read_text


@click.command("resume")
@options.case
@options.results
def resume_command(case: str | None, results: Output) -> int:
    """Continue CASE, or the latest case. Failed calls are made again, and finished ones are reused.

    A case that closed with failed calls continues as a new case. Any other closed case prints its report
    again if you give its id, and is an error otherwise. In a terminal, a counter-read that waits for its
    builder asks you, and a debate opens its screen.
    """
    store = Project(None, store=results.store).store
    history = History(store.read(store.find(case)))
    outcome = load_outcome(history)
    if outcome and lacks_turns(outcome) and not can_retry(history):
        say("demur: this case's failed calls cannot be repeated here. Run the command that started it again.")
    if dialogue := find_hook(f"resume:{history.opened.protocol}"):
        return int(dialogue(case, results))
    return results.outcome(resume_case(case, results))


@click.command("answer")
@click.argument("case", required=False, shell_complete=options.complete_cases)
@click.argument("file", metavar="[FILE|-]", required=False, type=click.Path(readable=False, allow_dash=True))
@click.option("--seat", metavar="SEAT", help="The seat that answers.")
@click.option("--turn", metavar="KEY", help="The request to answer. Default: the seat's first open one.")
@click.option(
    "--requests", type=options.PATH, metavar="DIR", help="Answer every waiting case through this folder."
)
@options.results
def answer_command(
    case: str | None,
    file: str | None,
    seat: str | None,
    turn: str | None,
    requests: Path | None,
    results: Output,
) -> int:
    """Give a waiting seat's reply, as JSON in FILE or on standard input, and continue CASE.

    `demur show CASE --format json` lists each request and its schema under `waiting`. A reply that does not
    fit is refused, and the case keeps waiting.

    With --requests and no CASE, it records the replies in DIR, continues their cases, and writes each
    request that waits as DIR/SEAT/NAME.md. Run it until it no longer exits 4.
    """
    if requests is not None:
        if any(value is not None for value in (case, file, seat, turn)):
            raise click.UsageError("--requests answers every case. Leave out CASE, FILE, --seat and --turn.")
        return int(find_hook("answer_requests")(requests, results))
    if case is None or file is None or seat is None:
        required = {"argument 'CASE'": case, "argument 'FILE|-'": file, "option '--seat'": seat}
        missing = next(name for name, value in required.items() if value is None)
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
