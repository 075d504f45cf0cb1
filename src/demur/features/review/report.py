"""The report of a review: what to do, the findings, the disagreements, and then how it came about.

A pass says that none was found and what was read. It never says that the subject is right.
"""

from collections import Counter

from demur.cases.report import Report, awaited, dollars, spent, warnings
from demur.features.review import finding_report
from demur.features.review.protocol.outcome import STANDING, Claim, Review, reaches
from demur.features.review.protocol.plan import Estimate
from demur.reports import locations
from demur.reports.blocks import (
    Block,
    Bullets,
    Command,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    View,
    literal,
    section,
)
from demur.reports.locations import skipped
from demur.text import counted, listed

_CHANGES = {
    "merged": "Merged with another seat's claim",
    "confirmed": "Confirmed",
    "contested": "Contested",
    "withdrawn": "Withdrawn",
    "lowered": "Severity lowered",
    "raised": "Severity raised",
}


def report(review: Review, view: View) -> Report:
    ordered = sorted(review.claims, key=finding_report.rank)
    standing = [claim for claim in ordered if claim.status in STANDING]
    contested = [claim for claim in ordered if claim.status == "contested"]
    reproduced = [claim for claim in ordered if claim.reproduced and claim in (*standing, *contested)]
    body = [
        *_missed(review),
        *section("Reproduced", [_claim(claim, review, view) for claim in reproduced]),
        *section(
            "Still failing",
            [finding_report.failing(each, view) for each in finding_report.still_failing(review)],
        ),
        *section("Findings", [_claim(claim, review, view) for claim in standing if not claim.reproduced]),
        *section(
            "Disagreements", [_claim(claim, review, view) for claim in contested if not claim.reproduced]
        ),
        *_earlier(review, view),
        *_dismissed(review, view),
        *_set_aside(review, view),
        *locations.checks(review.checks, view),
        *_coverage(review, view),
    ]
    if review.coverage.parts or not review.closed:
        body += [*_sealed(review), *_debate(review)]
    headline, advice = _lead(review, standing, contested)
    fixed = sum(each.rerun is not None and each.rerun.result == "fixed" for each in review.earlier)
    asides = (
        (len(reproduced), "reproduced"),
        (fixed, "fixed"),
        (len(review.dismissed), "dismissed"),
        (len(review.missed), "missed"),
    )
    if aside := ", ".join(f"{number} {word}" for number, word in asides if number):
        headline += f" ({aside})"
    return Report(headline, [Paragraph(" ".join(advice))] if advice else [], body)


def _claim(claim: Claim, review: Review, view: View) -> Block:
    contested = claim.status == "contested"
    shown = finding_report.disagreement(claim, view) if contested else finding_report.finding(claim, view)
    hints = [
        Command(lead, view.command(*words))
        for lead, words, holds in (
            ("To add the test to the project:", ("apply", review.case, claim.id), claim.reproduced),
            ("To have it argued out:", ("debate", "--from", f"{review.case}:{claim.id}"), contested),
        )
        if holds and review.closed
    ]
    return shown._replace(blocks=[*shown.blocks, *hints])


def _lead(review: Review, standing: list[Claim], contested: list[Claim]) -> tuple[str, list[str]]:
    if review.verdict == "waiting":
        return awaited(review), []
    found = sum(reaches(claim.severity, review.fail_on) for claim in standing)
    disputed = sum(reaches(claim.severity, review.fail_on) for claim in contested)
    failed = sum(check.result == "failed" for check in review.checks)
    failing = finding_report.still_failing(review)
    unfixed = sum(reaches(each.severity, review.fail_on) for each in failing)
    slight = sum(each.claim is None for each in failing if not reaches(each.severity, review.fail_on))
    lesser = _tally(len(standing) - found + slight, len(contested) - disputed)
    level = "" if review.fail_on in ("never", "minor") else f" at or above {review.fail_on}"
    advice = [
        words
        for words, holds in (
            ("Fix each finding that you agree with, then review again.", found),
            ("An earlier finding is not fixed: see its test, below.", unfixed),
            ("The seats disagree: read both sides and decide.", disputed),
            ("See why the check failed, below.", failed),
            (f"Also {lesser} below {review.fail_on}.", lesser and review.fail_on != "never"),
        )
        if holds
    ]
    if review.verdict == "incomplete":
        again = ["Put that right, then review again."] if review.closed else []
        others = [f"It has {lesser}, below."] if lesser else []
        return "this is not a pass", [_gaps(review), *again, *others]
    if review.verdict == "nothing_to_review":
        return "the change holds no text", ["No seat was asked."]
    if review.verdict == "pass" and not (review.coverage.read or lesser):
        return "nothing to read", ["No seat was asked."]
    if review.verdict == "pass":
        panel = listed([each.seat for each in review.sealed]) or "the panel"
        read = f"{counted(len(review.coverage.read), 'file')} read by {panel}."
        if lesser and review.fail_on == "never":
            return f"{lesser}, but --fail-on is never", [read, "Read them before you go on."]
        below = [f"See {lesser} below that level."] if lesser else []
        none = "none left" if review.dismissed else "none found"
        return f"{none}{level if lesser else ''}", [read, *below]
    parts = [
        _tally(found, disputed) + level if found or disputed else "",
        f"{counted(unfixed, 'earlier finding')} still failing" if unfixed else "",
        counted(failed, "failed check") if failed else "",
    ]
    return "; ".join(filter(None, parts)), [*advice, *([] if review.complete else [_gaps(review)])]


def _tally(findings: int, disagreements: int) -> str:
    return listed(_counts((findings, "finding"), (disagreements, "disagreement")))


def _counts(*pairs: tuple[int, str]) -> list[str]:
    return [counted(number, noun) for number, noun in pairs if number]


def _gaps(review: Review) -> str:
    unsupported = [each for each in review.claims if each.status == "unsupported"]
    gaps = _counts(
        (len(review.failures), "failed turn"),
        (len({each.file for each in review.coverage.skipped if not each.harmless}), "unread file"),
        (sum(check.result == "could_not_run" for check in review.checks), "unrun check"),
        (sum(reaches(claim.severity, review.fail_on) for claim in unsupported), "unsupported claim"),
        (len(finding_report.unsettled(review)), "inconclusive rerun"),
    )
    if gaps:
        return f"The review is incomplete: {listed(gaps)}."
    if not review.closed:
        return "The review has not finished."
    return f"The review is incomplete: see the {'notice above' if review.notice else 'warnings'}."


def _missed(review: Review) -> list[Block]:
    if not review.missed:
        return []
    lines: list[Text] = [[literal(f"{each.file}:{each.line}"), f" {each.reason}"] for each in review.missed]
    said: Text = [
        Span("Escaped this review,", "warn"),
        " as marked after it closed. The verdict is as it was.",
    ]
    return section("Missed", [Paragraph(said), Bullets(lines)])


def _earlier(review: Review, view: View) -> list[Block]:
    """Many findings that this review says nothing of are only counted."""
    if not review.earlier:
        return []
    now: dict[str | None, Claim] = {claim.id: claim for claim in (*review.claims, *review.dismissed)}
    lines = [
        (each.rerun or each.fate, finding_report.followed(each, review.follows, now.get(each.claim)))
        for each in review.earlier
    ]
    unread = [line for fate, line in lines if fate == "not_read"]
    folded = len(unread) > locations.FEW
    shown = [line for fate, line in lines if not (folded and fate == "not_read")]
    blocks: list[Block] = [Paragraph(["This follows up case ", literal(review.follows or ""), "."])]
    if shown:
        blocks.append(Bullets(shown))
    if folded:
        blocks.append(view.fold(f"{len(unread)} are not in this subject, or went unread.", [Bullets(unread)]))
    return section("Earlier findings", blocks)


def _dismissed(review: Review, view: View) -> list[Block]:
    if not review.dismissed:
        return []
    names = listed([claim.id for claim in review.dismissed])
    summary = f"{counted(len(review.dismissed), 'finding')}, left out of the verdict: {names}."
    return section(
        "Dismissed", [view.fold(summary, [finding_report.finding(each, view) for each in review.dismissed])]
    )


def _set_aside(review: Review, view: View) -> list[Block]:
    aside = [claim for claim in review.claims if claim.status in ("withdrawn", "unsupported")]
    counts = Counter[str](claim.status for claim in aside) + Counter(dropped=len(review.dropped))
    if not counts:
        return []
    summary = f"{counted(counts.total(), 'claim')}: {', '.join(f'{n} {word}' for word, n in counts.items())}."
    inside = [
        *(finding_report.finding(claim, view) for claim in aside),
        *map(finding_report.dropped, review.dropped),
    ]
    return section("Set aside", [view.fold(summary, inside)])


def _coverage(review: Review, view: View) -> list[Block]:
    coverage = review.coverage
    blocks: list[Block] = []
    if coverage.read:
        rubric = f" with the {review.rubric} rubric" if review.rubric else ""
        blocks += locations.listing(
            f"Read {counted(len(coverage.read), 'file')}{rubric}",
            [literal(file) for file in coverage.read],
            view,
        )
    if coverage.parts > 1:
        blocks.append(Paragraph(f"It was split into {coverage.parts} parts, so no seat saw it whole."))
    return section("Coverage", [*blocks, *locations.skipped(coverage.skipped, view)])


def _sealed(review: Review) -> list[Block]:
    words = {"approve": "approve", "request_changes": "request changes", None: "no verdict"}
    rows: list[list[Text]] = [
        [
            each.seat,
            words[each.verdict],
            str(each.claims),
            " ".join(filter(None, (each.model, each.lab and f"({each.lab})"))),
        ]
        for each in review.sealed
    ]
    header = ["seat", "verdict", "claims", "model"][: 4 if any(row[3] for row in rows) else 3]
    return section("Sealed verdicts", [Table(header, [row[: len(header)] for row in rows])] if rows else [])


def _debate(review: Review) -> list[Block]:
    if not review.closed and not review.rounds:
        return []
    later = [usage for kind, usage in review.usage_by_kind.items() if kind != "review"]
    if not review.rounds and not later:
        return section("Debate", [Paragraph("None was held, so the sealed round stands as it was.")])
    changes: list[Text] = [
        f"{words}: {', '.join(ids)}"
        for change, words in _CHANGES.items()
        if (ids := [each.claim for each in review.changes if each.change == change])
    ]
    rounds = f"{counted(review.rounds, 'round')} after the sealed one changed"
    blocks: list[Block] = (
        [Paragraph(f"{rounds}:"), Bullets(changes)] if changes else [Paragraph(f"{rounds} nothing.")]
    )
    blocks += _conduct(review)
    if later:
        blocks.append(Paragraph(f"The debate took {spent(*later)}."))
    if "review" in review.usage_by_kind:
        blocks.append(Paragraph(f"The sealed round took {spent(review.usage_by_kind['review'])}."))
    return section("Debate", blocks)


def _conduct(review: Review) -> list[Block]:
    conduct = review.conduct
    faults = [
        *([f"{conduct.without_quote} with no found quote"] if conduct.without_quote else []),
        *([counted(conduct.echoes, "echo", "echoes") + " of the claim's quote"] if conduct.echoes else []),
        *_counts(
            (conduct.repeated, "word-for-word repeat"),
            (conduct.bare_agreements, "bare agreement"),
            (conduct.capitulations, "capitulation"),
        ),
    ]
    blocks: list[Block] = []
    if finding_report.is_theater(review):
        blocks.append(
            Paragraph(
                [
                    Span("Theater:", "warn"),
                    " no response brought evidence of its own, so give the debate no weight.",
                ]
            )
        )
    if conduct.responses:
        evidenced = f"{conduct.with_evidence} of {counted(conduct.responses, 'response')} brought evidence"
        blocks.append(Paragraph(f"{evidenced}{'; ' if faults else ''}{', '.join(faults)}."))
    return blocks


def estimate(value: Estimate) -> list[Block]:
    sealed = total_cost([seat.cost for seat in value.seats])
    most = total_cost([seat.most_cost for seat in value.seats])
    calls = counted(value.most_calls, "call")
    if value.fewest_calls != value.most_calls:
        calls = f"{value.fewest_calls:,} to {calls}"
    cost = f"{sealed} for the sealed round; {most} with every round at its longest"
    if all(seat.cost is None for seat in value.seats):
        cost = "unknown, since no seat has a price"
    lead = [
        Paragraph(f"The review would take {calls}, repairs aside."),
        Paragraph(f"Estimated cost: {cost}."),
        Paragraph(Span(f"Subject: {value.title} ({value.rubric} rubric)", "quiet")),
    ]
    seats = [
        [
            each.seat,
            each.model or "",
            each.lab or "",
            f"{each.input_tokens:,}",
            dollars(each.cost),
            dollars(each.most_cost),
        ]
        for each in value.seats
    ]
    parts: list[list[Text]] = [
        [
            str(number),
            f"{part.tokens:,}",
            [piece for file in part.files for piece in (", ", literal(file))][1:],
        ]
        for number, part in enumerate(value.parts, 1)
    ]
    return [
        Section("DRY RUN: no seat was called", lead),
        *warnings(value.warnings),
        Section("Seats", [Table(["seat", "model", "lab", "tokens in", "sealed", "at most"], seats)]),
        Section("Parts", [Table(["part", "tokens", "files"], parts)]),
        *section("Skipped", skipped(value.skipped, View(everything=True))),
    ]


def total_cost(costs: list[float | None]) -> str:
    known = sum(cost for cost in costs if cost is not None)
    if None not in costs:
        return dollars(known)
    return f"unknown ({dollars(known)} for the seats with a price)" if known else "unknown"
