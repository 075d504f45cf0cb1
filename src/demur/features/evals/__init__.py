"""`demur eval`: measures how well seats find known bugs."""

from demur.feature import Command, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "eval",
            Group.MEASURE,
            "Measure how many known bugs your models find, alone and together.",
            "demur.features.evals.command:command",
        ),
    ),
    protocols={"judge": "demur.features.evals.judge.definition:JUDGE"},
    hooks={
        "job:eval": "demur.features.evals.job:EvalJob",
        "mark_missed": "demur.features.evals.missed:mark_missed",
        "mark_missed_command": "demur.features.evals.missed_command:mark_missed_command",
    },
)
