"""The report of a debate: the answer, and beside it everything that stands against it.

What would change the answer, the standing dissent, the unmet demands and the failed turns never fold, and no
view leaves them out. Only the transcript folds.
"""

import json
import shlex
from collections.abc import Sequence

from demur.cases.report import Report, awaited
from demur.features.debate.protocol.outcome import (
    CHAIR,
    Debate,
    Demand,
    Disagreement,
    Position,
    Speech,
    Steer,
    Suggestion,
)
from demur.reports.blocks import (
    Block,
    Bullets,
    Code,
    Command,
    Paragraph,
    Section,
    Sides,
    Span,
    Text,
    View,
    section,
)
from demur.reports.locations import excerpt, where
from demur.reports.text import one_line
from demur.text import counted, listed

LAST_TURNS = 3
GIST_BYTES, DIGEST_ITEMS = 240, 3

_ENDED = {
    "referee": "The referee ended it",
    "chair": "The chair ended it",
    "decided": "The chair decided it",
    "turns": "It reached its cap on turns",
    "steers": "It reached its cap on steers",
    "stalled": "It ended when nothing moved any more",
    "failed": "It ended because calls failed",
}


def report(debate: Debate, view: View) -> Report:
    chairing = waits_for_chair(debate)
    body = [
        *_answer(debate),
        *section(Span("Unmet demands for evidence", "warn"), _bullets(_unmet(debate))),
        *_dissent(debate),
        *_positions(debate),
        *_settled(debate),
        *_transcript(debate, view),
        *(_steering(debate, view) if chairing else []),
    ]
    return Report(_headline(debate), _advice(debate), body, says_how_to_answer=chairing)


def waits_for_chair(debate: Debate) -> bool:
    return any(pending.kind == "steer" for pending in debate.waiting)


def tally(debate: Debate) -> str:
    """Only counts, so it holds nobody's words."""
    gaps = {"unmet demand": len(debate.unmet_demands), "failed call": len(debate.failures)}
    dissent = counted(len(debate.dissent), "standing objection")
    return listed([dissent, *(counted(number, noun) for noun, number in gaps.items() if number)])


def digest(debate: Debate) -> str:
    """What stands above the fold, at a bounded size, for each page of a report that has several."""
    mark = " (it rests on an unmet demand)" if debate.rests_on_unmet_demand else ""
    groups = {
        f"Answer{mark}": [debate.answer] if debate.answer else [],
        "What would change it": [debate.what_would_change_it] if debate.what_would_change_it else [],
        "Dissent": [f"{dispute.seat}, turn {dispute.turn}: {dispute.text}" for dispute in debate.dissent],
        "Unmet demand": [f"{demand.id}, {demand.seat}: {demand.text}" for demand in debate.unmet_demands],
        "Failed": [_failed(debate)] if debate.failed_turns else [],
    }
    lines = []
    for name, texts in groups.items():
        lines += [f"- {name}: {_gist(text)}" for text in texts[-DIGEST_ITEMS:]]
        if len(texts) > DIGEST_ITEMS:
            lines.append(f"- {name}: and {len(texts) - DIGEST_ITEMS} more.")
    return "\n".join(["In short (the report has each in full):", *lines, "", ""]) if lines else ""


def _gist(text: str) -> str:
    words = one_line(" ".join(text.split()))
    short = words.encode()[:GIST_BYTES].decode(errors="ignore")
    return words if short == words else f"{short.rsplit(' ', 1)[0]} [...]"


def _headline(debate: Debate) -> str:
    if waits_for_chair(debate):
        return f"for the chair, with {tally(debate)}"
    if debate.waiting:
        return awaited(debate)
    given = "the chair's decision" if debate.answered_by == "chair" else "an answer"
    return f"{given if debate.answer else 'no answer'}, with {tally(debate)}"


def _advice(debate: Debate) -> list[Block]:
    spoken = (
        f"{counted(len(debate.turns), 'turn')} among {listed([debater.seat for debater in debate.seats])}"
    )
    sentences = [
        f"{_ENDED[debate.ended]}, after {spoken}." if debate.ended else f"So far, {spoken}.",
        "Nobody chaired it." if debate.auto else "",
        f"It is about {debate.origin}." if debate.origin else "",
        f"Sources: {listed(debate.sources)}." if debate.sources else "There are no sources to quote.",
    ]
    failed = [Paragraph(Span(f"{_failed(debate)}.", "warn"))] if debate.failed_turns else []
    return [Paragraph(" ".join(filter(None, sentences))), *failed]


def _failed(debate: Debate) -> str:
    turns = [f"{turn.number} ({turn.seat})" for turn in debate.turns if turn.failed]
    return f"{'Turns' if turns[1:] else 'Turn'} {listed(turns)} failed"


def _answer(debate: Debate) -> list[Block]:
    if not debate.answer:
        return []
    blocks: list[Block] = []
    if debate.rests_on_unmet_demand:
        ids = listed([demand.id for demand in debate.unmet_demands])
        blocks.append(Paragraph(Span(f"This rests on an unmet demand for evidence: {ids}.", "bad")))
    blocks.append(Paragraph(debate.answer))
    if debate.rests_on:
        turns = f"{'turns' if debate.rests_on[1:] else 'turn'} {listed(list(map(str, debate.rests_on)))}"
        blocks.append(Paragraph(Span(f"It says that it relies on {turns}.", "quiet")))
    title = "The chair's decision" if debate.answered_by == "chair" else f"Answer, by {debate.synthesizer}"
    change = [Paragraph(debate.what_would_change_it)] if debate.what_would_change_it else []
    return [Section(title, blocks), *section("What would change it", change)]


def _dissent(debate: Debate) -> list[Block]:
    return section(
        Span("Standing dissent", "warn"), [_objection(dispute, debate) for dispute in debate.dissent]
    )


def _objection(objection: Disagreement, debate: Debate) -> Section:
    turns = {turn.number: turn for turn in debate.turns}
    blocks: list[Block] = [Paragraph(objection.text)]
    if objection.turn in turns:
        blocks += _quote_blocks(turns[objection.turn])
    first = next(dispute for dispute in debate.dissent if dispute.target == objection.target)
    in_view = any(dispute.turn == objection.target for dispute in debate.dissent)
    if first is objection and not in_view and (target := turns.get(objection.target)):
        blocks.append(Paragraph(Span(f"{target.seat} had said: {_gist(target.text)}", "quiet")))
    return Section(_between(objection), blocks)


def _between(objection: Disagreement) -> str:
    return (
        f"{objection.seat} in turn {objection.turn}, against {objection.against} in turn {objection.target}"
    )


def _unmet(debate: Debate) -> list[Text]:
    return [_describe_demand(demand) for demand in debate.unmet_demands]


def _positions(debate: Debate) -> list[Block]:
    """A position that is printed elsewhere in full is only pointed at."""
    above = {dispute.turn: "under Standing dissent" for dispute in debate.dissent}
    elsewhere = {turn.number: "below" for turn in debate.turns[len(debate.turns) - _shown(debate) :]} | above

    def side(position: Position) -> Section:
        where = elsewhere.get(position.turn)
        words = Span(f"Its words are {where}.", "quiet") if where else position.text
        changed = ", after changing its mind" if position.changed_mind else ""
        return Section(f"{position.seat}, in turn {position.turn}{changed}", [Paragraph(words)])

    if all(position.turn in elsewhere for position in debate.positions):
        return []
    sides = [side(position) for position in debate.positions]
    return section("Positions", [Sides(*sides)] if len(sides) == 2 else sides)


def _settled(debate: Debate) -> list[Block]:
    items: list[Text] = [
        f"{_between(dispute)}: {dispute.status} in turn {dispute.settled_in}."
        for dispute in debate.ledger.disagreements
        if dispute.status != "standing"
    ]
    items += [_describe_concession(turn) for turn in debate.turns if turn.concession]
    items += [_describe_demand(demand) for demand in debate.ledger.demands if demand.met]
    items += [f"Turn {turn.number} restates turn {turn.restates}." for turn in debate.turns if turn.restates]
    blocks = _bullets(items)
    above = {dispute.turn for dispute in debate.dissent}
    for speech in debate.turns[: len(debate.turns) - _shown(debate)]:
        if not speech.failed and speech.number not in above and (quote := _quote_blocks(speech)):
            blocks.append(Section(f"Evidence from {speech.seat} in turn {speech.number}", quote))
    return section("Ledger", blocks)


def _shown(debate: Debate) -> int:
    """How many of the last turns are in view: a chair must see what they are steering."""
    return min(LAST_TURNS, len(debate.turns)) if waits_for_chair(debate) else 0


def _transcript(debate: Debate, view: View) -> list[Block]:
    turns = [_describe_turn(turn) for turn in debate.turns]
    cut = len(turns) - _shown(debate)
    blocks: list[Block] = []
    if turns[:cut]:
        summary = counted(cut, "earlier turn" if turns[cut:] else "turn")
        blocks.append(view.fold(f"{summary}.", turns[:cut]))
    steers = _bullets([_describe_steer(steer) for steer in debate.steers])
    steered = [view.fold(f"{counted(len(debate.steers), 'steer')} by the chair.", steers)] if steers else []
    return section("Transcript", [*steered, *blocks, *turns[cut:]])


def _steering(debate: Debate, view: View) -> list[Block]:
    def command(lead: str, **steer: object) -> Command:
        answer = view.command("answer", debate.case, "--seat", CHAIR, "-")
        return Command(lead, f"printf %s {shlex.quote(json.dumps(steer))} | {answer}")

    blocks: list[Block] = []
    if debate.steers and (refused := debate.steers[-1].refused):
        blocks.append(Paragraph(Span(f"Your last steer was not used: {refused}", "warn")))
    if debate.suggestion:
        blocks.append(Paragraph(Span(_describe_suggestion(debate.suggestion), "strong")))
    blocks.append(command("To take that:", action="accept"))
    if spoken := [turn for turn in debate.turns if turn.seat != CHAIR and not turn.failed]:
        last = spoken[-1]
        busy = next(turn.seat for turn in reversed(debate.turns) if turn.seat != CHAIR)
        others = [debater.seat for debater in debate.seats if debater.seat != busy]
        speaker = next((seat for seat in others if seat != last.seat), others[0])
        target = next((turn for turn in reversed(spoken) if turn.seat != speaker), last)
        moves = "To pick the speaker and the move (counter, steelman, question, concede or ground):"
        blocks += [
            command(moves, action="direct", speaker=speaker, move="counter", target=target.number),
            command("To challenge a turn:", action="challenge", target=last.number, text="YOUR WORDS"),
        ]
    return section(
        "Your steer",
        [
            *blocks,
            command("To interject:", action="interject", text="YOUR WORDS"),
            command("To add a source:", action="source", name="NAME", text="ITS TEXT"),
            command("To end, and have the answer written:", action="end"),
            command("To close with your own decision:", action="decide", text="YOUR DECISION"),
            Command("Or take the chair on screen, in a terminal:", view.command("resume", debate.case)),
        ],
    )


def _bullets(items: Sequence[Text]) -> list[Block]:
    return [Bullets(items)] if items else []


_DOES = {
    "open": "opens",
    "counter": "counters",
    "steelman": "steelmans",
    "question": "questions",
    "concede": "is told to concede",
    "ground": "is asked for evidence on",
    "challenge": "challenges",
    "interject": "interjects",
}


def _describe_turn(speech: Speech) -> Section:
    answered = speech.replies_to or speech.target
    does = f"{_DOES[speech.move]} turn {answered}" if answered else _DOES[speech.move].removesuffix(" on")
    if speech.failed:
        why = Paragraph(speech.failure or "No reply came.")
        return Section([f"[{speech.number}] {speech.seat}: ", Span("failed", "warn")], [why])
    notes = [
        "" if speech.seat == CHAIR else _called(speech),
        f"It restates turn {speech.restates}." if speech.restates else "",
    ]
    blocks: list[Block] = [Paragraph(speech.text), *_quote_blocks(speech)]
    if speech.demand and speech.demand != speech.text:
        blocks.append(Paragraph([Span("Demands:", "strong"), f" {speech.demand}"]))
    if speech.concession:
        blocks.append(Paragraph(_describe_concession(speech)))
    blocks += [Paragraph(Span(note, "quiet")) for note in notes if note]
    return Section(f"[{speech.number}] {speech.seat} {does}", blocks)


def _called(speech: Speech) -> str:
    if speech.called_by == "chair":
        return "Called by the chair."
    return f"Called by default: {speech.note}." if speech.note else ""


def _quote_blocks(speech: Speech) -> list[Block]:
    if speech.evidence == "found" and speech.place:
        return [Paragraph([Span("Quote found at ", "quiet"), *where(speech.place)]), excerpt(speech.place)]
    if speech.quote:
        note = "Quote found:" if speech.evidence == "found" else "Its quote is in no source:"
        return [Paragraph(Span(note, "quiet" if speech.evidence == "found" else "warn")), Code(speech.quote)]
    return [Paragraph(Span("It gave no quote.", "warn"))] if speech.move == "ground" else []


def _describe_concession(speech: Speech) -> str:
    who = f"In turn {speech.number}, {speech.seat}"
    if speech.concession == "free":
        return f"{who} changed its mind" + (f" over turn {speech.replies_to}." if speech.replies_to else ".")
    if speech.concession == "refused":
        return f"{who} refused to concede" + (f": {speech.refusal}" if speech.refusal else ".")
    return f"{who} conceded because it was told to, which settles nothing."


def _describe_demand(asked: Demand) -> Text:
    of = f" of {asked.of}" if asked.of else ""
    about = f", for turn {asked.target}" if asked.target else ""
    when = f" in turn {asked.met_in}" if asked.met_in else ""
    met = f" Met by {asked.met_by}{when}." if asked.met else ""
    lead = f"{asked.id} {asked.seat} asked{of} in turn {asked.turn}{about}:"
    return [Span(lead, "strong"), f" {asked.text}", Span(met, "quiet")]


def _describe_suggestion(suggestion: Suggestion) -> str:
    who = "The referee suggests" if suggestion.by == "referee" else "Code suggests"
    target = f" turn {suggestion.target}" if suggestion.target else ""
    step = (
        "end the debate"
        if suggestion.move == "end"
        else f"{suggestion.speaker}, to {suggestion.move}{target}"
    )
    return f"{who}: {step}" + (f" ({suggestion.note})." if suggestion.note else ".")


def _describe_steer(act: Steer) -> str:
    given = (act.speaker, act.move, act.target and f"turn {act.target}", act.name)
    details = ", ".join(str(detail) for detail in given if detail)
    return "".join(
        (
            f"After turn {act.after}: {act.action}",
            f" ({details})" if details else "",
            f", meeting {act.meets}" if act.meets else "",
            f": {act.text}" if act.text else ".",
            f" Not used: {act.refused}" if act.refused else "",
        )
    )
