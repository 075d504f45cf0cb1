"""`demur stats`: figures from the stored cases."""

from demur.feature import Command, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "stats",
            Group.MEASURE,
            "Show each model's findings and cost, and how often objections mattered.",
            "demur.features.stats.command:command",
        ),
    ),
)
