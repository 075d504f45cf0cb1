"""`demur review`: seats read a change in private, then examine each other's claims."""

from demur.feature import Command, ConfigTable, Feature, Group, Tool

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
    config=ConfigTable("review", "demur.features.review.settings:ReviewSettings", harmless=True),
    hooks={
        "after_mark:review": "demur.features.review.followup.findings:copy_mark_to_last_review",
        "retry_brief:review": "demur.features.review.followup.history:brief_for_retry",
        "show_findings:review": "demur.features.review.report:show_findings",
        "cases_to_keep": "demur.features.review.followup.findings:cases_to_keep",
        "rubrics": "demur.features.review.protocol.rubrics:BUILT_IN",
    },
)
