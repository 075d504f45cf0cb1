"""One turn, demand or steer of a debate, in its author's own words.

A concession that was ordered shows nothing of what a seat believes, so only a free one is a changed mind.
"""

from demur.features.debate.protocol.outcome import CHAIR, Demand, Speech, Steer, Suggestion
from demur.reports.blocks import Block, Code, Paragraph, Section, Span, Text
from demur.reports.locations import excerpt, where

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


def turn(speech: Speech) -> Section:
    answered = speech.replies_to or speech.target
    does = f"{_DOES[speech.move]} turn {answered}" if answered else _DOES[speech.move].removesuffix(" on")
    if speech.failed:
        why = Paragraph(speech.failure or "No reply came.")
        return Section([f"[{speech.number}] {speech.seat}: ", Span("failed", "warn")], [why])
    notes = [
        "" if speech.seat == CHAIR else _called(speech),
        f"It restates turn {speech.restates}." if speech.restates else "",
    ]
    blocks: list[Block] = [Paragraph(speech.text), *quoted(speech)]
    if speech.demand and speech.demand != speech.text:
        blocks.append(Paragraph([Span("Demands:", "strong"), f" {speech.demand}"]))
    if speech.concession:
        blocks.append(Paragraph(concession(speech)))
    blocks += [Paragraph(Span(note, "quiet")) for note in notes if note]
    return Section(f"[{speech.number}] {speech.seat} {does}", blocks)


def _called(speech: Speech) -> str:
    if speech.called_by == "chair":
        return "Called by the chair."
    return f"Called by default: {speech.note}." if speech.note else ""


def quoted(speech: Speech) -> list[Block]:
    if speech.evidence == "found" and speech.place:
        return [Paragraph([Span("Quote found at ", "quiet"), *where(speech.place)]), excerpt(speech.place)]
    if speech.quote:
        note = "Quote found:" if speech.evidence == "found" else "Its quote is in no source:"
        return [Paragraph(Span(note, "quiet" if speech.evidence == "found" else "warn")), Code(speech.quote)]
    return [Paragraph(Span("It gave no quote.", "warn"))] if speech.move == "ground" else []


def concession(speech: Speech) -> str:
    who = f"In turn {speech.number}, {speech.seat}"
    if speech.concession == "free":
        return f"{who} changed its mind" + (f" over turn {speech.replies_to}." if speech.replies_to else ".")
    if speech.concession == "refused":
        return f"{who} refused to concede" + (f": {speech.refusal}" if speech.refusal else ".")
    return f"{who} conceded because it was told to, which settles nothing."


def demand(asked: Demand) -> Text:
    of = f" of {asked.of}" if asked.of else ""
    about = f", for turn {asked.target}" if asked.target else ""
    met = f" Met by {asked.met_by}{f' in turn {asked.met_in}' if asked.met_in else ''}." if asked.met else ""
    lead = f"{asked.id} {asked.seat} asked{of} in turn {asked.turn}{about}:"
    return [Span(lead, "strong"), f" {asked.text}", Span(met, "quiet")]


def suggested(suggestion: Suggestion) -> str:
    who = "The referee suggests" if suggestion.by == "referee" else "Code suggests"
    target = f" turn {suggestion.target}" if suggestion.target else ""
    step = (
        "end the debate"
        if suggestion.move == "end"
        else f"{suggestion.speaker}, to {suggestion.move}{target}"
    )
    return f"{who}: {step}" + (f" ({suggestion.note})." if suggestion.note else ".")


def steer(act: Steer) -> str:
    given = (act.speaker, act.move, act.target and f"turn {act.target}", act.name)
    details = ", ".join(str(each) for each in given if each)
    return "".join(
        (
            f"After turn {act.after}: {act.action}",
            f" ({details})" if details else "",
            f", meeting {act.meets}" if act.meets else "",
            f": {act.text}" if act.text else ".",
            f" Not used: {act.refused}" if act.refused else "",
        )
    )
