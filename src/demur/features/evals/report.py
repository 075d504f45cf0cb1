"""The report of an evaluation. Its first screen says whether the second model and the debate are worth it.

A difference is called one only when the paired test says so, and labels from a judge are model-labelled.
"""

from collections.abc import Iterator

from demur.cases.report import dollars
from demur.features.evals import report_lists, report_tables
from demur.features.evals.report_text import out_of, p_value, price, with_interval
from demur.features.evals.scoring.paired import FEWEST
from demur.features.evals.scoring.results import Comparison, Evaluation, Panel, View
from demur.reports.blocks import Block, Code, Paragraph, Section, Span, Table, Text
from demur.reports.intervals import Interval, svg_plot, text_plot
from demur.text import counted, listed

_SHADES = {"alone": 0, "pooled": 1, "debated": 2}
_SCORE = "Score: hits less false alarms, per known bug. A buried hit counts for less."


def evaluation_blocks(evaluation: Evaluation, flags: str = "") -> list[Block]:
    blocks: list[Block] = [Paragraph(Span(notice, "warn")) for notice in evaluation.notices]
    blocks.append(_opening(evaluation))
    if evaluation.views:
        blocks += [*_answers(evaluation), _ranking(evaluation), *report_tables.tables(evaluation)]
    return [*blocks, *report_lists.lists(evaluation, flags), report_tables.paid(evaluation)]


def evaluation_svg(evaluation: Evaluation) -> str:
    """The ranking as a picture."""
    caption = [_SCORE, f"{_basis(evaluation)} {_hits_by(evaluation)}", *_noise(evaluation, brief=True)]
    return svg_plot(_intervals(evaluation), "Score, with its 95% interval", caption)


def _basis(evaluation: Evaluation) -> str:
    kinds = [row.kind for row in evaluation.rows if row.state == "scored"]
    return f"{counted(kinds.count('bug'), 'known bug')} and {counted(kinds.count('clean'), 'clean change')}."


def _hits_by(evaluation: Evaluation) -> str:
    if evaluation.judge is None:
        return "Hits are by location only."
    but = counted(len(evaluation.unjudged), "bug")
    rest = f" For {but} with no description, by location only." if evaluation.unjudged else ""
    return f"Hits are by location and fault, model-labelled by {evaluation.judge}.{rest}"


def _opening(evaluation: Evaluation) -> Block:
    counts = evaluation.counts
    word = {0: Span("DONE:", "good"), 3: Span("INCOMPLETE:", "warn"), 4: Span("WAITING:", "warn")}
    rest = "".join(f", {count} {state}" for state, count in counts.items() if count and state != "scored")
    title = f" {counts['scored']} of {counted(len(evaluation.rows), 'row')} scored{rest}"
    if evaluation.plants and "failed" in (
        *evaluation.plants.overall.claims,
        *evaluation.plants.overall.disputes,
    ):
        title += "; some plants failed"
    about = (
        f"{_basis(evaluation)} {_hits_by(evaluation)}" if evaluation.views else "There are no figures yet."
    )
    return Section([word[evaluation.exit_code], title], [Paragraph(about)])


def _answers(evaluation: Evaluation) -> Iterator[Block]:
    """For the panel that ranks highest. Any others follow the ranking."""
    views = {view.name: view for view in evaluation.views}
    best = next((view.panel for view in evaluation.views if view.panel), None)
    if best is None:
        yield Paragraph("No panel has two seats, so neither a second model nor the debate was measured.")
    panel = next((each for each in evaluation.panels if each.name == best), None)
    for each in evaluation.comparisons:
        view, against = views[each.view], views[each.against]
        if panel is None or each.question == "rank" or view.panel != best:
            continue
        lines: list[Text] = [_contrast(each, view, against)]
        if each.question == "debate":
            title = "Is the debate worth it? "
            lines += _debate(evaluation, view)
        else:
            title = f"Is the second model{' in ' + panel.name if evaluation.panels[1:] else ''} worth it? "
            lines += [Span(text, "warn") for text in _kinship(panel)]
        yield Section([title, report_tables.verdict(each)], list(map(Paragraph, lines)))


def _contrast(comparison: Comparison, view: View, against: View) -> str:
    new, old = view.overall, against.overall
    facts = []
    if new.recall.of:
        facts.append(f"bugs found {old.recall.count} → {new.recall.count} of {new.recall.of}")
    if new.false_alarms.of:
        facts.append(
            f"false alarms {old.false_alarms.count} → {new.false_alarms.count} of {new.false_alarms.of}"
        )
    facts.append(f"other claims {old.other_claims} → {new.other_claims}")
    if new.usage.cost and old.usage.cost:
        facts.append(f"cost {dollars(old.usage.cost)} → {dollars(new.usage.cost)}")
    else:
        facts.append(f"calls {old.usage.calls:,} → {new.usage.calls:,}")
    said = f"From {against.name} to {view.name}: {', '.join(facts)}."
    if not comparison.better + comparison.worse:
        return said
    better = counted(comparison.better, "change")
    test = f"Better on {better}, worse on {comparison.worse} ({p_value(comparison)})"
    if comparison.better + comparison.worse < FEWEST:
        test += f"; it takes {FEWEST} to tell"
    return f"{said} {test}."


def _debate(evaluation: Evaluation, view: View) -> Iterator[Text]:
    settled = view.overall.settled or {}
    if settled:
        agreed = settled.get("independent", 0) + settled.get("confirmed", 0)
        ends = ", ".join(f"{settled.get(end, 0)} {end}" for end in ("contested", "withdrawn", "unchallenged"))
        yield f"Other claims: {agreed} confirmed, {ends}."
    if view.lost:
        yield Span(f"It lost {counted(len(view.lost), 'known bug')} that a sealed seat had found.", "bad")
    if evaluation.plants:
        plants = evaluation.plants.overall
        refuted, withdrawn = out_of(plants.refuted), out_of(plants.bugs_withdrawn)
        bare = plants.disputes.get("given_up")
        more = f", and {bare} given up without evidence" if bare else ""
        yield f"Plants: false claims refuted {refuted}, known bugs withdrawn {withdrawn}{more}."


def _kinship(panel: Panel) -> Iterator[str]:
    for seats in panel.same_model:
        yield f"Seats {listed(seats)} are the same model, so this measures a second reading."
    for seats in panel.same_lab:
        if seats not in panel.same_model:
            yield f"Seats {listed(seats)} are from the same lab."


def _intervals(evaluation: Evaluation) -> list[Interval]:
    rows = []
    for view in evaluation.views:
        figures = view.overall
        if figures.score:
            alarms = f", {out_of(figures.false_alarms)} false alarms" if figures.false_alarms.of else ""
            note = f"{out_of(figures.recall)} found{alarms}, {price(figures.usage)}"
            score = figures.score
            rows.append(Interval(view.name, score.value, score.low, score.high, _SHADES[view.stage], note))
    return rows


def _noise(evaluation: Evaluation, *, brief: bool = False) -> Iterator[str]:
    behind = [each for each in evaluation.comparisons if each.question == "rank"]
    close = [each.view for each in behind if each.within_noise]
    if not behind:
        return
    if not close:
        yield "The first is ahead of every other by more than noise (paired test)."
    elif len(close) == len(behind):
        yield "Every difference from the first is within noise (paired test)."
    elif brief:
        yield f"{len(close)} of the other {len(behind)} are within noise of the first (paired test)."
    else:
        yield f"Within noise of {behind[0].against} (paired test): {listed(close)}. The rest are behind it."


def _ranking(evaluation: Evaluation) -> Block:
    rows: list[list[Text]] = [
        [
            view.name,
            f"{view.overall.score.value:.2f}" if view.overall.score else "-",
            with_interval(view.overall.recall),
            with_interval(view.overall.false_alarms),
            dollars(view.overall.usage.cost),
        ]
        for view in evaluation.views
    ]
    blocks: list[Block] = [Table(("view", "score", "recall (95%)", "false alarms (95%)", "cost"), rows)]
    blocks += map(Paragraph, _noise(evaluation))
    if intervals := _intervals(evaluation):
        plot = Code(text_plot(intervals), svg=evaluation_svg(evaluation))
        blocks.append(Section("Plot", [plot, Paragraph(Span(f"{_SCORE} Bars are 95% intervals.", "quiet"))]))
    else:
        blocks.append(Paragraph("With no known bug there is no score, and the order is by false alarms."))
    return Section("Ranking", blocks)
