"""The commands that only read the store: `demur show`, `demur list` and `demur verify`."""

import os
import tempfile
import webbrowser
from collections.abc import Sequence
from pathlib import Path

import click

from demur.cases import api
from demur.cases.api import verify
from demur.cases.outcome import EXIT_CODES, Outcome
from demur.cases.store.store import Store, Summary
from demur.cli import options
from demur.cli.output import Output
from demur.cli.terminal.streams import say
from demur.errors import DemurError
from demur.registry import find_hook
from demur.reports.blocks import Block, Bullets, Command, Paragraph, Span, Table, Text, View, literal
from demur.text import counted, listed


@click.command("show")
@options.case
@click.option(
    "--all", "everything", is_flag=True, help="Also show withdrawn findings, and all that the seats said."
)
@click.option(
    "--finding", "ids", metavar="ID", multiple=True, help="Show only this finding, in full. Repeatable."
)
@click.option("--transcript", is_flag=True, help="Print every request and reply, word for word.")
@click.option("--open", "browse", is_flag=True, help="Write the HTML page, and open it in your browser.")
@options.results
def show_command(
    case: str | None, everything: bool, ids: tuple[str, ...], transcript: bool, browse: bool, results: Output
) -> int:
    """Print the report of CASE, or of the latest case. No seat is called.

    The exit code is the case's own. With --transcript it is 0.

    \b
    Examples:
      demur show --finding C2
      demur show --open
    """
    if ids:
        if transcript or browse or results.form not in ("text", "markdown", "json"):
            raise DemurError("--finding prints text, markdown or json. Leave out the other options.")
        return _show_findings(case, ids, results)
    if transcript:
        turns = api.transcript(case, store=results.store)
        results = _for_browser(results) if browse else results
        results.report(turns, everything=everything)
        code = 0
    else:
        outcome = api.show(case, store=results.store)
        results = _for_browser(results) if browse else results
        code = results.outcome(outcome, everything=everything)
    if browse and results.output:
        _open(results.output)
    return code


def _show_findings(case: str | None, ids: Sequence[str], results: Output) -> int:
    outcome = api.show(case, store=results.store)
    wanted = list(dict.fromkeys(name.strip().upper() for name in ids))
    cases = Store.locate(Path.cwd(), results.store)
    command = ["show", *(word for name in wanted for word in ("--finding", name))]

    def has_them(other: Outcome) -> bool:
        return bool(find_hook(f"show_findings:{other.protocol}")) and set(wanted) <= set(other.titles())

    with api.naming_a_better_case(cases, case or "latest", has_them, command, results.store):
        if not has_them(outcome):
            known = outcome.titles() if find_hook(f"show_findings:{outcome.protocol}") else {}
            missing = next(name for name in wanted if name not in known)
            fix = f"It has {listed(list(known))}." if known else "It has none to show."
            raise DemurError(f"case {outcome.case} has no finding {missing[:40]!r}. {fix}")
    narrowed, blocks = find_hook(f"show_findings:{outcome.protocol}")(
        outcome, wanted, View(True, results.flags)
    )
    results.facts(narrowed, blocks)
    return outcome.exit_code


def _for_browser(results: Output) -> Output:
    """With no --output, the page goes to a new temporary file that only its owner can read."""
    named = click.get_current_context().params["form"]
    if named not in (None, "html") or (results.output and results.form != "html"):
        raise DemurError("--open shows the HTML page. Give no other --format, and end --output in .html.")
    if results.output:
        return results
    try:
        handle, path = tempfile.mkstemp(prefix="demur-", suffix=".html")
    except OSError as error:
        raise DemurError(f"cannot make a temporary file: {error.strerror}. Add --output FILE.html.") from None
    os.close(handle)
    return results._replace(form="html", output=Path(path))


def _open(page: Path) -> None:
    address = page.resolve().as_uri()
    if not webbrowser.open(address):
        say(f"demur: no browser could be started. Set BROWSER, or open this yourself: {address}")


USUAL_LIMIT = 20
UNNAMED = "standard input"
"""Cases with this title need not share a subject."""


@click.command("list")
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(1),
    metavar="N",
    help=f"Show the newest N, and any that are running. Default: {USUAL_LIMIT}; in JSON, all.",
)
@click.option("--all", "everything", is_flag=True, help="Show every case.")
@options.results
def list_command(limit: int | None, everything: bool, results: Output) -> int:
    """List the cases in the store, newest first: > marks those running, and ! those that need attention.

    A case needs attention when it is waiting, interrupted or damaged, or did not pass, until a later case on
    the same subject reaches a verdict.
    """
    cases = Store.locate(Path.cwd(), results.store).summaries()
    results.warn_if_no_store()
    needy = _needing_attention(cases)
    if everything or (limit is None and results.form == "json"):
        limit = len(cases)
    newest = limit or USUAL_LIMIT
    shown = [case for number, case in enumerate(cases) if number < newest or case.state == "running"]
    if results.form == "json":
        results.facts([_as_json(case, case.case in needy) for case in shown], ())
    else:
        results.facts(None, _blocks(shown, len(cases), needy, results.flags))
    return 0


def _as_json(case: Summary, attention: bool) -> dict[str, object]:
    fields = {name: value for name, value in case._asdict().items() if name in api.CaseSummary.model_fields}
    return fields | {"attention": attention}


def _needing_attention(cases: Sequence["Summary"]) -> set[str]:
    needy, decided = set(), set()
    passed: set[tuple[str, str]] = set()
    for case in cases:
        subject = (case.protocol, case.title)
        settled = case.state == "running" or EXIT_CODES.get(case.verdict or "") == 0
        settled |= bool(case.verdict) and (case.thread, case.title) in passed
        if case.state == "damaged" or not (settled or subject in decided):
            needy.add(case.case)
        if case.verdict not in (None, "incomplete") and case.title != UNNAMED:
            decided.add(subject)
        if case.verdict == "pass" and case.thread:
            passed.add((case.thread, case.title))
    return needy


def _blocks(shown: Sequence["Summary"], total: int, needy: set[str], flags: str) -> list["Block"]:
    def result(case: "Summary") -> Span:
        word = case.verdict or case.state
        if case.state == "running":
            return literal(f"> {word}", "strong")
        return literal(f"! {word}", "warn") if case.case in needy else Span(word)

    if not shown:
        return [Command("No cases yet. Run:", f"demur review{flags}")]
    rows: list[list[Text]] = [
        [
            literal(case.case),
            case.protocol,
            result(case),
            literal(case.commit[:7]),
            _open_ids(case),
            case.title,
        ]
        for case in shown
    ]
    blocks: list[Block] = [Table(("case", "kind", "result", "commit", "open", "subject"), rows)]
    running = sum(case.state == "running" for case in shown)
    counts = [f"{running} running (>)"] * bool(running) + [f"{_need(len(needy))} (!)"] * bool(needy)
    if counts:
        blocks.append(Paragraph(", ".join(counts) + "."))
    if first := next((case for case in shown if case.case in needy), None):
        step = {"interrupted": "resume", "damaged": "verify"}.get(first.state, "show")
        blocks.append(Command("For the newest of those, run:", f"demur {step} {first.case}{flags}"))
    if older := total - len(shown):
        hidden = len(needy - {case.case for case in shown})
        among = f", of which {_need(hidden)}" if hidden else ""
        blocks.append(Command(f"{older} older not shown{among}. Run:", f"demur list --all{flags}"))
    return blocks


def _open_ids(case: Summary) -> str:
    more = f" +{len(case.findings) - 3}" if case.findings[3:] else ""
    return ",".join(case.findings[:3]) + more


def _need(count: int) -> str:
    return f"{count} {'needs' if count == 1 else 'need'} attention"


@click.command("verify")
@options.case
@options.results
def verify_command(case: str | None, results: Output) -> int:
    """Check the record of CASE, or of the latest case, and exit with 1 if it fails.

    This finds an edited, removed or reordered entry, a closed case whose end was cut off, and a sealed
    request that showed another seat's words.
    """
    found = verify(case, store=results.store)
    if found.ok:
        size = f"{counted(found.entries, 'entry', 'entries')}, {'closed' if found.closed else 'still open'}"
        lead, rest = (
            Span("OK", "good"),
            f" ({size}) is unedited, and no seat saw another's first reply early.",
        )
    else:
        lead, rest = Span("FAILED", "bad"), " does not verify. Do not rely on its report."
    blocks: list[Block] = [Paragraph([lead, ": the record of case ", literal(found.case), rest])]
    if remarks := (*found.problems, *found.notes):
        blocks.append(Bullets(remarks))
    results.facts(found, blocks)
    return 0 if found.ok else 1
