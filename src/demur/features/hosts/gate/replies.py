"""The gate's replies to the host, and the messages in them that the user sees."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from demur.reports.text import flat, name_a_few
from demur.text import counted, listed

if TYPE_CHECKING:
    from demur.features.review.protocol.outcome import Claim, Review

Reply = dict[str, str]
"""Claude Code, Codex and Gemini CLI all read the same keys. An empty reply says nothing."""

LONGEST_LINE = 800
HOW_TO_TURN_OFF = "To turn the gate off in this repository, run: git config demur.gate off"


def tell_user(*sentences: str) -> Reply:
    """A reply that lets the agent stop, and shows the user each sentence on a line of its own."""
    return {"systemMessage": "demur: " + "\n".join(map(_fit, filter(None, sentences)))}


def _fit(sentence: str) -> str:
    """A long sentence loses its middle, since an error's fix is at its end."""
    line, half = flat(sentence).strip(), LONGEST_LINE // 2
    return line if len(line) <= LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"


def add_message(reply: Reply, other: Reply) -> Reply:
    """The reply, with what another one tells the user after its own message."""
    messages = [part["systemMessage"] for part in (reply, other) if "systemMessage" in part]
    return reply | {"systemMessage": "\n".join(messages)} if messages else reply


def not_reviewed(cause: str, *sentences: str) -> Reply:
    return tell_user(f"not reviewed: {cause}", *sentences)


def block(handover: str, *sentences: str) -> Reply:
    """A reply that makes the agent go on. Only the user is told how to turn the gate off."""
    return {"decision": "block", "reason": handover, **tell_user(*sentences, HOW_TO_TURN_OFF)}


def describe_open(findings: Sequence["Claim"]) -> str:
    names = [f"{claim.id} ({claim.severity}: {shorten(claim.title, 60)})" for claim in findings[:3]]
    if others := [claim.id for claim in findings[3:]]:
        names.append(name_a_few(others))
    return f"{counted(len(findings), 'finding')} still open: {', '.join(names)}." if findings else ""


def describe_fixed(review: "Review") -> str:
    return f"Fixed: {listed([claim.id for claim in review.fixed])}." if review.fixed else ""


def explain_incomplete(review: "Review") -> str:
    if review.failures:
        reasons = {turn.seat: turn.reason.removeprefix(f"seat {turn.seat}: ") for turn in review.failures}
        return " ".join(
            f"seat {seat} failed: {shorten(reason, 300).rstrip('.')}." for seat, reason in reasons.items()
        )
    if review.waiting:
        return f"the case waits for {listed(sorted({turn.seat for turn in review.waiting}))} to answer."
    if review.notice:
        return shorten(review.notice, 400)
    if unread := [skip.file for skip in review.coverage.skipped if not skip.harmless]:
        return f"{counted(len(unread), 'file')} could not be read, such as {shorten(unread[0], 200)!r}."
    if any(claim.status == "unsupported" for claim in review.claims):
        return "a claim's quote was not found."
    return "not everything was examined."


def shorten(text: str, most: int) -> str:
    """The text on one line of at most this length."""
    line = flat(text)
    return line if len(line) <= most else f"{line[: most - 3]}..."
