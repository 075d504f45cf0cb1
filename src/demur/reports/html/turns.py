"""Every prompt and reply, word for word.

Text that several prompts share is stored once. A prompt links to it, and the script puts it in place.
"""

import re
from collections import Counter

from demur.cases import report
from demur.cases.outcome import Exchange, Transcript
from demur.reports.blocks import Block, Code, Section, Span
from demur.reports.html.document import Part
from demur.reports.html.markup import details, drawn, escaped, heading, inline
from demur.text import counted

WORTH_SHARING = 300
_FENCE = re.compile(r"^<<<[0-9a-f]{20} |^[0-9a-f]{20}>>>$", re.MULTILINE)


def parts(transcript: Transcript, *, opened: bool = False) -> list[Part]:
    if not transcript.exchanges:
        return [Part("turns", "Transcript", "<h2>Transcript</h2><p>No seat has been asked anything.</p>")]
    texts = (text for each in transcript.exchanges for text in (each.system, each.prompt))
    counts = Counter(piece for text in texts for piece in _pieces(text) if len(piece) >= WORTH_SHARING)
    shared = {piece: n for n, piece in enumerate((each for each in counts if counts[each] > 1), 1)}
    lead, *sections = report.transcript(transcript)
    turns = "\n".join(
        _turn(section, exchange, shared, opened)
        for section, exchange in zip(sections, transcript.exchanges, strict=True)
        if isinstance(section, Section)
    )
    stored = "\n".join(
        details(_label(piece, n), f'<pre><code id="shared-{n}">{escaped(piece)}</code></pre>')
        for piece, n in shared.items()
    )
    return [
        Part("turns", "Transcript", f"<h2>Transcript</h2>{drawn([lead])}{turns}"),
        Part("shared", "", stored and f"<h2>Text that prompts share</h2>{stored}"),
    ]


def _pieces(text: str) -> list[str]:
    """Cut around each fence, since what is fenced is what other prompts repeat."""
    cuts = [each.start() if each[0].startswith("<") else each.end() for each in _FENCE.finditer(text)]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def _label(piece: str, number: int) -> str:
    return f"Shared text {number} ({counted(len(piece), 'character')})"


def _turn(section: Section, exchange: Exchange, shared: dict[str, int], opened: bool) -> str:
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

    state = "no reply shown" if exchange.reply is None else "reply not used" if exchange.problem else ""
    summary = f"{inline(section.title)} {inline(Span(state, 'warn'))}"
    return details(summary, "".join(map(part, section.blocks)), opened=opened, kind="turn")
