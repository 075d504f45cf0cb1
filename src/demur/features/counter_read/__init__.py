"""`demur counter-read`: one reader raises one objection a round, for two rounds at most."""

from demur.feature import Command, Feature, Group, Tool

FEATURE = Feature(
    commands=(
        Command(
            "counter-read",
            Group.DISCUSS,
            "Ask one model for its main objection to a plan or change.",
            "demur.features.counter_read.command:command",
        ),
    ),
    tools=(Tool("counter_read", "Counter-read a plan or a change", "demur.features.counter_read.tool"),),
    protocols={"counter-read": "demur.features.counter_read.definition:COUNTER_READ"},
    hooks={"resume:counter-read": "demur.features.counter_read.dialogue:resume_counter_read"},
)
