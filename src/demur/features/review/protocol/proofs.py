"""Settling claims by running them: each claimant writes tests, and code says what they show.

A seat sees only its own claims. It gets a second turn only for tests that did not start, so it cannot keep
trying until one fails. No claim is lost here, whatever becomes of its test.
"""

from collections.abc import Sequence

from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import SeatInfo
from demur.features.review.protocol import exhibits, requests
from demur.features.review.protocol.claims import Point
from demur.features.review.protocol.earlier import Finding
from demur.features.review.protocol.outcome import Proof, Rerun
from demur.features.review.protocol.proof_queries import HowTestsRun, RunProof, Trial
from demur.features.review.protocol.replies import ProofReply, Written
from demur.features.review.protocol.state import Hearing
from demur.subjects.text.parts import Part
from demur.subjects.text.subject import Snapshot


async def prove(hearing: Hearing, points: Sequence[Point]) -> None:
    """Gives points their proofs, and the hearing what the tests of earlier findings now show."""
    floor, brief = hearing.floor, hearing.brief
    await floor.together(_rerun(hearing, finding) for finding in brief.earlier.testable)
    located = [point for point in points if point.place]
    if not located:
        return
    testing = await floor.find_out("testing", HowTestsRun(snapshot=_snapshot(hearing), checks=brief.checks))
    await floor.together(
        _attempt(hearing, part, seat, own, testing.text)
        for part in hearing.plan.parts
        for seat in brief.panel
        if (own := [point for point in located if (point.part, point.seat) == (part.number, seat.name)])
    )


async def _attempt(hearing: Hearing, part: Part, seat: SeatInfo, own: list[Point], testing: str) -> None:
    async def ask(key: str, points: list[Point], opening: str | None = None) -> list[Point]:
        """Those whose tests did not start. Only the first test of each claim that was asked about is run."""

        def task(limit: int | None) -> str:
            claims = paragraphs(*(_shown(point, limit) for point in points))
            told = fence("how this project runs its tests", testing[:limit])
            request = requests.prompt("proof", claims=claims, testing=told)
            return requests.task(hearing.brief, seat, opening, request)

        text, choices = hearing.fitted(part, seat, task), {"claim": [point.id for point in points]}
        reply = await hearing.floor.ask(hearing.turn(key, "proof", part, seat, text, ProofReply, choices))
        by_id = {each.claim: each for each in reversed(reply.proofs)} if reply else {}
        tried = [point for point in points if point.id in by_id]
        trials = await hearing.floor.together(
            _run(hearing, f"{key}/{point.id}", point, by_id[point.id]) for point in tried
        )
        return [point for point, trial in zip(tried, trials, strict=True) if trial.cause == "did_not_start"]

    key = f"part-{part.number}/proof/{seat.name}"
    if unstarted := await ask(key, own):
        await ask(f"{key}/start", unstarted, requests.prompt("restart"))


def _shown(point: Point, limit: int | None) -> str:
    test = exhibits.of_proof(point.id, point.proof, limit) if point.proof else None
    return paragraphs(exhibits.of_point(point, limit), test)


async def _run(hearing: Hearing, key: str, point: Point, test: Written) -> Trial:
    inquiry = RunProof(
        snapshot=_snapshot(hearing), file=test.file, content=test.content, command=test.command
    )
    trial = await hearing.floor.find_out(key, inquiry)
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


async def _rerun(hearing: Hearing, finding: Finding) -> None:
    test = finding.proof
    assert test
    inquiry = RunProof(
        snapshot=_snapshot(hearing), file=test.file, content=test.content, command=test.command, rerun=True
    )
    trial = await hearing.floor.find_out(f"rerun/{finding.case}/{finding.id}", inquiry)
    output = trial.change.output if trial.change else ""
    if trial.result == "inconclusive":
        hearing.reruns[finding] = Rerun(result="inconclusive", cause=_cause(trial), output=output)
        if not finding.mark:
            hearing.warnings.add(
                f"The test of the earlier finding {finding.id} no longer tells whether it is fixed. "
                f"If it is, run: demur mark {finding.case} {finding.id} fixed"
            )
    else:
        fails = trial.result == "reproduced"
        hearing.reruns[finding] = Rerun(result="still_there" if fails else "fixed", output=output)


def _cause(trial: Trial) -> str:
    return (trial.detail or trial.cause.replace("_", " ")) if trial.cause else ""


def _snapshot(hearing: Hearing) -> Snapshot:
    snapshot = hearing.brief.subject.snapshot
    assert snapshot, "a review that proves is refused without one"
    return snapshot
