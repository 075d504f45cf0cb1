"""The report of a review: what was fixed, what is open, what is new, and what to run next. Also a dry run's.

A pass says that nothing was found and what was read. It never says that the subject is right.
"""

from collections import Counter
from collections.abc import Sequence

from demur.cases.report import Report, awaited, dollars, spent, warnings
from demur.features.review import finding_report
from demur.features.review.protocol.outcome import Claim, ContextSource, Review, reaches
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
    if review.verdict == "waiting":
        return Report(awaited(review), [], _process(review, view))
    findings = sorted((claim for claim in review.claims if claim.is_open), key=finding_report.rank)
    carried = [claim for claim in findings if claim.first and review.last_id is not None]
    new = [claim for claim in findings if claim not in carried]
    standing = [claim for claim in new if claim.status != "contested" or claim.reproduced]
    contested = [claim for claim in new if claim not in standing]
    suggestions = [finding_report.suggestion(suggestion) for suggestion in review.suggestions]
    body = [
        *_missed(review),
        *section("Fixed", [finding_report.fixed(claim, view) for claim in review.fixed]),
        *section("Still open", [show_finding(claim, review, view) for claim in carried]),
        *section(
            "Still failing",
            [finding_report.failing(old, view) for old in finding_report.still_failing(review)],
        ),
        *section(
            "New findings" if carried or review.fixed else "Findings",
            [show_finding(claim, review, view) for claim in standing],
        ),
        *section("Disagreements", [show_finding(claim, review, view) for claim in contested]),
        *section("Suggestions", [Bullets(suggestions)] if suggestions else []),
        *_earlier(review),
        *_dismissed(review, view),
        *_set_aside(review, view),
        *locations.checks(review.checks, view),
        *_process(review, view),
    ]
    advice = _advice(review, findings)
    return Report(
        _headline(review, findings) + _asides(review, findings),
        [Paragraph(" ".join(advice))] if advice else [],
        body,
        closing=_next_commands(review, findings, view),
    )


def show_finding(claim: Claim, review: Review, view: View) -> Section:
    """One finding, with the commands that apply to it alone."""
    contested = claim.status == "contested"
    shown = finding_report.disagreement(claim, view) if contested else finding_report.finding(claim, view)
    hints: list[Block] = []
    if review.closed and claim.reproduced:
        hints.append(Command("To add the test to the project:", view.command("apply", review.case, claim.id)))
    if review.closed and contested:
        hints.append(
            Command(
                "To have the models debate it:", view.command("debate", "--from", f"{review.case}:{claim.id}")
            )
        )
    return shown._replace(blocks=[*shown.blocks, *hints])


def show_findings(review: Review, ids: Sequence[str], view: View) -> tuple[Review, list[Block]]:
    """The review with only these findings, and each of them in full."""
    lists = {"claims": review.claims, "dismissed": review.dismissed, "fixed": review.fixed}
    chosen = {name: tuple(claim for claim in claims if claim.id in ids) for name, claims in lists.items()}
    blocks: list[Block] = [
        *(show_finding(claim, review, view) for claim in (*chosen["claims"], *chosen["dismissed"])),
        *(finding_report.fixed(claim, view) for claim in chosen["fixed"]),
    ]
    return review.model_copy(update={**chosen, "suggestions": ()}), blocks


def _failing(review: Review, findings: Sequence[Claim]) -> list[Claim]:
    return [claim for claim in findings if reaches(claim.severity, review.fail_on)]


def _headline(review: Review, findings: Sequence[Claim]) -> str:
    if review.verdict == "incomplete":
        return "this is not a pass"
    if review.verdict == "nothing_to_review" or not (review.coverage.read or findings or review.exit_code):
        if review.coverage.excluded:
            return "no text is left to read, since the files are excluded"
        return "the change has no text to read"
    level = "" if review.fail_on in ("never", "minor") else f" at or above {review.fail_on}"
    if review.verdict == "pass":
        if findings and review.fail_on == "never":
            return f"{tally(findings)}, but --fail-on is never"
        none = "no findings left" if review.dismissed or review.fixed else "no findings"
        return none + (level if findings else "")
    failing = _failing(review, findings)
    unfixed = sum(reaches(old.severity, review.fail_on) for old in finding_report.still_failing(review))
    failed = sum(check.result == "failed" for check in review.checks)
    parts = [tally(failing) + level] if failing else []
    parts += [f"{counted(unfixed, 'earlier finding')} still failing"] if unfixed else []
    return "; ".join([*parts, *_counts((failed, "failed check"))])


def _asides(review: Review, findings: Sequence[Claim]) -> str:
    tested = sum(old.rerun is not None and old.rerun.result == "fixed" for old in review.earlier)
    counts = {
        "reproduced": sum(claim.reproduced for claim in findings),
        "fixed": len(review.fixed) + tested,
        "dismissed": len(review.dismissed),
        "missed": len(review.missed),
    }
    aside = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
    return f" ({aside})" if aside else ""


def _advice(review: Review, findings: Sequence[Claim]) -> list[str]:
    advice = [] if review.complete else [_gaps(review)]
    if review.verdict == "incomplete" and review.closed and not review.failures:
        advice.append("Correct that, then review again.")
    lesser = [claim for claim in findings if not reaches(claim.severity, review.fail_on)]
    if lesser and review.fail_on != "never":
        advice.append(f"Also {tally(lesser)} below {review.fail_on}.")
    return advice


def _next_commands(review: Review, findings: Sequence[Claim], view: View) -> list[Block]:
    failing = _failing(review, findings) if review.closed else []
    if not failing:
        return []
    standing = [claim for claim in failing if claim.status != "contested"]
    contested = [claim for claim in failing if claim.status == "contested"]
    example = (contested or standing)[0]
    dismiss = view.command("mark", review.case, example.id, "dismissed", "--reason", "WHY")
    commands: list[Block] = [Command("To dismiss a finding that is wrong:", dismiss)]
    if review.fix_with is None:
        return commands
    if standing:
        which = "the findings that are not disputed" if contested else "the rest"
        commands.append(Command(f"To have a model fix {which}:", view.command("fix", *review.fix_with)))
    else:
        fix = view.command("fix", *review.fix_with, "--finding", example.id)
        commands.append(Command("To have a model fix one that is right:", fix))
    return commands


def tally(findings: Sequence[Claim]) -> str:
    """Such as `2 findings and 1 disagreement`."""
    contested = sum(claim.status == "contested" for claim in findings)
    return listed(_counts((len(findings) - contested, "finding"), (contested, "disagreement")))


def _counts(*pairs: tuple[int, str]) -> list[str]:
    return [counted(number, noun) for number, noun in pairs if number]


def _gaps(review: Review) -> str:
    unsupported = [claim for claim in review.claims if claim.status == "unsupported"]
    gaps = _counts(
        (len(review.failures), "failed call"),
        (len({skip.file for skip in review.coverage.skipped if not skip.harmless}), "unread file"),
        (sum(check.result == "could_not_run" for check in review.checks), "unrun check"),
        (sum(reaches(claim.severity, review.fail_on) for claim in unsupported), "unsupported claim"),
        (len(finding_report.unsettled(review)), "inconclusive rerun"),
    )
    if gaps:
        return f"The review is incomplete: {listed(gaps)}."
    if not review.closed:
        return "The review has not finished."
    return f"The review is incomplete: see the {'notice' if review.notice else 'warnings'}."


def _missed(review: Review) -> list[Block]:
    if not review.missed:
        return []
    lines: list[Text] = [[literal(f"{bug.file}:{bug.line}"), f" {bug.reason}"] for bug in review.missed]
    said: Text = [
        Span("This review missed these bugs,", "warn"),
        " as marked later. Its verdict is unchanged.",
    ]
    return section("Missed", [Paragraph(said), Bullets(lines)])


def _earlier(review: Review) -> list[Block]:
    """Earlier findings that the verdict leaves out."""
    if review.elsewhere:
        note = Paragraph(
            "These are fixed in what was reviewed, but your working tree differs, so they stay open."
        )
        lines = [finding_report.one_line_summary(claim) for claim in review.elsewhere]
        return section("Open in the working tree", [note, Bullets(lines)])
    if review.earlier and review.last_id is None:
        return section(
            "Earlier findings", [Bullets([finding_report.followed(old) for old in review.earlier])]
        )
    return []


def _dismissed(review: Review, view: View) -> list[Block]:
    if not review.dismissed:
        return []
    names = listed([claim.id for claim in review.dismissed])
    summary = f"{counted(len(review.dismissed), 'finding')}, left out of the verdict: {names}."
    findings = [finding_report.finding(claim, view) for claim in review.dismissed]
    return section("Dismissed", [view.fold(summary, findings)])


def _set_aside(review: Review, view: View) -> list[Block]:
    aside = [claim for claim in review.claims if not claim.is_open]
    counts = Counter[str](claim.status for claim in aside) + Counter(dropped=len(review.dropped))
    if not counts:
        return []
    summary = f"{counted(counts.total(), 'claim')}: {', '.join(f'{n} {word}' for word, n in counts.items())}."
    inside = [
        *(finding_report.finding(claim, view) for claim in aside),
        *map(finding_report.dropped, review.dropped),
    ]
    return section("Set aside", [view.fold(summary, inside)])


def _process(review: Review, view: View) -> list[Block]:
    """One line on how the review went, with details folded behind it. What was skipped is never folded."""
    coverage = review.coverage
    details: list[Block] = []
    if coverage.read:
        rubric = f" with the {review.rubric} rubric" if review.rubric else ""
        details += [Paragraph(f"Read{rubric}:"), Bullets([literal(file) for file in coverage.read])]
    details += [
        *section("Context", _context(coverage.context, coverage.rules_cut)),
        *_first_round(review),
        *_debate(review),
    ]
    blocks = locations.skipped(coverage.skipped, view)
    if finding_report.is_theater(review):
        warning = Span("No seat quoted evidence while checking the findings,", "warn")
        blocks.append(Paragraph([warning, " so their agreement shows little."]))
    if review.sealed:
        blocks.append(view.fold(_summary(review), details))
    return section("Review", blocks)


def _summary(review: Review) -> str:
    coverage, seats = review.coverage, listed([opinion.seat for opinion in review.sealed])
    if coverage.since and not coverage.parts:
        return f"Nothing was read again, because case {coverage.since} already checked this code."
    if not (coverage.parts or coverage.read):
        return "No seat was asked."
    summary = f"{seats} read {counted(len(coverage.read), 'file')}"
    if coverage.since:
        summary = f"{seats} read what changed since case {coverage.since}"
    rules = list(dict.fromkeys(source.file for source in coverage.context if source.kind == "rule"))
    code = sum(source.kind != "rule" for source in coverage.context)
    extras = [*rules, *([f"{counted(code, 'excerpt')} of other code"] if code else [])]
    summary += f", with {listed(extras)}" if extras else ""
    if review.rounds:
        summary += f", then checked each other's findings in {counted(review.rounds, 'round')}"
    return f"{summary}."


def _context(sources: Sequence[ContextSource], rules_cut: Sequence[str]) -> list[Block]:
    kinds = {"rule": "rules", "caller": "a use of ", "definition": "the definition of "}
    lines: list[Text] = [
        [literal(f"{source.file}:{source.first}-{source.last}"), f" {kinds[source.kind]}{source.name}"]
        for source in sources
    ]
    lines += [f"Cut for length from {cut}" for cut in rules_cut]
    return [Bullets(lines)] if lines else []


def _first_round(review: Review) -> list[Block]:
    words = {"approve": "approve", "request_changes": "request changes", None: "no verdict"}
    rows: list[list[Text]] = []
    for opinion in review.sealed if review.coverage.parts else ():
        model = " ".join(filter(None, (opinion.model, opinion.lab and f"({opinion.lab})")))
        rows.append([opinion.seat, words[opinion.verdict], str(opinion.claims), model])
    header = ["seat", "verdict", "claims", "model"][: 4 if any(row[3] for row in rows) else 3]
    return section("First round", [Table(header, [row[: len(header)] for row in rows])] if rows else [])


def _debate(review: Review) -> list[Block]:
    later = [usage for kind, usage in review.usage_by_kind.items() if kind not in ("review", "recheck")]
    if not review.rounds and not later:
        return []
    changes: list[Text] = []
    for kind, words in _CHANGES.items():
        if ids := [change.claim for change in review.changes if change.change == kind]:
            changes.append(f"{words}: {', '.join(ids)}")
    rounds = f"{counted(review.rounds, 'round')} of debate changed"
    blocks: list[Block] = (
        [Paragraph(f"{rounds}:"), Bullets(changes)] if changes else [Paragraph(f"{rounds} nothing.")]
    )
    blocks += _conduct(review)
    if later:
        blocks.append(Paragraph(f"The debate took {spent(*later)}."))
    if "review" in review.usage_by_kind:
        blocks.append(Paragraph(f"The first round took {spent(review.usage_by_kind['review'])}."))
    return section("Cross-examination", blocks)


def _conduct(review: Review) -> list[Block]:
    conduct = review.conduct
    if not conduct.responses:
        return []
    counts = {
        "had no quote that was found": conduct.without_quote,
        "only repeated the claim's quote": conduct.echoes,
        "repeated a reason word for word": conduct.repeated,
        "agreed without evidence": conduct.bare_agreements,
        "conceded without evidence": conduct.capitulations,
    }
    parts = [f"{conduct.with_evidence} of {counted(conduct.responses, 'response')} brought evidence"]
    parts += [f"{number} {words}" for words, number in counts.items() if number]
    return [Paragraph(f"{'; '.join(parts)}.")]


def estimate(value: Estimate) -> list[Block]:
    sealed = total_cost([seat.cost for seat in value.seats])
    most = total_cost([seat.most_cost for seat in value.seats])
    calls = counted(value.most_calls, "call")
    if value.fewest_calls != value.most_calls:
        calls = f"{value.fewest_calls:,} to {calls}"
    cost = f"{sealed} for the first round, and {most} at most"
    if all(seat.cost is None for seat in value.seats):
        cost = "unknown, since no seat has a price"
    lead = [
        Paragraph(f"The review would make {calls}, and one more for each unusable reply."),
        Paragraph(f"Estimated cost: {cost}."),
        Paragraph(Span(f"Subject: {value.title} ({value.rubric} rubric)", "quiet")),
    ]
    if value.since:
        lead.append(Paragraph(["Only what changed since case ", literal(value.since), " would be read."]))
    if value.rechecks:
        lead.append(Paragraph(f"{counted(value.rechecks, 'open finding')} would be rechecked."))
    seats = [
        [
            seat.seat,
            seat.model or "",
            seat.lab or "",
            f"{seat.input_tokens:,}",
            dollars(seat.cost),
            dollars(seat.most_cost),
        ]
        for seat in value.seats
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
        Section("Seats", [Table(["seat", "model", "lab", "tokens in", "first round", "at most"], seats)]),
        Section("Parts", [Table(["part", "tokens", "files"], parts)]),
        *section("Context", _context(value.context, value.rules_cut)),
        *section("Skipped", locations.skipped(value.skipped, View(everything=True))),
    ]


def total_cost(costs: list[float | None]) -> str:
    known = sum(cost for cost in costs if cost is not None)
    if None not in costs:
        return dollars(known)
    return f"unknown ({dollars(known)} for the seats with a price)" if known else "unknown"
