"""The standard streams. None of them can change a verdict: a reader that has left is no error."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from demur.errors import DemurError, Stopped
from demur.reports.text import defused, plain

USUAL_WIDTH, WIDEST = 100, 120


def say(message: str) -> None:
    """A line for the person, on stderr. It may hold anybody's text."""
    with suppress(OSError, ValueError):
        _write(sys.stderr, defused(plain(message)) + "\n")


def print_result(text: str | bytes) -> None:
    try:
        _write(sys.stdout, text)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise Stopped(
            f"cannot write the result: {error.strerror}. Send it elsewhere with --output."
        ) from None


def read_stdin() -> bytes:
    from demur.system.files import MAX_FILE_BYTES

    if is_terminal(sys.stdin):
        keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        say(f"demur: reading standard input; end it with {keys}.")
    try:
        data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError, AttributeError):
        raise DemurError("standard input cannot be read. Pipe the text in, or name a file.") from None
    if len(data) > MAX_FILE_BYTES:
        raise DemurError(f"standard input is over {MAX_FILE_BYTES // 10**6} MB. Send less.")
    return data


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and not stream.closed and stream.isatty()


def can_draw(stream: TextIO | None) -> bool:
    return is_terminal(stream) and os.environ.get("TERM") != "dumb"


def wants_color(stream: TextIO | None) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return os.environ.get("FORCE_COLOR", "0") not in ("", "0") or can_draw(stream)


def width_of(stream: TextIO | None) -> int:
    columns = os.environ.get("COLUMNS", "")
    width = int(columns) if columns.isdecimal() else 0
    if not width and stream and is_terminal(stream):
        with suppress(OSError):
            width = os.get_terminal_size(stream.fileno()).columns
    return min(width or USUAL_WIDTH, WIDEST)


def prefer_utf8() -> None:
    """On Windows a pipe gets the old code page and CRLF, which would spoil a patch or a report."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def settle() -> None:
    """Python flushes both streams as it exits, and changes the exit code to 120 if that fails."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _write(stream: TextIO | None, text: str | bytes) -> None:
    if stream is not None and isinstance(text, bytes):
        stream.buffer.write(text)
        stream.flush()
    elif stream is not None and isinstance(text, str):
        encoding = stream.encoding or "utf-8"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
