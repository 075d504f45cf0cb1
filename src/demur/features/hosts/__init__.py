"""demur inside a coding agent or git: `demur install`, the skills and the stop gate."""

from demur.feature import Command, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "install",
            Group.SETUP,
            "Add demur to a coding agent, or to git.",
            "demur.features.hosts.install_command:command",
        ),
        Command(
            "hook",
            Group.SETUP,
            "Review a coding agent's work before it stops (the stop gate).",
            "demur.features.hosts.hook_command:command",
        ),
    ),
)
