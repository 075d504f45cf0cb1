"""The report of how a judge labelled the claims of one eval case."""

from collections import Counter

from demur.cases.report import Report
from demur.features.evals.judge.protocol.run import Judgement, Submitted
from demur.reports.blocks import Block, Code, Paragraph, Section, Span, Text, View, literal, section


def report(judgement: Judgement, _view: View) -> Report:
    counts = Counter(label.replace("_", " ") for label in judgement.labels.values())
    found = ", ".join(f"{count} {label}" for label, count in sorted(counts.items()))
    nothing = "no claim has a label" if judgement.claims else "there was no claim to judge"
    advice = [Paragraph(f"The labels are model-labelled, by seat {judgement.seat}.")] if found else []
    claims = [_claim(number, claim, judgement) for number, claim in enumerate(judgement.claims, 1)]
    body = [*section("Known bug", [Paragraph(judgement.bug)]), *section("Claims", claims)]
    return Report(found or nothing, advice, body)


def _claim(number: int, claim: Submitted, judgement: Judgement) -> Block:
    label = judgement.labels.get(claim.key, "no label")
    where = f"{claim.place.file}:{claim.place.line or 1}" if claim.place else "quote absent"
    tag = Span(label.replace("_", " "), "good" if label == "same_fault" else "quiet")
    title: Text = [literal(f"C{number}"), " ", tag, " ", literal(where), f" {claim.title}".rstrip()]
    blocks: list[Block] = [Code(claim.quote), Paragraph(claim.reason)]
    if reason := judgement.reasons.get(claim.key):
        blocks.append(Paragraph([Span("Judge: ", "strong"), reason]))
    return Section(title, blocks)
