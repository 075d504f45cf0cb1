"""`demur review`."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import click

from demur.cases.outcome import Outcome
from demur.cases.progress import Listener
from demur.cli import options
from demur.cli.help import SectionedCommand
from demur.cli.output import Output
from demur.cli.questions import offer_panel
from demur.cli.run_case import in_background, run_case
from demur.cli.terminal.streams import say
from demur.config.settings import NoSeats
from demur.errors import DemurError
from demur.features.review.api import estimate_review, review_async
from demur.features.review.publish import PostFailed
from demur.features.review.report import estimate

EMBEDDED = ("local",)

HELP_SECTIONS = {
    "What to review": ("--staged", "--uncommitted", "--base", "--commit", "--only", "--exclude"),
    "Models and cost": ("--seat", "--max-cost", "--dry-run", "--fresh", "--diff-only", "--or-local"),
    "How to review": ("--task", "--focus", "--check", "--prove", "--rubric", "--rounds"),
    "The result": ("--fail-on", "--format", "--output", "--language", "--background"),
    "Pull requests": ("--pr", "--post", "--github-url"),
}
"""The headings in the help of `review`, `fix` and `triage`. Each shows only the options that it has."""


review_settings = options.together(
    click.option(
        "--seat",
        "seats",
        multiple=True,
        metavar="SEAT",
        help="A seat from the config, or a model like openai:MODEL. Repeatable. Default: the config's panel.",
    ),
    click.option("--task", metavar="TEXT", help="What the change was meant to do."),
    click.option(
        "--only", multiple=True, metavar="GLOB", help="Review only the files that match. Repeatable."
    ),
    click.option(
        "--exclude",
        multiple=True,
        metavar="GLOB",
        help="Hide the files that match from every seat. Repeatable.",
    ),
    options.focus,
    click.option("--language", metavar="NAME", help="Write the findings in this language, such as de."),
    options.rubric,
    options.rounds,
    click.option(
        "--check", "checks", multiple=True, metavar="NAME", help="Run this check from the config. Repeatable."
    ),
    click.option(
        "--prove", is_flag=True, help="Have seats write a test for each finding, and run it in a sandbox."
    ),
    click.option("--diff-only", is_flag=True, help="Send the models nothing from outside the change."),
    options.fail_on,
    options.max_cost,
)
"""The options that say how to review, which `demur fix` takes too."""


pull_request_options = options.together(
    click.option("--pr", metavar="NUMBER|URL", help="Review this pull request, on GitHub or GitLab."),
    click.option("--post", is_flag=True, help="Leave the review on the pull request, as comments."),
    click.option(
        "--github-url", metavar="URL", help="Your GitHub Enterprise host, which then gets the token."
    ),
)


def run_and_post(run: Callable[[Listener], Awaitable[Outcome]], results: Output) -> int:
    """Run a case that may post on a pull request. Its report is printed even if posting fails."""

    async def keep_outcome(progress: Listener) -> tuple[Outcome, PostFailed | None]:
        try:
            return await run(progress), None
        except PostFailed as failure:
            return failure.outcome, failure

    outcome, failure = run_case(keep_outcome, results)
    code = results.outcome(outcome)
    if failure and not code:
        raise failure
    if failure:
        say(f"demur: {failure}")
    return code


@click.command("review", cls=SectionedCommand, sections=HELP_SECTIONS)
@options.subject
@pull_request_options
@review_settings
@click.option("--or-local", is_flag=True, help="Use small local models if no seats are named or configured.")
@options.fresh
@click.option(
    "--dry-run", is_flag=True, help="Show what would be sent and its estimated cost. Call no model."
)
@click.option("--background", is_flag=True, help="Run in the background, and print the case's id.")
@options.results
def command(
    paths: Sequence[str], or_local: bool, dry_run: bool, background: bool, results: Output, **keywords: Any
) -> int:
    """Review a change or documents. Each seat (a model) reviews alone, then checks the others' findings.

    By default it reviews what your branch changes from the default branch, uncommitted work included. A PATH
    is a diff, a document or a folder of them, and - reads standard input.

    \b
    Examples:
      demur review --seat openai:MODEL --seat anthropic:MODEL
      demur review --staged --check tests --max-cost 0.50
      demur review --only 'src/**' --exclude '*.snap'
      demur review --prove
      demur review --pr 7 --post
      git diff v1.0 | demur review - --format markdown
    """
    results.note_request(dry_run=dry_run)
    results.refuse_overwrite([*paths, keywords["rubric"]])
    files, text = options.paths_or_stdin(paths)
    keywords |= {"text": text, "config": results.config, "store": results.store}
    if keywords["post"] and background:
        raise DemurError("--post needs the result, and --background does not wait for it. Give only one.")
    keywords["notify"] = lambda words: say(f"demur: {words}")

    def run() -> int:
        if dry_run:
            estimated = estimate_review(*files, **keywords)
            results.facts(estimated.model_dump(mode="json"), estimate(estimated))
            return 0
        if background:
            return in_background(lambda tell: review_async(*files, progress=tell, **keywords), results)
        return run_and_post(lambda tell: review_async(*files, progress=tell, **keywords), results)

    try:
        return run()
    except NoSeats:
        if or_local:
            say("demur: no seats are named or configured, so the embedded ones will review.")
            keywords["seats"] = EMBEDDED
        elif not dry_run and (panel := offer_panel(results, paths)):
            keywords["seats"] = panel
        else:
            raise
    return run()
