"""Whatever the seats say, every protocol keeps the invariants.

The examples are seeded and few. For a longer search on new ones, give their number for each protocol:

    DEMUR_SEARCH=500 .venv/bin/pytest tests/properties/test_protocols.py --hypothesis-show-statistics
"""

import os
import re
import subprocess
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st
from support.changes import BUG
from support.outcomes import claim as stored_claim

from demur.cases.protocol import find_protocol
from demur.cases.render import render
from demur.cases.store.entries import Answered
from demur.features.channel.post.protocol import models as posting
from demur.features.channel.post.protocol.run import ADDED, body_of
from demur.features.debate.protocol.models import MOST_STEERS, MOST_TURNS, Source
from demur.features.evals.judge.protocol.run import Submitted
from demur.features.review.followup.changes import describe_findings
from demur.features.review.followup.relocate import Files
from demur.features.review.protocol.brief import Earlier
from demur.features.review.protocol.rubrics import pick
from demur.features.triage.places import locate_comment
from demur.features.triage.protocol.models import Comment
from demur.features.trim.protocol.models import Conversation, Message
from demur.registry import PROTOCOLS
from demur.subjects.repo.instructions import read_instructions
from demur.subjects.text.queries import Quote
from demur.subjects.text.quotes import Locator
from demur.subjects.text.subject import Origin, Subject

from .protocol_invariants import (
    checks_are_run_once_and_believed,
    hold_all,
    nothing_of_the_users_changes,
)
from .protocol_project import UsersProject
from .protocol_replies import ABSENT, IN_THE_CHANGE, STEPS, TAG, TRICKS, Temper, tempers
from .protocol_trials import CHECKS, Sitter, Trial

SEARCH = int(os.environ.get("DEMUR_SEARCH", "0"))
KINDS = ("api", "api", "api", "api", "command", "command", "external", "external", "hung")
EXPLORING = ("explorer", "explorer", "explorer", "api", "command", "external")
RARELY = st.sampled_from((False, False, False, False, True))


class Draws:
    """The terms of one trial."""

    def __init__(self, protocol, project, draw, *, explore=False, prove=False):
        self.protocol, self.project, self.draw = protocol, project, draw
        self.explore, self.prove = explore, prove
        project.context_tokens = draw(st.sampled_from((128_000, 128_000, 3000)))
        project.unread = draw(RARELY)

    def seats(self, *names):
        kinds = st.sampled_from(EXPLORING if self.explore else KINDS)
        return {name: Sitter(self.draw(tempers), self.draw(kinds)) for name in names}

    def work(self):
        """The subject, and the checks to run on it."""
        if not self.draw(RARELY):
            return self.project.subject(in_repository=self.explore or self.prove), ()
        checks = self.draw(st.lists(st.sampled_from(list(CHECKS)), max_size=2, unique=True))
        return self.project.subject(in_repository=True), tuple(checks)

    def hold(self, sitters, fields, checks=()):
        cost = self.draw(st.sampled_from((0.1, 0.2, 0.02, 0.0))) if self.draw(RARELY) else None
        trial = Trial(self.project, self.protocol, sitters, checks, cost)
        return trial.hold(lambda info: find_protocol(self.protocol).brief(**fields(info)))


def replies(trial, kind):
    """By turn, those that could be used."""
    turns = {each.turn for each in trial.heard if each.kind == kind}
    answered = (each for each in trial.entries if isinstance(each, Answered) and each.turn in turns)
    # A repaired reply that seems to have lost an objection counts as a failure.
    lost = {failure.turn.removesuffix("/lost") for failure in trial.outcome.failures}
    usable = (each for each in answered if each.reply and each.turn not in lost)
    return {each.turn.removesuffix("/repair"): each.reply for each in usable}


def is_reported(trial, texts):
    return set(TAG.findall(" ".join(texts))) <= set(
        TAG.findall(render(trial.outcome, "markdown", everything=True))
    )


def review(draws):
    sitters = draws.seats(*"abc"[: draws.draw(st.integers(2, 3))])
    subject, checks = draws.work()
    rounds = draws.draw(st.sampled_from((2, 0, 1, 3, 6)))
    terms = {"subject": subject, "rubric": pick(subject), "rounds": rounds, "checks": checks}
    terms |= {"prove": draws.prove, "look_up": draws.explore}
    terms["fail_on"] = draws.draw(st.sampled_from(("major", "blocker", "minor", "never")))
    trial = draws.hold(sitters, lambda info: {"panel": tuple(map(info, sitters)), **terms}, checks)
    outcome = trial.outcome
    kept = [each.reason for claim in outcome.claims for each in claim.positions]
    found = [x for each in replies(trial, "review").values() for x in each["claims"]]
    titles = {each["title"] for each in found if [x["title"] for x in found].count(each["title"]) == 1}
    for each in found:
        if each["quote"] in IN_THE_CHANGE and each["title"] in titles and TAG.match(each["title"]):
            assert each["reason"] in kept
    assert is_reported(trial, [each.title for each in (*outcome.claims, *outcome.dropped)])
    for claim in outcome.claims:
        event("claim", claim.status)
        assert (claim.status == "unsupported") == (claim.place is None)
        last = {each.seat: each for each in claim.positions}.values()
        if len(claim.raised_by) == 1 and any(x.stance == "dispute" and not x.severity_only for x in last):
            assert claim.status in ("contested", "withdrawn")
        if claim.status == "withdrawn":
            assert any(each.round and each.evidence == "found" for each in claim.positions)
        if claim.severity == "blocker" and claim.status != "withdrawn" and outcome.fail_on != "never":
            assert outcome.exit_code != 0
    assert outcome.rounds <= rounds
    return trial, outcome.coverage.parts * len(sitters) * (2 + 2 * draws.prove + rounds + bool(rounds))


def counter_read(draws):
    subject, checks = draws.work()
    # Work that is read again comes back whole, with nothing unread.
    piped = subject.snapshot is None or draws.project.unread
    origin = Origin(cwd=str(draws.project.repo.root), uncommitted=True, piped=piped)
    terms = {"subject": subject, "checks": checks, "origin": origin}
    sitters = draws.seats("a", "b")
    trial = draws.hold(sitters, lambda info: {"reader": info("a"), "builder": info("b"), **terms}, checks)
    outcome = trial.outcome
    assert len(outcome.objections) <= len(outcome.rounds) <= 2
    parked = [x.strip() for each in replies(trial, "counter_read").values() for x in each["parked"]]
    for each in filter(TAG.match, parked):
        assert each in outcome.parked
        assert not any(each in heard.sent for heard in trial.heard if heard.seat == "b")
    assert is_reported(trial, outcome.parked)
    if outcome.rounds[-1].answer == "hold" and not outcome.decision:
        assert outcome.exit_code != 0
    return trial, 2 * 2 * outcome.rounds[0].parts + 3


def trim(draws):
    root = draws.project.repo.root
    messages = tuple(Message(number=n, role="user", text=f"You forgot step {n}.") for n in (1, 2, 3))
    conversation = Conversation(agent="text", source="chat.txt", messages=messages)
    terms = {
        "instructions": read_instructions(root, None, ()),
        "conversation": None if draws.draw(RARELY) else conversation,
    }
    trial = draws.hold(
        draws.seats("a", "b"), lambda info: {"improver": info("a"), "critic": info("b"), **terms}
    )
    outcome = trial.outcome
    said = [x["reason"] for each in replies(trial, "proposals").values() for x in each["proposals"]]
    assert [each.reason for each in (*outcome.proposals, *outcome.set_aside)] == said
    assert is_reported(trial, said)
    for each in outcome.proposals:
        event("proposal", each.ending)
        if each.action != "add" and each.old in ABSENT:
            assert each.status in ("unsupported", "rejected")
        if each.status == "accepted":
            assert (each.positions[-1].role, each.positions[-1].stance) == ("critic", "accept")
    if outcome.patch:
        subprocess.run(["git", "apply", "--check"], input=outcome.patch.encode(), cwd=root, check=True)
    return trial, 1 + 3 + 2


def debate(draws):
    panel = "abc"[: draws.draw(st.integers(2, 3))]
    auto, turns = not draws.draw(RARELY), draws.draw(st.integers(0, 5))
    sitters = draws.seats(*panel, "referee", "synthesizer")
    if not auto:
        sitters["chair"] = Sitter(draws.draw(tempers), "external")
    source = Source(name="change", text=draws.project.frozen.diff, is_diff=True)
    draws.project.context_tokens = max(draws.project.context_tokens, 6000)
    terms = {"question": "Is it safe?", "sources": (source,), "auto": auto, "turns": turns}
    trial = draws.hold(
        sitters,
        lambda info: terms | {x: info(x) for x in ("referee", "synthesizer")} | {"panel": map(info, panel)},
    )
    outcome = trial.outcome
    assert [each.number for each in outcome.turns] == list(range(1, len(outcome.turns) + 1))
    spoken = [each for each in outcome.turns if each.seat != "chair"]
    said = replies(trial, "speech")
    for each in spoken:
        reply = said.get(f"turn-{each.number}/speech/{each.seat}")
        assert (each.text, each.failed) == ((reply["text"], False) if reply else ("", True))
    assert is_reported(trial, [each.text for each in spoken])
    if not any(each.concession == "free" for each in spoken):
        counters = {x.number for x in spoken if x.move == "counter" and x.replies_to and not x.failed}
        assert counters <= {each.turn for each in outcome.dissent}
    for each in spoken:
        if each.demand and auto and not any(later.place for later in outcome.turns[each.number :]):
            assert each.demand in [demand.text for demand in outcome.unmet_demands]
    later = 2 * turns if auto else 2 * MOST_TURNS + MOST_STEERS
    return trial, 3 * len(panel) + later + 1


def post(draws):
    subject, checks = draws.work()
    message = posting.Message(number=1, time="noon", sender="bob", type="review-request", body="Look at it.")
    terms = {"party": "ann", "other": "bob", "supervisor": "owner", "thread": "pay", "messages": (message,)}
    terms |= {"places_left": draws.draw(st.integers(0, 2)), "scope": "the branch", "subject": subject}
    trial = draws.hold(draws.seats("a"), lambda info: {"seat": info("a"), "checks": checks, **terms}, checks)
    assert body_of(trial.outcome, []).splitlines().count(ADDED) == 1
    assert terms["places_left"] or trial.outcome.type in ("close", None)
    return trial, 1


def judge(draws):
    quotes = draws.draw(st.lists(st.sampled_from((*IN_THE_CHANGE, *ABSENT)), max_size=4))
    claims = tuple(
        Submitted(key=f"k{n}", quote=x, reason="It divides by zero.") for n, x in enumerate(quotes)
    )
    terms = {"title": "A bug", "bug": "No orders, no average.", "where": "pay.py:3", "claims": claims}
    trial = draws.hold(draws.seats("a"), lambda info: {"seat": info("a"), **terms})
    assert set(trial.outcome.labels) == (set() if trial.outcome.failures else {each.key for each in claims})
    return trial, 1


def open_findings(project, subject):
    """Two findings of an earlier review of the subject, both due for a recheck."""
    files, due = Files(project.snapshot_dir, (), subject), []
    for name, quote in (("C1", BUG), ("C2", STEPS[0])):
        place = Locator(subject).locate(Quote(text=quote))
        claim = stored_claim(name, place=place, quote=quote, first=f"earlier/{name}")
        due.append((claim, claim, files, True))
    return describe_findings(due, files, may_show_others=True)[0]


def fix(draws):
    project, subject = draws.project, draws.project.subject(in_repository=True)
    project.context_tokens = max(project.context_tokens, 16_000)
    checkers, passes = "bc"[: draws.draw(st.integers(1, 2))], draws.draw(st.sampled_from((2, 1, 3)))
    sitters = draws.seats("a", *checkers)
    for name in () if draws.draw(RARELY) else checkers:
        sitters[name] = replace(sitters[name], temper=replace(sitters[name].temper, satisfied=True))
    earlier = Earlier(case="earlier", last_id=2, open=open_findings(project, subject))
    check = {"subject": Subject(kind="diff", title=""), "rubric": pick(subject), "rounds": 0}
    terms = {"subject": subject, "review_verdict": "fail", "earlier": earlier, "passes": passes}
    terms["targets"] = draws.draw(st.sampled_from((("C1", "C2"), ("C1",))))
    trial = draws.hold(
        sitters, lambda info: {"fixer": info("a"), "check": check | {"panel": map(info, checkers)}, **terms}
    )
    outcome = trial.outcome
    assert all((heard.seat == "a") == (heard.kind == "fix") for heard in trial.heard)
    assert sorted((*outcome.fixed, *outcome.open)) == ["C1", "C2"]
    assert (outcome.passes <= passes, outcome.exit_code != 0) == (True, True)
    assert bool(outcome.fixed) == bool(outcome.patch)
    for result in outcome.findings:
        event("finding", result.result)
        if result.result == "fixed":
            said = [(answer.seat, answer.stance, answer.evidence) for answer in result.claim.rechecks]
            assert said == [(name, "fixed", "found") for name in checkers]
    if outcome.patch:
        assert outcome.check.complete
        assert all(claim.first or claim.severity == "minor" for claim in outcome.check.claims)
        assert not re.search(r"^\+\+\+ .*(CLAUDE|outside|\.git/)", outcome.patch, re.MULTILINE)
        command = ["git", "apply", "--check"]
        subprocess.run(command, input=outcome.patch.encode(), cwd=project.repo.root, check=True)
    return trial, passes + (passes + 2) * len(checkers) * 3


def triage(draws):
    project, sitters = draws.project, draws.seats(*"abc"[: draws.draw(st.integers(2, 3))])
    subject = project.subject(in_repository=draws.draw(st.booleans()))
    comment = st.builds(
        Comment,
        text=st.sampled_from([trick for trick in TRICKS if trick != "\ud800"]),
        file=st.sampled_from(("pay.py", "ledger.py", "rates.py", "missing.py", "../outside.txt")),
        line=st.sampled_from((1, 2, 999, None)),
    )
    comments = draws.draw(st.lists(comment, min_size=1, max_size=12))
    files = Files(project.snapshot_dir, (), subject)
    located = [locate_comment(given, files, project.repo.root, may_show_others=True) for given in comments]
    terms = {"subject": subject, "rubric": pick(subject), "comments": located, "look_up": True}
    trial = draws.hold(sitters, lambda info: {"panel": tuple(map(info, sitters)), **terms})
    outcome = trial.outcome
    assert Counter(kept for claim in outcome.claims for kept in claim.comments) == Counter(comments)
    assert {heard.kind for heard in trial.heard} <= {"cross"}
    for claim in outcome.claims:
        event("comment", claim.not_a_fault or claim.status)
        said = {(answer.seat, answer.stance, answer.evidence) for answer in claim.positions}
        if claim.status == "refuted":
            assert said == {(name, "dispute", "found") for name in sitters}
        if outcome.exit_code == 0 or claim.not_a_fault:
            assert {answer.seat for answer in claim.positions} == set(sitters)
    return trial, len(comments) * len(sitters)


TRIALS = {
    each.__name__.replace("_", "-"): each
    for each in (review, fix, triage, counter_read, trim, debate, post, judge)
}
"""Each holds one case, checks what is its protocol's own, and gives it with the most turns allowed."""


def search(protocol, examples, project, also=lambda _: None, **options):
    @settings(
        max_examples=SEARCH or examples, derandomize=not SEARCH, suppress_health_check=list(HealthCheck)
    )
    @given(st.data())
    def holds(data):
        trial, most_turns = TRIALS[protocol](Draws(protocol, project, data.draw, **options))
        event("verdict", trial.outcome.verdict)
        hold_all(trial, most_turns, stop=data.draw(st.integers(0, 200)))
        also(trial)

    holds()


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("examples", [6, pytest.param(30, marks=pytest.mark.integration)])
def test_no_replies_break_an_invariant(protocol, examples, repo, tmp_path):
    search(protocol, examples, UsersProject(repo, tmp_path))


@pytest.mark.integration
def test_some_arbitrary_fixes_hold_and_some_do_not(repo, tmp_path):
    patched = set()
    search("fix", 25, UsersProject(repo, tmp_path), also=lambda trial: patched.add(bool(trial.outcome.patch)))
    assert patched == {True, False}


CALM = Temper(seed=0, moods=("valid",), words=("",), stubborn=True)


def test_a_referee_that_gives_no_answer_leaves_a_debate_incomplete(repo, tmp_path):
    sitters = dict.fromkeys(("a", "b", "synthesizer"), Sitter(CALM))
    sitters["referee"] = Sitter(replace(CALM, moods=("error",)))
    terms = {"question": "Is it safe?", "auto": True, "turns": 0}
    trial = Trial(UsersProject(repo, tmp_path), "debate", sitters).hold(
        lambda info: find_protocol("debate").brief(
            panel=(info("a"), info("b")), referee=info("referee"), synthesizer=info("synthesizer"), **terms
        )
    )
    assert trial.outcome.answer
    assert (trial.outcome.verdict, trial.outcome.failed_turns) == ("incomplete", ())


def test_a_check_is_not_run_again_when_a_waiting_seat_answers(repo, tmp_path):
    project = UsersProject(repo, tmp_path)
    terms = {"subject": project.frozen, "rubric": pick(project.frozen), "rounds": 0, "checks": ("failed",)}
    trial = Trial(project, "review", {"a": Sitter(CALM, "external")}, terms["checks"])
    trial.hold(lambda info: find_protocol("review").brief(panel=(info("a"),), **terms))
    nothing_of_the_users_changes(trial)
    checks_are_run_once_and_believed(trial)
