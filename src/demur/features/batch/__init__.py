"""`demur batch`: many reviews on one budget."""

from demur.feature import Command, Feature, Group

FEATURE = Feature(
    commands=(
        Command(
            "batch",
            Group.MEASURE,
            "Run many reviews on one budget. A rerun skips the finished ones.",
            "demur.features.batch.command:command",
        ),
        Command(
            "worker",
            Group.MEASURE,
            "Run a batch's or an eval's cases for a Temporal server.",
            "demur.features.batch.worker_command:command",
        ),
    ),
    hooks={
        "answer_requests": "demur.features.batch.answer_command:answer_requests",
        "job:review": "demur.features.batch.reviews:ReviewJob",
    },
)
