"""Showing a proposed panel and asking whether to keep it, for `demur init` and for a first run.

Only a person at a terminal is ever asked, and only after seeing who would be billed.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from demur.cli.output import Output
from demur.cli.run_case import run_case
from demur.cli.terminal.streams import is_terminal, say, wants_color, width_of
from demur.config.settings import NoSeats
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
from demur.reports.render import render_blocks
from demur.system.extras import install_command

if TYPE_CHECKING:
    from demur.features.setup.panel import Proposal

T = TypeVar("T")


def can_ask() -> bool:
    if not (is_terminal(sys.stdin) and is_terminal(sys.stderr)):
        return False
    # A job in the background would be stopped by reading.
    if sys.platform != "win32":
        with suppress(OSError, AttributeError):
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def agrees(question: str) -> bool:
    """Enter means yes, and the end of input means no."""
    while True:
        print(f"{question} [Y/n] ", end="", file=sys.stderr, flush=True)
        try:
            line = sys.stdin.buffer.readline()
        except KeyboardInterrupt:
            say("")
            raise
        if not line.endswith(b"\n"):
            say("")
            return False
        if (answer := line.strip().lower()) in (b"", b"y", b"yes", b"n", b"no"):
            return not answer.startswith(b"n")


def look(results: Output, *, for_project: bool = False) -> "Proposal":
    from demur.features.setup.panel import propose

    if is_terminal(sys.stderr):
        say("demur: looking for agent CLIs, keys and Ollama. This calls no model.")
    return run_case(lambda _: propose(Path.cwd(), for_project=for_project), results)


def offering_panel(hold: Callable[[Sequence[str]], T], results: Output, paths: Sequence[str]) -> T:
    """Hold a case. If there are no seats, offer a panel, and call `hold` again with the one that is saved."""
    try:
        return hold(())
    except NoSeats:
        if not (panel := offer_panel(results, paths)):
            raise
    return hold(panel)


def offer_panel(results: Output, paths: Sequence[str] = ()) -> tuple[str, ...]:
    """For a command that met `NoSeats`: the panel that the user has now saved, or nothing.

    `paths` are the command's inputs. When one is standard input, no answer can be read there.
    """
    if {"-", "/dev/stdin", "/dev/fd/0"}.intersection(paths) or not can_ask():
        return ()
    from demur.features.setup.panel import save

    proposal = look(results)
    show(described(proposal))
    if len(proposal.seats) < 2 or not agrees("Save this panel and go on?"):
        return ()
    save(proposal)
    say(f"demur: saved in {proposal.path}")
    return tuple(proposal.seats)


def show(blocks: "list[Block]") -> None:
    text = render_blocks(blocks, "text", width=width_of(sys.stderr), color=wants_color(sys.stderr))
    encoding = sys.stderr.encoding or "utf-8"
    print("\n" + text.encode(encoding, "backslashreplace").decode(encoding), file=sys.stderr)


def described(proposal: "Proposal") -> "list[Block]":
    found: list[Text] = [
        [Span(each.name, "strong"), f": {each.state}", f". {each.fix}" if each.fix else ""]
        for each in proposal.sources
        if each.present
    ]
    blocks = section("Found", [Bullets(found)] if found else [])
    if len(proposal.seats) < 2:
        return blocks if proposal.configured else [*blocks, *_what_to_add(proposal)]
    rows: list[list[Text]] = [
        [Span(each.model, "strong"), each.lab, each.billed] for each in proposal.seats.values()
    ]
    title: Text = ["Config file: ", literal(str(proposal.path))]
    table = Table(("seat", "lab", "billed to"), rows)
    return [*blocks, Section("Proposed panel", [table, Paragraph(title), *map(Paragraph, proposal.notes)])]


def _what_to_add(proposal: "Proposal") -> "list[Block]":
    labs = [each.lab for each in proposal.seats.values()]
    ready = f"only {labs[0]} is ready" if labs else "none is ready"
    absent = {each.name for each in proposal.sources if not each.present}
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
