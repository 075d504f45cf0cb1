"""A case as one HTML page. The words are those of the other reports."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from demur.cases.outcome import Exchange, Outcome, Transcript
from demur.cases.project import PathLike, Project
from demur.cases.protocol import find_protocol
from demur.cases.report import Report, framed, spent
from demur.cases.report import transcript as transcript_blocks
from demur.cases.store.history import History
from demur.reports.blocks import Block, Code, Command, Paragraph, Section, Span, View, section
from demur.reports.html.markup import FoldedView, Part, details, drawn, escaped, heading, inline, name, whole
from demur.reports.html.subject import annotated
from demur.subjects.text.subject import Subject
from demur.text import counted

WORTH_SHARING = 300
_FENCE = re.compile(r"^<<<[0-9a-f]{20} |^[0-9a-f]{20}>>>$", re.MULTILINE)


class PageData(NamedTuple):
    """What only the HTML page shows beside an outcome."""

    subject: Subject | None = None
    transcript: Transcript | None = None


def load_page_data(
    case: str | None, *, store: PathLike | None = None, cwd: PathLike | None = None
) -> PageData:
    """The subject and the turns, read from the record and never from the files on disk."""
    cases = Project(cwd, store=store).store
    history = History(cases.read(cases.find(case)))
    opened = history.opened
    subject = None
    if find_protocol(opened.protocol).page_shows_subject:
        subject = Subject.model_validate(opened.brief["subject"])
    return PageData(subject, history.transcript())


def render_page(value: Outcome | Transcript, data: PageData, view: View) -> str:
    if isinstance(value, Transcript):
        return whole(f"Transcript of case {value.case}", _transcript_parts(value, opened=view.everything))
    title = ": ".join(filter(None, [value.verdict.replace("_", " ").upper(), value.title]))
    return whole(f"{title} (demur {value.protocol})", _outcome_parts(value, data, view))


def _outcome_parts(outcome: Outcome, data: PageData, view: View) -> list[Part]:
    protocol = find_protocol(outcome.protocol)
    full_view = view if view.everything else FoldedView(True, view.flags)
    report = protocol.report(outcome, full_view)
    verdict, problems = _verdict(outcome, report, full_view)
    next_steps = Part("next", "", drawn(section("What to do next", report.closing or [])))
    if protocol.page:
        # The first part is the protocol's summary, which must share the first screen with the verdict.
        summary, *rest = protocol.page(outcome, data.subject, view)
        body = [summary, problems, next_steps, *rest]
    else:
        files, _ = annotated(data.subject)
        body = [
            problems,
            Part("report", "Report", drawn(report.body)),
            next_steps,
            Part("subject", "Subject", files and f"<h2>Subject</h2>{files}"),
        ]
    turns = _transcript_parts(data.transcript) if data.transcript else []
    return [verdict, *body, *turns]


def _verdict(outcome: Outcome, report: Report, view: View) -> tuple[Part, Part]:
    """The verdict under any notice, and then the failed calls and the warnings. None of them folds."""
    blocks = framed(outcome, report._replace(body=[], closing=None), view)
    at, lead = next((at, block) for at, block in enumerate(blocks) if isinstance(block, Section))
    problems = [block for block in blocks[at + 1 :] if not isinstance(block, Paragraph | Command)]
    tone = {0: "passed", 1: "failed"}.get(outcome.exit_code, "unsettled")
    about = f"{name(outcome.protocol.capitalize())} <code>{name(outcome.case)}</code>"
    verdict = (
        f'{_notice(blocks[:at])}<div class="verdict {tone}"><h1>{inline(lead.title)}</h1>{drawn(lead.blocks)}'
        f'<p class="cost">{about}: {escaped(spent(outcome.usage))}.</p></div>'
    )
    return Part("verdict", "Verdict", verdict), Part("problems", "", _notice(problems))


def _notice(blocks: Sequence[Block]) -> str:
    return f'<div class="notice">{drawn(blocks)}</div>' if blocks else ""


def _transcript_parts(transcript: Transcript, *, opened: bool = False) -> list[Part]:
    """Every prompt and reply. Text that prompts share is stored once; the page's script puts it back."""
    if not transcript.exchanges:
        return [Part("turns", "Transcript", "<h2>Transcript</h2><p>No model has been called.</p>")]
    texts = (text for exchange in transcript.exchanges for text in (exchange.system, exchange.prompt))
    counts = Counter(piece for text in texts for piece in _pieces(text) if len(piece) >= WORTH_SHARING)
    shared = {
        piece: number for number, piece in enumerate((piece for piece in counts if counts[piece] > 1), 1)
    }
    lead, *sections = transcript_blocks(transcript)
    turns = "\n".join(
        _turn(turn, exchange, shared, opened)
        for turn, exchange in zip(sections, transcript.exchanges, strict=True)
        if isinstance(turn, Section)
    )
    stored = "\n".join(
        details(_label(piece, number), f'<pre><code id="shared-{number}">{escaped(piece)}</code></pre>')
        for piece, number in shared.items()
    )
    return [
        Part("turns", "Transcript", f"<h2>Transcript</h2>{drawn([lead])}{turns}"),
        Part("shared", "", stored and f"<h2>Text repeated in several prompts</h2>{stored}"),
    ]


def _pieces(text: str) -> list[str]:
    """Cut around each fence, since what is fenced is what other prompts repeat."""
    cuts = [fence.start() if fence[0].startswith("<") else fence.end() for fence in _FENCE.finditer(text)]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def _label(piece: str, number: int) -> str:
    return f"Shared text {number} ({counted(len(piece), 'character')})"


def _turn(turn: Section, exchange: Exchange, shared: dict[str, int], opened: bool) -> str:
    def part(block: Block) -> str:
        asked = [[Code(exchange.system)], [Code(exchange.prompt)]]
        if not isinstance(block, Section) or list(block.blocks) not in asked:
            return drawn([block], 4)
        text = exchange.prompt if list(block.blocks) == asked[1] else exchange.system
        html = "".join(
            f'<a class="shared" href="#shared-{shared[piece]}">{_label(piece, shared[piece])}</a>'
            if piece in shared
            else escaped(piece)
            for piece in _pieces(text)
        )
        return f"<section>{heading(inline(block.title), 4)}<pre><code>{html}</code></pre></section>"

    state = ""
    if exchange.reply is None:
        state = "no reply shown"
    elif exchange.problem:
        state = "reply not used"
    summary = f"{inline(turn.title)} {inline(Span(state, 'warn'))}"
    return details(summary, "".join(map(part, turn.blocks)), opened=opened, kind="turn")
