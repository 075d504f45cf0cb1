"""`demur stats`: figures from the stored cases."""

from demur.feature import Command, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "stats",
            Group.MEASURE,
            "Show what each seat adds and costs, and objection yield.",
            "demur.features.stats.command:command",
        ),
    ),
)
