"""Showing a proposed panel and asking whether to keep it, for `demur init` and for a first run.

Only a person at a terminal is ever asked, and only after seeing who would be billed.
"""

import sys
from pathlib import Path

from demur.cli.output import Output
from demur.cli.questions import agrees, show
from demur.cli.run_case import run_case
from demur.cli.terminal.streams import is_terminal, say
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
    literal,
    section,
)
from demur.system.extras import install_command


def offer_panel(results: Output) -> tuple[str, ...]:
    """Propose a panel, and save it if the user agrees. Gives the saved seats, or nothing."""
    proposal = look(results)
    show(described(proposal))
    if len(proposal.seats) < 2 or not agrees("Save this panel and go on?"):
        return ()
    save(proposal)
    say(f"demur: saved in {proposal.path}")
    return tuple(proposal.seats)


def look(results: Output, *, for_project: bool = False) -> Proposal:
    if is_terminal(sys.stderr):
        say("demur: looking for agent CLIs, keys and Ollama. This calls no model.")
    return run_case(lambda _: propose(Path.cwd(), for_project=for_project), results)


def described(proposal: Proposal) -> list[Block]:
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
    ready = f"only {labs[0]} is ready" if labs else "none is ready"
    absent = {item.name for item in proposal.sources if not item.present}
    ways = [
        ("claude", "anthropic", "Claude Code, on a Claude plan", "npm install -g @anthropic-ai/claude-code"),
        ("codex", "openai", "Codex, on a ChatGPT plan", "npm install -g @openai/codex"),
        ("ANTHROPIC_API_KEY", "anthropic", "Anthropic's API", "export ANTHROPIC_API_KEY=YOUR_KEY"),
        ("OPENAI_API_KEY", "openai", "OpenAI's API", "export OPENAI_API_KEY=YOUR_KEY"),
        ("OPENROUTER_API_KEY", "", "Two labs through one key", "export OPENROUTER_API_KEY=YOUR_KEY"),
    ]
    return [
        Paragraph(f"A panel needs models from two labs, and {ready}. Add more, then run `demur init` again."),
        *(Command(f"{lead}:", line) for name, lab, lead, line in ways if name in absent and lab not in labs),
        Command("Or with no account, after a 10 GB download:", install_command("local")),
        Command("Then review with those embedded models:", "demur review --seat local"),
    ]
