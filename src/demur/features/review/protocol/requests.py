"""The words that frame a review. No seat is shown another's name, or the subject's title."""

from demur.cases.prompts import paragraphs, prompts
from demur.cases.protocol import SeatInfo
from demur.features.review.protocol.brief import Brief

prompt = prompts(__package__)


def system(brief: Brief) -> str:
    focus = brief.focus and f"The user adds this concern: {brief.focus}"
    return paragraphs(prompt("system"), "The rubric:", brief.rubric.text, focus)


def task(brief: Brief, seat: SeatInfo, *texts: str | None) -> str:
    return paragraphs(prompt("explores") if seat.explores and brief.subject.snapshot else None, *texts)


def sealed_task(brief: Brief, seat: SeatInfo) -> str:
    """Roles go to the last seats, and never to the first, so that one reading is always plain."""
    roles = dict(zip(reversed(brief.panel[1:]), brief.rubric.roles, strict=False))
    role = roles.get(seat)
    played = f"Your role: {role.name}. {role.text}" if role else None
    return task(brief, seat, played, prompt("review"), prompt("names") if brief.looks_up else None)
