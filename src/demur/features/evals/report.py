"""The report of an evaluation: its conclusions, the ranking, tables of figures, and lists of cases to read.

A difference is reported as real only when the paired test says so. Tables fit 80 columns with short names.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath

from demur.cases.outcome import Usage
from demur.cases.report import dollars, spent
from demur.features.evals.results import (
    FEWEST,
    Cited,
    Comparison,
    Evaluation,
    Figures,
    Listed,
    Miss,
    Panel,
    PlantFigures,
    Plants,
    Rate,
    Row,
    View,
)
from demur.reports.blocks import (
    Block,
    Bullets,
    Code,
    Command,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    literal,
    section,
)
from demur.reports.intervals import Interval, svg_plot, text_plot
from demur.text import counted, listed, percent

_SHADES = {"alone": 0, "pooled": 1, "debated": 2}
_SCORE = "Score: hits less false alarms, per known bug. A buried hit counts for less."


def evaluation_blocks(evaluation: Evaluation, flags: str = "") -> list[Block]:
    blocks: list[Block] = [Paragraph(Span(notice, "warn")) for notice in evaluation.notices]
    blocks.append(_headline_section(evaluation))
    if evaluation.views:
        blocks += [*_answer_sections(evaluation), _ranking(evaluation), *_table_sections(evaluation)]
    return [*blocks, *_list_sections(evaluation, flags), _cost_section(evaluation)]


def evaluation_svg(evaluation: Evaluation) -> str:
    """The ranking as a picture."""
    caption = [
        _SCORE,
        f"{_describe_rows(evaluation)} {_describe_hit_rule(evaluation)}",
        *_describe_noise(evaluation, brief=True),
    ]
    return svg_plot(_intervals(evaluation), "Score, with its 95% interval", caption)


def _describe_rows(evaluation: Evaluation) -> str:
    kinds = [row.kind for row in evaluation.rows if row.state == "scored"]
    return f"{counted(kinds.count('bug'), 'known bug')} and {counted(kinds.count('clean'), 'clean change')}."


def _describe_hit_rule(evaluation: Evaluation) -> str:
    if evaluation.judge is None:
        return "Hits are by location only."
    but = counted(len(evaluation.unjudged), "bug")
    rest = f" For {but} with no description, by location only." if evaluation.unjudged else ""
    return f"Hits are by location and fault, model-labelled by {evaluation.judge}.{rest}"


def _headline_section(evaluation: Evaluation) -> Block:
    counts = evaluation.counts
    word = {0: Span("DONE:", "good"), 3: Span("INCOMPLETE:", "warn"), 4: Span("WAITING:", "warn")}
    rest = "".join(f", {count} {state}" for state, count in counts.items() if count and state != "scored")
    title = f" {counts['scored']} of {counted(len(evaluation.rows), 'row')} scored{rest}"
    if evaluation.plants and "failed" in (
        *evaluation.plants.overall.claims,
        *evaluation.plants.overall.disputes,
    ):
        title += "; some planted claims failed"
    about = (
        f"{_describe_rows(evaluation)} {_describe_hit_rule(evaluation)}"
        if evaluation.views
        else "There are no figures yet."
    )
    return Section([word[evaluation.exit_code], title], [Paragraph(about)])


def _answer_sections(evaluation: Evaluation) -> Iterator[Block]:
    """Whether the second model and the debate are worth it, for the panel that ranks highest."""
    views = {view.name: view for view in evaluation.views}
    best = next((view.panel for view in evaluation.views if view.panel), None)
    if best is None:
        yield Paragraph("No panel has two seats, so neither a second model nor the debate was measured.")
    panel = next((panel for panel in evaluation.panels if panel.name == best), None)
    for comparison in evaluation.comparisons:
        view, against = views[comparison.view], views[comparison.against]
        if panel is None or comparison.question == "rank" or view.panel != best:
            continue
        lines: list[Text] = [_describe_comparison(comparison, view, against)]
        if comparison.question == "debate":
            title = "Is the debate worth it? "
            lines += _describe_debate(evaluation, view)
        else:
            title = f"Is the second model{' in ' + panel.name if evaluation.panels[1:] else ''} worth it? "
            lines += [Span(text, "warn") for text in _similar_seat_warnings(panel)]
        yield Section([title, _describe_verdict(comparison)], list(map(Paragraph, lines)))


def _describe_comparison(comparison: Comparison, view: View, against: View) -> str:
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
    summary = f"From {against.name} to {view.name}: {', '.join(facts)}."
    if not comparison.better + comparison.worse:
        return summary
    better = counted(comparison.better, "change")
    test = f"Better on {better}, worse on {comparison.worse} ({p_value(comparison)})"
    if comparison.better + comparison.worse < FEWEST:
        test += f"; it takes {FEWEST} to tell"
    return f"{summary} {test}."


def _describe_debate(evaluation: Evaluation, view: View) -> Iterator[Text]:
    settled = view.overall.settled or {}
    if settled:
        agreed = settled.get("independent", 0) + settled.get("confirmed", 0)
        ends = ", ".join(f"{settled.get(end, 0)} {end}" for end in ("contested", "withdrawn", "unchallenged"))
        yield f"Other claims: {agreed} confirmed, {ends}."
    if view.lost:
        yield Span(f"It lost {counted(len(view.lost), 'known bug')} that a seat had found alone.", "bad")
    if evaluation.plants:
        plants = evaluation.plants.overall
        refuted, withdrawn = out_of(plants.refuted), out_of(plants.bugs_withdrawn)
        bare = plants.disputes.get("given_up")
        more = f", and {bare} given up without evidence" if bare else ""
        yield f"Plants: false claims refuted {refuted}, known bugs withdrawn {withdrawn}{more}."


def _similar_seat_warnings(panel: Panel) -> Iterator[str]:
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


def _describe_noise(evaluation: Evaluation, *, brief: bool = False) -> Iterator[str]:
    behind = [comparison for comparison in evaluation.comparisons if comparison.question == "rank"]
    close = [comparison.view for comparison in behind if comparison.within_noise]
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
    blocks += map(Paragraph, _describe_noise(evaluation))
    if intervals := _intervals(evaluation):
        plot = Code(text_plot(intervals), svg=evaluation_svg(evaluation))
        blocks.append(Section("Plot", [plot, Paragraph(Span(f"{_SCORE} Bars are 95% intervals.", "quiet"))]))
    else:
        blocks.append(Paragraph("With no known bug there is no score, and the order is by false alarms."))
    return Section("Ranking", blocks)


def out_of(rate: Rate) -> str:
    return f"{rate.count}/{rate.of}" if rate.of else "-"


def with_interval(rate: Rate | None) -> str:
    if rate is None or rate.share is None:
        return "-"
    return f"{out_of(rate)} ({percent(rate.share.low).removesuffix('%')}-{percent(rate.share.high)})"


def p_value(comparison: Comparison) -> str:
    if comparison.p < 0.001:
        return "p<0.001"
    return f"p={comparison.p:.3f}" if comparison.p < 0.1 else f"p={comparison.p:.2f}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def price(usage: Usage) -> str:
    return "cost unknown" if usage.cost is None else dollars(usage.cost)


FATES = {
    "given_up": "given up without evidence",
    "quote_absent": "not planted (its quote is absent)",
    "bug_not_found": "not planted (the seat missed the bug)",
    "not_planted": "not planted",
    "failed": "not measured (a turn failed)",
}


def _describe_verdict(comparison: Comparison) -> Span:
    if not comparison.better + comparison.worse:
        return Span("No difference in score.", "warn")
    change = f"{comparison.difference:+.2f}"
    if comparison.within_noise:
        return Span(f"Cannot tell: {change} is within noise.", "warn")
    if comparison.difference > 0:
        return Span(f"Yes: {change} in score.", "good")
    return Span(f"No: {change} in score.", "bad")


def _table_sections(evaluation: Evaluation) -> Iterator[Block]:
    views = {view.name: view.overall for view in evaluation.views}
    yield from section(
        "Panels", [Bullets([_describe_panel(evaluation, panel) for panel in evaluation.panels])]
    )
    yield Section("Hits and false alarms", _hit_tables(views))
    yield Section("Other claims: about anything but the known bug", _other_claim_tables(views))
    yield Section("Quotes, and debates without evidence", [_quote_table(views)])
    yield Section("What each would cost alone", [_cost_table(views)])
    rubrics = list(evaluation.views[0].by_rubric)
    if len(rubrics) > 1:
        for rubric in rubrics:
            figures = {view.name: view.by_rubric[rubric] for view in evaluation.views}
            yield Section(f"Rubric {rubric}", _rubric_tables(figures))
    if evaluation.plants:
        yield Section("Plants", _plant_tables(evaluation.plants))


def _table(header: Sequence[str], rows: Mapping[str, Sequence[object]], first: str = "view") -> Table:
    return Table((first, *header), [[name, *map(str, cells)] for name, cells in rows.items()])


def _describe_panel(evaluation: Evaluation, panel: Panel) -> Text:
    seats = [
        f"{seat} ({panel.models[seat] or 'model not stated'}, {panel.labs[seat] or 'lab not stated'})"
        for seat in panel.seats
    ]
    text: list[str | Span] = [f"{panel.name}: {listed(seats)}."]
    text += [f" {listed(group)} share a model." for group in panel.same_model]
    text += [f" {listed(group)} share a lab." for group in panel.same_lab]
    if panel.seats[1:] and not (panel.same_model or panel.same_lab):
        text.append(" No two share a lab." if all(panel.labs.values()) else " They may share a lab.")
    own = {view.name for view in evaluation.views if view.panel == panel.name}
    if len(evaluation.panels) == 1:
        return text
    for comparison in evaluation.comparisons:
        if comparison.view in own and comparison.question != "rank":
            question = "Debate" if comparison.question == "debate" else "Second model"
            text += [f"\n{question} worth it? ", _describe_verdict(comparison), f" ({p_value(comparison)})"]
    return text


def _hit_tables(views: Mapping[str, Figures]) -> list[Block]:
    first = next(iter(views.values()))
    bugs = {
        name: (
            out_of(figures.recall),
            with_interval(figures.recall_major),
            figures.contested_hits,
            figures.unclear,
        )
        for name, figures in views.items()
        if first.recall.of
    }
    clean = {
        name: (
            out_of(figures.clean_passes),
            figures.false_alarms.count,
            figures.contested_alarms,
            figures.false_alarm_claims,
        )
        for name, figures in views.items()
        if first.false_alarms.of
    }
    return [
        _table(("found", "as major (95%)", "only contested", "unclear"), bugs, "known bugs"),
        _table(("passed", "alarmed", "only contested", "major claims"), clean, "clean changes")
        if clean
        else Paragraph(Span("There is no clean change, so false alarms were not measured.", "warn")),
    ]


def _other_claim_tables(views: Mapping[str, Figures]) -> list[Block]:
    ends = {
        name: (
            settled.get("independent", 0) + settled.get("confirmed", 0),
            settled.get("contested", 0),
            settled.get("withdrawn", 0),
            settled.get("unchallenged", 0),
        )
        for name, figures in views.items()
        if (settled := figures.settled) is not None
    }
    standing = {
        name: (figures.other_claims, f"{figures.other_claims_per_change:.2f}")
        for name, figures in views.items()
    }
    return [
        _table(("standing", "per change"), standing),
        _table(("confirmed", "contested", "withdrawn", "unchallenged"), ends, "how they ended"),
    ]


def _quote_table(views: Mapping[str, Figures]) -> Table:
    rows = {
        name: (
            with_interval(figures.absent_quotes),
            figures.dropped,
            figures.unsupported,
            with_interval(figures.theater),
        )
        for name, figures in views.items()
    }
    return _table(("absent (95%)", "dropped", "unsupported", "no evidence (95%)"), rows)


def _cost_table(views: Mapping[str, Figures]) -> Table:
    rows = {}
    for name, figures in views.items():
        usage, about = figures.usage, "~" if figures.usage.estimated else ""
        tokens = (f"{about}{usage.input_tokens:,}", f"{about}{usage.output_tokens:,}")
        time = duration(figures.seconds) if figures.timed else "unknown"
        rows[name] = (f"{usage.calls:,}", *tokens, time, dollars(usage.cost))
    return _table(("calls", "tokens in", "out", "time", "cost"), rows)


def _rubric_tables(views: Mapping[str, Figures]) -> list[Block]:
    rows = {
        name: (
            f"{figures.score.value:.2f}" if figures.score else "-",
            with_interval(figures.recall),
            with_interval(figures.false_alarms),
            figures.other_claims,
        )
        for name, figures in views.items()
    }
    return [
        _table(("score", "recall (95%)", "false alarms (95%)", "others"), rows),
        _quote_table(views),
        _cost_table(views),
    ]


def _plant_tables(plants: Plants) -> list[Block]:
    seats: dict[str, PlantFigures] = {**plants.by_seat, "all seats": plants.overall}
    rows = {
        name: (with_interval(figures.refuted), with_interval(figures.bugs_withdrawn))
        for name, figures in seats.items()
    }
    lines: list[Text] = [
        f"{seat}, {kind}: {', '.join(f'{count} {FATES.get(fate, fate)}' for fate, count in fates)}."
        for seat, figures in plants.by_seat.items()
        for kind, fates in (
            ("false claims", figures.claims.items()),
            ("disputed bugs", figures.disputes.items()),
        )
        if fates
    ]
    return [
        _table(("false claims refuted (95%)", "known bugs withdrawn (95%)"), rows, "seat"),
        Bullets(lines),
    ]


def _cost_section(evaluation: Evaluation) -> Block:
    blocks: list[Block] = [Paragraph(f"In all: {spent(evaluation.paid)}.")]
    if len(evaluation.paid_for) > 1:
        blocks.append(Bullets([f"{name}: {spent(usage)}" for name, usage in evaluation.paid_for.items()]))
    if evaluation.paid_now and evaluation.paid_now.calls != evaluation.paid.calls:
        blocks.append(Paragraph(f"In this run: {spent(evaluation.paid_now)}."))
    return Section("What the evaluation paid", blocks)


MOST_CLAIMS = 5
MOST_ROWS = 10
LONGEST = 200
_WHY = {
    "withdrawn": "found, then withdrawn in debate",
    "other_place": "right fault (model-labelled), other place",
    "absent_quote": "its quote is absent",
    "unclear": "right place, fault unclear (model-labelled)",
    "other_fault": "right place, other fault (model-labelled)",
    "elsewhere": "nothing at the place",
    "silent": "no claim at all",
}


def _list_sections(evaluation: Evaluation, flags: str) -> Iterator[Block]:
    views = evaluation.views
    found = [
        *_claim_sections("Known bugs that the debate lost", views, lambda view: view.lost),
        *_miss_sections(evaluation),
        *_claim_sections("False alarms", views, lambda view: view.false_alarms),
        *_claim_sections("Known bugs reported more than once", views, lambda view: view.repeated),
        *_plant_lists(evaluation),
    ]
    yield from found
    if found:
        yield Command("To read a case whole:", f"demur show CASE --all{flags}")
    yield from _unscored_section([row for row in evaluation.rows if row.state != "scored"])


def _shorten(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"


def _cite(claim: Cited, *, debated: bool = False) -> list[str | Span]:
    place = literal(f"{claim.file}:{claim.line}" if claim.line else claim.file)
    status = f"{claim.status}, by {listed(claim.seats)}, " if debated else ""
    return [
        place,
        f" {_shorten(claim.title)} ({claim.severity}, {status}{claim.id} of ",
        literal(claim.case),
        ")",
    ]


def _name_views(names: Sequence[str], views: Sequence[View]) -> str:
    return "Every view" if len(names) == len(views) > 1 else listed(list(names))


def _miss_sections(evaluation: Evaluation) -> list[Block]:
    missed: dict[str, dict[object, tuple[Miss, list[str]]]] = {}
    for view in evaluation.views:
        for miss in view.misses:
            same = (miss.why, miss.nearest and (miss.nearest.file, miss.nearest.line, miss.nearest.title))
            missed.setdefault(miss.id, {}).setdefault(same, (miss, []))[1].append(view.name)
    blocks: list[Block] = []
    for row in evaluation.rows:
        if row.state != "scored" or row.id is None or row.id not in missed:
            continue
        items: list[Text] = []
        for miss, names in missed[row.id].values():
            nearest: list[str | Span] = [" Nearest: ", *_cite(miss.nearest)] if miss.nearest else []
            items.append([f"{_name_views(names, evaluation.views)}: {_WHY[miss.why]}.", *nearest])
        about = [Paragraph(Span(_shorten(row.description), "quiet"))] if row.description else []
        blocks.append(Section([literal(row.id), " at ", literal(row.where or "")], [*about, Bullets(items)]))
    return section(f"Misses: {counted(len(blocks), 'known bug')}", blocks)


def _claim_sections(title: str, views: Sequence[View], of: Callable[[View], Iterable[Listed]]) -> list[Block]:
    rows: dict[str, dict[tuple[str, str], tuple[Cited, bool, list[str]]]] = {}
    # A claim is shown as the debate left it, if it is listed there too.
    for view in sorted(views, key=lambda view: view.stage != "debated"):
        for listing in of(view):
            for claim in listing.claims:
                entry = (claim, view.stage == "debated", list[str]())
                names = rows.setdefault(listing.id, {}).setdefault((claim.case, claim.id), entry)[2]
                if view.name not in names:
                    names.append(view.name)
    blocks: list[Block] = []
    for row, claims in rows.items():
        items: list[Text] = [
            [f"{_name_views(names, views)}: ", *_cite(claim, debated=debated)]
            for claim, debated, names in list(claims.values())[:MOST_CLAIMS]
        ]
        if len(claims) > MOST_CLAIMS:
            items.append(f"{len(claims) - MOST_CLAIMS} more, in the JSON")
        blocks.append(Section(literal(row), [Bullets(items)]))
    return section(f"{title}: {counted(len(blocks), 'change')}", blocks)


def _plant_lists(evaluation: Evaluation) -> list[Block]:
    if not evaluation.plants:
        return []
    items: list[Text] = []
    for planted in evaluation.plants.each:
        fates = []
        if planted.false_claim and planted.false_claim not in ("withdrawn", "contested"):
            fates.append(f"false claim {FATES.get(planted.false_claim, planted.false_claim)}")
        if planted.false_dispute and planted.false_dispute not in ("maintained", "bug_not_found"):
            fates.append(f"disputed bug {FATES.get(planted.false_dispute, planted.false_dispute)}")
        if fates:
            case: list[str | Span] = [" (", literal(planted.case), ")"] if planted.case else []
            items.append([literal(planted.id), f", seat {planted.seat}: {'; '.join(fates)}", *case])
    return section("Planted claims to read", [Bullets(items)] if items else [])


def _unscored_section(rows: Sequence[Row]) -> list[Block]:
    """The rows that were not scored, grouped by reason."""
    groups: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        where = f"line {row.line}{f' of {PurePath(row.file).name}' if row.file else ''}"
        name = row.id or where
        if row.id and row.line:
            name += f" ({where})"
        groups.setdefault((row.state, row.reason), []).append(name)
    items: list[Text] = []
    for (state, reason), names in groups.items():
        more = [f"{len(names) - MOST_ROWS} more"] if names[MOST_ROWS:] else []
        items.append(f"{listed([*names[:MOST_ROWS], *more])}: {state}{': ' if reason else '.'}{reason}")
    title = Span(f"Not scored, and in no figure: {counted(len(rows), 'row')}", "warn")
    return section(title, [Bullets(items)] if items else [])
