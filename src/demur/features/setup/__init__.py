"""`demur init`, `demur doctor` and `demur trust`."""

from demur.feature import Command, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "init",
            Group.SETUP,
            "Find the models on this machine, and save two as the panel.",
            "demur.features.setup.init_command:command",
        ),
        Command(
            "doctor",
            Group.SETUP,
            "Check git, the config and each seat, spending nothing.",
            "demur.features.setup.doctor_command:command",
        ),
        Command(
            "trust",
            Group.SETUP,
            "Let a project's config run commands and name endpoints.",
            "demur.features.setup.trust_command:command",
        ),
    ),
    hooks={"offer_panel": "demur.features.setup.offer:offer_panel"},
)
