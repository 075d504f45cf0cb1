"""`demur init`, `demur doctor` and `demur trust`."""

from demur.feature import Command, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "init",
            Group.SETUP,
            "Find the models on this machine, and save two as the panel.",
            "demur.features.setup.command:init_command",
        ),
        Command(
            "doctor",
            Group.SETUP,
            "Check git, the config and each seat, spending nothing.",
            "demur.features.setup.command:doctor_command",
        ),
        Command(
            "trust",
            Group.SETUP,
            "Let a project's config run commands and name endpoints.",
            "demur.features.setup.command:trust_command",
        ),
    ),
    hooks={"offer_panel": "demur.features.setup.command:offer_panel"},
)
