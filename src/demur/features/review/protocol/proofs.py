"""Settling claims by running them: each claimant writes tests, and code says what they show.

A seat sees only its own claims. It gets a second turn only for tests that did not start, so it cannot keep
trying until one fails. No claim is lost here, whatever becomes of its test.
"""

from collections.abc import Sequence

from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import SeatInfo, Turn
from demur.cases.sizing import ask_to_fit
from demur.features.review.protocol import requests
from demur.features.review.protocol.claims import OpenClaim
from demur.features.review.protocol.excerpts import AROUND, Excerpts
from demur.features.review.protocol.outcome import Claim, Proof, Rerun
from demur.features.review.protocol.plan import smaller_materials
from demur.features.review.protocol.queries import HowTestsRun, RunProof, Trial
from demur.features.review.protocol.replies import ProofReply, Written
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.parts import Part
from demur.subjects.text.subject import Snapshot


async def prove_claims(state: ReviewState, claims: Sequence[OpenClaim]) -> None:
    """Have each author write tests for its located claims, run them, and give each claim its result."""
    floor, brief = state.floor, state.brief
    located = [claim for claim in claims if claim.place]
    if not located:
        return
    testing = await floor.query("testing", HowTestsRun(snapshot=_snapshot(state), checks=brief.checks))
    await floor.together(
        _attempt(state, part, seat, own, testing.text)
        for part in state.plan.parts
        for seat in brief.panel
        if (own := [claim for claim in located if (claim.part, claim.seat) == (part.number, seat.name)])
    )


def _material(state: ReviewState, part: Part, seat: SeatInfo, claims: Sequence[OpenClaim]) -> str:
    """The part. With less room, its pieces that hold the claims, and at the least the lines around them."""
    if seat in state.brief.panel:
        return state.material(part)
    pieces = smaller_materials(state.brief, part, state.room(seat, "") // (2 * len(claims)))
    places = [claim.place for claim in claims if claim.place]
    if all(any(piece.holds(place) for piece, _ in pieces) for place in places):
        return paragraphs(*(material for piece, material in pieces if any(map(piece.holds, places))))
    return fence("the lines that the claims are about", Excerpts(state.brief.subject).text(claims, AROUND[1]))


async def _attempt(
    state: ReviewState, part: Part, seat: SeatInfo, own: list[OpenClaim], testing: str
) -> None:
    async def ask(key: str, claims: list[OpenClaim], opening: str | None = None) -> list[OpenClaim]:
        """Those whose tests did not start. Only the first test of each claim that was asked about is run."""

        def build(sized: SeatInfo, some: Sequence[OpenClaim]) -> Turn[ProofReply]:
            def task(limit: int | None) -> str:
                shown = paragraphs(*(_shown(claim, limit) for claim in some))
                told = fence("how this project runs its tests", testing[:limit])
                request = requests.prompt("proof", claims=shown, testing=told)
                return requests.task(state.brief, seat, opening, request)

            material, choices = _material(state, part, sized, some), {"claim": [claim.id for claim in some]}
            text = state.fit(sized, material, task, len(some))
            return state.turn(key, "proof", seat, material, text, ProofReply, choices)

        by_id: dict[str, Written] = {}
        for answer in await ask_to_fit(state.floor, seat, claims, build):
            state.warnings.update(answer.warnings)
            asked, tests = {claim.id for claim in answer.items}, answer.reply.proofs if answer.reply else ()
            by_id |= {test.claim: test for test in reversed(tests) if test.claim in asked}
        tried = [claim for claim in claims if claim.id in by_id]
        trials = await state.floor.together(
            _run(state, f"{key}/{claim.id}", claim, by_id[claim.id]) for claim in tried
        )
        return [claim for claim, trial in zip(tried, trials, strict=True) if trial.cause == "did_not_start"]

    key = f"part-{part.number}/proof/{seat.name}"
    if unstarted := await ask(key, own):
        await ask(f"{key}/start", unstarted, requests.prompt("restart"))


def _shown(claim: OpenClaim, limit: int | None) -> str:
    test = requests.show_proof(claim.id, claim.proof, limit) if claim.proof else None
    return paragraphs(requests.show_claim(claim, limit), test)


async def _run(state: ReviewState, key: str, claim: OpenClaim, test: Written) -> Trial:
    query = RunProof(snapshot=_snapshot(state), file=test.file, content=test.content, command=test.command)
    trial = await state.floor.query(key, query)
    claim.proof = Proof(
        result=trial.result,
        cause=_cause(trial),
        file=test.file,
        content=test.content,
        command=test.command,
        seat=claim.seat,
        base_output=trial.base.output if trial.base else "",
        output=trial.change.output if trial.change else "",
    )
    return trial


async def rerun_tests(state: ReviewState) -> None:
    """Run the test of each open finding that has one and is due for a recheck."""
    findings = [finding.claim for finding in state.brief.earlier.open if finding.due]
    await state.floor.together(
        _rerun(state, finding, finding.proof) for finding in findings if finding.proof and finding.reproduced
    )


async def _rerun(state: ReviewState, finding: Claim, test: Proof) -> None:
    query = RunProof(
        snapshot=_snapshot(state), file=test.file, content=test.content, command=test.command, rerun=True
    )
    trial = await state.floor.query(f"rerun/{finding.id}", query)
    output = trial.change.output if trial.change else ""
    if trial.result == "inconclusive":
        state.reruns[finding.id] = Rerun(result="inconclusive", cause=_cause(trial), output=output)
    else:
        fails = trial.result == "reproduced"
        state.reruns[finding.id] = Rerun(result="still_there" if fails else "fixed", output=output)


def _cause(trial: Trial) -> str:
    return (trial.detail or trial.cause.replace("_", " ")) if trial.cause else ""


def _snapshot(state: ReviewState) -> Snapshot:
    snapshot = state.brief.subject.snapshot
    assert snapshot, "a review that proves is refused without one"
    return snapshot
