"""A pull request's unresolved review comments, and the one summary that a triage posts about them.

Nothing here replies to, edits or resolves anyone's thread.
"""

from contextlib import suppress

from demur.cases.sizing import cut
from demur.errors import DemurError
from demur.features.review.pulls.comments import write_markdown
from demur.features.review.pulls.markers import kind_of
from demur.features.triage.protocol.models import Comment, Triage, TriagedClaim
from demur.features.triage.report import count_groups, name_claim, sort_into_groups
from demur.forges.forge import Comment as PostedComment
from demur.forges.forge import Forge, ForgeError, NoAnswerError
from demur.reports.blocks import Block, Bullets, Paragraph, Section, Span, Text, literal
from demur.reports.locations import file_line
from demur.subjects.text.masking.api import mask
from demur.system.environment import secret_values
from demur.text import listed

MARKER = "<!-- demur triage -->"
_LENGTHS = (600, 200, 0)
"""To which the seats' reasons are cut: the first with which the summary fits."""


def read_unresolved(forge: Forge) -> list[Comment]:
    """The first comment of each unresolved thread, but for the threads that demur started."""
    try:
        threads = [thread for thread in forge.list_threads() if not thread.resolved]
        account = forge.own_account() if any(kind_of(thread.comments[0]) for thread in threads) else None
    except ForgeError as error:
        raise DemurError(f"cannot read the comments on {forge.label}: {error}") from None
    secrets, comments = secret_values(forge.token_names), []
    for thread in threads:
        first = thread.comments[0]
        # Other bots can share demur's account, and anyone can copy its marker.
        if first.author == account and kind_of(first):
            continue
        comment = Comment(
            text=mask(first.body, secrets)[0],
            file=thread.path or "",
            line=thread.line.number if thread.line else None,
            side=thread.line.side if thread.line else "new",
            outdated=thread.outdated,
            author=first.author,
            url=first.url,
        )
        comments.append(comment)
    return comments


def post_summary(forge: Forge, triage: Triage) -> str:
    """Create the summary or update it, and return a message for the user. May raise `ForgeError`."""
    if not triage.closed:
        return "nothing is posted while the case is open. When it closes, run this command again."
    body, account = _write_summary(triage, forge.most_characters), forge.own_account()

    def list_own() -> list[PostedComment]:
        comments = forge.list_comments()
        return [
            comment for comment in comments if comment.author == account and comment.body.startswith(MARKER)
        ]

    if not (own := list_own()):
        # Reading again shows whether a lost request took effect, and whether another run posted too.
        with suppress(NoAnswerError):
            forge.create_comment(body)
        if not (own := list_own()):
            raise ForgeError("the new comment did not appear.")
    summary, *repeats = own
    if summary.body.strip() != body:
        forge.update_comment(summary, body)
    for comment in repeats:
        forge.delete_comment(comment)
    return f"the triage is at {summary.url}"


def _write_summary(triage: Triage, room: int) -> str:
    """Warnings and seats' errors are left out, since they may describe the user's machine."""
    about: list[Block] = [Paragraph(f"Subject: {triage.title}")]
    if triage.notice:
        about.append(Paragraph(triage.notice))
    if not triage.complete:
        about.append(Paragraph("This triage is incomplete."))
    about.append(Paragraph(["For all the evidence: ", literal(f"demur show {triage.case}")]))
    verdict = triage.verdict.replace("_", " ").upper()
    opening = f"{MARKER}\n\n" + write_markdown(
        [Section(f"demur triage {verdict}: {count_groups(triage)}", about)]
    )
    for length in _LENGTHS:
        pieces = [
            piece
            for name, claims in sort_into_groups(triage).items()
            for piece in (f"\n### {name.capitalize()}\n", *(_describe(claim, length) for claim in claims))
        ]
        if len(text := opening + "".join(pieces)) <= room:
            return text.strip()
    footer = "\nThe rest did not fit here."
    while len(text := opening + "".join(pieces) + footer) > room:
        pieces.pop()
    return text


def _describe(claim: TriagedClaim, length: int) -> str:
    items: list[Text] = [
        ["Comment by ", literal(comment.author or "a deleted account"), ", ", literal(comment.url)]
        for comment in claim.comments
    ]
    for answer in claim.positions if length else ():
        words: list[str | Span] = [f"{answer.seat} ({answer.not_a_fault or answer.stance}): "]
        words.append(cut(answer.reason, length))
        if answer.evidence == "found" and answer.place:
            words += [" Evidence: ", file_line(answer.place.file, answer.place.line)]
        items.append(words)
    if claim.unanswered_by:
        items.append(f"No answer from {listed(claim.unanswered_by)}.")
    heading: Text = [Span(name_claim(claim), "strong"), " (", file_line(claim.file or ".", claim.line), ")"]
    return "\n" + write_markdown([Paragraph(heading), Bullets(items)])
