"""The post protocol, as shared code sees it."""

import re

from demur.cases.protocol import Protocol
from demur.cases.reuse import fingerprint
from demur.cases.store.entries import Opened
from demur.features.channel.post.protocol.models import Brief, Post
from demur.features.channel.post.protocol.run import post
from demur.features.channel.post.report import report
from demur.reports.annotations import annotate_failed_checks, describe_unrun_checks


def _post_key(opened: Opened) -> str:
    """The cache key of a post. What git said counts, but not the time at which it was asked."""
    git = re.sub(r"\d{4}-\d\d-\d\dT[\d:+]+", "", opened.brief["git"], count=1)
    return fingerprint(opened.model_copy(update={"brief": opened.brief | {"git": git}}), reads_tree=False)


POST = Protocol(
    name="post",
    version=1,
    brief=Brief,
    outcome=Post,
    run=post,
    retries=False,
    report=report,
    cache_key=_post_key,
    annotations=lambda outcome: annotate_failed_checks(outcome.checks),
    gaps=lambda outcome: [*describe_unrun_checks(outcome.checks), *outcome.gaps],
)
