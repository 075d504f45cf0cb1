"""`demur audit`: finds broken, outdated and oversized documentation, with no model."""

from demur.feature import Command, ConfigTable, Feature, Group, Tool

FEATURE = Feature(
    commands=(
        Command(
            "audit",
            Group.UPKEEP,
            "Find documentation that is broken, outdated or too long.",
            "demur.features.audit.command:command",
        ),
    ),
    tools=(Tool("audit", "Audit the documentation", "demur.features.audit.tool"),),
    config=ConfigTable("audit", "demur.features.audit.models:AuditSettings", harmless=True),
)
