"""Checks of what entries say about the repository, and the notes that tell a reader what has changed.

`resolve` records what an entry's names stand for when it is posted; the rest compare that with the present.
Only a refused citation stops a post. Where git cannot answer, the reader is told that nothing was checked.
Notes are printed between a header and the first blank line, where no body can put anything.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from demur.errors import DemurError
from demur.features.channel.branches import (
    CITED,
    Branches,
    Mention,
    RefState,
    identify,
    mentions,
    read_states,
)
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Entry, Refused

EARLIER_ENTRIES = 50
MOST_LINES = 30
LONGEST_LINE = 300


def repository_of(mailbox: Mailbox) -> Path | None:
    """The channel's project, else the repository that holds its folder."""
    if mailbox.project:
        return mailbox.project
    root = mailbox.root.resolve()
    return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)


def resolve(
    mailbox: Mailbox, refs: str, body: str, repo: Path | str | None = None, *, force: bool = False
) -> list[dict[str, Any]]:
    """What the refs and the body name now, to be kept with the entry.

    Each `@sha` in the refs must be a commit of the channel's project, unless `force`. With `repo`, there must
    be at least one, and each must be a commit there.
    """
    cited = CITED.findall(refs)
    if repo is not None:
        if not cited:
            raise Refused(
                f"--verify-refs found no name@sha citation in refs {refs!r}. Add --refs BRANCH@SHA."
            )
        _require_commits(cited, Path(repo), "Commit first, then cite the hash that git prints.")
    found = mentions(refs, body)
    repository = repository_of(mailbox) if found else None
    if cited and mailbox.project and not force:
        _require_commits(
            cited, mailbox.project, "Cite a commit of this channel's project; the supervisor may use --force."
        )
    try:
        return _look_up(repository, found) if repository else []
    except DemurError:
        return []


def remarks(mailbox: Mailbox, entries: Sequence[Entry]) -> dict[int, list[str]]:
    """By entry number: what has moved, been merged or been deleted since that entry."""
    try:
        changes = [state for state in _current_states(mailbox, entries) if state.changed]
    except DemurError as error:
        return {
            entry.number: [_unchecked(error)]
            for entry in entries
            if entry.resolved or CITED.search(entry.refs)
        }
    said: dict[int, list[str]] = {}
    for state in changes:
        said.setdefault(state.entry, []).append(state.sentence)
    return said


def briefing(mailbox: Mailbox, entries: Sequence[Entry]) -> str:
    """For a woken agent's prompt: how everything that the thread names stands now."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    try:
        thread, earlier = _states_of_thread_and_recent(mailbox, entries)
    except DemurError as error:
        return f"At {now}, {_unchecked(error)}\nTake no entry's word for the state of a branch."
    lines = [f"What git says at {now}. Where an entry says otherwise, the entry is out of date."]
    lines += [f"- {line}" for line in _summary_lines(thread)] or [
        "- This thread names no branch or commit that git knows."
    ]
    if earlier:
        lines += [
            "Named in other recent entries, and changed since:",
            *(f"- {line}" for line in _summary_lines(earlier)),
        ]
    return "\n".join([*lines, "Infer nothing else about the repository from the thread."])


def list_changes(mailbox: Mailbox, entries: Sequence[Entry]) -> list[str]:
    """The lines of the briefing that tell of a change. Empty when nothing could be checked."""
    try:
        thread, earlier = _states_of_thread_and_recent(mailbox, entries)
    except DemurError:
        return []
    return _summary_lines([state for state in thread + earlier if state.changed])


def branch_in_question(mailbox: Mailbox, entries: Sequence[Entry]) -> str | None:
    """The present tip of the last thing in the thread's refs; for a deleted branch, the commit that it had.

    Within one entry, as in `fix against main`, the default branch gives way to anything else.
    """
    try:
        found = _current_states(mailbox, [entry for entry in entries if entry.refs])
    except DemurError:
        return None
    usable = [state for state in reversed(found) if state.named.in_refs and state.commit]
    return max(usable, key=lambda state: (state.entry, not state.is_default)).commit if usable else None


def _require_commits(cited: list[str], repository: Path, advice: str) -> None:
    try:
        known = Branches(repository).commits(cited)
    except DemurError as error:
        raise Refused(
            f"refs cite {cited[0]!r}, which could not be checked in {repository}: {error}"
        ) from None
    for sha in cited:
        if sha not in known:
            raise Refused(f"refs cite {sha!r}, which is not a commit in {repository}. {advice}")


def _look_up(repository: Path, found: list[Mention]) -> list[dict[str, Any]]:
    branches = Branches(repository)
    commits = branches.commits(mention.sha or mention.name for mention in found)
    named = identify(branches, found, commits)
    heads = {item: item.tip or item.commit for item in named if item.kind != "tag"}
    merged = branches.contained(set(heads.values()) & {*commits.values(), *branches.tips.values()})
    return [item._replace(merged=heads.get(item) in merged)._asdict() for item in named]


def _current_states(mailbox: Mailbox, entries: Sequence[Entry]) -> list[RefState]:
    repository = repository_of(mailbox)
    if repository is None:
        raise DemurError("this channel has no project and is not inside a git repository.")
    if not any(entry.resolved or mentions(entry.refs, entry.body) for entry in entries):
        return []
    return read_states(Branches(repository), entries)


def _states_of_thread_and_recent(
    mailbox: Mailbox, entries: Sequence[Entry]
) -> tuple[list[RefState], list[RefState]]:
    """The thread's names, and the changed branches of other recent entries: each once, as last named."""
    numbers = {entry.number for entry in entries}
    first = min(numbers) if numbers else mailbox.signal().seq + 1
    others = [
        entry for entry in mailbox.since(max(0, first - 1 - EARLIER_ENTRIES)) if entry.number not in numbers
    ]
    latest: dict[str, RefState] = {}
    in_thread = set()
    for state in _current_states(
        mailbox, sorted([*others[-EARLIER_ENTRIES:], *entries], key=lambda e: e.number)
    ):
        key = state.named.ref or state.named.commit
        if state.entry in numbers:
            in_thread.add(key)
        # A bare name from the other tool says nothing of where the branch was, so an older reading is better.
        if state.named.tip or key not in latest or not latest[key].named.tip:
            latest[key] = state
    rest = [state for key, state in latest.items() if key not in in_thread and not state.is_default]
    earlier = [state for state in rest if state.changed and state.named.kind == "branch"]
    return [state for key, state in latest.items() if key in in_thread], earlier


def _summary_lines(states: list[RefState]) -> list[str]:
    """Changes come first, then the newest, so that what is left out matters least."""
    ranked = sorted(states, key=lambda state: (not state.changed, -state.entry))
    lines = [f"{state.sentence[:LONGEST_LINE]} (named in MSG-{state.entry})" for state in ranked[:MOST_LINES]]
    return lines + ([f"{len(ranked) - MOST_LINES} more are not listed"] if len(ranked) > MOST_LINES else [])


def _unchecked(error: DemurError) -> str:
    return f"nothing was checked: {' '.join(str(error).split())}"


@dataclass(frozen=True, slots=True)
class AnnotatedEntry:
    entry: Entry
    corrected_by: list[int]
    remarks: list[str]

    def as_text(self) -> str:
        notes = [f"corrects MSG-{self.entry.corrects}"] if self.entry.corrects else []
        notes += [f"corrected by MSG-{number}" for number in self.corrected_by]
        notes += [" ".join(remark.split()) for remark in self.remarks]
        return "\n".join([self.entry.header, *(f"> {note}" for note in notes), "", self.entry.body, ""])

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.entry.id,
            **asdict(self.entry),
            "corrected_by": self.corrected_by,
            "remarks": self.remarks,
        }


def read_annotated(
    mailbox: Mailbox, thread: str | None = None, since: int | None = None
) -> list[AnnotatedEntry]:
    """With neither `thread` nor `since`, the open thread."""
    if thread is None and since is not None:
        entries = mailbox.since(since)
    else:
        entries = [entry for entry in mailbox.thread(thread) if entry.number > (since or 0)]
    corrections, notes = mailbox.corrections(entries), remarks(mailbox, entries)
    return [
        AnnotatedEntry(entry, corrections.get(entry.number, []), notes.get(entry.number, []))
        for entry in entries
    ]
