"""The note of a counter-reading: how it ended, each objection with its answer, and what code found.

A closing note fits one screen: words are cut, visibly, until it does. An objection that awaits its answer is
never cut. What was parked is only counted, and an agent is not shown it even on request.
"""

import json
import shlex
from collections import Counter
from collections.abc import Mapping

from demur.cases.outcome import Pending
from demur.cases.report import Report, awaited, framed
from demur.features.counter_read.protocol.outcome import CounterRead, Objection
from demur.reports import locations, terminal
from demur.reports.blocks import Block, Bullets, Command, Paragraph, Section, Span, Text, View, section
from demur.reports.text import flat
from demur.text import counted, listed

ROWS, COLUMNS = 23, 80
"""The screen's last row is for the shell's prompt."""
LENGTHS = (600, 400, 300, 210, 135, 100, 60, 40, 20)
CUT = " [...]"

_HEADLINES = {
    "closed": "the case is over",
    "hold": "the reader would not close this, and you decide",
    "rework": "the builder will rework it",
    "drop": "the builder drops it",
    "fail": "a check failed",
    "incomplete": "this is not a pass",
}
_ANSWERS = {"close": "close", "close_with_change": "close with one change", "hold": "hold", None: "no answer"}
_WHY = {
    "no_point": "it made no point",
    "quote_absent": "its quote was not found",
    "no_consequence": "it named no consequence",
    "about_a_check": "it was about a check",
    "not_gravest": "another was graver",
    "closed": "the reader closed anyway",
}
_EXAMPLES = {
    "builder": {
        "To accept, change the work first. Then, with your own reason:": ("accept", "I made the change."),
        "To reject:": ("reject", "It is not worth its cost."),
    },
    "decision": {"To decide (ship, rework or drop), with your own reason:": ("rework", "The point stands.")},
}


def report(outcome: CounterRead, view: View) -> Report:
    if pending := builders_turn(outcome):
        commands = [
            Command(lead, answering(pending, reply_to(pending, *example), view))
            for lead, example in _EXAMPLES[pending.kind].items()
        ]
        body = [*question(outcome, view), *commands]
        return Report(awaited(outcome), [], body, says_how_to_answer=True)
    if view.everything or view.for_agent or not outcome.closed:
        return _note(outcome, view, None)
    for most in LENGTHS:
        note = _note(outcome, view, most)
        if terminal.draw(framed(outcome, note, view), COLUMNS, False).count("\n") <= ROWS:
            return note
    return _note(outcome, view, 60, terse=True)


def builders_turn(outcome: CounterRead) -> Pending | None:
    return next((pending for pending in outcome.waiting if pending.kind in _EXAMPLES), None)


def reply_to(pending: Pending, choice: str, reason: str) -> dict[str, str]:
    return {"action" if pending.kind == "builder" else "decision": choice, "reason": reason}


def answering(pending: Pending, reply: Mapping[str, str], view: View) -> str:
    """Not `echo`, which in some shells acts on the backslashes of JSON."""
    command = view.command("answer", pending.case, "--seat", pending.seat, "-")
    return f"printf %s {shlex.quote(json.dumps(reply))} | {command}"


def question(outcome: CounterRead, view: View) -> list[Block]:
    """What the builder needs in order to answer."""
    last = outcome.rounds[-1] if outcome.rounds else None
    said = (
        [Paragraph(f"Round {last.number} of 2: {outcome.reader} says {_ANSWERS[last.answer]}.")]
        if last
        else []
    )
    current = [_objection(objection, outcome, None) for objection in outcome.objections[-1:]]
    return [*said, *_facts(outcome, None), *locations.skipped(outcome.skipped, view), *current]


def _note(outcome: CounterRead, view: View, most: int | None, *, terse: bool = False) -> Report:
    """`most` is the longest that anybody's words may be. `terse` leaves each objection one line."""
    advice: list[Block] = [Paragraph(outcome.ending)] if outcome.ending else []
    if outcome.held_on and view.for_agent:
        command = view.command("show", outcome.case)
        advice.append(Paragraph(f"The point is for the user alone. Tell them to run: {command}"))
    elif outcome.held_on:
        advice.append(_said("Held on", outcome.held_on, most))
    if decision := outcome.decision:
        advice.append(_said(f"Decision, {decision.decision}", decision.reason, most))
    body: list[Block] = [
        Paragraph(f"{objection.id} ({_fate(objection)}): {_cut(objection.point, 30)}")
        if terse
        else _objection(objection, outcome, most)
        for objection in outcome.objections
    ]
    if most is None:
        body += _in_full(outcome, view)
    else:
        words = [outcome.held_on, decision and decision.reason]
        words += [
            text
            for objection in outcome.objections
            for text in (objection.point, objection.if_right, objection.reason)
        ]
        cut = terse or any(_cut(text, most).endswith(CUT) for text in words if text)
        body += _facts(outcome, most)
        if cut or outcome.parked or outcome.objections or outcome.checks or outcome.skipped:
            parked = f"{counted(len(outcome.parked), 'point')} parked." if outcome.parked else ""
            body.append(view.fold(f"{parked} {'Long text is cut.' if cut else ''}".strip(), []))
    return Report(_headline(outcome), advice, body)


def _headline(outcome: CounterRead) -> str:
    if outcome.waiting:
        return awaited(outcome)
    if outcome.verdict == "closed" and outcome.decision:
        return f"shipped over the objection of {outcome.reader}"
    if outcome.verdict == "closed" and outcome.rounds:
        answers = [_ANSWERS[reading.answer] for reading in outcome.rounds]
        return f"{outcome.reader} said {', then '.join(answers)}"
    return _HEADLINES.get(outcome.verdict, "the case is still open")


def _objection(objection: Objection, outcome: CounterRead, most: int | None) -> Section:
    place = objection.place
    where = locations.where(place) if most is None else [locations.file_line(_tail(place.file), place.line)]
    fate = f": {_fate(objection)}" if outcome.closed else ""
    blocks: list[Block] = [
        *([locations.excerpt(place)] if most is None else []),
        _said("Point", objection.point, most),
        _said("If right", objection.if_right, most),
    ]
    if objection.action:
        blocks.append(_said(f"{objection.action.title()}ed", objection.reason or "", most))
    if most is None and objection.mark and objection.mark.reason:
        blocks.append(_said(f"Marked {objection.mark.mark}", objection.mark.reason, most))
    return Section([f"{objection.id} at ", *where, fate], blocks)


def _fate(objection: Objection) -> str:
    fate = "changed the outcome" if objection.changed_outcome else "changed nothing"
    return f"{fate}, as marked" if objection.mark else fate


def _facts(outcome: CounterRead, most: int | None) -> list[Block]:
    """In one paragraph. The counts are never cut."""
    results = Counter(
        check.result.replace("_", " ") + (" before the revision" if check.before_revision else "")
        for check in outcome.checks
    )
    facts = [f"Checks: {', '.join(f'{n} {result}' for result, n in results.items())}."] if results else []
    if amiss := [f"{check.name}: {check.detail}" for check in outcome.checks if check.result != "passed"]:
        facts.append(f"({_cut('; '.join(amiss), most)})")
    if unread := {skip.file for skip in outcome.skipped if not skip.harmless}:
        facts.append(f"{counted(len(unread), 'file')} not read: {_cut(listed(sorted(unread)), most)}.")
    if unknown := sum(mention.result == "not_looked_up" for mention in outcome.mentions):
        facts.append(f"{counted(unknown, 'name')} in the account not looked up.")
    if missing := [mention.name for mention in outcome.mentions if mention.result == "missing"]:
        facts.append(f"In the account but missing ({len(missing)}): {_cut(listed(missing), most)}")
    if missing := [mention.name for mention in outcome.named_files if mention.result == "missing"]:
        facts.append(f"Named in the work but not in the project: {_cut(listed(missing), most)}")
    return [Paragraph(" ".join(facts))] if facts else []


def _in_full(outcome: CounterRead, view: View) -> list[Block]:
    checks = [
        check.model_copy(update={"detail": f"{check.detail}, before the revision"})
        if check.before_revision
        else check
        for check in outcome.checks
    ]
    mentions: list[Text] = [mention.describe() for mention in outcome.mentions]
    model = ", ".join(filter(None, (outcome.reader_model, outcome.reader_lab)))
    reading: list[Text] = [
        f"Reader: {outcome.reader}{f' ({model})' if model else ''}. Builder: {outcome.builder}.",
        *(
            f"Round {reading_round.number}: {_ANSWERS[reading_round.answer]}"
            + (f", read in {reading_round.parts} parts." if reading_round.parts > 1 else ".")
            for reading_round in outcome.rounds
        ),
        *(f"{name}: {text}" for name, text in (("Goal", outcome.goal), ("Streak", outcome.streak)) if text),
    ]
    return [
        *section("Parked", _parked(outcome, view)),
        *locations.checks(checks, view),
        *section("Named in the account", [Bullets(mentions)] if mentions else []),
        *section("Reading", [Bullets(reading), *locations.skipped(outcome.skipped, view)]),
    ]


def _parked(outcome: CounterRead, view: View) -> list[Block]:
    if not outcome.parked:
        return []
    if view.for_agent or not view.everything:
        return [Paragraph(f"{counted(len(outcome.parked), 'point')}, kept for the user alone.")]
    why = {unsent.point: f" (not sent: {_WHY[unsent.why]})" for unsent in outcome.unsent}
    return [Bullets([[point, Span(why.get(point, ""), "quiet")] for point in outcome.parked])]


def _said(label: str, words: str, most: int | None) -> Paragraph:
    return Paragraph([Span(f"{label}: ", "quiet"), _cut(words, most)])


def _cut(text: str, most: int | None) -> str:
    """On one line, so that no seat's words pass for demur's."""
    line = flat(text)
    if most is None:
        return line
    # A word wider than the screen is never wrapped, and would take rows that were not counted.
    wide = next((line.index(word) + 50 for word in line.split() if word.isascii() and len(word) > 60), most)
    most = min(most, wide)
    return line if len(line) <= most else line[: most - len(CUT)].rstrip() + CUT


def _tail(file: str) -> str:
    return file if len(file) <= 40 else f"...{file[-37:]}"
