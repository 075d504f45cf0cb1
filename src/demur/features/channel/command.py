"""`demur channel` and its subcommands, with the flags and exit codes of PyPI `debate`.

Agents run `post` and `status` often, so the watcher is imported only by the subcommands that use it.
"""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from demur.cli.terminal.streams import print_result, read_stdin, say
from demur.errors import DemurError, Stopped
from demur.features.channel import notify, refs
from demur.features.channel.disk import DEFAULT_CAP
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import TYPES, Entry, Refused, Signal
from demur.features.channel.watcher import turns
from demur.features.channel.watcher.config import WatcherConfig, load_config
from demur.reports.text import defused, plain
from demur.system.files import as_text, read_text
from demur.text import nearest

REFUSED, STALE, CLOSED, NEEDS_ATTENTION, LIMIT, OTHER_WATCHER = 1, 3, 3, 4, 5, 6
EXITS = "Exit codes: 0 done, 1 refused, 2 bad usage, 3 stale, 4 needs attention, 130 interrupted."
WATCH_ENDINGS = {
    "closed": (0, "no thread is open; exiting"),
    "escalated": (NEEDS_ATTENTION, "the supervisor must act; exiting"),
    "tick_limit": (LIMIT, "--max-ticks is reached; exiting"),
}


class Subcommand(click.Command):
    """A subcommand with the shared options. An error is printed as a refusal, and the exit code is 1.

    Its function gets `as_json`, and the `mailbox` that `--root` and `--channel` name, or else the `root`.
    """

    def __init__(self, *args: Any, opens_mailbox: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.opens_mailbox = opens_mailbox
        self.epilog = self.epilog or EXITS
        self.params += [option for option in SHARED_OPTIONS if opens_mailbox or option.name != "channel"]

    def invoke(self, ctx: click.Context) -> int:
        given = ctx.params
        if "body" in given and (given["body"] is None) == (given["body_file"] is None):
            ctx.fail("give the message with either --body or --body-file.")
        root = given["root"]
        given["as_json"] = given.pop("form") == "json" or given["as_json"]
        try:
            if self.opens_mailbox:
                given["mailbox"] = Mailbox.find(given.pop("root"), given.pop("channel"))
            return int(super().invoke(ctx))
        except DemurError as error:
            reason = str(error).removeprefix("refused: ")
        except OSError as error:
            reason = f"cannot use {error.filename or root}: {error.strerror}. Check the path and the disk."
        say(f"refused: {reason}")
        if given["as_json"]:
            _print_json({"refused": reason})
        return REFUSED


class Subcommands(click.Group):
    """The group, which lists its subcommands in the order of this file and suggests one for a misspelling."""

    command_class = Subcommand

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            ctx.fail(f"there is no channel command {args[0]!r}.{nearest(args[0].lower(), self.commands)}")
        return super().resolve_command(ctx, args)


def _parse_folder(text: str) -> Path:
    return Path(text).expanduser()


def _parse_entry_number(text: str) -> int:
    digits = text.strip().upper().removeprefix("MSG-")
    if not digits.isdecimal():
        raise click.BadParameter(f"{text!r} is not an entry; give one like MSG-7 or 7.")
    return int(digits)


def _parse_amount(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise click.BadParameter(f"{text!r} is not a number, 0 or more.")


def _parse_interval(text: str) -> float:
    seconds = _parse_amount(text)
    if not seconds:
        raise click.BadParameter("0 is too short; give a number above it.")
    return seconds


SHARED_OPTIONS = [
    click.Option(
        ["--root"],
        type=_parse_folder,
        default=".",
        metavar="DIR",
        help="The channel's folder. Default: this one.",
    ),
    click.Option(["--channel"], metavar="ID", help="Which channel, if the folder has several."),
    click.Option(
        ["--format", "form"],
        type=click.Choice(["text", "json"], case_sensitive=False),
        default="text",
        help="Default: text.",
    ),
    click.Option(["--json", "as_json"], is_flag=True, help="The same as --format json."),
]
seconds_option = partial(click.option, type=_parse_amount, metavar="SECONDS")
entry_option = partial(click.option, type=_parse_entry_number, metavar="MSG-n")
sender_option = click.option(
    "--from", "sender", required=True, metavar="NAME", help="A party or the supervisor."
)
body_option = click.option("--body", metavar="TEXT", help="The message.")
body_file_option = click.option(
    "--body-file", metavar="FILE", help="A file with the text, or - for standard input."
)
config_option = click.option(
    "--config", "config_path", required=True, type=Path, metavar="FILE", help="The watcher's JSON config."
)


@click.group("channel", cls=Subcommands, epilog=EXITS)
def command() -> None:
    """A folder through which two long-lived agents write to each other, in turns.

    It has the flags and exit codes of PyPI `debate`.

    \b
    Examples:
      demur channel init --parties claude,codex
      demur channel post --from claude --type review-request --thread retry --body-file -
      demur channel read
    """


@command.command(opens_mailbox=False)
@click.option("--parties", required=True, metavar="A,B", help="The two who take turns, such as claude,codex.")
@click.option(
    "--supervisor", default="owner", metavar="NAME", help="Who may speak out of turn. Default: owner."
)
@click.option(
    "--thread-cap", default=DEFAULT_CAP, metavar="N", help="Entries before a close is due. Default: 12."
)
@click.option("--label", help="Name the channel LABEL-NNNNN, so that several can share a folder.")
@click.option("--brokered", is_flag=True, hidden=True)
def init(
    root: Path,
    parties: str,
    supervisor: str,
    thread_cap: int,
    label: str | None,
    brokered: bool,
    as_json: bool,
) -> int:
    """Make a channel for two parties and a supervisor."""
    if brokered:
        raise Refused("demur makes no brokered channel. For sealed reviews by two seats, run: demur review")
    names = [name.strip() for name in parties.split(",")]
    mailbox = Mailbox.create(root, names, supervisor, thread_cap, label)
    if as_json:
        _print_json(_describe(mailbox))
    else:
        name = f" {mailbox.name!r}" if mailbox.name else ""
        people = f"parties {'/'.join(map(repr, mailbox.parties))}, supervisor {mailbox.supervisor!r}"
        _print_lines(f"initialized channel{name} at {root} ({people})")
    return 0


@command.command()
@sender_option
@body_option
@body_file_option
@click.option(
    "--type",
    "kind",
    required=True,
    type=click.Choice(TYPES, case_sensitive=False),
    metavar="TYPE",
    help=f"{', '.join(TYPES)}.",
)
@click.option("--thread", required=True, metavar="SLUG", help="The open thread, or the name of a new one.")
@click.option("--refs", "about", default="", metavar="REFS", help="What it is about, such as BRANCH@COMMIT.")
@click.option(
    "--verify-refs", type=Path, metavar="REPO", help="Refuse unless every commit in --refs is in REPO."
)
@entry_option("--after", help="Refuse if anything was posted after this entry.")
@click.option("--force", is_flag=True, help="For the supervisor: allow another thread, and unchecked refs.")
def post(
    mailbox: Mailbox,
    sender: str,
    body: str | None,
    body_file: str | None,
    kind: str,
    thread: str,
    about: str,
    verify_refs: Path | None,
    after: int | None,
    force: bool,
    as_json: bool,
) -> int:
    """Add an entry, if the rules allow it."""
    text, started_after = turns.prepare_post(mailbox, _read_body(body, body_file))
    if started_after is not None:
        after = started_after
    resolved = refs.resolve(mailbox, about, text, verify_refs, force=force)
    entry = mailbox.post(sender, kind, thread, text, refs=about, force=force, after=after, resolved=resolved)
    return _announce(mailbox, entry, as_json)


@command.command()
@click.argument("entry", type=_parse_entry_number, metavar="MSG-n")
@sender_option
@body_option
@body_file_option
def correct(
    mailbox: Mailbox, entry: int, sender: str, body: str | None, body_file: str | None, as_json: bool
) -> int:
    """Add an entry that corrects an earlier one, MSG-n."""
    return _announce(mailbox, mailbox.correct(entry, sender, _read_body(body, body_file)), as_json)


@command.command()
@click.option("--thread", metavar="SLUG", help="This thread, even if archived. Default: the open one.")
@entry_option("--since", help="Only the entries after this one.")
def read(mailbox: Mailbox, thread: str | None, since: int | None, as_json: bool) -> int:
    """Print the open thread, another thread, or all that is new."""
    entries = refs.read_annotated(mailbox, thread, since)
    if as_json:
        _print_json({"entries": [entry.as_json() for entry in entries]})
    elif entries:
        _print_lines(*(entry.as_text() for entry in entries))
    elif since is None:
        say(f"no thread is named {thread!r}" if thread else "no open thread")
    return 0


@command.command()
@seconds_option(
    "--stale-after", help="Exit with 3 if the open thread has waited this long, or is nobody's turn."
)
def status(mailbox: Mailbox, stale_after: float | None, as_json: bool) -> int:
    """Print whose turn it is, and since when."""
    signal, entries = mailbox.signal(), mailbox.thread()
    age = _turn_age(signal)
    stale = False
    if signal.thread and stale_after is not None:
        stale = age is None or age >= stale_after
    facts = signal.as_json()
    if age is not None:
        facts["turn_age_seconds"] = age
    if as_json:
        rows = [{"id": entry.id, "sender": entry.sender, "type": entry.type} for entry in entries]
        people = {"parties": mailbox.parties, "supervisor": mailbox.supervisor}
        more = {"turn_age_seconds": age, "stale": stale, "thread_cap": mailbox.thread_cap, "entries": rows}
        _print_json(facts | people | more)
    else:
        lines = [json.dumps(facts, indent=2)]
        if signal.thread:
            lines.append(_describe_turn(signal, age))
        _print_lines(*lines, *(f"  {entry.id} {entry.sender} {entry.type}" for entry in entries))
    return STALE if stale else 0


@command.command(epilog="Exit codes: 0 the turn has come, 1 refused, 3 no thread is open, 5 timed out.")
@click.option("--for", "party", required=True, metavar="PARTY", help="Whose turn to wait for.")
@seconds_option("--timeout", help="Give up after this long. Default: never.")
@click.option("--until-close", is_flag=True, help="Also stop when no thread is open.")
def wait(mailbox: Mailbox, party: str, timeout: float | None, until_close: bool, as_json: bool) -> int:
    """Block until it is a party's turn."""
    signal = turns.wait_for_turn(mailbox, party, timeout=timeout, until_close=until_close)
    if turns.has_turn(signal, party):
        code, result, line = 0, "turn", f"{party}'s turn in {signal.thread}, after MSG-{signal.seq}"
    elif until_close and not signal.thread:
        code, result, line = CLOSED, "closed", "no thread is open"
    else:
        where = f"it is {signal.turn}'s turn in {signal.thread}" if signal.thread else "no thread is open"
        code, result, line = LIMIT, "timeout", f"timed out: {where}"
    if as_json:
        _print_json(signal.as_json() | {"result": result})
    else:
        _print_lines(line)
    return code


@command.command()
def verify(mailbox: Mailbox, as_json: bool) -> int:
    """Check that no entry was edited, removed or reordered."""
    found = mailbox.verify()
    if as_json:
        _print_json({"clean": not found.problems, **asdict(found)})
    else:
        lines = [f"INFO: {note.kind} - {note.message}" for note in found.notes]
        lines += [f"ANOMALY: {problem.kind} - {problem.message}" for problem in found.problems]
        if not found.problems:
            lines.append("record verifies clean")
        _print_lines(*lines)
    return NEEDS_ATTENTION if found.problems else 0


@command.command()
@click.option(
    "--keep-days", type=_parse_amount, default=14, metavar="DAYS", help="Keep newer threads. Default: 14."
)
@click.option("--dry-run", is_flag=True, help="Say what would move, and move nothing.")
def compact(mailbox: Mailbox, keep_days: float, dry_run: bool, as_json: bool) -> int:
    """Move old closed threads to the archive."""
    moves = mailbox.compact(keep_days, dry_run)
    if as_json:
        _print_json({"dry_run": dry_run, "archived": [asdict(move) for move in moves]})
        return 0
    lines = [
        f"archived {move.thread}: MSG-{move.first}..MSG-{move.last} ({move.count} entries) -> {move.file}"
        for move in moves
    ]
    if not moves:
        lines.append("nothing to compact")
    elif dry_run:
        lines.insert(0, "dry-run, nothing written")
    _print_lines(*lines)
    return 0


@command.command(opens_mailbox=False)
@click.option("--label", help="The name's first half. Default: the repository's name.")
def migrate(root: Path, label: str | None, as_json: bool) -> int:
    """Give an unnamed channel a name."""
    mailbox = Mailbox.find(root).migrate(label)
    if as_json:
        _print_json(_describe(mailbox))
    else:
        _print_lines(
            f"migrated legacy channel at {root.resolve()} -> {mailbox.name!r}",
            f"The log is now {mailbox.log_path.name}. Update prompts that name it; restart the watcher.",
        )
    return 0


@command.command(
    epilog="Exit codes: 0 closed, 1 refused, 4 escalated, 5 tick limit, 6 another watcher, 130 interrupted."
)
@config_option
@seconds_option(
    "--interval",
    type=_parse_interval,
    default=30,
    help="Time between ticks. A post is noticed at once, whatever this is. Default: 30.",
)
@click.option("--until-close", is_flag=True, help="Exit with 0 when no thread is open.")
@click.option(
    "--max-ticks",
    type=click.IntRange(min=1),
    metavar="N",
    help="Exit with 5 after this many ticks; a start is one.",
)
@click.option("--keep-watching", is_flag=True, help="Stay after an escalation, and do not exit with 4.")
def watch(
    mailbox: Mailbox,
    config_path: Path,
    interval: float,
    until_close: bool,
    max_ticks: int | None,
    keep_watching: bool,
    as_json: bool,
) -> int:
    """Start each party when its turn comes."""
    from demur.cli.run_case import until_signalled
    from demur.features.channel.watcher.state import OtherWatcher
    from demur.features.channel.watcher.watcher import Watcher

    watcher = Watcher(mailbox, _load_watcher_config(mailbox, config_path), _make_logger(as_json))
    work = watcher.watch(
        interval=interval, until_close=until_close, max_ticks=max_ticks, keep_watching=keep_watching
    )
    try:
        code, line = WATCH_ENDINGS[until_signalled(work)]
    except OtherWatcher as error:
        say(f"refused: {error}")
        return OTHER_WATCHER
    watcher.tell(line)
    return code


@command.command("watch-once")
@config_option
def watch_once(mailbox: Mailbox, config_path: Path, as_json: bool) -> int:
    """Look once and start whoever is due, as from cron."""
    from demur.cli.run_case import until_signalled
    from demur.features.channel.watcher.watcher import Watcher

    until_signalled(
        Watcher(mailbox, _load_watcher_config(mailbox, config_path), _make_logger(as_json)).once()
    )
    return 0


@command.command("watch-status")
@config_option
@seconds_option(
    "--grace", default=120, help="How late a start may be before the channel is stale. Default: 120."
)
def watch_status(mailbox: Mailbox, config_path: Path, grace: float, as_json: bool) -> int:
    """Tell whether anything is driving the channel."""
    from demur.features.channel.watcher import agent, state

    found = state.watch_status(mailbox, _load_watcher_config(mailbox, config_path), grace)
    signal, backlog = found.signal, notify.backlog(mailbox)
    folders = [str(folder) for folder in agent.list_kept_worktrees(mailbox)]
    if as_json:
        more = {"signal": signal.as_json(), "notifications": backlog._asdict(), "kept_worktrees": folders}
        _print_json(vars(found) | more)
    else:
        lines = [
            f"channel:  {mailbox.root.resolve()}",
            f"state:    {found.state_path}",
            f"signal:   seq {signal.seq} | turn {signal.turn or '-'} | thread {signal.thread or '-'}",
            f"watcher:  {found.watcher or 'none running'}",
            *(f"kept:     {folder}" for folder in folders),
        ]
        if backlog.destinations or backlog.last_error:
            lines.append(f"notify:   {backlog.undelivered} undelivered. {backlog.last_error}".rstrip())
        _print_lines(*lines, "", f"{found.verdict}: {found.reason}")
    return NEEDS_ATTENTION if found.needs_attention else 0


def _print_lines(*lines: str) -> None:
    """Print text that another agent may have written, so that it cannot act on a terminal or a CI log."""
    print_result(defused(plain("".join(f"{line}\n" for line in lines))))


def _print_json(value: object) -> None:
    print_result(json.dumps(value, indent=2) + "\n")


def _describe(mailbox: Mailbox) -> dict[str, object]:
    return {
        "channel": mailbox.name,
        "parties": mailbox.parties,
        "supervisor": mailbox.supervisor,
        "thread_cap": mailbox.thread_cap,
        "log": str(mailbox.log_path),
        "signal": str(mailbox.signal_path),
    }


def _read_body(body: str | None, body_file: str | None) -> str:
    if body is not None:
        return body
    if body_file == "-":
        return as_text(read_stdin(), Path("on standard input"), "the body")
    return read_text(Path(str(body_file)), "body file")


def _announce(mailbox: Mailbox, entry: Entry, as_json: bool) -> int:
    """Report a new entry. The exit code is 0 even if that fails, so that nobody posts the entry twice."""
    notify.request_delivery(mailbox)
    turn = mailbox.signal().turn
    try:
        if as_json:
            _print_json({"id": entry.id, "number": entry.number, "thread": entry.thread, "turn": turn})
        else:
            _print_lines(f"posted {entry.id} (turn -> {turn or '-'})")
    except Stopped:
        say(f"demur: posted {entry.id}, but standard output cannot be written.")
    return 0


def _turn_age(signal: Signal) -> int | None:
    if not (signal.thread and signal.turn):
        return None
    try:
        then = datetime.fromisoformat(signal.updated_at)
    except ValueError:
        return None
    return max(0, int((datetime.now(UTC) - then.replace(tzinfo=then.tzinfo or UTC)).total_seconds()))


def _describe_turn(signal: Signal, age: int | None) -> str:
    if not signal.turn:
        return f"thread {signal.thread!r} open with no turn - either party may post"
    waited = "for an unknown time" if age is None else f"{age // 3600}h{age // 60 % 60:02}m"
    return f"turn {signal.turn!r} parked {waited} on {signal.thread!r} (seq {signal.seq})"


def _load_watcher_config(mailbox: Mailbox, path: Path) -> WatcherConfig:
    config = load_config(path, mailbox.parties)
    if config.notify:
        notify.refuse_config_inside(mailbox, path)
    for warning in config.warnings:
        say(f"demur: {warning}")
    return config


def _make_logger(as_json: bool) -> Callable[[str], None]:
    def log(line: str) -> None:
        # The watcher goes on even when its output cannot be written.
        with suppress(Stopped):
            if as_json:
                print_result(json.dumps({"message": line}) + "\n")
            else:
                _print_lines(line)

    return log
