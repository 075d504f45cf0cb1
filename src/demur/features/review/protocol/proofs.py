"""Settling claims by running them: each claimant writes tests, and code says what they show.

A seat sees only its own claims. It gets a second turn only for tests that did not start, so it cannot keep
trying until one fails. No claim is lost here, whatever becomes of its test.
"""

from collections.abc import Sequence

from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import SeatInfo
from demur.features.review.protocol import requests
from demur.features.review.protocol import requests as exhibits
from demur.features.review.protocol.claims import OpenClaim
from demur.features.review.protocol.earlier import Finding
from demur.features.review.protocol.outcome import Proof, Rerun
from demur.features.review.protocol.queries import HowTestsRun, RunProof, Trial
from demur.features.review.protocol.replies import ProofReply, Written
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.parts import Part
from demur.subjects.text.subject import Snapshot


async def prove(state: ReviewState, points: Sequence[OpenClaim]) -> None:
    """Gives points their proofs, and the state what the tests of earlier findings now show."""
    floor, brief = state.floor, state.brief
    await floor.together(_rerun(state, finding) for finding in brief.earlier.testable)
    located = [point for point in points if point.place]
    if not located:
        return
    testing = await floor.query("testing", HowTestsRun(snapshot=_snapshot(state), checks=brief.checks))
    await floor.together(
        _attempt(state, part, seat, own, testing.text)
        for part in state.plan.parts
        for seat in brief.panel
        if (own := [point for point in located if (point.part, point.seat) == (part.number, seat.name)])
    )


async def _attempt(
    state: ReviewState, part: Part, seat: SeatInfo, own: list[OpenClaim], testing: str
) -> None:
    async def ask(key: str, points: list[OpenClaim], opening: str | None = None) -> list[OpenClaim]:
        """Those whose tests did not start. Only the first test of each claim that was asked about is run."""

        def task(limit: int | None) -> str:
            claims = paragraphs(*(_shown(point, limit) for point in points))
            told = fence("how this project runs its tests", testing[:limit])
            request = requests.prompt("proof", claims=claims, testing=told)
            return requests.task(state.brief, seat, opening, request)

        text, choices = state.fitted(part, seat, task), {"claim": [point.id for point in points]}
        reply = await state.floor.ask(state.turn(key, "proof", part, seat, text, ProofReply, choices))
        by_id = {each.claim: each for each in reversed(reply.proofs)} if reply else {}
        tried = [point for point in points if point.id in by_id]
        trials = await state.floor.together(
            _run(state, f"{key}/{point.id}", point, by_id[point.id]) for point in tried
        )
        return [point for point, trial in zip(tried, trials, strict=True) if trial.cause == "did_not_start"]

    key = f"part-{part.number}/proof/{seat.name}"
    if unstarted := await ask(key, own):
        await ask(f"{key}/start", unstarted, requests.prompt("restart"))


def _shown(point: OpenClaim, limit: int | None) -> str:
    test = exhibits.show_proof(point.id, point.proof, limit) if point.proof else None
    return paragraphs(exhibits.show_claim(point, limit), test)


async def _run(state: ReviewState, key: str, point: OpenClaim, test: Written) -> Trial:
    query = RunProof(snapshot=_snapshot(state), file=test.file, content=test.content, command=test.command)
    trial = await state.floor.query(key, query)
    point.proof = Proof(
        result=trial.result,
        cause=_cause(trial),
        file=test.file,
        content=test.content,
        command=test.command,
        seat=point.seat,
        base_output=trial.base.output if trial.base else "",
        output=trial.change.output if trial.change else "",
    )
    return trial


async def _rerun(state: ReviewState, finding: Finding) -> None:
    test = finding.proof
    assert test
    query = RunProof(
        snapshot=_snapshot(state), file=test.file, content=test.content, command=test.command, rerun=True
    )
    trial = await state.floor.query(f"rerun/{finding.case}/{finding.id}", query)
    output = trial.change.output if trial.change else ""
    if trial.result == "inconclusive":
        state.reruns[finding] = Rerun(result="inconclusive", cause=_cause(trial), output=output)
        if not finding.mark:
            state.warnings.add(
                f"The test of the earlier finding {finding.id} no longer tells whether it is fixed. "
                f"If it is, run: demur mark {finding.case} {finding.id} fixed"
            )
    else:
        fails = trial.result == "reproduced"
        state.reruns[finding] = Rerun(result="still_there" if fails else "fixed", output=output)


def _cause(trial: Trial) -> str:
    return (trial.detail or trial.cause.replace("_", " ")) if trial.cause else ""


def _snapshot(state: ReviewState) -> Snapshot:
    snapshot = state.brief.subject.snapshot
    assert snapshot, "a review that proves is refused without one"
    return snapshot
