"""What must hold of a case of any protocol. The first eight are the invariants of docs/architecture.md."""

import asyncio
import json
import re
from collections import Counter
from itertools import pairwise

import demur
from demur.cases.api import transcript
from demur.cases.floor import Replay
from demur.cases.page import load_page_data
from demur.cases.render import render
from demur.cases.run import replay, run_protocol
from demur.cases.store.entries import Answered, Asked, Failed, Found
from demur.cases.store.history import History
from demur.model import Frozen
from demur.reports.render import FORMATS
from demur.reports.text import plain
from demur.seats.seat import MOST_LOOKUPS
from demur.subjects.text.queries import Place

from .protocol_project import OUTSIDE
from .protocol_replies import ABSENT, ELSEWHERE, IN_THE_CHANGE, PROOF_FILE, PROOFS, TAG, UNUSABLE, tag_of


def sealed_means_sealed(trial):
    sealed = [each for each in trial.heard if trial.is_sealed(each)]
    authors = {tag_of(each.turn): each.seat for each in sealed}

    def speakers(text):
        return {authors[tag] for tag in TAG.findall(text) if tag in authors}

    for each in sealed:
        assert speakers(each.sent) <= {each.seat}
        if speakers(each.on_disk) - {each.seat}:
            assert "external" in {sitter.kind for sitter in trial.sitters.values()}
            assert any("may not be independent" in warning for warning in trial.outcome.warnings)
    for shown in trial.shown[: max((each.shown_before for each in sealed), default=0)]:
        # A waiting seat's repair turn repeats its own words, and it must be shown that turn.
        requests = (*getattr(shown, "waiting", ()), *getattr(shown, "exchanges", ()))
        text = repr(shown)
        for each in requests:
            if trial.sitters[each.seat].kind == "external":
                text = text.replace(repr(each.prompt), "")
        assert not speakers(text)


def evidence_is_located_by_code(trial):
    located = trial.outcome
    if trial.protocol == "fix":
        # What its checkers quote stands in an edited copy, and not in the user's project.
        located = tuple(result.claim.positions for result in located.findings)
    for each in _within(located):
        if isinstance(each, Place) and each.line:
            lines = trial.project.lines(each.file, each.side)[each.line - 1 : each.end_line]
            assert each.excerpt == "\n".join(lines)
        if hasattr(each, "place") and hasattr(each, "quote") and trial.protocol != "judge":
            if each.quote in ABSENT:
                assert each.place is None
            if each.quote in IN_THE_CHANGE:
                assert each.place
            if each.quote in (*IN_THE_CHANGE, ELSEWHERE) and each.place:
                assert each.quote in each.place.excerpt


def everything_ends(trial, most_turns):
    assert trial.outcome.closed
    assert len([each for each in trial.heard if not each.turn.endswith("/repair")]) <= most_turns
    assert not any(each.turn.endswith("/repair/repair") for each in trial.heard)
    if trial.max_cost is not None:
        assert sum(each.cost for each in trial.heard) <= trial.max_cost + 1e-9


def all_that_was_said_can_be_shown(trial):
    shown = {each.turn: each.reply for each in transcript(trial.case, **trial.where).exchanges}
    for each in trial.heard:
        assert shown[each.turn] == (each.text and each.text.encode(errors="replace").decode())


def no_outcome_is_cleaner_than_its_process(trial):
    outcome = trial.outcome
    missing = {each.turn for each in trial.heard if each.text is None}
    unusable = {each.turn for each in trial.heard if each.mood in UNUSABLE and each.turn.endswith("/repair")}
    assert missing | unusable <= {each.turn for each in outcome.failures}
    # Code has a default for the referee's ruling, and for nothing else.
    if any(each.cause != "bad_reply" or "/referee" not in each.turn for each in outcome.failures):
        assert outcome.exit_code != 0
    if outcome.exit_code == 0:
        assert outcome.complete
    if trial.project.unread and trial.protocol in ("review", "counter-read", "post"):
        assert not outcome.complete
    if outcome.usage.cost is not None:
        called = (each for each in trial.heard if trial.sitters[each.seat].kind != "external")
        assert outcome.usage.cost >= sum(each.cost for each in called) - 1e-6
    assert outcome.usage.calls == sum(not _is_the_users(trial, each) for each in trial.heard)


def the_record_has_no_holes_and_no_edits(trial):
    assert demur.verify(trial.case, **trial.where).problems == ()
    assert all(later.startswith(earlier) for earlier, later in pairwise(trial.versions))
    asked = Counter(each.turn for each in trial.entries if isinstance(each, Asked))
    ended = Counter((x.type, x.turn) for x in trial.entries if isinstance(x, Answered | Failed))
    heard = Counter(each.turn for each in trial.heard)
    assert heard <= asked <= Counter({turn for _, turn in ended})
    assert set(ended.values()) <= {1}


def checks_are_run_once_and_believed(trial):
    log = trial.folder / "checks"
    assert sorted(log.read_text().split() if log.exists() else ()) == sorted(trial.checks)
    results = getattr(trial.outcome, "checks", ())
    assert [each.result for each in results] == list(trial.checks)
    assert all(each.time and each.commit == trial.project.commit for each in results)
    if set(trial.checks) - {"passed"}:
        assert trial.outcome.exit_code != 0


def nothing_of_the_users_changes(trial):
    assert trial.project.files() == trial.project.at_first


def lookups_are_capped_and_kept(trial):
    exchanges = {each.turn: each for each in transcript(trial.case, **trial.where).exchanges}
    warned = " ".join(trial.outcome.warnings)
    for heard in trial.heard:
        exchange = exchanges[heard.turn]
        assert heard.requests - 1 <= len(exchange.lookups) + bool(exchange.limit or heard.text is None)
        assert len(exchange.lookups) <= MOST_LOOKUPS
        assert OUTSIDE not in heard.sent
        assert "repositoryformatversion" not in heard.sent
        for each in exchange.lookups:
            assert each.result in heard.sent
        if exchange.limit in ("budget", "context"):
            assert f"Seat {heard.seat} could not explore freely" in warned


def proofs_are_run_once_and_believed(trial):
    trials = [x.fact for x in trial.entries if isinstance(x, Found) and re.search(r"/proof/.*C\d+$", x.key)]
    twice = [each["result"] == "reproduced" for each in trials if each["change"]]
    assert trial.sandbox_runs == 2 * (len(twice) + sum(twice))
    for claim in trial.outcome.claims:
        if proof := claim.proof:
            assert claim.place
            assert proof.seat in claim.raised_by
            script = proof.content.splitlines()[-1]
            if (proof.file, proof.command) == (PROOF_FILE, ("sh", PROOF_FILE)) and proof.output:
                assert proof.result == PROOFS[script]
            if proof.result == "reproduced":
                assert PROOFS[script] == "reproduced"
                assert claim.status != "withdrawn"
    sealed = {tag_of(each.turn): each.seat for each in trial.heard}
    for each in trial.heard:
        if each.kind == "proof":
            assert {sealed[tag] for tag in TAG.findall(each.sent) if tag in sealed} <= {each.seat}


def the_record_replays(trial):
    assert demur.show(trial.case, **trial.where) == trial.outcome
    assert asyncio.run(run_protocol(Replay(History(trial.entries[:-1])))) == trial.outcome


def every_format_renders(trial, stop):
    """The outcome, and the case as it would stand had it been stopped at some entry."""
    history = History(trial.entries[: 1 + stop % (len(trial.entries) - 1)])
    stopped = asyncio.run(replay(history))
    assert stopped.exit_code != 0
    # Colouring the subject takes longer than all the rest.
    page = load_page_data(trial.case, **trial.where) if stop % 3 == 1 else None
    for outcome, everything in ((trial.outcome, True), (stopped, False)):
        for name in FORMATS:
            report = render(outcome, name, everything=everything, background=page if everything else None)
            report.encode()
            # A counter-reading has the word in another sense: of how the builder tested the work.
            assert "verified" not in report.lower() or trial.protocol == "counter-read"
            assert "<img src=x>" not in report or name != "html"
            assert plain(report) == report
            if name in ("json", "sarif"):
                json.loads(report)


def hold_all(trial, most_turns, stop):
    sealed_means_sealed(trial)
    evidence_is_located_by_code(trial)
    everything_ends(trial, most_turns)
    no_outcome_is_cleaner_than_its_process(trial)
    the_record_has_no_holes_and_no_edits(trial)
    all_that_was_said_can_be_shown(trial)
    lookups_are_capped_and_kept(trial)
    checks_are_run_once_and_believed(trial)
    nothing_of_the_users_changes(trial)
    the_record_replays(trial)
    every_format_renders(trial, stop)


def _is_the_users(trial, heard):
    return trial.sitters[heard.seat].kind == "external" and heard.kind in ("builder", "decision", "steer")


def _within(value):
    if isinstance(value, Frozen):
        yield value
        value = tuple(dict(value).values())
    if isinstance(value, tuple):
        for each in value:
            yield from _within(each)
