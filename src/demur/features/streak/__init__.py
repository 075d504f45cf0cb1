"""`demur streak`: counts the days on which a project stayed healthy without a person's help."""

from demur.feature import Command, ConfigTable, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "streak",
            Group.UPKEEP,
            "Count the days that a health check has passed with nobody stepping in.",
            "demur.features.streak.command:command",
        ),
    ),
    config=ConfigTable("streak", "demur.features.streak.settings:StreakSettings"),
)
