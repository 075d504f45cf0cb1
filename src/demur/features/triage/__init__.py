"""`demur triage`: every seat tries to refute the comments of other reviewers and scanners."""

from demur.feature import Command, Feature, Group, Tool

FEATURE = Feature(
    commands=(
        Command(
            "triage",
            Group.DAILY,
            "Check other reviewers' comments against the code.",
            "demur.features.triage.command:command",
        ),
    ),
    tools=(Tool("triage", "Check other reviewers' comments", "demur.features.triage.tool"),),
    protocols={"triage": "demur.features.triage.definition:TRIAGE"},
    hooks={"after_mark:triage": "demur.features.triage.definition:copy_mark"},
)
