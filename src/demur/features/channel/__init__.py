"""`demur channel`: a mailbox in a folder, through which two long-lived agents write to each other."""

from demur.feature import Command, Feature, Group, Tool

FEATURE = Feature(
    commands=(
        Command(
            "channel",
            Group.DISCUSS,
            "Let two running agents exchange messages through a folder.",
            "demur.features.channel.command:command",
        ),
    ),
    tools=(Tool("channel", "Read, post or wait in a channel", "demur.features.channel.tool"),),
    protocols={"post": "demur.features.channel.post.definition:POST"},
)
