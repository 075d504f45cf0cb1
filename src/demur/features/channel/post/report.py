"""The report of what a seat wrote for a party to a channel."""

from demur.cases.report import Report
from demur.features.channel.post.protocol.models import Post
from demur.reports import locations
from demur.reports.blocks import Block, Bullets, Code, Paragraph, Span, View, section


def report(post: Post, view: View) -> Report:
    wrote = f"a message of type {post.type}" if post.type else "no message"
    failed = "".join(f"; check {check.name} failed" for check in post.checks if check.result == "failed")
    scope = f"The change in question is {post.scope}." if post.diffed else f"No diff: {post.scope}."
    advice: list[Block] = [Paragraph(scope)]
    if post.body:
        advice.append(Paragraph("Only the watcher posts. The channel's log shows whether this was posted."))
    body = [
        *section("Message", [Code(post.body)] if post.body else []),
        *section(Span("Gaps", "warn"), [Bullets(post.gaps)] if post.gaps else []),
        *locations.checks(post.checks, view),
    ]
    return Report(f"seat {post.seat} wrote {wrote} for {post.party}{failed}", advice, body)
