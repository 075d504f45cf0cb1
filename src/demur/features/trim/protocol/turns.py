"""The three turns, in words. The text that a ruling would put into the patch is never shortened."""

from collections.abc import Sequence

from demur.cases.prompts import fence, listing, paragraphs, prompts
from demur.cases.protocol import ReplyT, SeatInfo, Turn
from demur.cases.sizing import reply_tokens
from demur.features.trim.protocol.brief import Brief
from demur.features.trim.protocol.plan import Plan, fitted, quoted, room, shortened
from demur.features.trim.protocol.proposals import Docket, Motion
from demur.features.trim.protocol.replies import Critique, Proposals, Revision
from demur.features.trim.protocol.sizes import clash, own_lines

_prompt = prompts(__package__)
MOST_ROUNDS = 3
_LENGTHS = (1_000_000, 2000, 600, 200, 80)
"""Tried in turn for reasons, and for text that the files show anyway."""
_ROOM_FOR_A_MESSAGE = 400


def proposals(brief: Brief, planned: Plan) -> Turn[Proposals]:
    task = _prompt("proposals", evidence=_prompt("citing" if planned.messages else "unciting"))
    return _turn("proposals", brief.improver, "improver", planned.for_improver, task, Proposals, {})


def critique(brief: Brief, planned: Plan, docket: Docket) -> Turn[Critique] | None:
    """A proposal that the Critic cannot hold beside its evidence ends unheard. None when no other is left."""
    free = room(brief.critic) - len(planned.for_critic)
    whole = brief.conversation.messages if brief.conversation else ()
    while motions := docket.open:
        cited = [each for each in whole if any(each.number in motion.draft.messages for motion in motions)]
        least = sum(min(len(each.text) + 100, _ROOM_FOR_A_MESSAGE) for each in cited)
        shown = _shown(brief, docket, motions, free - least)
        if len(shown) + least <= free:
            ids = [each.id for each in motions]
            asked = _prompt("critique", round=str(docket.round), rounds=str(MOST_ROUNDS), ids=listing(ids))
            task = paragraphs(*map(quoted, fitted(cited, free - len(shown))), shown, asked)
            key, choices = f"round-{docket.round}/critique", {"proposal": ids}
            return _turn(key, brief.critic, "critic", planned.for_critic, task, Critique, choices)
        longest = max(motions, key=lambda each: len(each.draft.new) + 100 * len(each.draft.messages))
        longest.end("unheard", f"It was too long for seat {brief.critic.name}. Seat a larger Critic.")
    return None


def revision(brief: Brief, planned: Plan, docket: Docket) -> Turn[Revision]:
    ids = [each.id for each in docket.open]
    shown = _shown(brief, docket, docket.standing, room(brief.improver) - len(planned.for_improver))
    asked = _prompt("revision", ids=listing(ids), left=str(MOST_ROUNDS - docket.round))
    task = paragraphs(shown, asked, _prompt("citing" if planned.messages else "unciting"))
    key = f"round-{docket.round}/revision"
    choices = {"proposal": ids, "merges": [each.id for each in docket.standing]}
    return _turn(key, brief.improver, "improver", planned.for_improver, task, Revision, choices)


def _shown(brief: Brief, docket: Docket, motions: Sequence[Motion], characters: int) -> str:
    others = [each for each in docket.standing if each not in motions]
    settled = [f"{each.id} is already accepted: {_summary(brief, each)}." for each in others]
    for most in _LENGTHS:
        text = paragraphs(*(_motion(brief, docket, each, most) for each in motions), *settled)
        if len(text) <= characters:
            break
    return text


def _motion(brief: Brief, docket: Docket, motion: Motion, most: int) -> str:
    draft = motion.draft
    rivals = [each.id for each in docket.standing if each is not motion and clash(each.edits, motion.edits)]
    cites = f"messages {', '.join(map(str, draft.messages))}" if draft.messages else "no message"
    heading = (
        f"{motion.id}{' (accepted)' if motion.ending else ''}: {_summary(brief, motion)}; cites {cites}."
    )
    if rivals:
        heading += f" It changes the same text as {listing(rivals)}, so only one can enter the patch."
    adds = draft.action == "add"
    texts = [
        ("name", draft.name if draft.action == "command" else ""),
        ("inserted after" if adds else "old", shortened((draft.after or "") if adds else draft.old, most)),
        *(("also removes, by a merge", shortened(each, most)) for each in motion.absorbed),
        ("new", "" if draft.action == "remove" else draft.new),
        ("the Improver's reason", shortened(draft.reason, most)),
        *(
            (f"round {each.round}, {each.role}: {each.stance}", shortened(each.reason, most) or "(no reason)")
            for each in motion.positions
        ),
    ]
    return "\n".join([heading, *(fence(f"{motion.id} {label}", text) for label, text in texts if text)])


def _summary(brief: Brief, motion: Motion) -> str:
    lines = own_lines(brief.instructions, motion.edits)
    return f"{motion.draft.action}, {motion.draft.priority} priority, {lines.net:+} lines"


def _turn(
    key: str,
    seat: SeatInfo,
    role: str,
    material: str,
    task: str,
    reply: type[ReplyT],
    choices: dict[str, list[str]],
) -> Turn[ReplyT]:
    return Turn(
        key=key,
        seat=seat.name,
        kind=key.rpartition("/")[2],
        system=_prompt(role),
        material=material,
        task=task,
        reply=reply,
        choices=choices,
        max_output_tokens=reply_tokens(seat),
    )
