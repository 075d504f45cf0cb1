"""Parsing Python source from any thread."""

import ast
import threading

_PARSING = threading.Lock()
"""Early releases of Python 3.11 and 3.12 raise `SystemError` when two threads are in `ast.parse` at once."""


def parse_python(text: str) -> ast.Module | None:
    """The syntax tree, or None if the text is not valid Python or is nested too deeply."""
    with _PARSING:
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
