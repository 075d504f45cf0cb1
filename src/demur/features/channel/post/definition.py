"""The post protocol, as shared code sees it."""

from demur.cases.protocol import Protocol
from demur.features.channel.post.protocol.brief import Brief
from demur.features.channel.post.protocol.outcome import Post
from demur.features.channel.post.protocol.run import post
from demur.features.channel.post.report import report

POST = Protocol(
    name="post",
    version=1,
    brief=Brief,
    outcome=Post,
    run=post,
    report=report,
)
