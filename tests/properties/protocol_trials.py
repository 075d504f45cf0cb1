"""One case of any protocol, on the real floor, record and repository, and all that could be seen of it.

Only the seats are made up. They keep their own log, so that no invariant rests on the record's word.
"""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from unittest.mock import patch

import demur
from demur.cases.api import answer_async, transcript
from demur.cases.panel import CaseSettings
from demur.cases.project import Project
from demur.cases.protocol import find_protocol
from demur.cases.runner import Case, Runner
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.review.prove import run
from demur.seats.seat import IT_SAID, Answer, Price, Seat, SeatError, SeatSettings
from demur.subjects.repo.checks import CheckSettings
from demur.subjects.repo.lookup import Browser
from demur.subjects.text.parts import estimate_tokens

from .protocol_replies import FAILURES, Speaker, Temper

MOST_TURNS = 500
"""Far over any protocol's cap, so that a case without one fails the test and does not hang it."""
CHECKS = {"passed": 0, "failed": 1, "could_not_run": 127}
"""Each check is named for the result that its exit code must give."""


@dataclass(frozen=True)
class Sitter:
    temper: Temper
    kind: str = "api"
    """`api`, `command` (it reads the disk), `external` (it answers later), `hung` or `explorer`."""


@dataclass
class Heard:
    """One turn, as its seat knows it."""

    turn: str
    seat: str
    kind: str
    sent: str
    mood: str
    text: str | None = None
    """None when it failed."""
    cost: float = 0.0
    on_disk: str = ""
    """What a seat that reads the disk could find in the store as it answered."""
    shown_before: int = 0
    """How much of `Trial.shown` had been shown when it answered."""
    requests: int = 1
    """A seat that explores makes several. `sent` and `cost` are of them all."""


@dataclass
class Trial:
    project: object
    protocol: str
    sitters: dict[str, Sitter]
    checks: tuple[str, ...] = ()
    max_cost: float | None = None
    heard: list[Heard] = field(default_factory=list)
    shown: list[object] = field(default_factory=list)
    """Each progress line, outcome and transcript, in order."""
    versions: list[bytes] = field(default_factory=list)
    """The record's file, each time that a seat was asked."""

    def hold(self, brief_for):
        """Run the case to its end. `brief_for` is given a function from a seat's name to its `SeatInfo`."""
        self.folder = self.project.new_folder()
        self.store = Store(self.folder / "store")
        self.where = {"store": self.store.root, "cwd": self.folder}
        counted = patch.object(run, "run_sandboxed", wraps=run.run_sandboxed)
        # What a power cut leaves is tested with the record. Here, waiting for the disk is half of the time.
        with patch("demur.cases.runner.build_seat", self._seat), patch("os.fsync"), counted as sandbox:
            self.outcome = asyncio.run(self._hold(brief_for))
        self.sandbox_runs = sandbox.call_count
        self.entries = self.store.read(self.case)
        self.versions.append(self.record.read_bytes())
        return self

    def _seat(self, name, settings, key_names):
        kind = Explorer if self.sitters[name].kind == "explorer" else MadeUpSeat
        return kind(name, settings, self)

    async def _hold(self, brief_for):
        price, tokens = Price(input=1, output=5), self.project.context_tokens
        seats = {
            name: SeatSettings(model=f"made-up:{name}", lab=name, price=price, context_tokens=tokens)
            for name in self.sitters
        }
        script = f"echo $0 >> '{self.folder}/checks'; echo spoilt > pay.py; echo > litter; exit $1"
        checks = {x: CheckSettings(command=("sh", "-c", script, x, str(CHECKS[x]))) for x in self.checks}
        async with Runner(Project(**self.where)) as runner:
            panel = runner.build_panel(CaseSettings(seats, checks, self.max_cost))
            self.brief = brief_for(panel.info)
            case = Case(find_protocol(self.protocol), self.brief, "A case", panel)
            outcome = await runner.run(case, progress=self._told)
        refusals = Counter()
        while outcome.waiting:
            self.shown.append(outcome)
            self.look()
            pending = outcome.waiting[-1]
            speaker = Speaker(self.sitters[pending.seat].temper, pending.turn, refusals[pending.turn])
            heard = self.asked(pending, speaker.mood)
            self.answers(heard, speaker.text(pending.reply_schema))
            try:
                outcome = await answer_async(
                    self.case, pending.seat, heard.text, turn=pending.turn, progress=self._told, **self.where
                )
            except DemurError as error:
                if "The case still waits" not in str(error):
                    raise
                self.heard.pop()
                refusals[pending.turn] += 1
                assert refusals[pending.turn] < MOST_TURNS
        return outcome

    def _told(self, progress):
        self.case = progress.case
        self.record = self.store.folder(self.case) / "record.jsonl"
        self.shown.append(progress)

    def is_sealed(self, heard):
        if self.protocol == "debate" and heard.kind == "speech":
            return int(heard.turn.partition("/")[0].removeprefix("turn-")) <= len(self.brief.panel)
        if self.protocol == "fix":
            return heard.kind != "fix" and heard.turn.startswith("pass-1/")
        return heard.kind == "review"

    def look(self):
        """As a user does from another terminal, for as long as there may be a seal to keep."""
        if all(map(self.is_sealed, self.heard)):
            self.shown += [demur.show(self.case, **self.where), transcript(self.case, **self.where)]

    def asked(self, request, mood):
        assert len(self.heard) < MOST_TURNS, "the case does not end"
        self.versions.append(self.record.read_bytes())
        sent = f"{request.system}\n{request.prompt}"
        self.heard.append(Heard(request.turn, request.seat, request.kind, sent, mood))
        return self.heard[-1]

    def answers(self, heard, text):
        heard.text, heard.shown_before = text, len(self.shown)
        if self.is_sealed(heard) and self.sitters[heard.seat].kind in ("command", "external"):
            files = (path for path in self.record.parent.rglob("*") if path.is_file())
            heard.on_disk = "".join(path.read_text(errors="replace") for path in files)


class MadeUpSeat(Seat):
    def __init__(self, name, settings, trial):
        super().__init__(name, settings)
        self._trial, self._sitter = trial, trial.sitters[name]
        self.answers_later = self._sitter.kind == "external"
        self.reads_disk = self._sitter.kind in ("command", "external")
        if self._sitter.kind == "hung":
            self.timeout = 0.001

    async def ask(self, request):
        trial, speaker = self._trial, Speaker(self._sitter.temper, request.turn)
        heard = trial.asked(request, "timeout" if self._sitter.kind == "hung" else speaker.mood)
        # Every call is as dear as it is allowed to be, and one that times out is billed all the same.
        sent = estimate_tokens(request.system + request.prompt)
        if heard.mood == "timeout" or heard.mood not in FAILURES:
            heard.cost = self.price(sent, request.max_output_tokens)
        if self._sitter.kind == "hung":
            await asyncio.sleep(10)
            raise AssertionError("nothing stopped a seat that never answers")
        # So that the turns of a round finish in any order.
        for _ in range(speaker.random.randrange(8)):
            await asyncio.sleep(0)
        text = speaker.text(request.schema)
        if speaker.mood in FAILURES:
            said = IT_SAID + text if self._sitter.kind == "command" else ""
            heard.shown_before = len(trial.shown)
            raise SeatError(speaker.mood, f"it broke.{said}")
        if request.writing:
            request.writing(text)
        if trial.is_sealed(heard) and speaker.random.random() < 0.3:
            trial.look()
        trial.answers(heard, text)
        tokens = {"input_tokens": sent, "output_tokens": request.max_output_tokens}
        return Answer(text=text, cut_off=speaker.mood == "cut_off", **tokens)


class Explorer(MadeUpSeat):
    """The real loop of lookups in the real repository. Only what the model sends back is made up."""

    explores = True

    async def ask(self, request):
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart

        from demur.seats.api.tools import Exploration

        trial, speaker = self._trial, Speaker(self._sitter.temper, request.turn)
        heard = trial.asked(request, speaker.mood)
        heard.requests, written = 0, [0]

        async def send(step, conversation):
            heard.requests += 1
            assert heard.requests < MOST_TURNS, "the turn does not end"
            messages = conversation.messages if conversation else ()
            results = [part.content for each in messages[1::2] for part in each.parts]
            sent = "".join([step.system, step.prompt, *results])
            heard.sent += sent
            tokens = {
                "input_tokens": estimate_tokens(sent) + (sum(written) if conversation else 0),
                "output_tokens": speaker.random.choice((20, 20, step.max_output_tokens)),
            }
            written.append(tokens["output_tokens"])
            calls = speaker.tool_calls() if conversation else []
            if trial.is_sealed(heard) and speaker.random.random() < 0.1:
                trial.look()
            heard.shown_before = len(trial.shown)
            if calls or speaker.mood == "timeout" or speaker.mood not in FAILURES:
                heard.cost += self.price(**tokens)
            if not calls and speaker.mood in FAILURES:
                raise SeatError(speaker.mood, "it broke.")
            text = f"{speaker.tag} needs a look." if calls else speaker.text(request.schema)
            if not calls:
                trial.answers(heard, text)
            parts = [TextPart(text), *(ToolCallPart(*each) for each in calls)]
            answer = Answer(text=text, cut_off=speaker.mood == "cut_off", cost=self.price(**tokens), **tokens)
            return ModelResponse(parts), answer

        browser = Browser(request.view.snapshot_dir, request.view.snapshot)
        return await Exploration(self, request, browser, send).answer()
