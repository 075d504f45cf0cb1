"""The counter-read protocol, as shared code sees it."""

from demur.cases.protocol import AgentNotes, Protocol
from demur.cases.report import count_problems
from demur.features.counter_read.annotations import RULES, annotate, describe_gaps
from demur.features.counter_read.protocol.models import Brief
from demur.features.counter_read.protocol.outcome import CounterRead
from demur.features.counter_read.protocol.run import counter_read
from demur.features.counter_read.queries import HANDLERS
from demur.features.counter_read.report import report
from demur.features.counter_read.reuse import work_key


def _write_agent_notes(outcome: CounterRead) -> AgentNotes:
    lines = []
    if outcome.decision and outcome.decision.decision == "ship":
        lines.append("It was shipped over the reader's objection: tell the user.")
    if outcome.closed:
        lines.append("The case is over. Do not run it again for another answer.")
    return AgentNotes(
        lines,
        count_problems(outcome.skipped, outcome.checks),
        before_answer={"builder": "Make any edit to the work before you answer: it is read again at once."},
        has_more=False,
    )


COUNTER_READ = Protocol(
    name="counter-read",
    version=1,
    brief=Brief,
    outcome=CounterRead,
    run=counter_read,
    report=report,
    cache_key=work_key,
    annotations=annotate,
    annotation_rules=RULES,
    gaps=describe_gaps,
    page_shows_subject=True,
    agent_notes=_write_agent_notes,
    queries=HANDLERS,
)
