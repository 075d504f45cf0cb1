"""A pull request's list of findings, read from the comments of demur's own account.

The summary comment holds the list, and is believed only if its marker is signed. Each thread also holds its
own finding, so one that the summary lacks is open unless a signed reply closed it. A thread's last reply can
open a finding again or make it more serious, whatever the summary says. Resolving a thread by hand closes
nothing. A reply of `/demur dismiss REASON` does, if its author has write access.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from demur.cases.marks import LONGEST_REASON
from demur.cases.outcome import Mark
from demur.features.review.followup.shared import SharedFinding
from demur.features.review.protocol.claims import is_lower
from demur.features.review.protocol.outcome import Claim
from demur.features.review.pulls.markers import (
    FINDING,
    FIX,
    SUMMARY,
    Marked,
    Markers,
    PostedFix,
    State,
    kind_of,
)
from demur.forges.forge import Comment, Forge, ReviewThread
from demur.subjects.text.queries import Place

DISMISS = re.compile(r"\s*/demur[ \t]+dismiss\b(.*)", re.DOTALL)
_LONGEST_KEPT = 2000


@dataclass
class FindingThread:
    """The thread of one finding."""

    thread: ReviewThread
    raised: SharedFinding
    """As the first comment has it."""
    trusted: SharedFinding
    """As it was raised, with each signed reply applied, and each other reply that makes it worse."""
    said: SharedFinding
    """As the last reply has it, signed or not. This only keeps demur from repeating itself."""
    unanswered: Sequence[Comment]
    """The comments after the last reply that is signed or says that it is open."""


@dataclass
class Discussion:
    """What demur's account has on the pull request at one moment."""

    summary: Comment | None = None
    state: State | None = None
    """None if it is lost or in doubt."""
    threads: dict[str, FindingThread] = field(default_factory=dict)
    findings: dict[str, SharedFinding] = field(default_factory=dict)
    """These two are by the finding's key."""
    fixes: dict[PostedFix, ReviewThread] = field(default_factory=dict)
    """The suggested changes, each with the thread that it is in."""
    repeats: list[tuple[ReviewThread | None, Comment]] = field(default_factory=list)
    """Comments that repeat an earlier one, because two runs posted at the same moment."""
    warnings: list[str] = field(default_factory=list)
    last_id: int = 0
    """The highest number that a finding has had."""

    def take_id(self) -> int:
        self.last_id += 1
        return self.last_id


def read_discussion(forge: Forge, markers: Markers, head: str, mask: Callable[[str], str]) -> Discussion:
    account, discussion = forge.own_account(), Discussion()
    own = [comment for comment in forge.list_comments() if comment.author == account]
    _read_summaries(discussion, [comment for comment in own if kind_of(comment) == SUMMARY], markers)
    threads = [thread for thread in forge.list_threads() if thread.comments[0].author == account]
    for thread in threads:
        _read_fixes(discussion, thread, markers)
    openings = [
        (thread, read_open_finding(thread.comments[0], markers))
        for thread in threads
        if kind_of(thread.comments[0]) == FINDING
    ]
    discussion.last_id = max(
        [discussion.last_id, *(marked.content.claim.number for _, marked in openings if marked)]
    )
    # The signed ones go first, so that no other can take the place of one.
    for thread, marked in sorted(openings, key=lambda pair: not (pair[1] and pair[1].is_signed)):
        opening = marked or Marked(_describe_unreadable(discussion, thread, head, mask), is_signed=False)
        _read_thread(discussion, thread, opening, markers)
    can_write = cache(forge.can_write)
    for key, own_thread in discussion.threads.items():
        if discussion.findings[key].status == "open":
            _read_dismissal(discussion, key, own_thread.unanswered, can_write, mask)
    return discussion


def list_reviewed_commits(forge: Forge) -> list[str]:
    """The earlier commits that the next review compares with. The summary is not checked for a signature."""
    account = forge.own_account()
    for comment in forge.list_comments():
        if comment.author == account and (marked := Markers(forge.label, ()).read(comment, SUMMARY, State)):
            state = marked.content
            last = [state.checkpoint.commit] if state.checkpoint else []
            others = (finding.commit for finding in state.findings if finding.status != "fixed")
            return list(dict.fromkeys([*last, state.commit, *others]))
    return []


def are_twins(earlier: SharedFinding, later: SharedFinding) -> bool:
    """Whether two reviews of one commit, which ran at the same time, found fault with the same lines."""
    return (
        earlier.commit == later.commit
        and earlier.key.partition("/")[0] != later.key.partition("/")[0]
        and earlier.claim.number > later.ids_known
        and later.claim.number > earlier.ids_known
        and bool(earlier.place and earlier.place.overlaps(later.place))
        and not is_lower(earlier.claim.severity, later.claim.severity)
    )


def renumber(finding: SharedFinding, number: int) -> SharedFinding:
    claim, name = finding.claim, f"C{number}"
    update = {"id": name, "mark": claim.mark and claim.mark.model_copy(update={"id": name})}
    return finding.model_copy(update={"claim": claim.model_copy(update=update)})


def _read_summaries(discussion: Discussion, summaries: Sequence[Comment], markers: Markers) -> None:
    """One that someone else edited is written again in place, and is believed from then on."""
    if not summaries:
        return
    discussion.summary = summaries[0]
    discussion.repeats += [(None, comment) for comment in summaries[1:]]
    marked = markers.read(summaries[0], SUMMARY, State)
    if marked and marked.is_signed:
        discussion.state, discussion.last_id = marked.content, marked.content.last_id
        discussion.findings = {finding.key: finding for finding in marked.content.findings}
    else:
        discussion.warnings.append(
            "The pull request's summary comment was edited, or was written with other API keys or by another "
            "version of demur. It was not trusted, so the open findings were taken from their threads."
        )


def _read_fixes(discussion: Discussion, thread: ReviewThread, markers: Markers) -> None:
    for comment in _own_comments(thread):
        if marked := markers.read(comment, FIX, PostedFix):
            if marked.content in discussion.fixes:
                discussion.repeats.append((thread, comment))
            discussion.fixes.setdefault(marked.content, thread)


def read_open_finding(comment: Comment, markers: Markers) -> Marked[SharedFinding] | None:
    """The finding that a comment says is open, which is all that an unsigned marker can say."""
    marked = markers.read(comment, FINDING, SharedFinding)
    if marked is None:
        return None
    finding, claim = marked.content, marked.content.claim
    is_usable = finding.key and claim.place and re.fullmatch(r"C\d{1,9}", claim.id, re.ASCII)
    is_open = finding.status == "open" and claim.is_open and not (claim.proof or claim.rerun)
    return marked if is_usable and is_open else None


def _read_thread(
    discussion: Discussion, thread: ReviewThread, opening: Marked[SharedFinding], markers: Markers
) -> None:
    raised = opening.content
    earlier = [other.raised for other in discussion.threads.values()]
    is_repeat = any(other.key == raised.key or are_twins(other, raised) for other in earlier)
    is_misnamed = any(other.claim.id == raised.claim.id for other in earlier)
    if (is_repeat or is_misnamed) and opening.is_signed and len(thread.comments) == 1:
        discussion.repeats.append((thread, thread.comments[0]))
        if not is_repeat:
            # Only its id is taken, so it stays on the list, and gets a new thread under a new id.
            _add_finding(discussion, raised)
        return

    own_thread = FindingThread(thread, raised, raised, raised, thread.comments[1:])
    last_open = None
    for comment in _own_comments(thread)[1:]:
        note = markers.read(comment, FINDING, SharedFinding)
        if note is None:
            if kind_of(comment) == FINDING:
                # It was edited, and may have said anything.
                claim = raised.claim.model_copy(update={"severity": "blocker"})
                own_thread.trusted = raised.model_copy(update={"claim": claim})
            continue
        if gist(note.content) == gist(own_thread.said):
            discussion.repeats.append((thread, comment))
        own_thread.said = note.content
        if note.content.key == raised.key and (note.is_signed or read_open_finding(comment, markers)):
            last_open = note.content if note.content.status == "open" else None
            if note.is_signed or _is_worse(note.content, own_thread.trusted):
                own_thread.trusted = note.content
            own_thread.unanswered = thread.comments[thread.comments.index(comment) + 1 :]
    discussion.threads.setdefault(raised.key, own_thread)
    _add_finding(discussion, own_thread.trusted)
    # The summary is written last, so it is out of date if a run stopped early or its old text was put back.
    listed = discussion.findings[raised.key]
    if last_open is own_thread.said and _is_worse(own_thread.said, listed):
        discussion.findings[raised.key] = renumber(own_thread.said, listed.claim.number)


def _is_worse(open_finding: SharedFinding, known: SharedFinding) -> bool:
    return known.status != "open" or is_lower(known.claim.severity, open_finding.claim.severity)


def _add_finding(discussion: Discussion, finding: SharedFinding) -> None:
    if finding.key not in discussion.findings:
        if any(other.claim.id == finding.claim.id for other in discussion.findings.values()):
            finding = renumber(finding, discussion.take_id())
        discussion.findings[finding.key] = finding


def gist(finding: SharedFinding) -> tuple[str, str]:
    """What must change about a finding for demur to say more in its thread."""
    return finding.status, finding.claim.severity


def _own_comments(thread: ReviewThread) -> list[Comment]:
    return [comment for comment in thread.comments if comment.author == thread.comments[0].author]


def _describe_unreadable(
    discussion: Discussion, thread: ReviewThread, head: str, mask: Callable[[str], str]
) -> SharedFinding:
    """The finding of a thread whose marker was edited. Unless the summary knows it, it is a blocker."""
    first = thread.comments[0]
    key = f"thread/{first.id}"
    known = discussion.state.threads.get(first.id, key) if discussion.state else key
    if known in discussion.findings:
        return discussion.findings[known]
    line = thread.line.number if thread.line else None
    place = Place(file=thread.path or "", line=line, end_line=line, excerpt="")
    claim = Claim(
        id=f"C{discussion.take_id()}",
        first=key,
        title="A finding whose comment was edited",
        severity="blocker",
        status="unchallenged",
        file=place.file,
        line=line,
        quote="",
        place=place,
        reason=mask(first.body.partition("\n")[2]).strip()[:_LONGEST_KEPT],
        raised_by=("an earlier review",),
        positions=(),
    )
    return SharedFinding(claim=claim, commit=head, place=place)


def _read_dismissal(
    discussion: Discussion,
    key: str,
    replies: Iterable[Comment],
    can_write: Callable[[str], bool],
    mask: Callable[[str], str],
) -> None:
    finding = discussion.findings[key]
    claim = finding.claim
    for reply in replies:
        command = DISMISS.match(reply.body)
        if command is None:
            continue
        reason = " ".join(mask(command[1]).split())[:LONGEST_REASON]
        if not reason:
            fault = "it gives no reason"
        elif reply.edited_by_other:
            fault = "someone else edited it"
        elif not can_write(reply.author):
            fault = "that account has no write access"
        else:
            mark = Mark(id=claim.id, mark="dismissed", reason=f"{reason} ({reply.author})")
            update: dict[str, object] = {
                "status": "dismissed",
                "claim": claim.model_copy(update={"mark": mark}),
            }
            if discussion.state:
                update |= {"commit": discussion.state.commit, "place": claim.place}
            discussion.findings[key] = finding.model_copy(update=update)
            return
        discussion.warnings.append(f"The dismissal of {claim.id} by {reply.author} was ignored: {fault}.")
