"""`init`, `verify`, `compact` and `migrate`: what the supervisor does to a channel as a whole."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import asdict

from demur.features.channel.commands.printing import print_json, print_lines
from demur.features.channel.commands.values import amount
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.model import Refused

ANOMALY = 4


def init_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--parties", required=True, metavar="A,B", help="The two who take turns, such as claude,codex.")
    add("--supervisor", default="owner", metavar="NAME", help="Who may speak out of turn. Default: owner.")
    add("--thread-cap", type=int, default=12, metavar="N", help="Entries before a close is due. Default: 12.")
    add("--label", help="Name the channel LABEL-NNNNN, so that several can share a folder.")
    add("--brokered", action="store_true", help=SUPPRESS)


def init(given: Namespace) -> int:
    if given.brokered:
        raise Refused("demur makes no brokered channel. For sealed reviews by two seats, run: demur review")
    parties = [name.strip() for name in given.parties.split(",")]
    mailbox = Mailbox.create(given.root, parties, given.supervisor, given.thread_cap, given.label)
    if given.json:
        print_json(_described(mailbox))
    else:
        name = f" {mailbox.name!r}" if mailbox.name else ""
        people = f"parties {'/'.join(map(repr, mailbox.parties))}, supervisor {mailbox.supervisor!r}"
        print_lines(f"initialized channel{name} at {given.root} ({people})")
    return 0


def verify_options(_: ArgumentParser) -> None:
    """It takes only the shared options."""


def verify(given: Namespace) -> int:
    found = Mailbox.find(given.root, given.channel).verify()
    if given.json:
        print_json({"clean": not found.problems, **asdict(found)})
    else:
        print_lines(
            *(f"INFO: {each.kind} - {each.message}" for each in found.notes),
            *(
                [f"ANOMALY: {each.kind} - {each.message}" for each in found.problems]
                or ["record verifies clean"]
            ),
        )
    return ANOMALY if found.problems else 0


def compact_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--keep-days", type=amount, default=14, metavar="DAYS", help="Keep newer threads. Default: 14.")
    add("--dry-run", action="store_true", help="Say what would move, and move nothing.")


def compact(given: Namespace) -> int:
    moved = Mailbox.find(given.root, given.channel).compact(given.keep_days, given.dry_run)
    if given.json:
        print_json({"dry_run": given.dry_run, "archived": [asdict(each) for each in moved]})
        return 0
    lines = [
        f"archived {each.thread}: MSG-{each.first}..MSG-{each.last} ({each.count} entries) -> {each.file}"
        for each in moved
    ]
    if lines and given.dry_run:
        lines.insert(0, "dry-run, nothing written")
    print_lines(*lines or ["nothing to compact"])
    return 0


def migrate_options(parser: ArgumentParser) -> None:
    parser.add_argument("--label", help="The name's first half. Default: the repository's name.")


def migrate(given: Namespace) -> int:
    mailbox = Mailbox.find(given.root).migrate(given.label)
    if given.json:
        print_json(_described(mailbox))
    else:
        print_lines(
            f"migrated legacy channel at {given.root.resolve()} -> {mailbox.name!r}",
            f"The log is now {mailbox.log_path.name}. Update prompts that name it; restart the watcher.",
        )
    return 0


def _described(mailbox: Mailbox) -> dict[str, object]:
    return {
        "channel": mailbox.name,
        "parties": mailbox.parties,
        "supervisor": mailbox.supervisor,
        "thread_cap": mailbox.thread_cap,
        "log": str(mailbox.log_path),
        "signal": str(mailbox.signal_path),
    }
