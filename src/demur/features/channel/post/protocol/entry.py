"""The body of the entry: the seat's words, then what code has to add.

No line can pass for an entry's header, and no line of the seat's for the start of code's part.
"""

import re
from collections.abc import Sequence

from demur.cases.prompts import paragraphs
from demur.features.channel.post.protocol.outcome import Post
from demur.subjects.text.queries import CheckResult

ADDED = "Added by demur, not by the model:"
_IMITATION = re.compile(r"\s*(#+\s*MSG-\d+\s*\||<!--)|[\W_]*added\W+by\W+demur", re.IGNORECASE)


def body_of(post: Post, news: Sequence[str]) -> str:
    """`news` is what has changed in git since the thread spoke of it, a sentence each."""
    said = (post.body or "").replace("\ufeff", "").replace("\0", "\ufffd")
    # The log's readers end a line wherever `splitlines` does.
    words = [f"> {line}" if _IMITATION.match(line) else line for line in said.splitlines()]
    facts = [
        *news,
        *([f"The change in question is {post.scope}."] if post.diffed else [f"No diff: {post.scope}."]),
        *map(_check, post.checks),
        *post.gaps,
        *(["This model is too small to trust."] if post.notice else []),
        f"Written by seat {post.seat}. The record: demur show {post.case}",
    ]
    return paragraphs("\n".join(words), ADDED, "\n".join(f"- {' '.join(fact.split())}" for fact in facts))


def _check(check: CheckResult) -> str:
    return f"Check {check.name} {check.result.replace('_', ' ')} at {check.time}: {check.detail}"
