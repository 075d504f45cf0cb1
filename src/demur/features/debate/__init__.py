"""`demur debate`: seats argue a question, and the user steers."""

from demur.feature import Command, Feature, Group, Tool

FEATURE = Feature(
    commands=(
        Command(
            "debate",
            Group.DISCUSS,
            "Have models argue a question while you steer.",
            "demur.features.debate.command:command",
        ),
    ),
    tools=(
        Tool("debate", "Have seats argue a question while the user steers", "demur.features.debate.tool"),
    ),
    protocols={"debate": "demur.features.debate.definition:DEBATE"},
    hooks={
        "resume:debate": "demur.features.debate.dialogue:resume_debate",
        "mcp_result:debate": "demur.features.debate.tool:describe_debate",
    },
)
