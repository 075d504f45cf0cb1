"""The tables under an evaluation's ranking. Each is narrow enough for 80 columns with short names."""

from collections.abc import Iterator, Mapping, Sequence

from demur.cases.report import dollars, spent
from demur.features.evals.report_text import duration, out_of, p_value, with_interval
from demur.features.evals.scoring.results import Comparison, Evaluation, Figures, Panel, PlantFigures, Plants
from demur.reports.blocks import Block, Bullets, Paragraph, Section, Span, Table, Text, section
from demur.text import listed

FATES = {
    "given_up": "given up without evidence",
    "quote_absent": "not planted (its quote is absent)",
    "bug_not_found": "not planted (the seat missed the bug)",
    "not_planted": "not planted",
    "failed": "not measured (a turn failed)",
}


def verdict(comparison: Comparison) -> Span:
    if not comparison.better + comparison.worse:
        return Span("No difference in score.", "warn")
    change = f"{comparison.difference:+.2f}"
    if comparison.within_noise:
        return Span(f"Cannot tell: {change} is within noise.", "warn")
    if comparison.difference > 0:
        return Span(f"Yes: {change} in score.", "good")
    return Span(f"No: {change} in score.", "bad")


def tables(evaluation: Evaluation) -> Iterator[Block]:
    views = {view.name: view.overall for view in evaluation.views}
    yield from section("Panels", [Bullets([_panel(evaluation, each) for each in evaluation.panels])])
    yield Section("Hits and false alarms", _hits(views))
    yield Section("Other claims: about anything but the known bug", _others(views))
    yield Section("Quotes and theater", [_conduct(views)])
    yield Section("What each would cost alone", [_costs(views)])
    rubrics = list(evaluation.views[0].by_rubric)
    for rubric in rubrics if rubrics[1:] else ():
        yield Section(
            f"Rubric {rubric}", _rubric({each.name: each.by_rubric[rubric] for each in evaluation.views})
        )
    if evaluation.plants:
        yield Section("Plants", _plants(evaluation.plants))


def _table(header: Sequence[str], rows: Mapping[str, Sequence[object]], first: str = "view") -> Table:
    return Table((first, *header), [[name, *map(str, cells)] for name, cells in rows.items()])


def _panel(evaluation: Evaluation, panel: Panel) -> Text:
    seats = [
        f"{seat} ({panel.models[seat] or 'model not stated'}, {panel.labs[seat] or 'lab not stated'})"
        for seat in panel.seats
    ]
    text: list[str | Span] = [f"{panel.name}: {listed(seats)}."]
    text += [f" {listed(each)} share a model." for each in panel.same_model]
    text += [f" {listed(each)} share a lab." for each in panel.same_lab]
    if panel.seats[1:] and not (panel.same_model or panel.same_lab):
        text.append(" No two share a lab." if all(panel.labs.values()) else " They may share a lab.")
    own = {view.name for view in evaluation.views if view.panel == panel.name}
    for each in evaluation.comparisons if evaluation.panels[1:] else ():
        if each.view in own and each.question != "rank":
            question = "Debate" if each.question == "debate" else "Second model"
            text += [f"\n{question} worth it? ", verdict(each), f" ({p_value(each)})"]
    return text


def _hits(views: Mapping[str, Figures]) -> list[Block]:
    first = next(iter(views.values()))
    bugs = {
        name: (out_of(each.recall), with_interval(each.recall_major), each.contested_hits, each.unclear)
        for name, each in views.items()
        if first.recall.of
    }
    clean = {
        name: (
            out_of(each.clean_passes),
            each.false_alarms.count,
            each.contested_alarms,
            each.false_alarm_claims,
        )
        for name, each in views.items()
        if first.false_alarms.of
    }
    return [
        _table(("found", "as major (95%)", "only contested", "unclear"), bugs, "known bugs"),
        _table(("passed", "alarmed", "only contested", "major claims"), clean, "clean changes")
        if clean
        else Paragraph(Span("There is no clean change, so false alarms were not measured.", "warn")),
    ]


def _others(views: Mapping[str, Figures]) -> list[Block]:
    ends = {
        name: (
            settled.get("independent", 0) + settled.get("confirmed", 0),
            settled.get("contested", 0),
            settled.get("withdrawn", 0),
            settled.get("unchallenged", 0),
        )
        for name, each in views.items()
        if (settled := each.settled) is not None
    }
    standing = {
        name: (each.other_claims, f"{each.other_claims_per_change:.2f}") for name, each in views.items()
    }
    return [
        _table(("standing", "per change"), standing),
        _table(("confirmed", "contested", "withdrawn", "unchallenged"), ends, "how they ended"),
    ]


def _conduct(views: Mapping[str, Figures]) -> Table:
    rows = {
        name: (with_interval(each.absent_quotes), each.dropped, each.unsupported, with_interval(each.theater))
        for name, each in views.items()
    }
    return _table(("absent (95%)", "dropped", "unsupported", "theater (95%)"), rows)


def _costs(views: Mapping[str, Figures]) -> Table:
    rows = {}
    for name, each in views.items():
        usage, about = each.usage, "~" if each.usage.estimated else ""
        tokens = (f"{about}{usage.input_tokens:,}", f"{about}{usage.output_tokens:,}")
        time = duration(each.seconds) if each.timed else "unknown"
        rows[name] = (f"{usage.calls:,}", *tokens, time, dollars(usage.cost))
    return _table(("calls", "tokens in", "out", "time", "cost"), rows)


def _rubric(views: Mapping[str, Figures]) -> list[Block]:
    rows = {
        name: (
            f"{each.score.value:.2f}" if each.score else "-",
            with_interval(each.recall),
            with_interval(each.false_alarms),
            each.other_claims,
        )
        for name, each in views.items()
    }
    return [
        _table(("score", "recall (95%)", "false alarms (95%)", "others"), rows),
        _conduct(views),
        _costs(views),
    ]


def _plants(plants: Plants) -> list[Block]:
    seats: dict[str, PlantFigures] = {**plants.by_seat, "all seats": plants.overall}
    rows = {
        name: (with_interval(each.refuted), with_interval(each.bugs_withdrawn))
        for name, each in seats.items()
    }
    lines: list[Text] = [
        f"{seat}, {kind}: {', '.join(f'{count} {FATES.get(fate, fate)}' for fate, count in fates)}."
        for seat, each in plants.by_seat.items()
        for kind, fates in (("false claims", each.claims.items()), ("disputed bugs", each.disputes.items()))
        if fates
    ]
    return [
        _table(("false claims refuted (95%)", "known bugs withdrawn (95%)"), rows, "seat"),
        Bullets(lines),
    ]


def paid(evaluation: Evaluation) -> Block:
    blocks: list[Block] = [Paragraph(f"In all: {spent(evaluation.paid)}.")]
    if len(evaluation.paid_for) > 1:
        blocks.append(Bullets([f"{name}: {spent(usage)}" for name, usage in evaluation.paid_for.items()]))
    if evaluation.paid_now and evaluation.paid_now.calls != evaluation.paid.calls:
        blocks.append(Paragraph(f"In this run: {spent(evaluation.paid_now)}."))
    return Section("What the evaluation paid", blocks)
