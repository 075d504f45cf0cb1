"""`demur streak`: counts the days on which a project stayed healthy without a person's help."""

from demur.feature import Command, ConfigTable, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "streak",
            Group.UPKEEP,
            "Count green days without human intervention.",
            "demur.features.streak.command:command",
        ),
    ),
    config=ConfigTable("streak", "demur.features.streak.settings:StreakSettings"),
)
