"""`demur init`, `demur doctor` and `demur trust`, and the offer of a panel on a first run.

Only a person at a terminal is ever asked, and only after seeing who would be billed.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from demur.cli import options
from demur.cli.output import Output
from demur.cli.questions import agrees, can_ask, show
from demur.cli.run_case import run_case
from demur.cli.terminal.streams import is_terminal, say
from demur.config import trust
from demur.errors import DemurError
from demur.features.setup.doctor import Line, diagnose
from demur.features.setup.panel import Proposal, propose, save
from demur.reports.blocks import (
    Block,
    Bullets,
    Command,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    Tone,
    literal,
    section,
)
from demur.seats.api.providers import lab_of_family
from demur.seats.discovery import OLLAMA_MODELS
from demur.seats.kinds import build_seat
from demur.seats.seat import SeatSettings
from demur.system.extras import install_command
from demur.text import counted


@click.command("init")
@click.option("--yes", "-y", is_flag=True, help="Save the proposal without asking.")
@click.option("--project", is_flag=True, help="Save in the project's demur.toml, not in your own.")
@click.option("--replace", is_flag=True, help="Replace a panel that the file already has.")
@click.option("--format", "form", type=options.one_of("text", "json"), default="text", help="Default: text.")
def init_command(yes: bool, project: bool, replace: bool, form: str) -> int:
    """Find agent CLIs, keys and Ollama, propose two seats from different labs, and save them as the panel.

    It says who would be billed, and calls no model. With no terminal and no --yes, it only shows the
    proposal. It exits with 1 when fewer than two labs are ready, found here or on your config's panel.
    """
    results = Output(None, None, form, None)
    proposal = find_panel(results, for_project=project)
    blocks, old = describe_proposal(proposal), proposal.old_panel
    is_pair, saved, usable = len(proposal.seats) == 2, False, True
    if proposal.configured:
        words = (
            f"Your config already has a panel: {', '.join(proposal.configured)}. No other pair was found, so "
            "nothing was saved. To check the panel, run: demur doctor"
        )
    elif not is_pair:
        words = "Nothing was saved." + (f" The panel stays {', '.join(old)}." if old else "")
    elif old == tuple(proposal.seats) and not proposal.tables:
        words = "That is the panel already. To check it, run: demur doctor"
    elif old and not replace:
        words = f"The file's panel stays {', '.join(old)}. To change it, add --replace."
    elif yes or can_ask():
        if not yes:
            show(blocks)
            blocks = []
        saved = yes or agrees("Replace the panel with this one?" if old else "Save this panel?")
        usable = not saved or save(proposal)
        words = "Saved. Next, run: demur review" if saved else "Nothing was saved."
    else:
        words = "Nothing was saved. To save it, add --yes."
    if not usable:
        words = "Saved, but the rest of the file is not trusted. Read it, then run: demur trust"
    facts = {
        "found": [source.model_dump(exclude={"candidates"}) for source in proposal.sources],
        "panel": [
            {"name": name, **candidate.model_dump(exclude={"preference"})}
            for name, candidate in proposal.seats.items()
        ],
        "configured": proposal.configured,
        "path": proposal.path,
        "saved": saved,
        "message": " ".join([*proposal.notes, words]),
    }
    results.facts(facts, [*blocks, Paragraph(words)])
    return 0 if is_pair or (proposal.configured and not replace) else 1


TONES: dict[str, Tone] = {"ok": "good", "note": "warn", "wrong": "bad"}


@click.command("doctor")
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="SEAT",
    help="Check only this name or model. Repeatable. Default: the panel and every seat in the config.",
)
@options.results
def doctor_command(seats: Sequence[str], results: Output) -> int:
    """Check git, the config and each seat, and give the fix for each fault.

    It calls no model and downloads nothing. It exits with 1 when something is wrong.
    """
    results.refuse_overwrite([])
    lines = run_case(lambda _: diagnose(Path.cwd(), seats, results.config), results)
    wrong = sum(line.state == "wrong" for line in lines)
    rows: list[list[Text]] = [[Span(line.state, TONES[line.state]), line.name, line.detail] for line in lines]
    blocks = [
        Table(("state", "what", "found"), rows),
        *section("What to do", [_describe_fix(line) for line in lines if line.fix]),
        Paragraph(f"{counted(wrong, 'thing is', 'things are')} wrong." if wrong else "Nothing is wrong."),
    ]
    results.facts({"ok": not wrong, "lines": lines}, blocks)
    return 1 if wrong else 0


def _describe_fix(line: Line) -> Block:
    """A command gets a line of its own, since one that was wrapped cannot be pasted into a shell."""
    name = Span(line.name, "strong")
    if found := re.fullmatch(r"(.*?\b(?:[Rr]un|Install it):) (.+)", line.fix):
        return Command([name, f": {found[1]}"], found[2])
    return Paragraph([name, f": {line.fix}"])


@click.command("trust")
@click.argument("file", required=False, type=options.PATH)
@click.option("--revoke", is_flag=True, help="Take the trust back.")
@options.results
def trust_command(file: Path | None, revoke: bool, results: Output) -> int:
    """Let FILE, or the project's demur.toml, run commands and choose servers. Read it first.

    The trust is for the file, and the project's files that its seats run, as they are now. After any change
    to them, run this again.
    """
    file = file or results.config
    results.refuse_overwrite([file])
    if revoke:
        revoked = trust.revoke(Path.cwd(), file)
        words = "The file is no longer trusted." if revoked else "The file was not trusted."
        results.facts({"revoked": revoked}, [Paragraph(words)])
    else:
        trusted = trust.trust(Path.cwd(), file)
        lead = Paragraph(["Trusted ", literal(str(trusted.path)), ", until it changes."])
        results.facts(trusted, [lead, Bullets(trusted.lines or ["Nothing in it needs trust."])])
    return 0


def offer_panel(results: Output) -> tuple[str, ...]:
    """Propose a panel, and save it if the user agrees. Gives the saved seats, or nothing."""
    proposal = find_panel(results)
    show(describe_proposal(proposal))
    if len(proposal.seats) < 2 or not agrees("Save this panel and continue?"):
        return ()
    save(proposal)
    say(f"demur: saved in {proposal.path}")
    return tuple(proposal.seats)


def find_panel(results: Output, *, for_project: bool = False) -> Proposal:
    if is_terminal(sys.stderr):
        say("demur: looking for agent CLIs, keys and Ollama. This calls no model.")
    return run_case(lambda _: propose(Path.cwd(), for_project=for_project), results)


def describe_proposal(proposal: Proposal) -> list[Block]:
    found: list[Text] = [
        [Span(item.name, "strong"), f": {item.state}", f". {item.fix}" if item.fix else ""]
        for item in proposal.sources
        if item.present
    ]
    blocks = section("Found", [Bullets(found)] if found else [])
    if len(proposal.seats) < 2:
        return blocks if proposal.configured else [*blocks, *_what_to_add(proposal)]
    rows: list[list[Text]] = [
        [Span(item.model, "strong"), item.lab, item.billed] for item in proposal.seats.values()
    ]
    title: Text = ["Config file: ", literal(str(proposal.path))]
    table = Table(("seat", "lab", "billed to"), rows)
    return [*blocks, Section("Proposed panel", [table, Paragraph(title), *map(Paragraph, proposal.notes)])]


def _what_to_add(proposal: Proposal) -> list[Block]:
    labs = [item.lab for item in proposal.seats.values()]
    ready = f"only a model from {labs[0]} is ready" if labs else "none is ready"
    absent = {item.name for item in proposal.sources if not item.present}
    ways = [
        ("claude", "anthropic", "Claude Code, on a Claude plan", "npm install -g @anthropic-ai/claude-code"),
        ("codex", "openai", "Codex, on a ChatGPT plan", "npm install -g @openai/codex"),
        ("ANTHROPIC_API_KEY", "anthropic", "Anthropic's API", "export ANTHROPIC_API_KEY=YOUR_KEY"),
        ("OPENAI_API_KEY", "openai", "OpenAI's API", "export OPENAI_API_KEY=YOUR_KEY"),
        ("GEMINI_API_KEY", "google", "Google's API", "export GEMINI_API_KEY=YOUR_KEY"),
        (
            "OPENROUTER_API_KEY",
            "",
            "Two labs through one key",
            "export OPENROUTER_API_KEY=YOUR_KEY",
        ),
    ]
    return [
        Paragraph(
            f"demur needs models from two different labs, and {ready}. Set up what is missing in one of "
            "these ways, then run `demur init` again."
        ),
        *(Command(f"{lead}:", line) for name, lab, lead, line in ways if name in absent and lab not in labs),
        _how_to_use_ollama(labs, is_running="Ollama" not in absent),
        *_how_to_use_embedded_models(),
    ]


def _how_to_use_ollama(labs: Sequence[str], *, is_running: bool) -> Block:
    missing = [model for model in OLLAMA_MODELS if lab_of_family(model) not in labs][: 2 - len(labs)]
    lead = "Open models in Ollama, with no account"
    if not is_running:
        lead += ". Install it from https://ollama.com and start it, then"
    return Command(f"{lead}:", " && ".join(f"ollama pull {model}" for model in missing))


def _how_to_use_embedded_models() -> list[Block]:
    review = "demur review --seat local"
    try:
        build_seat("local", SeatSettings(model="local"))
    except DemurError:
        return [
            Command("Or have demur run two open models itself. Install the extra:", install_command("local")),
            Command("Then review with them. The first run downloads 10 GB:", review),
        ]
    return [Command("Or have demur run two open models itself. The first run downloads 10 GB:", review)]
