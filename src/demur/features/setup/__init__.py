"""`demur init`, `demur doctor` and `demur trust`."""

from demur.feature import Command, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "init",
            Group.SETUP,
            "Find the models on this machine, and save two as your reviewers.",
            "demur.features.setup.command:init_command",
        ),
        Command(
            "doctor",
            Group.SETUP,
            "Check git, the config and each seat, without calling a model.",
            "demur.features.setup.command:doctor_command",
        ),
        Command(
            "trust",
            Group.SETUP,
            "Allow a project's config to run commands and choose servers.",
            "demur.features.setup.command:trust_command",
        ),
    ),
    hooks={"offer_panel": "demur.features.setup.command:offer_panel"},
)
