"""Runs an eval: reads the files of cases, runs a job for each, and scores the results.

A bad request is refused before any seat is called. The cases go to a store of their own, so that they never
show among the user's.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from demur.cases.outcome import Usage
from demur.cases.panel import CaseSettings
from demur.cases.project import Project
from demur.cases.runner import Runner
from demur.cases.store.history import History, total
from demur.cases.store.store import Store
from demur.config.messages import did_you_mean
from demur.errors import DemurError
from demur.features.batch.api import run_jobs
from demur.features.batch.dry_run import Forecast, estimate_batch
from demur.features.batch.jobs import Done, Run
from demur.features.evals.cases import FOLDER, PLANT, BadRow, EvalCase, Row, read_cases
from demur.features.evals.job import EvalJob, seat_judge, seat_panels
from demur.features.evals.results import Evaluation
from demur.features.evals.score import score
from demur.features.evals.trials import load_trial
from demur.features.review.options import MOST_ROUNDS, read_rubric

OWN_STORE = "eval"


@dataclass(frozen=True)
class Choices:
    """The flags of `demur eval`."""

    files: Sequence[Path] = ()
    panels: Sequence[Sequence[str]] = ()
    judge: str | None = None
    repos: Path | None = None
    only: Sequence[str] = ()
    rubric: str | None = None
    rounds: int = 2
    plants: bool = True


class Eval:
    """An eval that is checked and ready to run. `run.store` is the user's store."""

    def __init__(self, choices: Choices, run: Run) -> None:
        users = Project(run.cwd, run.config, run.store)
        self._users_store = users.store
        self._run = run.model_copy(update={"store": users.store.root / OWN_STORE, "within": users.store.root})
        self.project = Project(run.cwd, run.config, self._run.store)
        """With the eval's own store."""
        self.files = [run.cwd / file for file in choices.files] or _find_stored_files(users.store)
        rows, self.bad_rows = _select_rows(*read_cases(self.files), choices.only)
        if not 0 <= choices.rounds <= MOST_ROUNDS:
            raise DemurError(f"--rounds {choices.rounds} is out of range. Give 0 to {MOST_ROUNDS}.")
        if choices.repos and (run.cwd / choices.repos).is_file():
            raise DemurError(f"--repos {choices.repos} is a file. Name the folder that holds OWNER/NAME.")
        read_rubric(choices.rubric, run.cwd)
        asked = tuple(map(tuple, choices.panels)) or ((),)
        panels = seat_panels(users.config, asked)
        judge = seat_judge(users.config, choices.judge) if choices.judge else {}
        if any(PLANT in panel for panel in panels.values()):
            raise DemurError(f"an eval keeps the name {PLANT!r} for its scripted seat. Rename your seat.")
        # With Temporal, the keys and the programs are the workers'.
        if not run.temporal:
            for seats in (*panels.values(), judge):
                Runner(users).build_panel(CaseSettings(seats, max_cost=run.max_cost))
        self._panels = {name: list(panel) for name, panel in panels.items()}
        self._judge = next(iter(judge), None)
        self.jobs = [
            EvalJob(
                id=row.case.id,
                case=row.case,
                folder=str(row.source.parent),
                repos=str(run.cwd / choices.repos) if choices.repos else None,
                panels=asked,
                judge=choices.judge,
                rubric=choices.rubric,
                rounds=choices.rounds,
                plants=choices.plants,
            )
            for row in rows
        ]

    async def run(self, on_done: Callable[[Done], None] | None = None) -> list[Done]:
        """Run every review and judgement that the store lacks."""
        self._users_store.create()
        return await run_jobs(self.jobs, self._run, on_done)

    async def estimate(self) -> Forecast:
        """What `run` would cost."""
        self._users_store.create()
        bad = (
            Done(id=f"{Path(row.file).name}:{row.line}", state="failed", reason=row.reason)
            for row in self.bad_rows
        )
        return await estimate_batch([*self.jobs, *bad], self._run)

    def score(self, ended: Sequence[Done], taken: Sequence[Usage] = ()) -> Evaluation:
        """`taken` is the usage of the external seats' replies that this run recorded."""
        store = self.project.store
        trials = [
            load_trial(store, _align_with_diff(job.case, done, store), done.cases, done.state, done.reason)
            for job, done in zip(self.jobs, ended, strict=True)
        ]
        paid_now = total([*taken, *(done.usage for done in ended)])
        return score(trials, self.bad_rows, self._panels, self._judge, paid_now)


def _align_with_diff(case: EvalCase, done: Done, store: Store) -> EvalCase:
    review = next((name for role, name in done.cases.items() if role.startswith("panel/")), None)
    # A damaged record is for `load_trial` to report.
    with suppress(DemurError):
        if review:
            return case.aligned(History(store.read(review)).opened.brief["subject"]["diff"])
    return case


def _find_stored_files(store: Store) -> list[Path]:
    if files := sorted((store.root / FOLDER).glob("*.jsonl")):
        return files
    raise DemurError(
        f"there are no eval cases in {store.root / FOLDER}. Name a file of cases, or build some from "
        "your history: demur eval mine"
    )


def _select_rows(rows: list[Row], bad: list[BadRow], only: Sequence[str]) -> tuple[list[Row], list[BadRow]]:
    if only:
        ids = [*(row.case.id for row in rows), *(row.id for row in bad if row.id)]
        if unknown := next((wanted for wanted in only if wanted not in ids), None):
            raise DemurError(
                f"--only {unknown}: no case has that id. {did_you_mean(unknown, ids)}Check the file."
            )
        rows, bad = [row for row in rows if row.case.id in only], [row for row in bad if row.id in only]
    if not rows:
        why = "".join(f"\n{row.file}, line {row.line}: {row.reason}" for row in bad[:10])
        raise DemurError(f"there is no case to run. A row has `id`, `kind`, and `commit` or `diff`.{why}")
    return rows, bad
