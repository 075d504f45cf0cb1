"""Passing a dismissal on to the list that another account, such as CI's, keeps on the same pull request.

demur replies `/demur dismiss REASON` in that account's thread, and its next run checks the replier's access.
The thread must hold the very finding that was dismissed: the same title on the same lines with the same text,
and no more serious. Two faults can share a line, so for one in other words the user only gets the link.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from demur.features.review.followup.shared import SharedFinding
from demur.features.review.protocol.claims import is_lower, plain
from demur.features.review.protocol.outcome import Claim
from demur.features.review.pulls.comments import write_markdown
from demur.features.review.pulls.discussion import DISMISS, read_open_finding
from demur.features.review.pulls.markers import FINDING, Markers, kind_of
from demur.forges.forge import Forge, ReviewThread
from demur.reports.blocks import Paragraph
from demur.subjects.text.queries import Place


class _OpenThread(NamedTuple):
    thread: ReviewThread
    claim: Claim
    place: Place
    """In the head commit."""


def pass_on_dismissals(
    forge: Forge, markers: Markers, head: str, dismissed: Sequence[Claim], mask: Callable[[str], str]
) -> list[str]:
    """Reply once in each thread that holds one of these findings. Returns sentences for the user."""
    notes = []
    for other in _list_open_threads(forge, markers, head) if dismissed else ():
        near = [claim for claim in dismissed if other.place.overlaps(claim.place)]
        same = next((claim for claim in near if _is_same(claim, other)), None)
        first = other.thread.comments[0]
        if same and forge.can_write(forge.own_account()):
            reason = mask((same.mark and same.mark.reason) or "") or "No reason was given."
            forge.reply(other.thread, f"/demur dismiss {write_markdown([Paragraph(reason)]).strip()}")
            notes.append(f"Replied `/demur dismiss` for {same.id} to {first.author}: {first.url}")
        elif near:
            notes.append(
                f"{first.author} has an open finding on the lines of {near[0].id}. If that is wrong too, "
                f"anyone with write access can reply `/demur dismiss REASON` at {first.url}"
            )
    return notes


def _list_open_threads(forge: Forge, markers: Markers, head: str) -> Iterator[_OpenThread]:
    """Other accounts' open findings, but for those in whose thread this account has asked for a dismissal."""
    account = forge.own_account()
    for thread in forge.list_threads():
        first = thread.comments[0]
        commands = (DISMISS.match(comment.body) for comment in thread.comments if comment.author == account)
        if first.author == account or any(command and command[1].strip() for command in commands):
            continue
        raised = read_open_finding(first, markers)
        if raised is None:
            continue
        own = (comment for comment in reversed(thread.comments) if comment.author == first.author)
        last = read_open_finding(next(comment for comment in own if kind_of(comment) == FINDING), markers)
        if last and (place := _find_place(raised.content, thread, head)):
            yield _OpenThread(thread, last.content.claim, place)


def _find_place(raised: SharedFinding, thread: ReviewThread, head: str) -> Place | None:
    """Where the lines of a thread's finding are now. None if the forge could not follow them."""
    place, now = raised.claim.place, thread.line
    if raised.commit == head:
        return place
    if thread.outdated or not (now and place and place.line and place.end_line):
        return None
    if (thread.path, now.side) != (place.file, place.side):
        return None
    return place.model_copy(update={"line": now.number - place.end_line + place.line, "end_line": now.number})


def _is_same(dismissed: Claim, other: _OpenThread) -> bool:
    """Whether the thread holds this finding, given that their lines overlap."""
    place = dismissed.place
    return (
        place is not None
        and (place.line, place.excerpt) == (other.place.line, other.place.excerpt)
        and plain(dismissed.title) == plain(other.claim.title)
        and not is_lower(dismissed.severity, other.claim.severity)
    )
