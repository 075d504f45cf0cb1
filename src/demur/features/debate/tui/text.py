"""A debate's state as styled text. Every piece passes through `said`, so nobody's words are ever markup or
an escape code. Colour only repeats what a word or a sign already says.
"""

from rich.text import Text

from demur.cases.report import dollars
from demur.features.debate.protocol.outcome import CHAIR, Debate, Demand, Disagreement, Speech, Suggestion
from demur.reports.text import plain
from demur.text import counted, squeezed

SEATS = ("#7dcfff", "#c9a7ff", "#73daca", "#ff9e64", "#f5a3d0", "#8fa8ff")
GOLD, GOOD, BAD, QUIET = "#e8c170", "#9ece6a", "#f7768e", "#8b93ad"
STAGES = {"opening": "round one", "round_two": "round two", "open_floor": "open floor"}
DONE = {
    "open": "opens",
    "counter": "counters",
    "steelman": "steelmans",
    "question": "questions",
    "concede": "asked to concede",
    "ground": "grounds",
    "challenge": "challenges",
    "interject": "interjects",
}
CONCESSIONS = {
    "free": ("✓ changed its mind", GOOD),
    "ordered": ("conceded as ordered, which is no change of mind", QUIET),
    "refused": ("refused to concede", GOLD),
}


def said(*pieces: str | tuple[str, str]) -> Text:
    pairs = ((piece, "") if isinstance(piece, str) else piece for piece in pieces)
    return Text.assemble(*((plain(words).expandtabs(4), style) for words, style in pairs))


def lines(*texts: Text) -> Text:
    return Text("\n").join(texts)


def colour(debate: Debate, seat: str) -> str:
    names = [debater.seat for debater in debate.seats]
    return SEATS[names.index(seat) % len(SEATS)] if seat in names else GOLD


def name(debate: Debate, seat: str) -> tuple[str, str]:
    return seat, f"bold {colour(debate, seat)}"


def meter(debate: Debate) -> Text:
    usage = debate.usage
    cost = "cost unknown" if usage.cost is None else dollars(usage.cost)
    stage = STAGES.get(debate.stage, debate.stage)
    return said((f"{stage} · {counted(usage.calls, 'call')} · ", QUIET), (cost, "bold"))


def heading(debate: Debate, number: int, seat: str, move: str, target: int | None) -> Text:
    about = f" {DONE[move]}" + (f" #{target}" if target else "")
    return said((f"#{number} ", QUIET), name(debate, seat), (about, QUIET))


def speech(debate: Debate, turn: Speech) -> Text:
    head = heading(debate, turn.number, turn.seat, turn.move, turn.replies_to or turn.target)
    if turn.called_by == CHAIR and turn.seat != CHAIR:
        head += said((" · at your call", QUIET))
    if turn.failed:
        return lines(head, said((f"✗ failed: {turn.failure or 'no reply'}", BAD)))
    return lines(head, *([said(turn.text)] if turn.text else []), *_flags(turn))


def _flags(turn: Speech) -> list[Text]:
    flags = []
    quote = (f" “{squeezed(turn.quote or '')}”", "italic")
    if turn.evidence == "found":
        where = f" in {turn.place.file}:{turn.place.line}" if turn.place else ""
        flags.append(said((f"✓ quote found{where}", GOOD), quote))
    elif turn.evidence == "absent":
        flags.append(said(("✗ quote is in no source", BAD), quote))
    elif turn.move == "ground":
        flags.append(said(("✗ gave no evidence", BAD)))
    if turn.demand:
        flags.append(said(("? demands evidence: ", GOLD), turn.demand))
    if turn.concession:
        flags.append(said(CONCESSIONS[turn.concession], f": {turn.refusal}" if turn.refusal else ""))
    if turn.restates:
        flags.append(said((f"↺ restates #{turn.restates}", GOLD)))
    if turn.note:
        flags.append(said((turn.note, QUIET)))
    return flags


def position(debate: Debate, seat: str) -> tuple[Text, Text]:
    held = next((position for position in debate.positions if position.seat == seat), None)
    if held is None:
        why = "Hidden until all have answered." if debate.stage == "opening" else "No position yet."
        return said(name(debate, seat)), said((why, QUIET))
    changed = (" changed its mind" if held.changed_mind else "", GOOD)
    return said(name(debate, seat), (f" #{held.turn}", QUIET), changed), said(squeezed(held.text))


def ledger(debate: Debate, most: int) -> Text:
    """What is open comes first, and the newest of that first, since a short screen shows only the top."""
    demands, disputes = debate.ledger.demands[::-1], debate.ledger.disagreements[::-1]
    entries = [
        *(_demand(debate, demand, most) for demand in demands if not demand.met),
        *(_dispute(debate, dispute, most) for dispute in disputes if dispute.status == "standing"),
        *(_demand(debate, demand, most) for demand in demands if demand.met),
        *(_dispute(debate, dispute, most) for dispute in disputes if dispute.status != "standing"),
    ] or [said(("No disagreement or demand for evidence yet.", QUIET))]
    if debate.sources:
        entries.append(said((f"Sources: {', '.join(debate.sources)}", QUIET)))
    return Text("\n\n").join(entries)


def tally(debate: Debate) -> Text:
    standing = sum(dispute.status == "standing" for dispute in debate.ledger.disagreements)
    unmet = sum(not demand.met for demand in debate.ledger.demands)
    failed = sum(turn.failed for turn in debate.turns)
    return said(
        ("LEDGER", "bold"),
        (f"  {failed} failed" if failed else "", BAD),
        (f"\n{standing} standing", BAD if standing else QUIET),
        (" · ", QUIET),
        (f"{unmet} unmet", GOLD if unmet else QUIET),
    )


def _demand(debate: Debate, demand: Demand, most: int) -> Text:
    words = "\n" + squeezed(demand.text, most)
    if demand.met:
        return said((f"✓ {demand.id} met by {demand.met_by}", GOOD), (words, QUIET))
    asker = name(debate, demand.seat)
    return said((f"? {demand.id} unmet ", f"bold {GOLD}"), asker, (f" #{demand.turn}", QUIET), words)


def _dispute(debate: Debate, dispute: Disagreement, most: int) -> Text:
    sides = (name(debate, dispute.seat), (f" #{dispute.turn} v ", QUIET), name(debate, dispute.against))
    target = (f" #{dispute.target}", QUIET)
    if dispute.status == "standing":
        return said(("≠ ", f"bold {BAD}"), *sides, target, "\n" + squeezed(dispute.text, most))
    return said(("✓ ", GOOD), *sides, target, (f"\n{dispute.status} in #{dispute.settled_in}", QUIET))


def suggestion(debate: Debate, next_up: Suggestion) -> Text:
    lead = ("Referee suggests: " if next_up.by == "referee" else "Next by default: ", QUIET)
    note = (f"  ({next_up.note})" if next_up.note else "", QUIET)
    if next_up.speaker is None:
        return said(lead, ("end with a synthesis", "bold"), note)
    move = f" to {next_up.move}" + (f" #{next_up.target}" if next_up.target else "")
    return said(lead, name(debate, next_up.speaker), (move, "bold"), note)


def conclusion(debate: Debate) -> Text:
    """The answer is never shown without what stands against it."""
    title = "Your decision" if debate.answered_by == CHAIR else "Answer"
    parts = [said((f"{title}\n", f"bold {GOLD}"), debate.answer or "There is none.")]
    if debate.rests_on_unmet_demand:
        parts.append(said(("! Given while a demand for evidence is unmet.", BAD)))
    if debate.what_would_change_it:
        parts.append(said(("What would change it: ", "bold"), debate.what_would_change_it))
    for dispute in debate.dissent:
        parts.append(said((f"≠ Dissent, {dispute.seat} #{dispute.turn}: ", BAD), dispute.text))
    for demand in debate.unmet_demands:
        parts.append(said((f"? {demand.id} unmet: ", GOLD), demand.text))
    if debate.failed_turns:
        parts.append(said((f"✗ Failed: {', '.join(f'#{number}' for number in debate.failed_turns)}", BAD)))
    return lines(*parts, *(said((warning, QUIET)) for warning in debate.warnings))


def keys(*pairs: tuple[str, str], enabled: bool = True) -> Text:
    key_style = f"bold {GOLD}" if enabled else QUIET
    return Text("  ").join(
        said((key, key_style), (f" {label}", "" if enabled else QUIET)) for key, label in pairs
    )
