"""The reviews of a batch: jobs made from files of rows, diffs and ranges of commits, and their results.

Such a review follows up no other, and its config is the run's, never its repository's.

Every line that is not blank becomes a job or a failed row, and no two of them have the same id.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, ValidationError, field_validator

from demur.cases.panel import CaseSettings
from demur.cases.runner import Case, Runner
from demur.cases.store.history import total
from demur.config.messages import did_you_mean
from demur.errors import DemurError
from demur.features.batch.api import run_jobs
from demur.features.batch.dry_run import Forecast, estimate_batch
from demur.features.batch.jobs import BATCH_POLICY, Done, Job, Plan, Run, open_runner
from demur.features.batch.report import Batch, BatchRow
from demur.features.review.api import build_brief, build_panel
from demur.features.review.definition import REVIEW
from demur.features.review.options import ReviewOptions, read_rubric, rubric_path
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import FailOn, Review
from demur.model import Frozen
from demur.subjects.repo.freeze import Selection
from demur.subjects.text.masking.keys import mask_keys
from demur.system.decoding import decode
from demur.system.files import is_pipe, read_text
from demur.system.git import GitError, git, printable
from demur.text import squeezed

STANDING = ("independent", "confirmed", "unchallenged", "contested")


class ReviewJob(Job):
    kind: str = "review"
    repo: Path
    selection: Selection
    seats: tuple[str, ...] = ()
    rubric: str | None = None
    """A built-in one's name, or a path from `rubric_folder`."""
    rubric_folder: Path = Path()
    focus: str | None = None
    rounds: int = 2
    fail_on: FailOn = "major"
    commit_subject: str = Field("", exclude=True)
    """For the report alone: no worker or seat gets it."""

    async def build_case(self, runner: Runner, *, prepare: bool) -> Case[Brief, Review]:
        options = self.options()
        panel = build_panel(runner, options)
        subject = await runner.freeze(self.repo, self.selection)
        if prepare:
            await runner.prepare(panel)
        brief = await build_brief(runner.project, options, panel, subject)
        return Case(REVIEW, brief, subject.title, panel, BATCH_POLICY)

    def options(self) -> ReviewOptions:
        rubric = rubric_path(self.rubric, self.rubric_folder)
        settings = self.model_dump(include={"seats", "focus", "rounds", "fail_on"})
        return ReviewOptions.from_keywords("batch", rubric=rubric, **settings)

    async def plan(self, runner: Runner) -> Plan:
        return Plan([await self.build_case(runner, prepare=False)])

    async def run(self, runner: Runner) -> Done:
        review = await runner.run(await self.build_case(runner, prepare=True))
        return Done(
            id=self.id,
            state="closed" if review.closed else "waiting",
            reason=next((f"seat {failure.seat}: {failure.reason}" for failure in review.failures), ""),
            cases={"review": review.case},
            verdict=review.verdict,
            findings=Counter(claim.severity for claim in review.claims if claim.status in STANDING),
            reused=review.reused,
        )


SUFFIXES = (".jsonl", ".ndjson")
EXAMPLE = '{"id": "a", "commit": "HEAD"}'
LONGEST_SUBJECT = 72
DATA_SUFFIXES = (*SUFFIXES, ".json", ".jsonc", ".json5", ".csv", ".tsv", ".yaml", ".yml", ".toml", ".xml")
_START_BYTES = 16_384
_JSON_START = re.compile(r"""\[?\s*\{\s*(["'}]|\w+\s*:)|\[\s*("|\]$)""")

Line = ReviewJob | Done


class Row(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, str_min_length=1)

    id: str | None = None
    repo: str | None = None
    commit: str | None = None
    base: str | None = None
    paths: tuple[str, ...] | None = None
    seats: tuple[str, ...] | None = None
    rubric: str | None = None
    focus: str | None = None
    rounds: int | None = None

    @field_validator("paths", "seats", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


def from_rows(text: str, name: str, folder: Path, usual: ReviewJob) -> Iterator[Line]:
    """`usual` holds what a row leaves out. `folder` is where the rows' relative paths start."""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        where = label = f"{printable(name)}:{number}"
        try:
            fields = _fields(line)
            if isinstance(fields.get("id"), str | int):
                label = str(fields["id"]).strip().encode(errors="replace").decode() or where
            yield _job(_row(fields), label, folder, usual)
        except DemurError as error:
            yield Done(id=label, state="failed", reason=str(error) if label == where else f"{where}: {error}")


def from_file(name: str, usual: ReviewJob) -> ReviewJob:
    """The review of one diff, document or folder.

    Structured data is refused, whatever its fields: it may be meant as rows, and would pass with none run.
    """
    path, selection, text = Path(name), Selection(paths=(name,)), ""
    files = [path]
    # The review itself reports a file that cannot be read, as an error of this row alone.
    with suppress(OSError, DemurError):
        if path.is_dir():
            files = sorted(filter(Path.is_file, path.iterdir()))
        elif path.is_file():
            with path.open("rb") as file:
                text = decode(file.read(_START_BYTES)) or ""
    if is_pipe(path):
        # A pipe can be read only once.
        text = read_text(path, "file")
        selection = Selection(text=text)
    if (
        _is_json(text)
        or _names_row_fields(text)
        or any(file.suffix.lower() in DATA_SUFFIXES for file in files)
    ):
        raise DemurError(
            f"{printable(name)} holds data, and only a file that ends in .jsonl, or - for standard input, is "
            f"read as rows. Write each row there on one line, like {EXAMPLE}. To review it as a document, "
            "name it in a row's paths."
        )
    return usual.model_copy(update={"id": printable(name), "selection": selection})


def _is_json(text: str) -> bool:
    """Whether the text, valid or not, starts like a JSON object or a list of them, or most lines do."""
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    content = [line for line in lines if not line.startswith(("#", "//"))]
    objects = sum(1 for line in lines if _JSON_START.match(line))
    return bool(_JSON_START.match("".join(content))) or objects > len(lines) / 2


def _names_row_fields(text: str) -> bool:
    """Whether the text has a field of a row as a CSV column, or as a key where all lines are YAML."""
    lines = [line for line in map(str.strip, text.lower().splitlines()) if line]
    lines = [line for line in lines if not line.startswith(("#", "---"))]
    if not lines:
        return False
    columns = [column.strip(' "') for column in re.split(r"[,;\t]", lines[0])]
    keys = [found[1] for line in lines if (found := re.match(r"(?:-\s+)?(\w+):(\s|$)", line))]
    is_yaml = all(re.match(r"-\s|\w+:(\s|$)", line) for line in lines)
    is_csv = len(lines) > 1 and all(map(str.isidentifier, columns))
    fields = Row.model_fields.keys()
    return (is_csv and not fields.isdisjoint(columns)) or (is_yaml and not fields.isdisjoint(keys))


def from_range(commits: str, usual: ReviewJob) -> list[ReviewJob]:
    """The oldest first. Merges are left out, since their work is in the commits that they join."""
    if ".." not in commits:
        raise DemurError(f"--commits {commits} is no range. Write it like main..HEAD or HEAD~20..")
    try:
        listing = ("rev-list", "--reverse", "--no-merges", "--encoding=UTF-8", "--format=%H %s")
        # Each commit has a header line before ours.
        found = git(*listing, "--end-of-options", commits, "--", cwd=usual.repo).split("\n")[1::2]
    except GitError as error:
        raise DemurError(f"--commits {commits}: {error}. Check the range with git log.") from None
    jobs = []
    for commit, _, said in (line.partition(" ") for line in found):
        subject = squeezed(mask_keys(printable(said)), LONGEST_SUBJECT)
        own = {"id": commit[:10], "selection": Selection(commit=commit), "commit_subject": subject}
        jobs.append(usual.model_copy(update=own))
    return jobs


def distinct(lines: Iterable[Line]) -> list[Line]:
    """A repeated id gets a number."""
    named: dict[str, Line] = {}
    last: dict[str, int] = {}
    for line in lines:
        name = line.id
        while name in named:
            last[line.id] = last.get(line.id, 1) + 1
            name = f"{line.id} ({last[line.id]})"
        named[name] = line.model_copy(update={"id": name})
    return list(named.values())


def _fields(line: str) -> dict[str, Any]:
    try:
        # Files that were joined have a byte order mark where each began.
        fields = json.loads(line.strip().lstrip("\ufeff"))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise DemurError(f"the line is not a JSON object. Write each row on one line, like {EXAMPLE}")
    return {key.strip().lower(): value for key, value in fields.items() if value != ""}


def _row(fields: dict[str, Any]) -> Row:
    if unknown := sorted(fields.keys() - Row.model_fields.keys()):
        hint = did_you_mean(unknown[0], Row.model_fields)
        raise DemurError(f"a row has no field {unknown[0]!r}. {hint}Use {', '.join(Row.model_fields)}.")
    try:
        row = Row.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise DemurError(f"{first['loc'][0]}: {first['msg'].lower()}. Correct the row.") from None
    if sum(map(bool, (row.commit, row.base, row.paths))) != 1:
        raise DemurError(f"a row needs exactly one of commit, base and paths, like {EXAMPLE}")
    return row


def _job(row: Row, label: str, folder: Path, usual: ReviewJob) -> ReviewJob:
    repo = _from(folder, row.repo) if row.repo else usual.repo
    paths = tuple(str(_from(repo if row.repo else folder, path)) for path in row.paths or ())
    own = row.model_dump(include={"seats", "rubric", "focus", "rounds"}, exclude_none=True)
    if row.rubric:
        own["rubric_folder"] = folder
    selection = Selection(paths=paths, commit=row.commit, base=row.base)
    return usual.model_copy(update={"id": label, "repo": repo, "selection": selection, **own})


def _from(folder: Path, path: str) -> Path:
    if "\0" in path:
        raise DemurError("a path holds a null character. Correct the row.")
    return folder / (Path.home() / path[2:] if path.startswith("~/") else path)


async def check_usual(usual: ReviewJob, lines: Sequence[Line], run: Run) -> None:
    """What would fail every row alike is an error of the command, before any seat is called."""
    read_rubric(usual.rubric, usual.rubric_folder)
    options = usual.options()
    jobs = [line for line in lines if isinstance(line, ReviewJob) and line.seats == usual.seats]
    async with open_runner(run) as runner:
        if jobs:
            seats = runner.project.config.choose_seats(usual.seats)
            if all(job.rounds == usual.rounds for job in jobs):
                options.check_panel_size(len(seats))
            # Workers hold the keys, which this machine need not.
            if not run.temporal:
                runner.build_panel(CaseSettings(seats))


async def run_batch(lines: Sequence[Line], run: Run, on_done: Callable[[Done], None]) -> Batch:
    ended = {line.id: line for line in lines if isinstance(line, Done)}
    for done in ended.values():
        on_done(done)
    if jobs := [line for line in lines if isinstance(line, ReviewJob)]:
        ended |= {done.id: done for done in await run_jobs(jobs, run, on_done)}
    subjects = _subjects(lines)
    rows = tuple(
        BatchRow(**dict(done), case=done.cases.get("review"), subject=subjects.get(done.id, ""))
        for done in (ended[line.id] for line in lines)
    )
    return Batch(rows=rows, usage=total(row.usage for row in rows))


async def rehearse_batch(usual: ReviewJob, lines: Sequence[Line], run: Run) -> "Forecast":
    # The seats are priced here, even if workers would call them.
    await check_usual(usual, lines, run.model_copy(update={"temporal": None}))
    return await estimate_batch(lines, run, _subjects(lines))


def _subjects(lines: Sequence[Line]) -> dict[str, str]:
    return {line.id: line.commit_subject for line in lines if isinstance(line, ReviewJob)}
