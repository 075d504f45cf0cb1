"""The parts of an outcome's page, in order. The words are those of the other reports."""

from collections.abc import Sequence

from demur.cases.outcome import Outcome
from demur.cases.protocol import find_protocol
from demur.cases.report import Report, View, framed, spent
from demur.features.review import page
from demur.features.review.protocol.outcome import Review
from demur.reports.blocks import Block, Command, Fold, Paragraph, Section, Text
from demur.reports.html import turns
from demur.reports.html.document import Part
from demur.reports.html.markup import drawn, escaped, inline, name
from demur.reports.html.subject import annotated
from demur.reports.render import PageData


class _Folded(View):
    """A page holds everything, since its reader may have no command to run, but it need not unfold it."""

    def fold(self, summary: Text, blocks: Sequence[Block]) -> Fold:
        return Fold(summary, blocks)


def parts(outcome: Outcome, background: PageData, everything: bool, flags: str) -> list[Part]:
    view = View(True, flags) if everything else _Folded(True, flags)
    report: Report = find_protocol(outcome.protocol).report(outcome, view)
    if isinstance(outcome, Review):
        body = page.parts(outcome, report.body, background.subject, View(everything, flags))
    else:
        files, _ = annotated(background.subject)
        body = [
            Part("report", "Report", drawn(report.body)),
            Part("subject", "Subject", files and f"<h2>Subject</h2>{files}"),
        ]
    transcript = turns.parts(background.transcript) if background.transcript else []
    return [Part("verdict", "Verdict", _verdict(outcome, report, view)), *body, *transcript]


def _verdict(outcome: Outcome, report: Report, view: View) -> str:
    """The notice, the verdict, failed turns and warnings. None of them folds."""
    blocks = framed(outcome, report._replace(body=[]), view)
    at, lead = next((at, each) for at, each in enumerate(blocks) if isinstance(each, Section))
    owned = [each for each in blocks[at + 1 :] if not isinstance(each, Paragraph | Command)]
    tone = {0: "passed", 1: "failed"}.get(outcome.exit_code, "unsettled")
    notice = f'<div class="notice">{drawn(blocks[:at])}</div>' if at else ""
    about = f"{name(outcome.protocol.capitalize())}, case <code>{name(outcome.case)}</code>"
    return (
        f'{notice}<div class="verdict {tone}"><h1>{inline(lead.title)}</h1>{drawn(lead.blocks)}'
        f'<p class="cost">{about}: {escaped(spent(outcome.usage))}.</p></div>'
        + (f'<div class="notice">{drawn(owned)}</div>' if owned else "")
    )
