"""Every kind of request, against servers that hold less than was assumed and refuse as providers do."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from support.model_server import ModelServer, Reply
from support.sandboxes import bubblewrap  # noqa: F401
from support.seats import APPROVE, allowed, claim, finds, served, write_config
from support.stories import ruling, says, synthesis
from support.trials import Judge, Post

import demur
from demur.cases.run import replay
from demur.cases.store.entries import Closed
from demur.cases.store.history import History
from demur.cases.store.store import Store

pytestmark = pytest.mark.integration

REFUSALS = {
    "openai": Reply(
        status=400,
        body={
            "error": {
                "message": "Your input exceeds the context window of this model. Please adjust your input.",
                "type": "invalid_request_error",
                "param": "input",
                "code": "context_length_exceeded",
            }
        },
    ),
    "anthropic": Reply("prompt is too long: 9000 tokens > 4000 maximum", 400),
    "proxy": Reply(status=413, body=b"<html><h1>413 Request Entity Too Large</h1></html>"),
}
NOTE = "Some context was shortened or left out"
WORDY = "It is wrong for this input. " * 50


class Model:
    """A server's script: a function for each kind of request, and a limit in characters for some kinds."""

    def __init__(self, limits=None, refusal="openai", **script):
        self.limits, self.refusal, self.script = limits or {}, REFUSALS[refusal], script
        self.read, self.refused = [], []

    def __call__(self, call):
        if len(call.system + call.prompt) > self.limits.get(call.kind, 10**9):
            self.refused.append(call)
            return self.refusal
        self.read.append(call)
        reply = self.script.get(call.kind, APPROVE)
        return reply(call) if callable(reply) else reply

    def prompts(self, kind):
        return [call.prompt for call in self.read if call.kind == kind]


@pytest.fixture
def serve(home):
    """Starts one server for these models, and gives the config that seats them."""
    models = {}
    with ModelServer(lambda call: models[call.model](call)) as server:

        def seat(settings=None, **named):
            models.update(named)
            seats = {name: served(server, name, **(settings or {}).get(name, {})) for name in named}
            return write_config(Path.home(), seats)

        yield seat


def respond(stance, quote):
    def reply(call):
        names = allowed(call.schema)
        return {"responses": [{"claim": n, "stance": stance, "quote": quote, "reason": "So."} for n in names]}

    return reply


def assert_replays(outcome, repo):
    """The record alone gives the same outcome."""
    entries = [e for e in Store(repo.root / ".demur").read(outcome.case) if not isinstance(e, Closed)]
    again = asyncio.run(replay(History(entries)))
    same = {"exclude": {"closed", "complete", "verdict"}}
    assert again.model_dump(**same) == demur.show(outcome.case).model_dump(**same)
    assert demur.verify(outcome.case).problems == ()


def assert_advises(outcome):
    assert not outcome.complete
    assert {failure.cause for failure in outcome.failures} == {"too_large"}
    for failure in outcome.failures:
        assert re.search(r"Use a larger model, or raise .*context_tokens", failure.reason)
        assert "lower" not in failure.reason


def module(number, divisor=0, lines=60):
    filler = [f"value_{number}_{line} = compute({line}, depth, width)" for line in range(lines)]
    return "\n".join([*filler, f"rate_{number} = 1 / {divisor}", *filler[:10]]) + "\n"


def faults(count, reason=WORDY):
    return finds(
        *(claim(f"rate_{n} = 1 / 0", f"m{n}.py", title=f"Zero {n}", reason=reason) for n in range(count))
    )


def start_branch(repo, count, lines=60):
    repo.commit({"base.py": "guard = check(everything)\n"})
    repo.git("switch", "-qc", "work")
    repo.commit({f"m{number}.py": module(number, lines=lines) for number in range(count)})


def open_findings(repo, serve, count, lines=60, reason=WORDY):
    start_branch(repo, count, lines)
    config = serve(a=Model(review=faults(count, reason)), b=Model())
    assert len(demur.review(config=config, rounds=0).claims) == count


def sees_fixes(call):
    """Calls a finding fixed only if the request shows its own line fixed."""
    responses = []
    for name, number in re.findall(r"open finding (C\d+) in m(\d+)\.py", call.prompt):
        quote = f"rate_{number} = 1 / 2"
        stance = "fixed" if quote in call.prompt else "unsure"
        responses.append({"claim": name, "stance": stance, "quote": quote, "reason": "So."})
    return {"responses": responses}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_findings_are_rechecked_a_few_at_a_time_and_stay_sealed(refusal, repo, serve):
    open_findings(repo, serve, 6)
    repo.commit({f"m{number}.py": module(number, 2) for number in range(6)})
    small = Model({"recheck": 7000}, refusal, recheck=sees_fixes)
    outcome = demur.review(config=serve(a=Model(recheck=sees_fixes), b=small))
    assert (outcome.verdict, len(outcome.fixed), bool(small.refused)) == ("pass", 6, True)
    assert not any("So." in prompt for prompt in small.prompts("recheck"))
    assert_replays(outcome, repo)


def test_a_long_diff_is_shortened_for_a_recheck_and_the_findings_own_file_is_kept(repo, serve):
    open_findings(repo, serve, 2)
    repo.commit(
        {"m0.py": module(0, 2).replace("depth", "height"), "m1.py": module(1, 2), "z.py": module(9, 1, 400)}
    )
    small = Model({"recheck": 7000}, recheck=sees_fixes)
    outcome = demur.review(config=serve(a=Model(recheck=sees_fixes), b=small))
    assert len(outcome.fixed) == 2
    assert all(NOTE in prompt for prompt in small.prompts("recheck"))
    assert any("b, so the seat was shown less context" in warning for warning in outcome.warnings)


def test_a_shortened_diff_keeps_the_hunk_at_the_finding(repo, serve):
    open_findings(repo, serve, 1, lines=600)
    repo.commit({"m0.py": re.sub(r"(compute\(\d*[05]0), depth", r"\1, height", module(0, 2, 600))})
    small = Model({"recheck": 6000}, recheck=sees_fixes)
    demur.review(config=serve(a=Model(recheck=sees_fixes), b=small))
    [prompt] = small.prompts("recheck")
    assert ("[cut]" in prompt, "\n+rate_0 = 1 / 2\n" in prompt) == (True, True)


def test_a_request_cannot_close_a_finding_that_it_did_not_show(repo, serve):
    open_findings(repo, serve, 2)
    repo.commit({f"m{number}.py": module(number, 2) for number in range(2)})

    def answers_the_other(call):
        [other] = {"C1", "C2"} - set(allowed(call.schema))
        return {
            "responses": [{"claim": other, "stance": "fixed", "quote": "rate_0 = 1 / 2", "reason": "So."}]
        }

    small = Model({"recheck": 5500}, recheck=answers_the_other)
    outcome = demur.review(config=serve(a=Model(recheck=sees_fixes), b=small))
    assert (len(small.prompts("recheck")), outcome.fixed, len(outcome.claims)) == (2, (), 2)


def test_a_finding_too_long_for_any_request_stays_open_and_the_others_close(repo, serve):
    start_branch(repo, 3)
    found = faults(3, "Zero.")
    found["claims"][0]["reason"] = WORDY * 2
    demur.review(config=serve(a=Model(review=found), b=Model()), rounds=0)
    repo.commit({f"m{number}.py": module(number, 2) for number in range(3)})
    small = Model({"recheck": 4300}, recheck=sees_fixes)
    config = serve(a=Model(recheck=sees_fixes), b=small)
    outcome = demur.review(config=config)
    assert ([left.file for left in outcome.claims], len(outcome.fixed)) == (["m0.py"], 2)
    assert_advises(outcome)
    assert_replays(outcome, repo)

    small.limits, answered = {}, len(small.read)
    assert demur.resume(outcome.case, config=config).verdict == "pass"
    assert [call.kind for call in small.read[answered:]] == ["recheck"]


def test_a_server_that_refuses_every_recheck_is_soon_given_up_on(repo, serve):
    open_findings(repo, serve, 16, lines=5)
    repo.commit({f"m{number}.py": module(number, 2, 5) for number in range(16)})
    small = Model({"recheck": 0})
    outcome = demur.review(config=serve(a=Model(recheck=sees_fixes), b=small))
    assert (outcome.fixed, len(outcome.claims), len(small.refused) < 10) == ((), 16, True)
    assert_advises(outcome)


def test_a_server_that_drops_text_silently_closes_only_what_it_read(repo, serve):
    open_findings(repo, serve, 20, lines=5)
    repo.commit({f"m{number}.py": module(number, 2, 5) for number in range(20)})

    def drops(call):
        return Reply(sees_fixes(call), input_tokens=min(len(call.system + call.prompt) // 4, 4000))

    small = Model(recheck=drops)
    outcome = demur.review(config=serve(a=Model(recheck=sees_fixes), b=small))
    first, *later = small.prompts("recheck")
    assert (len(outcome.fixed), len(first) > 40_000, max(map(len, later)) < 16_000) == (20, True, True)


def test_an_interrupted_split_goes_on_without_repeating_a_call(repo, serve):
    start_branch(repo, 8)
    small = Model({"cross": 12_000}, cross=respond("agree", "guard = check(everything)"))
    config = serve(a=Model(review=faults(8)), b=small)

    def interrupt(event):
        if event.state == "finished" and small.prompts("cross"):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        demur.review(config=config, progress=interrupt)
    outcome = demur.resume(config=config)
    sent = [call.prompt for call in small.read + small.refused]
    assert ({found.status for found in outcome.claims}, len(set(sent))) == ({"confirmed"}, len(sent))


def test_disputed_claims_are_defended_a_few_at_a_time(repo, serve):
    start_branch(repo, 8)
    author = Model({"defence": 9000}, review=faults(8), defence=respond("maintain", ""))
    outcome = demur.review(
        config=serve(a=author, b=Model(cross=respond("dispute", "guard = check(everything)")))
    )
    assert (outcome.complete, bool(author.refused)) == (True, True)
    assert [found.positions[-1].stance for found in outcome.claims] == ["maintain"] * 8
    assert_replays(outcome, repo)


def test_one_long_claim_among_short_ones_is_examined_with_its_code(repo, serve):
    start_branch(repo, 3)
    found = faults(3, "Zero.")
    found["claims"][1]["reason"] = WORDY * 30
    small = Model({"cross": 8000}, cross=respond("agree", "guard = check(everything)"))
    outcome = demur.review(config=serve(a=Model(review=found), b=small))
    assert (outcome.complete, {found.status for found in outcome.claims}) == (True, {"confirmed"})
    assert any("+rate_1 = 1 / 0" in prompt and NOTE in prompt for prompt in small.prompts("cross"))


def test_claims_estimated_not_to_fit_are_divided_before_any_call_and_not_cut(repo, serve):
    start_branch(repo, 10, lines=3)
    small = Model({"cross": 18_000}, cross=respond("agree", "guard = check(everything)"))
    config = serve({"b": {"context_tokens": 8000}}, a=Model(review=faults(10, WORDY * 3)), b=small)
    outcome = demur.review(config=config)
    assert (small.refused, [found.status for found in outcome.claims]) == ([], ["confirmed"] * 10)
    assert sum(prompt.count(WORDY * 3) for prompt in small.prompts("cross")) == 10
    assert outcome.usage_by_kind["cross"].calls == len(small.prompts("cross"))
    assert_replays(outcome, repo)


def test_a_repair_that_is_too_long_is_asked_as_smaller_requests(repo, serve):
    start_branch(repo, 4)
    agrees = respond("agree", "guard = check(everything)")

    def rambles_once(call):
        if len(small.prompts("cross")) > 1:
            return agrees(call)
        small.limits = {"cross": len(call.system + call.prompt)}
        return "Let me think. " * 200

    small = Model(cross=rambles_once)
    outcome = demur.review(config=serve(a=Model(review=faults(4)), b=small))
    assert (len(small.refused), [found.status for found in outcome.claims]) == (1, ["confirmed"] * 4)
    assert_replays(outcome, repo)


def test_quotes_are_corrected_with_shorter_claims(repo, serve):
    start_branch(repo, 1, lines=3)
    absent = [
        claim(f"speed_{number} = 0", "m0.py", title=f"Zero {number}", reason=WORDY) for number in range(8)
    ]

    def corrects(call):
        if "quote absent" not in call.prompt:
            return finds(*absent)
        return finds(*(found | {"quote": "rate_0 = 1 / 0"} for found in absent))

    small = Model({"review": 9000}, review=corrects)
    outcome = demur.review(config=serve(a=small, b=Model()), rounds=0)
    assert (outcome.complete, len(outcome.claims), bool(small.refused)) == (True, 8, True)


def test_tests_are_asked_for_a_few_claims_at_a_time_each_with_its_code(repo, serve, bubblewrap):  # noqa: F811
    start_branch(repo, 8)
    small = Model({"proof": 9000}, review=faults(8), proof={"proofs": []})
    outcome = demur.review(config=serve(a=small, b=Model()), rounds=0, prove=True)
    assert outcome.complete
    for number in range(8):
        assert any(
            f"Zero {number}" in text and f"+rate_{number} = 1 / 0" in text for text in small.prompts("proof")
        )


def test_a_reader_is_shown_less_of_the_files_that_a_plan_names(repo, serve):
    repo.commit({"big.py": module(0, lines=600), "plan.md": "Change the rate in `big.py`.\n"})
    reader = Model(
        {"counter_read": 8000}, counter_read={"decision": "close", "objection": None, "parked": []}
    )
    outcome = demur.counter_read("plan.md", seat="a", config=serve(a=reader))
    assert (outcome.verdict, bool(reader.refused)) == ("closed", True)
    assert all(text in reader.prompts("counter_read")[0] for text in ("Change the rate", "[cut]"))


def fixes_what_it_sees(call):
    edits = []
    for name, number in re.findall(r"open finding (C\d+) in m(\d+)\.py", call.prompt):
        assert re.search(
            rf"m{number}\.py:\d+-\d+ as it is now[^<]*^rate_{number} = 1 / 0$", call.prompt, re.M
        )
        old = f"rate_{number} = 1 / 0"
        edits.append({"claim": name, "file": f"m{number}.py", "old": old, "new": old[:-1] + "2"})
    return {"edits": edits, "declined": []}


@pytest.mark.parametrize(("count", "lines"), [(5, 60), (1, 500)])
def test_a_fixer_gets_fewer_findings_and_then_only_the_lines_around_each(count, lines, repo, serve):
    open_findings(repo, serve, count, lines)
    fixer = Model({"fix": 9000}, fix=fixes_what_it_sees)
    outcome = demur.fix(config=serve(a=fixer, b=Model(recheck=sees_fixes)), rounds=0)
    assert (outcome.verdict, len(outcome.fixed), outcome.passes) == ("patch_ready", count, 1)
    assert fixer.refused
    assert_replays(outcome, repo)


def test_a_fixer_that_takes_no_request_leaves_the_finding_open(repo, serve):
    open_findings(repo, serve, 2)
    outcome = demur.fix(config=serve(a=Model({"fix": 500}), b=Model()), rounds=0)
    assert (outcome.verdict, outcome.open, outcome.patch) == ("incomplete", ("C1", "C2"), "")
    assert_advises(outcome)


def comments(repo, texts):
    rows = [{"file": f"m{number}.py", "line": 61, "text": text} for number, text in enumerate(texts)]
    path = repo.root.parent / "comments.json"
    path.write_text(json.dumps(rows))
    return path


def test_comments_are_triaged_a_few_at_a_time_and_one_that_no_request_holds_is_not_refuted(repo, serve):
    start_branch(repo, 6)
    disputes = respond("dispute", "guard = check(everything)")
    small = Model({"cross": 7500}, cross=disputes)
    path = comments(repo, [WORDY * 4, *["It divides by zero."] * 5])
    outcome = demur.triage(path, config=serve(a=Model(cross=disputes), b=small))
    statuses = {found.file: found.status for found in outcome.claims}
    assert statuses == {"m0.py": "contested"} | {f"m{number}.py": "refuted" for number in range(1, 6)}
    assert_advises(outcome)
    assert_replays(outcome, repo)


def test_a_smallest_request_over_context_tokens_is_not_sent_and_the_advice_works(repo, serve):
    start_branch(repo, 1)
    path, model = comments(repo, [WORDY * 4]), Model(cross=respond("agree", "rate_0 = 1 / 0"))
    outcome = demur.triage(path, config=serve({"b": {"context_tokens": 2500}}, a=model, b=model))
    assert [call.model for call in model.read] == ["a"]
    assert_advises(outcome)
    assert demur.triage(path, config=serve({"b": {"context_tokens": 8000}}, a=model, b=model)).complete


def test_a_trim_sends_less_of_the_conversation_and_fewer_proposals(repo, serve):
    rules = [f"- Rule number {number}." for number in range(4)]
    repo.commit({"CLAUDE.md": "\n".join(["# Rules", "", *rules]) + "\n"})
    talk = repo.root.parent / "talk.txt"
    talk.write_text("".join(f"User: {n} {WORDY}\n\nAssistant: {n} {WORDY}\n\n" for n in range(10)))
    proposals = [
        {"action": "rewrite", "old": old, "new": f"{old} {WORDY}", "messages": [20]} for old in rules
    ]

    def rules_on(call):
        verdict = "accept" if "This is round 2" in call.prompt else "revise"
        names = allowed(call.schema, "proposal")
        return {"rulings": [{"proposal": name, "ruling": verdict, "reason": "Long."} for name in names]}

    def revises(call):
        names = allowed(call.schema, "proposal")
        return {"responses": [{"proposal": name, "stance": "revise", "new": f"- {name}."} for name in names]}

    limits = {"proposals": 12_000, "critique": 6000, "revision": 6000}
    model = Model(limits, proposals={"proposals": proposals}, critique=rules_on, revision=revises)
    outcome = demur.trim(config=serve(a=model, b=model), transcript=talk)
    assert (outcome.complete, [proposal.status for proposal in outcome.proposals]) == (True, ["accepted"] * 4)
    assert {call.kind for call in model.refused} == set(limits)
    assert all(rule in call.prompt for call in model.read for rule in rules)
    assert all("message 20 " in prompt for prompt in model.prompts("critique"))
    assert any("conversation was shortened" in warning for warning in outcome.warnings)
    assert_replays(outcome, repo)


def test_a_trim_never_cuts_the_file(repo, serve):
    repo.commit({"CLAUDE.md": "".join(f"- Rule number {number}.\n" for number in range(600))})
    model = Model({"proposals": 8000})
    outcome = demur.trim(config=serve(a=model, b=model), conversation=False)
    assert (model.read, outcome.patch) == ([], "")
    assert_advises(outcome)


def debater(limits):
    def speaks(_):
        words = (f"word{len(model.read)}x{number}" for number in range(400))
        return says(" ".join(words), disagrees=True)

    model = Model(limits, speech=speaks, referee=ruling(move="counter"), synthesis=synthesis("Two."))
    return model


def test_a_debate_shows_less_of_older_speeches_and_says_so(repo, serve):
    model = debater({"speech": 5000, "referee": 4500, "synthesis": 4000})
    outcome = demur.debate("One server or two?", config=serve(a=model, b=model), auto=True, turns=2)
    assert (outcome.complete, outcome.answer, len(outcome.turns)) == (True, "Two.", 6)
    assert {call.kind for call in model.refused} == {"speech", "referee", "synthesis"}
    assert all(text in model.prompts("synthesis")[0] for text in ("[shortened]", NOTE))
    assert "shortened to fit a, b and synthesizer" in outcome.warnings[-1]
    assert_replays(outcome, repo)


def test_a_debate_never_cuts_a_source_and_a_failed_speech_gives_the_advice(repo, serve):
    repo.write({"spec.md": WORDY * 3})
    config = serve(a=debater({}), b=debater({"speech": 4000}))
    outcome = demur.debate("One or two?", config=config, auto=True, turns=0, sources=["spec.md"])
    assert_advises(outcome)
    failed = [turn for turn in outcome.turns if turn.seat == "b"]
    assert [turn.failed and "larger model" in turn.failure for turn in failed] == [True, True]


def test_a_builder_is_shown_less_of_the_work_and_all_of_the_objection(repo, serve):
    repo.write({"big.py": module(0, lines=800)})
    objection = {"point": WORDY.strip(), "quote": "rate_0 = 1 / 0", "if_right": "The import crashes."}
    reader = Model(counter_read={"decision": "close_with_change", "objection": objection, "parked": []})
    builder = Model({"builder": 12_000}, builder={"action": "accept", "reason": "True."})
    config = serve(a=reader, b=builder)
    outcome = demur.counter_read("big.py", account="It computes.", seat="a", builder="b", config=config)
    assert (outcome.verdict, outcome.failures, bool(builder.refused)) == ("closed", (), True)
    assert WORDY.strip() in builder.prompts("builder")[0]


@pytest.mark.parametrize("limit", [9000, 500])
def test_a_post_says_what_its_seat_was_not_shown_or_is_not_made(limit, home, tmp_path):
    trial, model = Post(tmp_path), Model({"post": limit}, post={"type": "verdict", "body": "Approve."})
    trial.repo.commit({"big.py": module(0, lines=800)})
    trial.reset()
    with ModelServer(model) as server:
        trial.seat(a=served(server, "a"))
        ran = trial.start()
    if limit == 500:
        assert ("larger model" in ran.err, list(trial.mailbox.since(1))) == (True, [])
    else:
        [posted] = trial.mailbox.since(1)
        assert all("only an outline" in text for text in (posted.body, *model.prompts("post")))
        assert not trial.outcomes()[0]["complete"]


@pytest.mark.parametrize(("limit", "labelled"), [(5000, 6), (500, 0)])
def test_a_judge_labels_every_claim_or_none(limit, labelled, home, tmp_path, monkeypatch):
    def labels(call):
        names = allowed(call.schema)
        return {"labels": [{"claim": name, "reason": "Alike.", "label": "same_fault"} for name in names]}

    trial, model = Judge(tmp_path), Model({"judge": limit}, judge=labels)
    monkeypatch.chdir(trial.repo.root)
    [found] = trial.scripts()["a"]["review"]["claims"]
    claims = [found | {"title": f"Fault {number}", "reason": f"{number} {WORDY}"} for number in range(6)]
    trial.seats["a"].follow({"review": finds(*claims)})
    with ModelServer(model) as server:
        trial.seat(j=served(server, "j"))
        trial.start()
    [judged] = [outcome for outcome in trial.outcomes() if outcome["protocol"] == "judge"]
    assert (list(judged["labels"].values()), bool(model.refused)) == (["same_fault"] * labelled, True)
    assert sum(prompt.count(WORDY) for prompt in model.prompts("judge")) == labelled


def test_a_claim_is_not_matched_with_a_dismissed_finding_that_its_request_left_out(repo, serve):
    open_findings(repo, serve, 1, reason="Zero.")
    demur.mark("latest", "C1", "dismissed", reason="It is never called.")
    repo.commit({"m0.py": module(0).replace("compute(3, depth", "compute(3, None")})
    new = finds(claim("compute(3, None, width)", "m0.py", title="No depth", reason=WORDY * 4))
    guess = {"responses": [{"claim": "C2", "stance": "agree", "quote": "", "reason": "So.", "same_as": "C1"}]}
    small = Model({"cross": 9000}, cross=guess)
    outcome = demur.review(config=serve(a=Model(review=new), b=small))
    [prompt] = small.prompts("cross")
    assert ("Zero 0" in small.refused[0].prompt, "Zero 0" in prompt) == (True, False)
    assert (outcome.verdict, [found.title for found in outcome.claims]) == ("fail", ["No depth"])
