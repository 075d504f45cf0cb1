"""The text of a counter-read's requests, and how the work is divided to fit a seat.

What code found goes outside the fences, where no seat can write.
"""

from collections.abc import Sequence

from demur.cases.prompts import fence, paragraphs, prompts
from demur.cases.protocol import SeatInfo
from demur.cases.sizing import LEAST_PART, Divided, capacity, cut, describe_checks, divide, exhibit
from demur.errors import DemurError
from demur.features.counter_read.protocol.models import Brief
from demur.features.counter_read.protocol.outcome import Checked, Idleness, Objection
from demur.features.counter_read.protocol.queries import Mentions, NamedFiles
from demur.subjects.text.parts import Part
from demur.subjects.text.subject import Subject

prompt = prompts(__package__)
WHY: dict[Idleness, str] = {
    "no_point": "it names no point",
    "quote_absent": "its quote is not in the work",
    "no_consequence": "it does not say what would change about the outcome",
    "about_a_check": "it is about how the work was verified, not about the work",
}
LONGEST_AIM = 600


def aim(brief: Brief) -> str:
    """What the project wants besides being right."""
    lines = {"goal": brief.goal, "streak": brief.streak}
    said = "\n".join(f"{name}: {cut(text, LONGEST_AIM)}" for name, text in lines.items() if text)
    weigh = "Weigh an objection against what the project is after. Another round of work has a cost too."
    return said and paragraphs(weigh, fence("the project's outside goal", said))


def account(brief: Brief, room: int) -> str | None:
    return brief.account and fence("the builder's account, which is not the work", cut(brief.account, room))


def facts(checks: Sequence[Checked], mentions: Mentions, room: int) -> str:
    ran = describe_checks(
        checks, room // 2, lambda check: ", before the work was revised" * check.before_revision
    )
    said = [ran or "No check was run."]
    rows = [mention.describe() for mention in mentions.mentions]
    if mentions.left_out:
        rows.append(f"and {mentions.left_out} more, not listed")
    if rows:
        said.append("Code looked up what the account names, when the case opened:")
        said.append(fence("look-ups", cut("\n".join(rows), room // 2)))
    return paragraphs(*said)


def named_files(named: NamedFiles, room: int) -> str:
    if not named.mentions:
        return ""
    rows = "\n".join(mention.describe() for mention in named.mentions)
    fits = sum(len(document.text) for document in named.documents) <= room
    longest = None if fits else room // len(named.documents)
    return paragraphs(
        "Code looked up the files that the work names. One that is missing may be one that it plans to add. "
        "These files are not the work, so quote the work in an objection.",
        fence("look-ups", cut(rows, room // 8)),
        *(
            fence(f"the project's file {document.path}", cut(document.text, longest))
            for document in named.documents
        ),
    )


def exchange(objections: Sequence[Objection], room: int) -> str:
    """The objections that were sent, and the builder's answers."""
    each_text = room // (4 * max(1, len(objections)))
    said = []
    for objection in objections:
        where = objection.place.file + ("" if objection.place.line is None else f":{objection.place.line}")
        label = f"objection {objection.id}; quote found at {where}"
        said.append(
            exhibit(
                label, each_text, point=objection.point, quote=objection.quote, if_right=objection.if_right
            )
        )
        if objection.action:
            said.append(
                exhibit(
                    f"the builder {objection.action}ed {objection.id}",
                    each_text,
                    reason=objection.reason or "",
                )
            )
    return paragraphs(*said)


_FRAMING = 3500
"""Characters of instructions, fences and headings."""


def share(seat: SeatInfo) -> int:
    """The characters that each of the account, facts, named files, exchange and idle objection may take."""
    return max(1, min(_free(seat) // 8, 40_000))


def plan(subject: Subject, seat: SeatInfo) -> Divided:
    """Raises `DemurError` when the seat cannot read the work."""
    outline_room = min(share(seat) // 2, 6000)
    room = _free(seat) - (5 if subject.documents else 4) * share(seat) - outline_room
    if room < LEAST_PART:
        raise DemurError(
            f"seat {seat.name} holds {seat.context_tokens:,} tokens, which leaves no room for the work. "
            "Raise its context_tokens, or use a larger model."
        )
    advice = "Name fewer files, or use a model with larger context_tokens."
    return divide(subject, seat, room, outline_room, called="the work", advice=advice)


def note_on(part: Part, planned: Divided) -> str | None:
    count = len(planned.parts)
    return prompt("split", number=str(part.number), parts=str(count)) if count > 1 else None


def _free(seat: SeatInfo) -> int:
    return capacity(seat) - _FRAMING
