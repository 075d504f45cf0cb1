"""`demur fix`: one seat writes edits for a review's open findings, and the other seats check them."""

from demur.feature import Command, Feature, Group, Tool

FEATURE = Feature(
    commands=(
        Command(
            "fix",
            Group.DAILY,
            "Have one model fix the open findings, and the others check it.",
            "demur.features.fix.command:command",
        ),
    ),
    tools=(Tool("fix", "Fix a review's open findings", "demur.features.fix.tool"),),
    protocols={"fix": "demur.features.fix.definition:FIX"},
    hooks={"case_to_mark:fix": "demur.features.fix.definition:review_followed"},
)
