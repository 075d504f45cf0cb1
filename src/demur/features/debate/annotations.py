"""A debate as annotations, for SARIF and GitHub Actions."""

from collections.abc import Iterator

from demur.features.debate.protocol.outcome import Debate
from demur.reports.annotations import Annotation, Location, Rule, locate, with_fingerprints

RULES = {
    "debate/answer": Rule("The debate's answer", "Read it together with the dissent and the unmet demands."),
    "debate/dissent": Rule("A disagreement stands", "Read both sides and decide."),
    "debate/unmet-demand": Rule(
        "Evidence was asked for and not given", "Find it before you rely on the answer."
    ),
}


def annotate(debate: Debate) -> list[Annotation]:
    """The disagreements that stand, the demands for evidence that were not met, and the answer."""
    return with_fingerprints(_dissent(debate))


def _dissent(debate: Debate) -> Iterator[Annotation]:
    turns = {turn.number: turn for turn in debate.turns}
    for dissent in debate.dissent:
        title = f"{dissent.seat} still disagrees with {dissent.against}."
        sides = [turns[number] for number in (dissent.target, dissent.turn) if number in turns]
        body = "\n".join(f"{turn.seat}, turn {turn.number}: {turn.text}" for turn in sides) or dissent.text
        place = next((turn.place for turn in reversed(sides) if turn.place), None)
        yield Annotation(
            "debate/dissent", "warning", title, body, locate(place) if place else Location(), dissent.text
        )
    for demand in debate.unmet_demands:
        title = f"{demand.seat} asked for evidence that never came: {demand.text}"
        yield Annotation("debate/unmet-demand", "warning", title, "", Location(), demand.text, demand.id)
    if debate.answer:
        change = f"What would change it: {debate.what_would_change_it}" if debate.what_would_change_it else ""
        yield Annotation("debate/answer", "note", debate.answer, change, Location(), debate.question)
