"""A case's outcome or transcript as text, in any format."""

from collections.abc import Iterator

from demur.cases.outcome import Outcome, Transcript
from demur.cases.page import PageData, render_page
from demur.cases.protocol import find_protocol
from demur.cases.report import awaited, framed, transcript
from demur.errors import DemurError
from demur.reports.annotations import CHECK_RULES, LEVELS, Annotations
from demur.reports.blocks import View
from demur.reports.render import FOR_TOOLS, FORMATS, render_annotations, render_blocks, render_json


def render(
    value: Outcome | Transcript,
    format: str,  # noqa: A002
    *,
    everything: bool = False,
    width: int = 100,
    color: bool = False,
    flags: str = "",
    background: PageData | None = None,
) -> str:
    """The whole report, ending in a newline. `flags` is added to every command that it suggests."""
    if format not in FORMATS:
        raise DemurError(f"there is no format named {format!r}. Use one of: {', '.join(FORMATS)}.")
    view = View(everything, flags)
    if format == "json":
        return render_json(value.model_dump(mode="json"))
    if format == "html":
        return render_page(value, background or PageData(), view)
    if isinstance(value, Transcript):
        if format in FOR_TOOLS:
            raise DemurError(f"only a case's outcome can be shown as {format}. Use text, markdown or json.")
        return render_blocks(transcript(value), format, width, color)
    if format in FOR_TOOLS:
        return render_annotations(annotate_outcome(value), format)
    report = find_protocol(value.protocol).report(value, view)
    return render_blocks(framed(value, report, view), format, width, color)


def annotate_outcome(outcome: Outcome) -> Annotations:
    """The protocol's annotations, with everything that kept the case from being complete."""
    protocol = find_protocol(outcome.protocol)
    found = list(protocol.annotations(outcome))
    found.sort(key=lambda annotation: (not annotation.reproduced, LEVELS.index(annotation.level)))
    gaps = [*_describe_gaps(outcome), *protocol.gaps(outcome)]
    warnings = list(outcome.warnings)
    complete = outcome.complete and outcome.closed
    if complete:
        # A case can be complete in spite of a turn that failed.
        gaps, warnings = [], gaps + warnings
    elif not gaps:
        gaps = ["See the warnings, or the full report."]
    return Annotations(
        name=outcome.protocol,
        case=outcome.case,
        verdict=outcome.verdict,
        exit_code=outcome.exit_code,
        complete=complete,
        annotations=found,
        gaps=gaps,
        warnings=warnings,
        rules={**protocol.annotation_rules, **CHECK_RULES},
    )


def _describe_gaps(outcome: Outcome) -> Iterator[str]:
    if outcome.notice:
        yield outcome.notice
    if outcome.waiting:
        yield f"There is {awaited(outcome)}."
    elif not outcome.closed:
        yield "The case has not finished."
    for failure in outcome.failures:
        yield f"Seat {failure.seat} failed on {failure.turn}: {failure.reason}"
