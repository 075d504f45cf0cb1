"""What an evaluation leaves to read: each miss, false alarm, lost or repeated bug, and unscored row.

A row is listed once, with the views that it went wrong in.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePath

from demur.features.evals.report_tables import FATES
from demur.features.evals.scoring.results import Cited, Evaluation, Listed, Miss, Row, View
from demur.reports.blocks import Block, Bullets, Command, Paragraph, Section, Span, Text, literal, section
from demur.text import counted, listed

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


def lists(evaluation: Evaluation, flags: str) -> Iterator[Block]:
    views = evaluation.views
    found = [
        *_claims("Known bugs that the debate lost", views, lambda view: view.lost),
        *_misses(evaluation),
        *_claims("False alarms", views, lambda view: view.false_alarms),
        *_claims("Known bugs reported more than once", views, lambda view: view.repeated),
        *_plants(evaluation),
    ]
    yield from found
    if found:
        yield Command("To read a case whole:", f"demur show CASE --all{flags}")
    yield from _unscored([row for row in evaluation.rows if row.state != "scored"])


def _cut(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"


def _cited(claim: Cited, *, debated: bool = False) -> list[str | Span]:
    place = literal(f"{claim.file}:{claim.line}" if claim.line else claim.file)
    status = f"{claim.status}, by {listed(claim.seats)}, " if debated else ""
    return [
        place,
        f" {_cut(claim.title)} ({claim.severity}, {status}{claim.id} of ",
        literal(claim.case),
        ")",
    ]


def _whose(names: Sequence[str], views: Sequence[View]) -> str:
    return "Every view" if len(names) == len(views) > 1 else listed(list(names))


def _misses(evaluation: Evaluation) -> list[Block]:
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
            nearest: list[str | Span] = [" Nearest: ", *_cited(miss.nearest)] if miss.nearest else []
            items.append([f"{_whose(names, evaluation.views)}: {_WHY[miss.why]}.", *nearest])
        about = [Paragraph(Span(_cut(row.description), "quiet"))] if row.description else []
        blocks.append(Section([literal(row.id), " at ", literal(row.where or "")], [*about, Bullets(items)]))
    return section(f"Misses: {counted(len(blocks), 'known bug')}", blocks)


def _claims(title: str, views: Sequence[View], of: Callable[[View], Iterable[Listed]]) -> list[Block]:
    rows: dict[str, dict[tuple[str, str], tuple[Cited, bool, list[str]]]] = {}
    # A claim is shown as the debate left it, if it is listed there too.
    for view in sorted(views, key=lambda view: view.stage != "debated"):
        for each in of(view):
            for claim in each.claims:
                entry = (claim, view.stage == "debated", list[str]())
                names = rows.setdefault(each.id, {}).setdefault((claim.case, claim.id), entry)[2]
                names += [] if view.name in names else [view.name]
    blocks: list[Block] = []
    for row, claims in rows.items():
        items: list[Text] = [
            [f"{_whose(names, views)}: ", *_cited(claim, debated=debated)]
            for claim, debated, names in list(claims.values())[:MOST_CLAIMS]
        ]
        more = len(claims) - len(items)
        blocks.append(Section(literal(row), [Bullets([*items, *[f"{more} more, in the JSON"] * bool(more)])]))
    return section(f"{title}: {counted(len(blocks), 'change')}", blocks)


def _plants(evaluation: Evaluation) -> list[Block]:
    items: list[Text] = []
    for each in evaluation.plants.each if evaluation.plants else ():
        fates = []
        if each.false_claim and each.false_claim not in ("withdrawn", "contested"):
            fates.append(f"false claim {FATES.get(each.false_claim, each.false_claim)}")
        if each.false_dispute and each.false_dispute not in ("maintained", "bug_not_found"):
            fates.append(f"disputed bug {FATES.get(each.false_dispute, each.false_dispute)}")
        if fates:
            case: list[str | Span] = [" (", literal(each.case), ")"] if each.case else []
            items.append([literal(each.id), f", seat {each.seat}: {'; '.join(fates)}", *case])
    return section("Plants to read", [Bullets(items)] if items else [])


def _unscored(rows: Sequence[Row]) -> list[Block]:
    """Forty rows that failed in one way are one item."""
    groups: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        where = f"line {row.line}{f' of {PurePath(row.file).name}' if row.file else ''}"
        name = f"{row.id} ({where})" if row.id and row.line else row.id or where
        groups.setdefault((row.state, row.reason), []).append(name)
    items: list[Text] = []
    for (state, reason), names in groups.items():
        more = [f"{len(names) - MOST_ROWS} more"] if names[MOST_ROWS:] else []
        items.append(f"{listed([*names[:MOST_ROWS], *more])}: {state}{': ' if reason else '.'}{reason}")
    title = Span(f"Not scored, and in no figure: {counted(len(rows), 'row')}", "warn")
    return section(title, [Bullets(items)] if items else [])
