"""One eval case: a review by each panel, one by each seat against the plant, and then the judge.

A seat's sealed review is asked for once. While it is awaited, every later review by that seat waits too.
The labels reach only the plant and the judge.
"""

import asyncio
import json
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal, cast

from demur.cases.outcome import Outcome
from demur.cases.project import Sitting
from demur.cases.protocol import SeatInfo
from demur.config.settings import Config
from demur.errors import DemurError
from demur.features.batch.jobs import Done, Job
from demur.features.batch.venue import OutOfBudget, Venue
from demur.features.evals.cases import NEAR, PLANT, EvalCase
from demur.features.evals.judge.definition import JUDGE
from demur.features.evals.judge.protocol import run as judge
from demur.features.evals.judge.protocol.outcome import Submitted, claim_key
from demur.features.review.api import rubric_named
from demur.features.review.definition import REVIEW
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.plan import plan, window
from demur.features.review.protocol.rubrics import pick
from demur.seats.seat import Answer, Request, Seat, SeatError, SeatSettings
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

Panel = dict[str, SeatSettings]


def seat_panels(config: Config, asked: Sequence[Sequence[str]]) -> dict[str, Panel]:
    """By the panel's name, such as `a,b`. An empty panel is the config's."""
    known: Panel = {}
    panels = {}
    for names in asked:
        panel: Panel = {}
        for name, seat in config.choose_seats(names).items():
            spellings = chain([name], (f"{name}-{number}" for number in count(2)))
            free = next(each for each in spellings if each not in panel and known.get(each, seat) == seat)
            known[free] = panel[free] = seat
        panels[",".join(panel)] = panel
    return panels


def seat_judge(config: Config, name: str) -> Panel:
    """`local` stands for two models, and a judge is one."""
    return dict([next(iter(config.choose_seats([name]).items()))])


_FENCE = re.compile(r"^<<<(\w{20}) ([^\n]*)\n(.*?)\n\1>>>$", re.MULTILINE | re.DOTALL)
_LABEL = re.compile(
    r"claim (C\d+); quote found at (.+?)(?::(\d+))?(, in removed lines)?(?:, outside the subject)?"
)


class Plant(Seat):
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
        fenced = ((_LABEL.fullmatch(each[2]), each[3]) for each in _FENCE.finditer(request.task))
        shown = {label[1]: self._place(label, claim) for label, claim in fenced if label}
        responses = []
        for claim in _asked(request):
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
            "responses": [{"claim": each, "stance": "maintain", "reason": reason} for each in _asked(request)]
        }

    def _place(self, label: re.Match[str], claim: str) -> Place:
        """A label gives only the first line, and a long quote may reach the bug from far above it."""
        line = int(label[3]) if label[3] else None
        start = Place(file=label[2], line=line, end_line=line, side="old" if label[4] else "new", excerpt="")
        whole = self._locator.locate(Quote(text=claim.rpartition("\nquote: ")[2], file=start.file, line=line))
        return whole if whole and (whole.file, whole.line) == (start.file, line) else start


def _asked(request: Request) -> list[str]:
    claims: list[str] = request.schema["properties"]["responses"]["items"]["properties"]["claim"]["enum"]
    return claims


class EvalJob(Job):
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

    async def run(self, venue: Venue) -> Done:
        try:
            repos = Path(self.repos) if self.repos else None
            subject = await subject_of(venue, self.case, Path(self.folder), repos)
        except NotHere as error:
            return Done(id=self.id, state="skipped", reason=str(error))
        trial = _Trial(self, venue, subject)
        try:
            await trial.hold()
        except DemurError as error:
            return trial.done("skipped" if isinstance(error, OutOfBudget) else "failed", str(error))
        return trial.done("closed" if trial.closed else "waiting")


class _Trial:
    """The cases that one job holds, by role."""

    def __init__(self, job: EvalJob, venue: Venue, subject: Subject) -> None:
        self._job, self._venue, self._subject = job, venue, subject
        self._case = job.case.aligned(subject.diff)
        self._held: dict[str, Outcome] = {}
        self._sat: dict[str, tuple[SeatInfo, ...]] = {}
        """By seat, the first panel on which it sat."""
        self._awaited: set[str] = set()
        """The seats whose sealed review cannot be lent yet."""

    @property
    def closed(self) -> bool:
        return all(outcome.verdict != "waiting" for outcome in self._held.values())

    def done(self, state: Literal["closed", "waiting", "failed", "skipped"], reason: str = "") -> Done:
        cases = {role: outcome.case for role, outcome in self._held.items()}
        return Done(id=self._job.id, state=state, reason=reason, cases=cases)

    async def hold(self) -> None:
        job, case, config = self._job, self._case, self._venue.project.config
        panels = seat_panels(config, job.panels)
        for name, panel in panels.items():
            await self._review(f"panel/{name}", panel, self._seated, job.rounds if len(panel) > 1 else 0)
        if job.plants and (case.false_claim or case.false_dispute):
            for name, seat in {name: seat for each in panels.values() for name, seat in each.items()}.items():
                await self._planted(name, {name: seat})
        if job.judge and case.kind == "bug" and case.description.strip() and self.closed:
            await self._judge(seat_judge(config, job.judge))

    def _seated(self, sitting: Sitting) -> tuple[SeatInfo, ...]:
        panel = tuple(map(sitting.info, sitting.seats))
        self._sat = dict.fromkeys(sitting.seats, panel) | self._sat
        return panel

    async def _planted(self, name: str, seat: Panel) -> None:
        plant = Plant(self._case, self._subject)

        def seated(sitting: Sitting) -> tuple[SeatInfo, ...]:
            """The plant takes a partner's size and place, so the seat's sealed request is the same."""
            real = sitting.info(name)
            first = self._sat.get(name, (real,))
            partner = min((each for each in first if each.name != name), key=window, default=real)
            sizes = partner.model_dump(include={"context_tokens", "max_output_tokens"})
            scripted = SeatInfo(name=PLANT, model=plant.model, **sizes)
            return (scripted, real) if first[1:] and first[-1].name == name else (real, scripted)

        await self._review(f"plant/{name}", seat, seated, max(2, self._job.rounds), plant)

    async def _review(
        self,
        role: str,
        seats: Panel,
        seated: Callable[[Sitting], tuple[SeatInfo, ...]],
        rounds: int,
        plant: Plant | None = None,
    ) -> None:
        if self._awaited.intersection(seats):
            self._awaited.update(() if plant else seats)
            return
        job, subject, store = self._job, self._subject, self._venue.project.store
        own = rubric_named(self._case.rubric, Path(job.folder))
        rubric = own or rubric_named(job.rubric, self._venue.project.cwd) or pick(subject)

        def brief(sitting: Sitting) -> Brief:
            look_up = not self._venue.project.config.diff_only
            made = Brief(
                subject=subject, panel=seated(sitting), rubric=rubric, rounds=rounds, look_up=look_up
            )
            plan(made)
            return made

        # These lead to what the same seats said of this change in an earlier run, on other panels.
        hints = [
            digest(subject.diff, rubric.text, name, seat.model_dump_json()) for name, seat in seats.items()
        ]
        earlier = filter(None, map(store.recall, hints))
        lenders = list(dict.fromkeys([*(each.case for each in self._held.values()), *earlier]))
        self._held[role] = outcome = await self._venue.hold(
            REVIEW,
            seats,
            brief,
            f"{job.id}: {role}",
            scripted={PLANT: plant} if plant else {},
            lenders=lenders,
        )
        if any(each.kind == "review" for each in outcome.waiting):
            self._awaited.update(seats)
        # A dry run opens no case, and must not overwrite what leads to a real one.
        elif outcome.case and not plant:
            for hint, name in zip(hints, seats, strict=True):
                if all(failure.seat != name for failure in outcome.failures):
                    store.remember(hint, outcome.case)

    async def _judge(self, seat: Panel) -> None:
        case, title = self._case, f"{self._job.id}: judge"

        def brief(sitting: Sitting) -> judge.Brief:
            return judge.Brief(
                title=title,
                seat=sitting.info(next(iter(seat))),
                bug=sitting.masked(case.description),
                where=where(case),
                diffs=around(case, self._subject),
                claims=submitted(self._reviews()),
            )

        self._held["judge"] = await self._venue.hold(JUDGE, seat, brief, title)

    def _reviews(self) -> list[Review]:
        return [cast(Review, each) for each in self._held.values() if each.protocol == "review"]


def submitted(reviews: Iterable[Review]) -> tuple[Submitted, ...]:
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


def where(case: EvalCase) -> str:
    return "; ".join(f"{spot.file}:{','.join(map(str, spot.lines))}" for spot in case.locations())


def around(case: EvalCase, subject: Subject) -> tuple[str, ...]:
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


class NotHere(DemurError):
    """This machine lacks the repository or the commit, so the case is skipped."""


async def subject_of(venue: Venue, case: EvalCase, folder: Path, repos: Path | None) -> Subject:
    """`folder` holds the file of cases. A case with both a commit and a diff falls back on the diff."""
    if case.commit:
        try:
            root = await asyncio.to_thread(_repository, case, case.commit, folder, repos, venue.project.cwd)
        except NotHere:
            if not case.diff:
                raise
        else:
            subject = await venue.freeze(root, Selection(commit=case.commit))
            snapshot = subject.snapshot and subject.snapshot.model_copy(update={"branch": None})
            return subject.model_copy(update={"title": case.id, "snapshot": snapshot})
    path = folder / (case.diff or "")
    text = decode_diff(read_bytes(path, "diff"))
    if text is None or not looks_like_diff(text):
        raise DemurError(f"{path} is not a diff. Make one with: git diff > change.diff")
    return subject_from_diff(text, title=case.id, known_secrets=secret_values(venue.project.config.key_names))


def _repository(case: EvalCase, commit: str, folder: Path, repos: Path | None, cwd: Path) -> Path:
    root = _found(case.repo, folder, repos) if case.repo else cwd
    if not git_or_none(
        "rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}", cwd=root
    ):
        shallow = git_or_none("rev-parse", "--is-shallow-repository", cwd=root) == "true"
        fetch = shlex.join(
            ["git", "-C", str(root), "fetch", *(["--unshallow"] if shallow else ["origin", commit])]
        )
        raise NotHere(f"{root} lacks commit {commit}. Run: {fetch}")
    return root


def _found(repo: str, folder: Path, repos: Path | None) -> Path:
    hosted = _HOSTED.fullmatch(repo)
    under = [repos / repo, repos / f"{repo}.git"] if repos and hosted else []
    for path in (*under, folder / (Path.home() / repo[2:] if repo.startswith("~/") else repo)):
        # Git would take any folder inside a repository for that repository.
        if (path / ".git").exists() or (path / "HEAD").is_file():
            return path.resolve()
    if not hosted:
        raise NotHere(
            f"there is no repository at {folder / repo}. Put it there with git clone, or correct `repo`."
        )
    target = (repos or Path("repos")) / repo
    clone = shlex.join(["git", "clone", "--no-checkout", f"https://github.com/{repo}", str(target)])
    raise NotHere(f"{repo} is not here. {'Run' if repos else 'Pass --repos repos, after'}: {clone}")
