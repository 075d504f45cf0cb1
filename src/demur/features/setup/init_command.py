"""`demur init`."""

import click

from demur.cli import options, questions
from demur.cli.output import Output
from demur.features.setup import offer
from demur.features.setup.panel import save
from demur.reports.blocks import Paragraph


@click.command("init")
@click.option("--yes", "-y", is_flag=True, help="Save the proposal without asking.")
@click.option("--project", is_flag=True, help="Save in the project's demur.toml, not in your own.")
@click.option("--replace", is_flag=True, help="Replace a panel that the file already has.")
@click.option("--format", "form", type=options.one_of("text", "json"), default="text", help="Default: text.")
def command(yes: bool, project: bool, replace: bool, form: str) -> int:
    """Find agent CLIs, keys and Ollama, propose two seats from different labs, and save them as the panel.

    It says who would be billed, and calls no model. With no terminal and no --yes, it only shows the
    proposal. It exits with 1 when fewer than two labs are ready, found here or on your config's panel.
    """
    results = Output(None, None, form, None)
    proposal = offer.look(results, for_project=project)
    blocks, old = offer.described(proposal), proposal.old_panel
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
    elif yes or questions.can_ask():
        if not yes:
            questions.show(blocks)
            blocks = []
        saved = yes or questions.agrees("Replace the panel with this one?" if old else "Save this panel?")
        usable = not saved or save(proposal)
        words = "Saved. Next, run: demur review" if saved else "Nothing was saved."
    else:
        words = "Nothing was saved. To save it, add --yes."
    if not usable:
        words = "Saved, but the rest of the file is not trusted. Read it, then run: demur trust"
    facts = {
        "found": [each.model_dump(exclude={"candidates"}) for each in proposal.sources],
        "panel": [
            {"name": name, **each.model_dump(exclude={"preference"})} for name, each in proposal.seats.items()
        ],
        "configured": proposal.configured,
        "path": proposal.path,
        "saved": saved,
        "message": " ".join([*proposal.notes, words]),
    }
    results.facts(facts, [*blocks, Paragraph(words)])
    return 0 if is_pair or (proposal.configured and not replace) else 1
