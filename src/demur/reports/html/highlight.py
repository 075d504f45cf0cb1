"""Colours for code. A lexer may colour text, but if it would change any, the text goes uncoloured."""

from collections.abc import Callable, Sequence
from functools import cache
from html import escape
from posixpath import basename, splitext

from pygments.lexer import Lexer  # type: ignore[import-untyped]
from pygments.lexers import find_lexer_class, find_lexer_class_for_filename, get_all_lexers  # type: ignore[import-untyped]
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String  # type: ignore[import-untyped]

from demur.reports.text import plain

LONGEST_LINE = 500
"""Some lexers take quadratic time on a long line, so such a line goes uncoloured."""

_CLASSES = (
    (Comment, "c"),
    (String, "s"),
    (Number, "n"),
    (Keyword, "k"),
    (Operator.Word, "k"),
    (Name.Tag, "k"),
    (Name.Function, "f"),
    (Name.Class, "f"),
    (Name.Decorator, "f"),
    (Name.Builtin, "n"),
    (Name.Attribute, "n"),
    (Generic.Heading, "f"),
    (Generic.Subheading, "f"),
)


Paint = Callable[[str, Sequence[str]], list[str]]


def uncoloured(_path: str, lines: Sequence[str]) -> list[str]:
    return [escape(plain(line)) for line in lines]


def highlighted(path: str, lines: Sequence[str]) -> list[str]:
    """The HTML of each line."""
    texts = [plain(line) for line in lines]
    suffix = splitext(path)[1]
    lexer = _lexer(f"file{suffix}" if suffix else basename(path))
    if lexer is None:
        return [escape(text) for text in texts]
    source = "".join(f"{text if len(text) <= LONGEST_LINE else ''}\n" for text in texts)
    tokens = list(lexer.get_tokens(source))
    if "".join(text for _, text in tokens) != source:
        return [escape(text) for text in texts]
    html = "".join(_coloured(_class_of(kind), escape(text)) for kind, text in tokens)
    return [row or escape(text) for row, text in zip(html.split("\n"), texts, strict=False)]


def _coloured(kind: str, html: str) -> str:
    if not kind:
        return html
    return "\n".join(piece and f'<i class="{kind}">{piece}</i>' for piece in html.split("\n"))


@cache
def _class_of(kind: tuple[str, ...]) -> str:
    return next((short for family, short in _CLASSES if kind[: len(family)] == family), "")


@cache
def _lexer(file: str) -> Lexer | None:
    # Asking by file name compiles every lexer's patterns, so it is kept for when the suffix leaves doubt.
    pattern = f"*{splitext(file)[1]}"
    names = [name for name, _, patterns, _ in get_all_lexers(plugins=False) if pattern in patterns]
    found = find_lexer_class(names[0]) if len(names) == 1 else find_lexer_class_for_filename(file)
    return found(stripnl=False) if found else None
