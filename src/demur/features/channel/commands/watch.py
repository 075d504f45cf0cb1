"""`wait`, `watch`, `watch-once` and `watch-status`, with the exit codes of PyPI `debate`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from demur.cli.terminal.streams import print_result, say
from demur.errors import Stopped
from demur.features.channel import notify
from demur.features.channel.commands.printing import print_json, print_lines
from demur.features.channel.commands.values import amount
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.watcher.config import WatcherConfig, load_config
from demur.features.channel.watcher.state import OtherWatcher
from demur.features.channel.watcher.status import watch_status as status_of
from demur.features.channel.watcher.waiting import has_turn, wait_for_turn

if TYPE_CHECKING:
    from demur.features.channel.watcher.watcher import Watcher

CLOSED, NEEDS_ATTENTION, LIMIT, OTHER_WATCHER = 3, 4, 5, 6
ENDINGS = {
    "closed": (0, "no thread is open; exiting"),
    "escalated": (NEEDS_ATTENTION, "the supervisor must act; exiting"),
    "tick_limit": (LIMIT, "--max-ticks is reached; exiting"),
}


def wait_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--for", dest="party", required=True, metavar="PARTY", help="Whose turn to wait for.")
    add("--timeout", type=amount, metavar="SECONDS", help="Give up after this long. Default: never.")
    add("--until-close", action="store_true", help="Also stop when no thread is open.")
    parser.epilog = "Exit codes: 0 the turn has come, 1 refused, 3 no thread is open, 5 timed out."


def wait(given: Namespace) -> int:
    mailbox = Mailbox.find(given.root, given.channel)
    signal = wait_for_turn(mailbox, given.party, timeout=given.timeout, until_close=given.until_close)
    if has_turn(signal, given.party):
        code, result, line = 0, "turn", f"{given.party}'s turn in {signal.thread}, after MSG-{signal.seq}"
    elif given.until_close and not signal.thread:
        code, result, line = CLOSED, "closed", "no thread is open"
    else:
        where = f"it is {signal.turn}'s turn in {signal.thread}" if signal.thread else "no thread is open"
        code, result, line = LIMIT, "timeout", f"timed out: {where}"
    if given.json:
        print_json(signal.as_json() | {"result": result})
    else:
        print_lines(line)
    return code


def watch_options(parser: ArgumentParser) -> None:
    watch_once_options(parser)
    add = parser.add_argument
    add(
        "--interval",
        type=_positive,
        default=30,
        metavar="SECONDS",
        help="Time between ticks. A post is noticed at once, whatever this is. Default: 30.",
    )
    add("--until-close", action="store_true", help="Exit with 0 when no thread is open.")
    add("--max-ticks", type=_count, metavar="N", help="Exit with 5 after this many ticks; a start is one.")
    add("--keep-watching", action="store_true", help="Stay after an escalation, and do not exit with 4.")
    parser.epilog = (
        "Exit codes: 0 closed, 1 refused, 4 escalated, 5 tick limit, 6 another watcher, 130 interrupted."
    )


def watch(given: Namespace) -> int:
    from demur.cli.run_case import until_signalled

    watcher = _watcher(given)
    work = watcher.watch(
        interval=given.interval,
        until_close=given.until_close,
        max_ticks=given.max_ticks,
        keep_watching=given.keep_watching,
    )
    try:
        code, line = ENDINGS[until_signalled(work)]
    except OtherWatcher as error:
        say(f"refused: {error}")
        return OTHER_WATCHER
    watcher.tell(line)
    return code


def watch_once_options(parser: ArgumentParser) -> None:
    parser.add_argument("--config", required=True, type=Path, metavar="FILE", help="The watcher's JSON.")


def watch_once(given: Namespace) -> int:
    from demur.cli.run_case import until_signalled

    until_signalled(_watcher(given).once())
    return 0


def watch_status_options(parser: ArgumentParser) -> None:
    watch_once_options(parser)
    parser.add_argument(
        "--grace",
        type=amount,
        default=120,
        metavar="SECONDS",
        help="How late a start may be before the channel is stale. Default: 120.",
    )


def watch_status(given: Namespace) -> int:
    from demur.features.channel.worktrees import kept

    mailbox, config = _load(given)
    status, backlog = status_of(mailbox, config, given.grace), notify.backlog(mailbox)
    signal, folders = status.signal, [str(folder) for folder in kept(mailbox)]
    if given.json:
        more = {"signal": signal.as_json(), "notifications": backlog._asdict(), "kept_worktrees": folders}
        print_json(vars(status) | more)
    else:
        lines = [
            f"channel:  {mailbox.root.resolve()}",
            f"state:    {status.state_path}",
            f"signal:   seq {signal.seq} | turn {signal.turn or '-'} | thread {signal.thread or '-'}",
            f"watcher:  {status.watcher or 'none running'}",
            *(f"kept:     {folder}" for folder in folders),
        ]
        if backlog.destinations or backlog.last_error:
            lines.append(f"notify:   {backlog.undelivered} undelivered. {backlog.last_error}".rstrip())
        print_lines(*lines, "", f"{status.verdict}: {status.reason}")
    return NEEDS_ATTENTION if status.needs_attention else 0


def _load(given: Namespace) -> tuple[Mailbox, WatcherConfig]:
    mailbox = Mailbox.find(given.root, given.channel)
    config = load_config(given.config, mailbox.parties)
    if config.notify:
        notify.refuse_config_inside(mailbox, given.config)
    for warning in config.warnings:
        say(f"demur: {warning}")
    return mailbox, config


def _watcher(given: Namespace) -> "Watcher":
    import json

    from demur.features.channel.api import watcher_for

    def tell(line: str) -> None:
        # A log that cannot be written is no reason to leave the channel undriven.
        with suppress(Stopped):
            if given.json:
                print_result(json.dumps({"message": line}) + "\n")
            else:
                print_lines(line)

    return watcher_for(*_load(given), tell)


def _positive(text: str) -> float:
    if not (seconds := amount(text)):
        raise ArgumentTypeError("0 is too short; give a number above it")
    return seconds


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number, 1 or more")
    return int(text)
