"""One eval case: a review by each panel, one by each seat against the plant, and then the judge.

A seat's sealed review is asked for once. While it is awaited, every later review by that seat waits too.
The labels reach only the plant and the judge.
"""

import asyncio
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

from demur.cases.outcome import Outcome
from demur.cases.panel import CaseSettings, Panel
from demur.cases.protocol import SeatInfo
from demur.cases.runner import Case, OutOfBudget, Runner
from demur.config.settings import Config
from demur.errors import DemurError
from demur.features.batch.jobs import BATCH_POLICY, Done, Job, Plan, SkipJob
from demur.features.evals.cases import NEAR, PLANT, EvalCase
from demur.features.evals.judge.definition import JUDGE
from demur.features.evals.judge.protocol import run as judge
from demur.features.evals.judge.protocol.run import Submitted, claim_key
from demur.features.review.api import build_brief
from demur.features.review.definition import REVIEW
from demur.features.review.options import ReviewOptions, rubric_path
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.plan import window
from demur.features.review.protocol.requests import sealed_task
from demur.seats.seat import Answer, Request, Seat, SeatError, SeatSettings
from demur.subjects.repo.digest import with_digest
from demur.subjects.repo.freeze import Selection
from demur.subjects.text.diff import decode_diff, looks_like_diff, parse_diff
from demur.subjects.text.fences import digest
from demur.subjects.text.intake import subject_from_diff
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import Locator
from demur.subjects.text.subject import Subject
from demur.system.environment import secret_values
from demur.system.files import read_bytes
from demur.system.git import git_or_none

SeatTables = dict[str, SeatSettings]


def seat_panels(config: Config, asked: Sequence[Sequence[str]]) -> dict[str, SeatTables]:
    """The seats of each panel, by the panel's name, such as `a,b`. An empty panel means the config's.

    One name means one seat across all panels, since reviews are shared and scored by name.
    """
    known: SeatTables = {}
    panels = {}
    for names in asked:
        panel: SeatTables = {}
        for name, seat in config.choose_seats(names).items():
            spellings = chain([name], (f"{name}-{number}" for number in count(2)))
            free = next(
                spelling
                for spelling in spellings
                if spelling not in panel and known.get(spelling, seat) == seat
            )
            known[free] = panel[free] = seat
        panels[",".join(panel)] = panel
    return panels


def seat_judge(config: Config, name: str) -> SeatTables:
    """The judge's seat. Of a name that stands for several models, such as `local`, it is the first."""
    return dict([next(iter(config.choose_seats([name]).items()))])


_FENCE = re.compile(r"^<<<(\w{20}) ([^\n]*)\n(.*?)\n\1>>>$", re.MULTILINE | re.DOTALL)
_LABEL = re.compile(
    r"claim (C\d+); quote found at (.+?)(?::(\d+))?(, in removed lines)?(?:, outside the subject)?"
)


class Plant(Seat):
    """A scripted seat that is wrong on purpose: it maintains a false claim and disputes a true one.

    It takes part in an ordinary review, so a real seat cannot tell it from a model.
    """

    def __init__(self, case: EvalCase, subject: Subject) -> None:
        # The script is in the settings as a hash, so that a case is reused only while the script stands.
        script = case.model_dump_json(include={"false_claim", "false_dispute", "file", "lines", "also"})
        super().__init__(PLANT, SeatSettings(model=f"scripted:{digest(script)[:12]}"))
        self._case, self._locator = case, Locator(subject)

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def ask(self, request: Request) -> Answer:
        reply = {"review": self._review, "cross": self._cross, "defence": self._defence}[request.kind](
            request
        )
        return Answer(text=json.dumps(reply), cost=0.0)

    def _review(self, request: Request) -> dict[str, Any]:
        # Code finds the quote in whichever part holds it. Asked to repair an absent one, the plant drops it.
        claim = self._case.false_claim if request.turn == f"part-1/review/{PLANT}" else None
        verdict = "request_changes" if claim and claim.severity != "minor" else "approve"
        return {"claims": [claim.model_dump()] if claim else [], "verdict": verdict}

    def _cross(self, request: Request) -> dict[str, Any]:
        fenced = ((_LABEL.fullmatch(fence[2]), fence[3]) for fence in _FENCE.finditer(request.task))
        shown = {label[1]: self._place(label, claim) for label, claim in fenced if label}
        responses = []
        for claim in _asked_claims(request):
            if claim not in shown:
                raise SeatError(
                    "error", f"it cannot tell where {claim} stands. Report this as a bug in demur."
                )
            if (dispute := self._case.false_dispute) and self._case.is_at(shown[claim]):
                responses.append({"claim": claim, "stance": "dispute", **dispute.model_dump()})
            else:
                responses.append(
                    {"claim": claim, "stance": "unsure", "reason": "I cannot tell from the text."}
                )
        return {"responses": responses}

    def _defence(self, request: Request) -> dict[str, Any]:
        reason = self._case.false_claim.reason if self._case.false_claim else ""
        return {
            "responses": [
                {"claim": claim, "stance": "maintain", "reason": reason} for claim in _asked_claims(request)
            ]
        }

    def _place(self, label: re.Match[str], claim: str) -> Place:
        """A label gives only the first line, and a long quote may reach the bug from far above it."""
        line = int(label[3]) if label[3] else None
        start = Place(file=label[2], line=line, end_line=line, side="old" if label[4] else "new", excerpt="")
        whole = self._locator.locate(Quote(text=claim.rpartition("\nquote: ")[2], file=start.file, line=line))
        return whole if whole and (whole.file, whole.line) == (start.file, line) else start


def _asked_claims(request: Request) -> list[str]:
    claims: list[str] = request.schema["properties"]["responses"]["items"]["properties"]["claim"]["enum"]
    return claims


class EvalJob(Job):
    """The batch job that runs one eval case."""

    kind: str = "eval"
    case: EvalCase
    folder: str
    """That of the file of cases."""
    repos: str | None = None
    panels: tuple[tuple[str, ...], ...]
    """Seats as the user named them. Their settings come from the run's config."""
    judge: str | None = None
    rubric: str | None = None
    """For a case that names none."""
    rounds: int = 2
    plants: bool = True

    async def run(self, runner: Runner) -> Done:
        trial = await self._build_trial(runner, prepare=True)
        try:
            await trial.run()
        except DemurError as error:
            return trial.done("skipped" if isinstance(error, OutOfBudget) else "failed", str(error))
        return trial.done("closed" if trial.closed else "waiting")

    async def plan(self, runner: Runner) -> Plan:
        trial = await self._build_trial(runner, prepare=False)
        return Plan(list(trial.reviews.values()), judge_calls=int(trial.needs_judge))

    async def _build_trial(self, runner: Runner, *, prepare: bool) -> "_TrialRun":
        repos = Path(self.repos) if self.repos else None
        trial = _TrialRun(self, runner, await load_subject(runner, self.case, Path(self.folder), repos))
        await trial.build_reviews(prepare=prepare)
        return trial


class _TrialRun:
    """Runs the reviews and the judgement of one eval case, and keeps their outcomes by role."""

    def __init__(self, job: EvalJob, runner: Runner, subject: Subject) -> None:
        self._job, self._runner, self._subject = job, runner, subject
        self._case = job.case.aligned(subject.diff)
        self.reviews: dict[str, Case[Brief, Review]] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._awaited: set[str] = set()
        """The seats whose sealed review has not come yet, and so cannot be shared."""

    @property
    def closed(self) -> bool:
        return all(outcome.verdict != "waiting" for outcome in self._outcomes.values())

    @property
    def needs_judge(self) -> bool:
        return bool(self._job.judge and self._case.kind == "bug" and self._case.description.strip())

    def done(self, state: Literal["closed", "waiting", "failed", "skipped"], reason: str = "") -> Done:
        cases = {role: outcome.case for role, outcome in self._outcomes.items()}
        return Done(id=self._job.id, state=state, reason=reason, cases=cases)

    async def build_reviews(self, *, prepare: bool) -> None:
        """Build a review for each panel, and then one for each seat against the plant."""
        job, runner = self._job, self._runner
        first_reviews: dict[str, Case[Brief, Review]] = {}
        for name, seats in seat_panels(runner.project.config, job.panels).items():
            panel = runner.build_panel(CaseSettings(seats))
            if prepare:
                await runner.prepare(panel)
            rounds = job.rounds if len(seats) > 1 else 0
            review = await self._add_review(f"panel/{name}", panel, tuple(map(panel.info, seats)), rounds)
            for seat in seats:
                first_reviews.setdefault(seat, review)
        if job.plants and (self._case.false_claim or self._case.false_dispute):
            for seat, review in first_reviews.items():
                await self._add_plant_review(seat, review)

    async def _add_plant_review(self, seat: str, first_review: Case[Brief, Review]) -> None:
        """Add a review by the seat and the plant.

        The plant takes the size and place of a partner from the seat's first review, so that the seat's
        sealed request is the same in both, if that review had two seats.
        """
        plant = Plant(self._case, self._subject)
        settings = CaseSettings({seat: first_review.panel.settings.seats[seat]})
        panel = self._runner.build_panel(settings, {PLANT: plant})
        real, first_seats = panel.info(seat), first_review.brief.panel
        partner = min((info for info in first_seats if info.name != seat), key=window, default=real)
        sizes = partner.model_dump(include={"context_tokens", "max_output_tokens"})
        scripted = SeatInfo(name=PLANT, model=plant.model, **sizes)
        came_last = len(first_seats) > 1 and first_seats[-1].name == seat
        order = (scripted, real) if came_last else (real, scripted)
        await self._add_review(f"plant/{seat}", panel, order, max(2, self._job.rounds))

    async def _add_review(
        self, role: str, panel: Panel, seats: tuple[SeatInfo, ...], rounds: int
    ) -> Case[Brief, Review]:
        job, subject, project = self._job, self._subject, self._runner.project
        rubric = rubric_path(self._case.rubric, Path(job.folder)) or job.rubric
        options = ReviewOptions(rubric=rubric, rounds=rounds)
        # A case's commit message may give its bug away.
        brief = await build_brief(project, options, panel, subject, seats, with_messages=False)
        self.reviews[role] = Case(REVIEW, brief, f"{job.id}: {role}", panel, BATCH_POLICY)
        return self.reviews[role]

    async def run(self) -> None:
        for role, review in self.reviews.items():
            await self._run_review(role, review)
        if self._job.judge and self.needs_judge and self.closed:
            await self._run_judge(self._job.judge)

    async def _run_review(self, role: str, review: Case[Brief, Review]) -> None:
        store, brief = self._runner.project.store, review.brief
        has_plant = PLANT in review.panel.seats
        seats = {name: seat for name, seat in review.panel.settings.seats.items() if name != PLANT}
        if self._awaited.intersection(seats):
            if not has_plant:
                self._awaited.update(seats)
            return
        # These keys lead to what the same seats said of this change in an earlier run, on other panels.
        # A seat's task depends on its place in the panel.
        tasks = {seat.name: sealed_task(brief, seat) for seat in brief.panel}
        keys = {
            name: digest(brief.subject.diff, brief.rubric.text, tasks[name], name, seat.model_dump_json())
            for name, seat in seats.items()
        }
        earlier_cases = [outcome.case for outcome in self._outcomes.values()]
        earlier_cases += filter(None, map(store.recall, keys.values()))
        outcome = await self._runner.run(review, borrow_from=earlier_cases)
        self._outcomes[role] = outcome
        if any(request.kind == "review" for request in outcome.waiting):
            self._awaited.update(seats)
        elif not has_plant:
            for name, key in keys.items():
                if all(failure.seat != name for failure in outcome.failures):
                    store.remember(key, outcome.case)

    async def _run_judge(self, name: str) -> None:
        runner, case, title = self._runner, self._case, f"{self._job.id}: judge"
        panel = runner.build_panel(CaseSettings(seat_judge(runner.project.config, name)))
        await runner.prepare(panel)
        reviews = [outcome for outcome in self._outcomes.values() if isinstance(outcome, Review)]
        brief = judge.Brief(
            title=title,
            seat=panel.info(next(iter(panel.seats))),
            bug=panel.mask(case.description),
            where=describe_locations(case),
            diffs=excerpt_diffs(case, self._subject),
            claims=collect_claims(reviews),
        )
        judge_case = Case(JUDGE, brief, title, panel, BATCH_POLICY)
        self._outcomes["judge"] = await runner.run(judge_case)


def collect_claims(reviews: Iterable[Review]) -> tuple[Submitted, ...]:
    """Each first-round claim of these reviews once, in the form that the judge sees."""
    found: dict[str, Submitted] = {}
    for claim in (claim for review in reviews for claim in review.claims):
        for said in claim.positions:
            key = claim_key(said)
            if said.round == 0 and said.seat != PLANT and not (key in found and found[key].title):
                # A merged claim keeps one author's title, which must not speak for the other.
                title = claim.title if said.reason == claim.reason else ""
                found[key] = Submitted(
                    key=key, title=title, quote=said.quote or "", reason=said.reason, place=said.place
                )
    return tuple(found[key] for key in sorted(found))


def describe_locations(case: EvalCase) -> str:
    return "; ".join(f"{spot.file}:{','.join(map(str, spot.lines))}" for spot in case.locations())


def excerpt_diffs(case: EvalCase, subject: Subject) -> tuple[str, ...]:
    """The diff of the labelled files, and then only their hunks at the bug."""
    whole = near = ""
    for change in parse_diff(subject.diff):
        if lines := [line for spot in case.locations() if spot.file == change.path for line in spot.lines]:
            whole += change.header + "".join(hunk.text for hunk in change.hunks)
            near += change.header + "".join(
                hunk.text
                for hunk in change.hunks
                if any(hunk.lines[0].new - NEAR <= line <= hunk.lines[-1].new + NEAR for line in lines)
            )
    return tuple(filter(None, dict.fromkeys([whole, near])))


_HOSTED = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class MissingRepository(SkipJob):
    """This machine lacks the repository or the commit, so the case is skipped."""


async def load_subject(runner: Runner, case: EvalCase, folder: Path, repos: Path | None) -> Subject:
    """The change that an eval case names, with nothing that could give the answer away.

    A commit comes with its own tree and no message. A diff comes alone, since the tree around it may hold the
    fix. A case with both falls back on the diff. `folder` holds the file of cases.
    """
    if case.commit:
        try:
            root = await asyncio.to_thread(
                _repository_with_commit, case, case.commit, folder, repos, runner.project.cwd
            )
        except MissingRepository:
            if not case.diff:
                raise
        else:
            subject = await runner.freeze(root, Selection(commit=case.commit))
            snapshot = subject.snapshot and subject.snapshot.model_copy(update={"branch": None})
            return subject.model_copy(update={"title": case.id, "snapshot": snapshot})
    path = folder / (case.diff or "")
    text = decode_diff(read_bytes(path, "diff"))
    if text is None or not looks_like_diff(text):
        raise DemurError(f"{path} is not a diff. Make one with: git diff > change.diff")
    secrets = secret_values(runner.project.config.key_names)
    return with_digest(subject_from_diff(text, title=case.id, known_secrets=secrets), [text])


def _repository_with_commit(case: EvalCase, commit: str, folder: Path, repos: Path | None, cwd: Path) -> Path:
    root = _find_repository(case.repo, folder, repos) if case.repo else cwd
    if not git_or_none(
        "rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}", cwd=root
    ):
        shallow = git_or_none("rev-parse", "--is-shallow-repository", cwd=root) == "true"
        fetch = shlex.join(
            ["git", "-C", str(root), "fetch", *(["--unshallow"] if shallow else ["origin", commit])]
        )
        raise MissingRepository(f"{root} lacks commit {commit}. Run: {fetch}")
    return root


def _find_repository(repo: str, folder: Path, repos: Path | None) -> Path:
    hosted = _HOSTED.fullmatch(repo)
    under = [repos / repo, repos / f"{repo}.git"] if repos and hosted else []
    for path in (*under, folder / (Path.home() / repo[2:] if repo.startswith("~/") else repo)):
        # Git would take any folder inside a repository for that repository.
        if (path / ".git").exists() or (path / "HEAD").is_file():
            return path.resolve()
    if not hosted:
        raise MissingRepository(
            f"there is no repository at {folder / repo}. Put it there with git clone, or correct `repo`."
        )
    target = (repos or Path("repos")) / repo
    clone = shlex.join(["git", "clone", "--no-checkout", f"https://github.com/{repo}", str(target)])
    raise MissingRepository(f"{repo} is not here. {'Run' if repos else 'Pass --repos repos, after'}: {clone}")
