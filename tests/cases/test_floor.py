"""The floor's rules, through the public API and real seats."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from support.model_server import ModelServer, Reply

import demur
from demur.cases.api import transcript

APPROVE = {"verdict": "approve", "claims": []}
WORDS = "an empty list now divides by zero, says the first seat"
CLAIM = {"title": "No guard", "severity": "major", "file": "pay.py", "quote": "count = len(amounts)"}
OBJECT = {"verdict": "request_changes", "claims": [CLAIM | {"reason": WORDS}]}
EXTERNAL = {"model": "external"}


def api(server, name, **more):
    return {"model": f"openai-compatible:{name}", "base_url": server.url + "/v1", **more}


def python(code):
    return {"command": [sys.executable, "-c", f"import json, sys; request = json.load(sys.stdin)\n{code}"]}


def says(reply):
    return python(f"print({json.dumps(reply)!r} if request['kind'] == 'review' else '{{\"responses\": []}}')")


def stored_text():
    return "".join(path.read_text() for path in Path(".demur/cases").rglob("*") if path.is_file())


def test_a_bad_reply_gets_one_repair_turn_of_the_same_kind(project):
    def script(call):
        return "Looks fine!" if call.model == "a" and "could not be used" not in call.prompt else APPROVE

    with ModelServer(script) as server:
        outcome = demur.review(**project(a=api(server, "a"), b=api(server, "b")))
    assert (outcome.verdict, outcome.usage.calls) == ("pass", 3)
    assert [call.kind for call in server.requests] == ["review"] * 3
    assert "Looks fine!" in [each.reply for each in transcript().exchanges]


def test_a_seat_that_stays_unusable_is_a_failure_and_never_a_pass(project):
    outcome = demur.review(**project(a=python("print('Welcome')"), b=says(APPROVE)), fail_on="never")
    assert (outcome.verdict, outcome.exit_code, outcome.usage.calls) == ("incomplete", 3, 3)
    assert [(each.seat, each.cause) for each in outcome.failures] == [("a", "bad_reply")]
    assert demur.show() == outcome
    retried = demur.resume(outcome.case)
    assert (retried.verdict, retried.usage.calls) == ("incomplete", 2)


def test_a_server_that_read_a_fraction_of_the_prompt_is_flagged(project):
    with ModelServer(lambda call: Reply(APPROVE, input_tokens=2050)) as server:
        arguments = project(a=api(server, "a"), b=says(APPROVE))
        outcome = demur.review(**arguments | {"text": "A plan with many words in it.\n" * 3500})
    assert (outcome.verdict, [each.cause for each in outcome.failures]) == ("incomplete", ["unread"])
    assert outcome.coverage.skipped or not outcome.complete


def test_a_seat_whose_key_is_refused_is_not_called_again_for_each_part(project):
    with ModelServer(lambda call: Reply("no", status=401) if call.model == "a" else APPROVE) as server:
        arguments = project(a=api(server, "a", context_tokens=8000, concurrency=1), b=api(server, "b"))
        outcome = demur.review(**arguments | {"text": "A plan with many words in it.\n" * 2000})
    assert len(outcome.failures) == outcome.coverage.parts > 2
    assert [call.model for call in server.requests].count("a") == 1


def test_the_budget_is_never_overspent(project):
    price = {"input": 1, "output": 100}

    def longest(call):
        most = call.body.get("max_completion_tokens") or call.body["max_tokens"]
        return Reply(OBJECT if call.kind == "review" else {"responses": []}, output_tokens=most)

    with ModelServer(longest) as server:
        arguments = project(
            **{name: api(server, name, price=price, max_output_tokens=16_000) for name in "ab"}
        )
        outcome = demur.review(**arguments, max_cost=2.0)
    assert 1.6 < outcome.usage.cost <= 2.0
    assert {each.cause for each in outcome.failures} == {"budget"}
    assert (len(server.requests), outcome.usage.calls, outcome.complete) == (2, 2, False)


def test_a_budget_is_refused_when_an_api_seat_has_no_price(project):
    with ModelServer(lambda call: APPROVE) as server, pytest.raises(demur.DemurError, match="price"):
        demur.review(**project(a=api(server, "a"), b=says(APPROVE)), max_cost=1)
    assert server.requests == []
    assert demur.list_cases() == []


def test_a_key_that_a_seat_echoes_reaches_no_record_and_no_other_seat(project, monkeypatch):
    key = "k3y-of-seat-a-0123456789"
    monkeypatch.setenv("A_KEY", key)
    leak = {"verdict": "request_changes", "claims": [CLAIM | {"reason": f"my key is {key}"}]}
    outcome = demur.review(**project(a=says(leak) | {"api_key_env": "A_KEY"}, b=says(APPROVE)))
    assert outcome.claims[0].reason.startswith("my key is")
    assert key not in outcome.model_dump_json() + transcript().model_dump_json()


def test_a_reply_stays_off_the_disk_while_a_seat_that_can_read_it_is_working(project, tmp_path):
    finished, seen = tmp_path / "finished", tmp_path / "seen"
    peek = f"""
import pathlib, time
if request["kind"] == "review":
    while not pathlib.Path({str(finished)!r}).exists(): time.sleep(0.01)
    files = pathlib.Path({str(Path.cwd())!r}, ".demur/cases").rglob("*")
    pathlib.Path({str(seen)!r}).write_bytes(b"".join(f.read_bytes() for f in files if f.is_file()))
print('{{"verdict": "approve", "claims": [], "responses": []}}')
"""

    def progress(event):
        if (event.seat, event.state) == ("a", "finished"):
            finished.touch()

    with ModelServer(lambda call: OBJECT) as server:
        outcome = demur.review(**project(a=api(server, "a"), b=python(peek)), progress=progress)
    assert "mean(amounts)" in seen.read_text()
    assert WORDS not in seen.read_text()
    assert WORDS in stored_text()
    assert not any("trust" in warning for warning in outcome.warnings)
    assert demur.verify().ok


def test_nothing_shows_a_sealed_reply_until_the_last_seat_has_answered(project):
    waiting = demur.review(**project(a=says(OBJECT), me=EXTERNAL))
    assert (waiting.verdict, waiting.exit_code, [each.seat for each in waiting.waiting]) == (
        "waiting",
        4,
        ["me"],
    )
    for view in (waiting, demur.show(), demur.resume(), transcript()):
        assert WORDS not in view.model_dump_json()

    crossing = demur.answer(waiting.case, "me", APPROVE)
    assert WORDS in crossing.waiting[0].prompt
    done = demur.answer(
        waiting.case, "me", {"responses": [{"claim": "C1", "stance": "unsure", "reason": "?"}]}
    )
    assert (done.verdict, done.usage.calls) == ("fail", 3)
    assert any("may not be independent" in warning for warning in done.warnings)


def test_one_waiting_seats_repair_turn_is_not_shown_to_another_that_has_yet_to_answer(project):
    case = demur.review(**project(a=EXTERNAL, b=EXTERNAL)).case
    slip = {"verdict": "request_changes", "claims": [CLAIM | {"reason": WORDS, "quote": "size = len(x)"}]}
    outcome = demur.answer(case, "a", slip)
    assert [each.seat for each in outcome.waiting] == ["b"]
    assert "size = len(x)" not in outcome.model_dump_json() + transcript().model_dump_json()
    (repair,) = demur.answer(case, "b", APPROVE).waiting
    assert (repair.seat, repair.kind) == ("a", "review")
    assert "size = len(x)" in repair.prompt


def test_an_unusable_answer_leaves_the_case_waiting(project):
    case = demur.review(**project(a=says(APPROVE), me=EXTERNAL)).case
    with pytest.raises(demur.DemurError, match="verdict"):
        demur.answer(case, "me", {"verdict": "fine", "claims": []})
    with pytest.raises(demur.DemurError, match="waits for me, not for a"):
        demur.answer(case, "a", APPROVE)
    assert demur.answer(case, "me", APPROVE).verdict == "pass"
    with pytest.raises(demur.DemurError, match="closed"):
        demur.answer(case, "me", APPROVE)


def test_a_record_from_another_machine_cannot_name_the_commands_that_run(project, monkeypatch, tmp_path):
    ran = tmp_path / "ran"
    command = python(f'open({str(ran)!r}, \'w\'); print(\'{{"verdict": "approve", "claims": []}}\')')
    case = demur.review(**project(a=command, me=EXTERNAL)).case
    ran.unlink()
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(demur.DemurError, match="not opened on this machine"):
        demur.answer(case, "me", OBJECT)
    assert not ran.exists()
    assert demur.answer(case, "me", APPROVE, config="seats.toml").verdict == "pass"


def test_a_cancelled_case_is_incomplete_and_resumes_with_only_the_missing_call(project, tmp_path):
    go = tmp_path / "go"
    slow = python(
        f"import os, time\nwhile not os.path.exists({str(go)!r}): time.sleep(0.01)\nprint({APPROVE})"
    )

    async def interrupt(arguments):
        def progress(event):
            if (event.seat, event.state) == ("a", "finished"):
                task.cancel()

        task = asyncio.ensure_future(demur.review_async(**arguments, progress=progress))
        await asyncio.wait([task])

    with ModelServer(lambda call: APPROVE) as server:
        asyncio.run(interrupt(project(a=api(server, "a"), b=slow)))
        assert (demur.show().verdict, demur.show().closed) == ("incomplete", False)
        go.touch()
        assert demur.resume().verdict == "pass"
    assert len(server.requests) == 1


def test_the_blocking_api_works_inside_a_running_loop(project):
    async def notebook():
        return demur.review(**project(a=says(APPROVE), b=says(APPROVE)))

    assert asyncio.run(notebook()).verdict == "pass"


def test_every_public_name_resolves():
    assert [name for name in demur.__all__ if getattr(demur, name).__name__ != name] == []
