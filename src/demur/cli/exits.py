"""From arguments to an exit code. Whatever goes wrong gives one message, and never 0 or 1."""

import os
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

import click
from click.shell_completion import shell_complete

from demur.cli.table import as_meant, demur, explained
from demur.cli.terminal.signals import Interrupted, on_signals, shield
from demur.cli.terminal.streams import prefer_utf8, say, settle
from demur.errors import DemurError, Stopped
from demur.system.environment import secret_values, set_own_variable

BAD_INPUT, INCOMPLETE, INTERRUPTED = 2, 3, 130
GRACE_SECONDS = 1.0


def main() -> NoReturn:
    shield()
    prefer_utf8()
    # A pydantic plugin that happens to be installed would be shown every value, prompts and replies included.
    set_own_variable("PYDANTIC_DISABLE_PLUGINS", "__all__")
    code = run(sys.argv[1:])
    settle()
    # An agent waits for its hook to exit, also after the hook's time has run out.
    if code == INTERRUPTED or sys.argv[1:2] == ["hook"]:
        _abandon_threads(code)
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run one command in this process."""
    try:
        with on_signals(_interrupt):
            return _dispatch(arguments)
    except KeyboardInterrupt as stop:
        say(f"demur: interrupted. {stop if isinstance(stop, Interrupted) else ''}".rstrip())
        return INTERRUPTED
    except DemurError as error:
        say(f"demur: {error}")
        return INCOMPLETE if isinstance(error, Stopped) else BAD_INPUT
    # Also a stray cancellation or a library's own exit, which Python would turn into 0 or 1: a verdict.
    except BaseException as error:
        say(_unexpected(error))
        return INCOMPLETE


def _dispatch(arguments: Sequence[str]) -> int:
    """Not click's own `main`, which exits with 1 on a closed pipe."""
    if instruction := os.environ.get("_DEMUR_COMPLETE"):
        return shell_complete(demur, {}, "demur", "_DEMUR_COMPLETE", instruction)
    try:
        with demur.make_context("demur", as_meant(arguments)) as context:
            return int(demur.invoke(context))
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.exceptions.NoArgsIsHelpError as error:
        say(error.format_message())
        return BAD_INPUT
    except click.ClickException as error:
        place = error.ctx if isinstance(error, click.UsageError) else None
        say(f"demur: {explained(error)} Run: {place.command_path if place else 'demur'} --help")
        return BAD_INPUT
    except BrokenPipeError:
        # Only click prints without `streams`.
        if {"-h", "--help", "--version"}.isdisjoint(arguments):
            raise
        return 0


def _interrupt() -> None:
    raise KeyboardInterrupt


def _unexpected(error: BaseException) -> str:
    import traceback

    from demur.subjects.text.masking.keys import mask_keys

    if os.environ.get("DEMUR_DEBUG"):
        words = "".join(traceback.format_exception(error)).rstrip()
    else:
        words = (
            f"demur: stopped by an unexpected {type(error).__name__}: {error}\n"
            "An open case is kept, and `demur resume` continues it. For the traceback, set DEMUR_DEBUG=1."
        )
    return mask_keys(words, secret_values(()))


def _abandon_threads(code: int) -> None:
    """A download cannot be cancelled, and Python would wait for its end before it exits."""
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and not thread.daemon:
            thread.join(GRACE_SECONDS)
            if thread.is_alive():
                os._exit(code)
