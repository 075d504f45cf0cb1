"""`demur trim`: two seats agree on edits to a project's instruction files for coding agents."""

from demur.feature import Command, ConfigTable, Feature, Group, Tool

FEATURE = Feature(
    commands=(
        Command(
            "trim",
            Group.UPKEEP,
            "Have two models agree on edits that keep CLAUDE.md short.",
            "demur.features.trim.command:command",
        ),
    ),
    tools=(
        Tool("trim", "Debate what to add to and cut from the agent instructions", "demur.features.trim.tool"),
    ),
    protocols={"trim": "demur.features.trim.definition:TRIM"},
    config=ConfigTable("trim", "demur.features.trim.settings:TrimSettings", harmless=True),
)
