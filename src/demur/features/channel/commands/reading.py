"""`read` and `status`."""

import json
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime

from demur.cli.terminal.streams import say
from demur.features.channel.commands.printing import print_json, print_lines
from demur.features.channel.commands.values import amount, entry_number
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.model import Signal

STALE = 3


def read_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--thread", metavar="SLUG", help="This thread, even if archived. Default: the open one."
    )
    parser.add_argument(
        "--since", type=entry_number, metavar="MSG-n", help="Only the entries after this one."
    )


def read(given: Namespace) -> int:
    from demur.features.channel.excerpt import excerpt

    shown = excerpt(Mailbox.find(given.root, given.channel), given.thread, given.since)
    if given.json:
        print_json({"entries": [each.as_json() for each in shown]})
    elif shown:
        print_lines(*(each.as_text() for each in shown))
    elif given.since is None:
        say(f"no thread is named {given.thread!r}" if given.thread else "no open thread")
    return 0


def status_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--stale-after",
        type=amount,
        metavar="SECONDS",
        help="Exit with 3 if the open thread has waited this long, or is nobody's turn.",
    )


def status(given: Namespace) -> int:
    mailbox = Mailbox.find(given.root, given.channel)
    signal = mailbox.signal()
    entries = mailbox.thread()
    age = _turn_age(signal)
    stale = (
        bool(signal.thread) and given.stale_after is not None and (age is None or age >= given.stale_after)
    )
    facts = signal.as_json() | ({} if age is None else {"turn_age_seconds": age})
    if given.json:
        rows = [{"id": each.id, "sender": each.sender, "type": each.type} for each in entries]
        people = {"parties": mailbox.parties, "supervisor": mailbox.supervisor}
        more = {"turn_age_seconds": age, "stale": stale, "thread_cap": mailbox.thread_cap, "entries": rows}
        print_json(facts | people | more)
    else:
        lines = [f"  {each.id} {each.sender} {each.type}" for each in entries]
        print_lines(json.dumps(facts, indent=2), *([_standing(signal, age)] if signal.thread else []), *lines)
    return STALE if stale else 0


def _turn_age(signal: Signal) -> int | None:
    if not (signal.thread and signal.turn):
        return None
    try:
        then = datetime.fromisoformat(signal.updated_at)
    except ValueError:
        return None
    return max(0, int((datetime.now(UTC) - then.replace(tzinfo=then.tzinfo or UTC)).total_seconds()))


def _standing(signal: Signal, age: int | None) -> str:
    if not signal.turn:
        return f"thread {signal.thread!r} open with no turn - either party may post"
    waited = "for an unknown time" if age is None else f"{age // 3600}h{age // 60 % 60:02}m"
    return f"turn {signal.turn!r} parked {waited} on {signal.thread!r} (seq {signal.seq})"
