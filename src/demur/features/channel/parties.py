"""A seat that stands in for a party to a channel.

It posts through the same writer as anyone, and only if nobody has posted since it was woken. When anything
fails, nothing is posted. A config file in a repository counts only once it is trusted, whoever names it.
"""

import asyncio
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from demur.cases.panel import CaseSettings, Panel
from demur.cases.project import PathLike, Project, listed
from demur.cases.reuse import Policy, Resume, Reuse, Start, Step
from demur.cases.runner import Case, Runner
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.config.places import user_file
from demur.config.trust import is_trusted
from demur.errors import DemurError
from demur.features.channel import refs
from demur.features.channel.branches import Branches
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Entry, Overtaken, Refused
from demur.features.channel.post.definition import POST
from demur.features.channel.post.protocol.models import Brief, Message
from demur.features.channel.post.protocol.requests import check_room
from demur.features.channel.post.protocol.run import body_of
from demur.seats.kinds import build_seat
from demur.subjects.repo.compare import diff_between, subject_from_change
from demur.subjects.repo.repository import Repository
from demur.subjects.text.subject import Snapshot, Subject
from demur.system.environment import secret_values
from demur.system.files import read_bytes
from demur.system.git import printable, repository_root


def check_party(
    mailbox: Mailbox, seat: str, checks: Sequence[str] = (), config: PathLike | None = None
) -> None:
    """Raises `DemurError` if this seat or these checks could never serve. Nothing is called or run."""
    _terms(mailbox, seat, checks, config)


async def speak(
    mailbox: Mailbox,
    party: str,
    seat: str,
    *,
    checks: Sequence[str] = (),
    after: int,
    instructions: str | None = None,
    config: PathLike | None = None,
) -> Entry:
    """Post the seat's answer to the open thread, whose last entry was numbered `after`.

    Raises `Refused` when the turn is not, or no longer, this party's, and `DemurError` when the seat fails.
    """
    project, terms = await asyncio.to_thread(_terms, mailbox, seat, checks, config)
    thread, entries = await asyncio.to_thread(_open_thread, mailbox, party, after)
    async with Runner(project) as runner:
        panel = runner.build_panel(terms)
        await runner.prepare(panel)
        try:
            subject, scope = await asyncio.to_thread(_change, project, mailbox, entries)
        except OSError as error:
            raise DemurError(
                f"cannot take a snapshot of the branch: {error}. Check permissions and free space."
            ) from None
        brief = Brief(
            seat=panel.info(next(iter(terms.seats))),
            party=party,
            other=next(name for name in mailbox.parties if name != party),
            supervisor=mailbox.supervisor,
            thread=thread,
            messages=await asyncio.to_thread(_messages, mailbox, entries, panel),
            places_left=mailbox.thread_cap - len(entries),
            git=panel.mask(await asyncio.to_thread(refs.briefing, mailbox, entries)),
            subject=subject,
            scope=scope,
            checks=tuple(terms.checks),
            instructions=panel.mask(instructions or "") or None,
        )
        check_room(brief.seat, brief.instructions)
        post = await runner.run(Case(POST, brief, f"{party} in thread {thread}", panel, REUSE_POLICY))
    if post.type is None:
        why = post.failures[-1].reason.rstrip(".") if post.failures else "it gave no reply"
        raise DemurError(
            f"seat {post.seat}: {why}. Nothing was posted for {party}. "
            f"To see the turn, run in {project.cwd}: demur show {post.case} --transcript"
        )
    # Git is asked again, since the checks and the seat may have taken minutes.
    news = await asyncio.to_thread(refs.list_changes, mailbox, entries)
    body = body_of(post, [panel.mask(change) for change in news])
    resolved = await asyncio.to_thread(refs.resolve, mailbox, "", body)
    return await asyncio.to_thread(
        mailbox.post, party, post.type, thread, body, after=after, resolved=resolved
    )


def _choose_step(opened: Opened, stored: History | None, store: Store) -> Step:
    """A stored case on the same thread was cut short before its post. It is used unless a turn failed."""
    if stored is None or stored.failed or store.is_running(stored.opened.case):
        return Start()
    return Reuse(stored) if stored.closed else Resume(stored)


REUSE_POLICY = Policy(choose=_choose_step)


def _terms(
    mailbox: Mailbox, seat: str, checks: Sequence[str], config: PathLike | None
) -> tuple[Project, CaseSettings]:
    if mailbox.brokered:
        raise Refused("no seat can post to a brokered channel. For a managed review, run: demur review")
    # A committed channel config may name a project folder that exists only on another machine.
    folder = mailbox.project if mailbox.project and mailbox.project.is_dir() else mailbox.root
    project = Project(folder, None if config is None else _trusted(Path(config).absolute(), mailbox))
    name, settings = next(iter(project.config.choose_seats([seat]).items()))
    if build_seat(name, settings, project.config.key_names).answers_later:
        raise DemurError(
            f"seat {name} is external, so it cannot answer unattended. Name a model or a command as the "
            "seat, or let the party post for itself with: demur channel post"
        )
    return project, CaseSettings({name: settings}, project.config.choose_checks(listed(checks)))


def _trusted(path: Path, mailbox: Mailbox) -> Path:
    """A watcher's config names this file, and a branch or a party may have written either of them."""
    data = read_bytes(path, "config file")
    real, own = Path(os.path.realpath(path)), user_file()
    if (own and real == Path(os.path.realpath(own))) or is_trusted(path, data):
        return path
    shared = [place.resolve() for place in (mailbox.root, mailbox.project) if place]
    folders = {path.parent.resolve(), real.parent}
    if any(repository_root(folder) or any(map(folder.is_relative_to, shared)) for folder in folders):
        raise DemurError(
            f"{path} lies in a repository or in the channel's folder, and is not trusted as it is now. "
            f"Read the file, then run: demur trust {shlex.quote(str(path))}"
        )
    return path


def _open_thread(mailbox: Mailbox, party: str, after: int) -> tuple[str, list[Entry]]:
    """The writer decides at the post. This only saves a call whose reply it would refuse."""
    signal = mailbox.signal()
    if party not in mailbox.parties:
        raise Refused(f"{party} is not a party to this channel. Name {' or '.join(mailbox.parties)}.")
    if signal.seq != after:
        raise Overtaken(f"the channel is at MSG-{signal.seq}, not MSG-{after}, so no seat was called.")
    if not signal.thread:
        raise Refused(f"no thread is open, so {party} has nothing to answer.")
    if signal.turn not in ("", party):
        raise Refused(f"it is {signal.turn}'s turn in thread {signal.thread}, so {party} must wait.")
    return signal.thread, mailbox.thread()


def _messages(mailbox: Mailbox, entries: list[Entry], panel: Panel) -> tuple[Message, ...]:
    corrections = mailbox.corrections(entries)
    return tuple(
        Message(
            number=entry.number,
            time=panel.mask(entry.time),
            sender=entry.sender,
            type=entry.type,
            refs=panel.mask(entry.refs),
            body=panel.mask(entry.body),
            corrects=entry.corrects,
            corrected_by=tuple(corrections.get(entry.number, ())),
        )
        for entry in entries
    )


def _change(project: Project, mailbox: Mailbox, entries: list[Entry]) -> tuple[Subject | None, str]:
    """The branch in question, frozen, and what its diff compares."""
    project.store.create()
    if (commit := refs.branch_in_question(mailbox, entries)) is None:
        return None, "the thread's refs name no branch or commit that git has"
    repository = Repository.open(project.cwd, project.store.snapshot_dir)
    base, against = _start(repository, commit)
    tree = repository.snapshots.git("rev-parse", f"{commit}^{{tree}}")
    snapshot = Snapshot(root=printable(str(repository.root)), tree=tree, base=base, commit=commit)
    scope = f"commit {commit[:8]} {against}"
    diff, skipped = diff_between(repository.snapshots, base, tree)
    if not diff and not skipped:
        return Subject(kind="diff", title=scope, snapshot=snapshot), f"{scope}, with no difference"
    secrets = secret_values(project.config.key_names)
    subject = subject_from_change(
        diff, repository.snapshots, snapshot, title=scope, skipped=skipped, known_secrets=secrets
    )
    return subject, scope


def _start(repository: Repository, commit: str) -> tuple[str, str]:
    """Where the commit's own work starts, and that in words."""
    branches = Branches(repository.root)
    defaults = [branches.tips[ref] for ref in branches.defaults]
    base = repository.ask("merge-base", commit, *defaults) if defaults else None
    if base and base != commit:
        return base, "against its merge base with the default branch"
    why = "the default branch already holds it" if base else "it has no merge base with a default branch"
    parent = repository.ask("rev-parse", "--verify", "--quiet", f"{commit}^")
    return parent or repository.snapshots.store(
        b"", "tree"
    ), f"alone, without the commits before it, since {why}"
