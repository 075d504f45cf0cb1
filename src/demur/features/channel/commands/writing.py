"""`post` and `correct`. Once an entry is in the log the exit code is 0, so that nobody posts it twice."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from demur.cli.terminal.streams import read_stdin, say
from demur.errors import Stopped
from demur.features.channel import notify, refs
from demur.features.channel.commands.printing import print_json, print_lines
from demur.features.channel.commands.values import entry_number
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.model import TYPES, Entry
from demur.features.channel.watcher import woken


def post_options(parser: ArgumentParser) -> None:
    _message_options(parser)
    add = parser.add_argument
    add("--type", required=True, type=str.lower, choices=TYPES, metavar="TYPE", help=f"{', '.join(TYPES)}.")
    add("--thread", required=True, metavar="SLUG", help="The open thread, or the name of a new one.")
    add("--refs", default="", help="What it is about, such as BRANCH@COMMIT.")
    add("--verify-refs", type=Path, metavar="REPO", help="Refuse unless every commit in --refs is in REPO.")
    add("--after", type=entry_number, metavar="MSG-n", help="Refuse if anything was posted after this entry.")
    add("--force", action="store_true", help="For the supervisor: allow another thread, and unchecked refs.")


def post(given: Namespace) -> int:
    mailbox = Mailbox.find(given.root, given.channel)
    body, woken_after = woken.bind(mailbox, _body(given))
    entry = mailbox.post(
        given.sender,
        given.type,
        given.thread,
        body,
        refs=given.refs,
        force=given.force,
        after=given.after if woken_after is None else woken_after,
        resolved=refs.resolve(mailbox, given.refs, body, given.verify_refs, force=given.force),
    )
    return _announce(mailbox, entry, as_json=given.json)


def correct_options(parser: ArgumentParser) -> None:
    parser.add_argument("entry", type=entry_number, metavar="MSG-n", help="The entry that was wrong.")
    _message_options(parser)


def correct(given: Namespace) -> int:
    mailbox = Mailbox.find(given.root, given.channel)
    return _announce(mailbox, mailbox.correct(given.entry, given.sender, _body(given)), as_json=given.json)


def _message_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--from", dest="sender", required=True, metavar="NAME", help="A party or the supervisor."
    )
    body = parser.add_mutually_exclusive_group(required=True)
    body.add_argument("--body", metavar="TEXT", help="The message.")
    body.add_argument("--body-file", metavar="FILE", help="A file that holds it, or - for standard input.")


def _body(given: Namespace) -> str:
    if given.body_file is None:
        return str(given.body)
    from demur.system.files import as_text, read_text

    if given.body_file == "-":
        return as_text(read_stdin(), Path("on standard input"), "the body")
    return read_text(Path(given.body_file), "body file")


def _announce(mailbox: Mailbox, entry: Entry, *, as_json: bool) -> int:
    notify.nudge(mailbox)
    turn = mailbox.signal().turn
    try:
        if as_json:
            print_json({"id": entry.id, "number": entry.number, "thread": entry.thread, "turn": turn})
        else:
            print_lines(f"posted {entry.id} (turn -> {turn or '-'})")
    except Stopped:
        say(f"demur: posted {entry.id}, but standard output cannot be written.")
    return 0
