"""Starting a trim. It reads the instruction files, and never writes to them."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from demur.cases.api import blocking, sets_latest
from demur.cases.panel import CaseSettings
from demur.cases.progress import Listener
from demur.cases.project import PathLike, Project, listed
from demur.cases.runner import Case, Runner
from demur.errors import DemurError
from demur.features.audit.api import examine_briefing
from demur.features.audit.models import AuditSettings
from demur.features.audit.survey import Survey
from demur.features.trim.definition import TRIM
from demur.features.trim.protocol.models import Brief
from demur.features.trim.protocol.outcome import Trim
from demur.features.trim.protocol.requests import plan
from demur.features.trim.settings import TrimSettings
from demur.features.trim.transcripts.sessions import load_conversation
from demur.seats.seat import SeatSettings
from demur.subjects.repo.instructions import project_root, read_instructions
from demur.subjects.text.instructions import Instructions
from demur.system.environment import secret_values
from demur.system.git import printable

_OUTLINE_LINES = 120


@sets_latest
async def trim_async(
    file: PathLike | None = None,
    *,
    seats: Sequence[str] = (),
    transcript: PathLike | None = None,
    conversation: bool = True,
    messages: int | None = None,
    max_lines: int | None = None,
    max_cost: float | None = None,
    fresh: bool = False,
    config: PathLike | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    progress: Listener | None = None,
) -> Trim:
    """Have an Improver propose changes to an instruction file, and a Critic rule on each.

    `seats` are those two, by default the panel's first. With no `transcript`, the project's latest
    conversation is read, unless `conversation` is False. `messages` and `max_lines` default to the
    `[trim]` table. Bad input raises `DemurError`.
    """
    project = Project(cwd, config, store)
    messages = project.config.table(TrimSettings).messages if messages is None else messages
    max_lines = project.config.table(TrimSettings).max_lines if max_lines is None else max_lines
    _check(messages, max_lines, contradicts=transcript is not None and not conversation)
    chosen = _seats(project, listed(seats))
    own_keys = [name for seat in chosen.values() for name in seat.key_names]
    secrets = secret_values((*project.config.key_names, *own_keys))
    named = None if file is None else project.cwd / file
    instructions = await asyncio.to_thread(read_instructions, project.cwd, named, secrets)
    root = project_root(project.cwd)
    heard = None
    if conversation:
        path = None if transcript is None else project.cwd / transcript
        heard = await asyncio.to_thread(load_conversation, root, path, count=messages, known_secrets=secrets)
    facts, outline = await asyncio.to_thread(_surveyed, project, root, instructions)
    unfound = (
        "No conversation was found for this project, so nothing could be added. "
        "To learn from one, pass --transcript FILE."
    )
    async with Runner(project) as runner:
        panel = runner.build_panel(CaseSettings(chosen, max_cost=max_cost))
        project.store.create()
        await runner.prepare(panel)
        improver, critic = map(panel.info, chosen)
        brief = Brief(
            instructions=instructions,
            improver=improver,
            critic=critic,
            conversation=heard,
            facts=tuple(map(panel.mask, facts)),
            outline=tuple(map(panel.mask, outline)),
            max_lines=max_lines,
            warnings=(unfound,) if conversation and heard is None else (),
        )
        plan(brief)
        title = instructions.files[0].path
        return await runner.run(Case(TRIM, brief, title, panel), fresh=fresh, progress=progress)


trim = blocking(trim_async)


def _check(messages: int, max_lines: int | None, *, contradicts: bool) -> None:
    if messages < 1:
        raise DemurError(f"--messages {messages} reads nothing. Give 1 or more, or pass --no-transcript.")
    if max_lines is not None and max_lines < 1:
        raise DemurError(f"--max-lines {max_lines} leaves no file. Give 1 or more.")
    if contradicts:
        raise DemurError("a transcript is named, but conversation=False says to read none. Drop one of them.")


def _seats(project: Project, names: list[str]) -> dict[str, SeatSettings]:
    chosen = project.config.choose_seats(names)
    if len(chosen) < 2 or len(names) > 2:
        raise DemurError(
            f"a trim takes two seats, not {len(chosen)}. Name them in order: --seat IMPROVER --seat CRITIC"
        )
    return dict(list(chosen.items())[:2])


def _surveyed(project: Project, root: Path, instructions: Instructions) -> tuple[list[str], list[str]]:
    """The audit's findings in these files, and the project's outline."""
    survey = Survey(root, project.config.table(AuditSettings))
    facts = [
        f"{finding.file}:{finding.line}: {finding.message}"
        for file in instructions.files
        for finding in examine_briefing(survey, file.path, file.text)
    ]
    return facts, [printable(line) for line in survey.outline(_OUTLINE_LINES)]
