"""A post: run the checks, give the seat one turn, and build the entry's body from its reply."""

import re
from collections.abc import Sequence
from functools import partial

from demur.cases.prompts import paragraphs, prompts, too_small_notice
from demur.cases.protocol import Floor, SeatInfo, Turn
from demur.cases.sizing import ask_whole_or_shortened, reply_tokens
from demur.features.channel.post.protocol.models import Brief, LastReply, Post, Reply
from demur.features.channel.post.protocol.requests import check_room, show
from demur.subjects.text.queries import CheckResult, RunCheck

_prompt = prompts(__package__)


async def post(floor: Floor, brief: Brief) -> Post:
    """The seat chooses the words and the type, and nothing else."""
    outcome = Post(
        verdict="incomplete",
        complete=False,
        title=f"{brief.party} in thread {brief.thread}",
        notice=too_small_notice([brief.seat]),
        party=brief.party,
        seat=brief.seat.name,
        thread=brief.thread,
        scope=brief.scope,
        diffed=brief.subject is not None,
    )
    floor.so_far(outcome)
    snapshot = brief.subject.snapshot if brief.subject else None
    checks = [
        await floor.query(f"check/{name}", RunCheck(name=name, snapshot=snapshot))
        for name in (brief.checks if snapshot else ())
    ]
    check_room(brief.seat, brief.instructions)
    unrun = () if snapshot else tuple(f"The check {name} was not run." for name in brief.checks)
    gaps = (*show(brief, brief.seat, checks).gaps, *unrun)
    outcome = outcome.model_copy(update={"checks": tuple(checks), "gaps": gaps})
    floor.so_far(outcome)
    answer = await ask_whole_or_shortened(floor, brief.seat, partial(_turn, brief, checks))
    if (reply := answer.reply) is None:
        return outcome
    gaps = (*show(brief, answer.seat, checks).gaps, *unrun)
    outcome = outcome.model_copy(update={"gaps": gaps, "warnings": answer.warnings})
    results = {check.result for check in checks}
    complete = not outcome.gaps and "could_not_run" not in results
    verdict = "done" if complete else "incomplete"
    if "failed" in results:
        verdict = "fail"
    return outcome.model_copy(update={**reply.model_dump(), "verdict": verdict, "complete": complete})


def _turn(brief: Brief, checks: Sequence[CheckResult], seat: SeatInfo) -> Turn[Reply | LastReply]:
    snapshot = brief.subject.snapshot if brief.subject else None
    return Turn(
        key=f"post/{seat.name}",
        seat=seat.name,
        kind="post",
        system=paragraphs(_prompt("system"), _prompt("explores") if snapshot and seat.explores else ""),
        material=show(brief, seat, checks).text,
        task=_task(brief),
        reply=Reply if brief.places_left > 0 else LastReply,
        max_output_tokens=reply_tokens(brief.seat),
        snapshot=snapshot,
    )


def _task(brief: Brief) -> str:
    names = {"party": brief.party, "other": brief.other, "supervisor": brief.supervisor}
    return paragraphs(
        _prompt("task", **names),
        brief.instructions and f"Your standing instructions:\n\n{brief.instructions}",
        _prompt("types", left=str(brief.places_left)) if brief.places_left > 0 else _prompt("full", **names),
    )


ADDED = "Added by demur, not by the model:"
_IMITATION = re.compile(r"\s*(#+\s*MSG-\d+\s*\||<!--)|[\W_]*added\W+by\W+demur", re.IGNORECASE)


def body_of(post: Post, news: Sequence[str]) -> str:
    """`news` is what has changed in git since the thread spoke of it, a sentence each."""
    said = (post.body or "").replace("\ufeff", "").replace("\0", "\ufffd")
    # The log's readers end a line wherever `splitlines` does.
    words = [f"> {line}" if _IMITATION.match(line) else line for line in said.splitlines()]
    facts = [
        *news,
        *([f"The change in question is {post.scope}."] if post.diffed else [f"No diff: {post.scope}."]),
        *map(_check, post.checks),
        *post.gaps,
        *(["This model is too small to trust."] if post.notice else []),
        f"Written by seat {post.seat}. The record: demur show {post.case}",
    ]
    return paragraphs("\n".join(words), ADDED, "\n".join(f"- {' '.join(fact.split())}" for fact in facts))


def _check(check: CheckResult) -> str:
    return f"Check {check.name} {check.result.replace('_', ' ')} at {check.time}: {check.detail}"
