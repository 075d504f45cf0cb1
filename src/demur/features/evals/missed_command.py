"""`demur mark --missed`."""

from demur.cases.project import Project
from demur.cli.output import Output
from demur.features.evals.missed import mark_missed, missed_file
from demur.reports.blocks import Command, Paragraph, Text, literal
from demur.system.git import printable


def mark_missed_command(case: str, place: str, reason: str | None, results: Output) -> int:
    project = Project(None, store=results.store)
    review, miss = mark_missed(project, case, place, reason, results.store)
    where, file = f"{miss.file}:{miss.line}", printable(str(missed_file(project.store)))
    said: Text = [
        "Case ",
        literal(review.case),
        " missed ",
        literal(where),
        f". Its verdict stays {review.verdict}.",
    ]
    kept: Text = ["It is an eval case in ", literal(file), ". To see which panel finds it:"]
    facts = {"case": review.case, "id": where, "mark": "missed", **miss.model_dump()}
    results.facts(
        facts | {"verdict": review.verdict, "eval_cases": file},
        [Paragraph(said), Command(kept, f"demur eval{results.flags}")],
    )
    return 0
