"""The post protocol, as shared code sees it."""

from demur.cases.protocol import Protocol
from demur.features.channel.post.protocol.brief import Brief
from demur.features.channel.post.protocol.outcome import Post
from demur.features.channel.post.protocol.run import post
from demur.features.channel.post.report import report
from demur.reports.annotations import annotate_failed_checks, describe_unrun_checks

POST = Protocol(
    name="post",
    version=1,
    brief=Brief,
    outcome=Post,
    run=post,
    report=report,
    annotations=lambda outcome: annotate_failed_checks(outcome.checks),
    gaps=lambda outcome: [*describe_unrun_checks(outcome.checks), *outcome.gaps],
)
