"""Who may post what, and where each entry leaves the channel. No I/O."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from demur.features.channel.disk import Settings, check_slug
from demur.features.channel.log import CORRECTS
from demur.features.channel.models import TYPES, Entry, Refused, Signal
from demur.subjects.text.masking.keys import mask_keys

# Wider than a real header, so that no reader of the log, however lenient, finds one in a body.
_LIKE_A_HEADER = re.compile(r"\ufeff?## MSG-\d+ *\|[^|]*\| *from:[^|]*\| *type:[^|]*\| *thread:")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def advance(signal: Signal, entry: Entry, settings: Settings) -> Signal:
    turn, thread = signal.turn, signal.thread
    if entry.type == "close":
        turn = thread = ""
    elif entry.sender not in settings.parties:
        thread = thread or entry.thread
    elif entry.corrects is None:
        turn, thread = settings.parties[entry.sender == settings.parties[0]], entry.thread
    return replace(
        signal, seq=entry.number, turn=turn, thread=thread, last_entry=entry.id, updated_at=entry.time
    )


def since_opening(newest_first: Iterable[Entry], thread: str, settings: Settings) -> Iterator[Entry]:
    """The open thread's entries, newest first, without those of an earlier use of its name."""
    above = None
    for entry in newest_first:
        # Only a thread that ends in a close is archived, so a gap in the numbers hides one.
        if entry.type == "close" or (above is not None and above > entry.number + 1):
            return
        if entry.thread == thread:
            yield entry
        elif entry.sender in settings.parties:
            return  # Not the supervisor's aside, so an earlier thread.
        above = entry.number


def describe_turn(signal: Signal, settings: Settings) -> str:
    either = " or ".join(settings.parties)
    if not signal.thread:
        return f"No thread is open; {either} may open one."
    if not signal.turn:
        return f"Thread {signal.thread!r} is open, and {either} may answer."
    return f"Thread {signal.thread!r} is open, and it is {signal.turn}'s turn."


def check_sender(sender: str, settings: Settings) -> None:
    if settings.brokered:
        raise Refused(
            "this channel is brokered: only its controller posts. It can be read here;"
            " for a sealed review by several models, run: demur review"
        )
    if sender not in (*settings.parties, settings.supervisor):
        raise Refused(
            f"{sender!r} is not in this channel. Post as {' or '.join(settings.parties)},"
            f" or as the supervisor, {settings.supervisor}."
        )


def check_heading(kind: str, thread: str, refs: str) -> None:
    if kind not in TYPES:
        raise Refused(f"{kind!r} is not a type of entry. Use one of: {', '.join(TYPES)}.")
    check_slug(thread, "thread")
    if len(refs.splitlines()) > 1 or _NOT_TEXT.search(refs):
        raise Refused("refs must be one line of text. Put the rest in the body.")
    if target := CORRECTS.fullmatch(refs):
        raise Refused(f"those refs mark a correction. Run: demur channel correct MSG-{target[1]}")


def clean_body(body: str) -> str:
    body = body.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()
    if not body:
        raise Refused("the body is empty. Say something with --body or --body-file.")
    if _NOT_TEXT.search(body):
        raise Refused("the body holds bytes that are not text. Send it as UTF-8.")
    for place, line in enumerate(body.splitlines(), 1):
        if _LIKE_A_HEADER.match(line):
            raise Refused(
                f"line {place} of the body would be read as the header of a new entry."
                " Quote it by putting '> ' in front."
            )
    # The log is read by the other party and is often committed.
    return mask_keys(body)


def check_turn(signal: Signal, settings: Settings, sender: str, kind: str, thread: str, force: bool) -> None:
    now = describe_turn(signal, settings)
    supervising = sender == settings.supervisor
    if force and not supervising:
        raise Refused(f"only the supervisor, {settings.supervisor}, may use --force. {now}")
    if not signal.thread:
        if kind in ("verdict", "fix-report") and not supervising:
            raise Refused(f"a {kind} answers an open thread. {now} Use review-request, question or info.")
        return
    if not supervising and signal.turn not in ("", sender):
        raise Refused(
            f"not your turn. {now} Wait for it (demur channel wait --for {sender}),"
            " or amend an entry with: demur channel correct MSG-n"
        )
    if thread != signal.thread and not force:
        aside = ", or add --force" if supervising else ""
        raise Refused(f"one thread at a time. {now} Post to that thread, or close it first{aside}.")


def check_cap(signal: Signal, settings: Settings, entries: Callable[[], list[Entry]]) -> None:
    if signal.thread and signal.seq >= settings.thread_cap and len(entries()) >= settings.thread_cap:
        raise Refused(
            f"the thread is at its cap of {settings.thread_cap} entries. {describe_turn(signal, settings)}"
            f" Only a close is accepted now, in turn or from {settings.supervisor}."
        )
