"""Where each command, MCP tool and protocol lives. Shared code reaches features only through here."""

COMMAND_MODULES = {
    "review": "demur.features.review.command",
    "counter-read": "demur.features.counter_read.command",
    "trim": "demur.features.trim.command",
    "debate": "demur.features.debate.command",
    "worker": "demur.features.batch.worker_command",
    "show": "demur.cli.commands.show",
    "list": "demur.cli.commands.list",
    "resume": "demur.cli.commands.resume",
    "answer": "demur.cli.commands.answer",
    "mark": "demur.cli.commands.mark",
    "apply": "demur.cli.commands.apply",
    "verify": "demur.cli.commands.verify",
    "prune": "demur.cli.commands.prune",
    "stats": "demur.features.stats.command",
    "batch": "demur.features.batch.command",
    "eval": "demur.features.evals.command",
    "channel": "demur.features.channel.command",
    "audit": "demur.features.audit.command",
    "streak": "demur.features.streak.command",
    "init": "demur.features.setup.init_command",
    "doctor": "demur.features.setup.doctor_command",
    "trust": "demur.features.setup.trust_command",
    "mcp": "demur.mcp.command",
    "install": "demur.features.hosts.install_command",
    "hook": "demur.features.hosts.hook_command",
}

TOOL_MODULES = {
    "review": "demur.features.review.tool",
    "counter_read": "demur.features.counter_read.tool",
    "trim": "demur.features.trim.tool",
    "debate": "demur.features.debate.tool",
    "show": "demur.mcp.tools.show",
    "answer": "demur.mcp.tools.answer",
    "mark": "demur.mcp.tools.mark",
    "channel": "demur.features.channel.tool",
    "audit": "demur.features.audit.tool",
}

PROTOCOL_PACKAGES = {
    "debate": "demur.features.debate",
    "review": "demur.features.review",
    "counter-read": "demur.features.counter_read",
    "judge": "demur.features.evals.judge",
    "post": "demur.features.channel.post",
    "trim": "demur.features.trim",
}
