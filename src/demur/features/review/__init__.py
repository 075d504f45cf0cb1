"""`demur review`: seats read a change in private, then examine each other's claims."""

from demur.feature import Command, Feature, Group, Tool

FEATURE = Feature(
    commands=(
        Command(
            "review",
            Group.DAILY,
            "Have models review a change, then check each other's findings.",
            "demur.features.review.command:command",
        ),
    ),
    tools=(Tool("review", "Review a change", "demur.features.review.tool"),),
    protocols={"review": "demur.features.review.definition:REVIEW"},
    hooks={
        "after_mark:review": "demur.features.review.followup.marks:pass_mark_on",
        "rubrics": "demur.features.review.protocol.rubrics:BUILT_IN",
    },
)
