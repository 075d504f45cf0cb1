import json
import os
import signal
import threading
from pathlib import Path

import pytest
from support.command_line import demur, ended, eventually, on_terminal, records, started
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, claim, finds, scripted, served, write_config

from demur.cases.api import list_cases, transcript, verify


def diffs(*numbers):
    for number in numbers:
        Path(f"{number}.diff").write_text(
            f"--- /dev/null\n+++ b/pay.py\n@@ -0,0 +1 @@\n+fee = {number} / count\n"
        )
    return [f"{number}.diff" for number in numbers]


def command(server, *arguments, b=None, **settings):
    seats = {"a": served(server, "a", **settings), "b": b or served(server, "b", **settings)}
    return "batch", *arguments, "--config", write_config(Path.home(), seats), "--format", "json"


def results(ran):
    return {row["id"]: row["verdict"] or row["state"] for row in ran.json["rows"]}


@pytest.fixture
def server():
    with ModelServer(lambda call: APPROVE) as made:
        yield made


def test_every_row_is_accounted_for_and_a_bad_one_stops_no_other(server, repo, tmp_path):
    repo.commit({"a.py": "a = 1\n"})
    repo.commit({"a.py": "a = 2\n"})
    repo.git("clone", "--bare", "--quiet", ".", str(tmp_path / "bare.git"))
    rows = [
        {"id": "good", "commit": "HEAD"},
        {"id": "good", "repo": "bare.git", "commit": "HEAD~1", "seats": "a", "rounds": 0},
        {"id": "typo", "comit": "HEAD"},
        {"id": "gone", "commit": "nothing"},
        {"id": "same", "base": "HEAD"},
    ]
    (tmp_path / "rows.jsonl").write_text("\r\n".join(map(json.dumps, rows)) + "\r\n\r\n{oops", "utf-16")
    ran = demur(*command(server, "../rows.jsonl"))
    assert results(ran) == {
        "good": "pass", "good (2)": "pass", "typo": "failed", "gone": "failed", "same": "skipped",
        "../rows.jsonl:7": "failed",
    }  # fmt: skip
    assert (ran.code, len(server.requests)) == (3, 3)
    assert "Did you mean 'commit'" in ran.json["rows"][2]["reason"]
    assert "[6/6" in ran.err


def test_the_commits_of_a_range_are_reviewed_apart_and_a_finding_needs_a_person(repo):
    for number in range(3):
        repo.commit({"pay.py": f"fee = {number} / count\n"})
    with ModelServer(scripted({"a": {"review": finds(claim("/ count", "pay.py"))}})) as server:
        ran = demur(*command(server, "--commits", "HEAD~2..")[:-1], "markdown")
    assert (ran.code, ran.out.count("1 major")) == (1, 2)
    assert demur("show", "--format", "json").json["follows"] is None


def test_identical_rows_and_a_rerun_with_another_budget_pay_once(server):
    price = {"input": 1, "output": 1}
    first = demur(*command(server, *diffs(1, 1, 1, 2), "--max-cost", 5, price=price))
    again = demur(*command(server, *diffs(1, 2), "--max-cost", 9, price=price))
    assert (first.code, first.json["usage"]["calls"], again.json["usage"]["calls"]) == (0, 4, 0)
    assert (len(server.requests), len(records())) == (4, 2)


def test_a_rerun_borrows_what_was_answered_and_asks_only_for_what_failed():
    script = {"a": {"review": ["not JSON", APPROVE]}, "b": {"review": [Reply("no", status=400), APPROVE]}}
    with ModelServer(scripted(script)) as server:
        first, again = (demur(*command(server, *diffs(1))) for _ in range(2))
    assert (first.code, again.code, [each.model for each in server.requests[3:]]) == (3, 0, ["b"])
    old, new = (ran.json["rows"][0]["case"] for ran in (first, again))
    assert [each.borrowed_from for each in transcript(new).exchanges] == [old, old, None]
    assert verify(new).ok
    assert demur("show", new, "--format", "json").json["usage"]["calls"] == 1
    assert f"reused from case {old}" in demur("show", new, "--transcript").out


def test_one_budget_holds_over_all_cases_and_a_rerun_finishes_the_rest():
    with ModelServer(lambda call: Reply(APPROVE, output_tokens=1000)) as server:
        terms = {"price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}
        first = demur(*command(server, *diffs(*range(6)), "-j", 2, "--max-cost", 3.5, **terms))
        assert (first.code, first.json["usage"]["cost"], len(server.requests)) == (3, 3, 3)
        assert first.json["counts"]["skipped"] >= 2
        again = demur(*command(server, *diffs(*range(6)), **terms))
    assert (again.code, len(server.requests)) == (0, 12)


def test_a_limit_holds_over_all_cases_and_seats_of_a_provider():
    room, together = threading.Semaphore(3), threading.Barrier(3, timeout=30)

    def reply(call):
        assert room.acquire(blocking=False)
        together.wait()
        room.release()
        return APPROVE

    with ModelServer(reply) as server:
        assert demur(*command(server, *diffs(1, 2, 3), "--limit", "openai-compatible=3")).code == 0


def test_a_waiting_case_is_taken_up_again_and_not_opened_twice(server):
    arguments = command(server, *diffs(1), b={"model": "external"})
    first, again = demur(*arguments), demur(*arguments)
    assert (first.code, again.code, len(records())) == (4, 4, 1)
    demur("answer", first.json["rows"][0]["case"], "--seat", "b", "-", stdin=json.dumps(APPROVE))
    assert (demur(*arguments).code, len(server.requests)) == (0, 1)


def test_an_eval_is_handed_over_with_the_batchs_flags(server):
    Path("cases.jsonl").write_text(json.dumps({"id": "one", "kind": "clean", "diff": diffs(1)[0]}))
    ran = demur(*command(server, "--eval", "cases.jsonl", "--seat", "a", "--rounds", 0))
    assert (ran.code, [each.model for each in server.requests]) == (0, ["a"]), ran.err
    assert ran.json


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--limit", "opnai=2"), "Did you mean 'openai'"),
        (("--limit", "openai"), "openai=4"),
        (("--max-cost", "1"), "price is unknown"),
        (("--commits", "HEAD"), "no range"),
        (("--seat", "a"), "two seats"),
    ],
)
def test_what_would_fail_every_row_is_refused_before_any_call(server, flags, words):
    ran = demur(*command(server, *diffs(1), *flags))
    assert (ran.code, ran.out, server.requests) == (2, "", [])
    assert words in ran.err


@pytest.mark.integration
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_second_process_waits_for_the_first_and_takes_over_when_it_ends(stop):
    go = threading.Event()

    def reply(call):
        if call.model == "b" and "fee = 1" in call.prompt:
            go.wait(60)
        return APPROVE

    with ModelServer(reply) as server, started(*command(server, *diffs(1))) as first:
        eventually(lambda: any(b'"answered"' in each.read_bytes() for each in records()))
        eventually(lambda: len(server.requests) == 2)
        with started(*command(server, *diffs(1, 2))) as second:
            assert b"2.diff: pass" in second.stderr.readline()
            assert len(server.requests) == 4
            first.send_signal(stop)
            assert ended(first).code == (130 if stop == signal.SIGINT else -stop)
            go.set()
            assert ended(second).code == 0
    assert [each.model for each in server.requests[4:]] == ["b"]
    assert [verify(each.case).ok for each in list_cases()] == [True, True]


@pytest.mark.integration
def test_a_terminal_gets_a_bar_and_no_line_for_each_row(server):
    ran = on_terminal(*command(server, *diffs(1, 2))[:-2])
    assert (ran.code, "2/2" in ran.out, "[1/2" in ran.out) == (0, True, False)


@pytest.mark.integration
def test_the_bar_gives_only_a_lower_bound_once_an_attempt_has_broken_off():
    replies = iter([Reply(APPROVE, cut=True)])
    with ModelServer(lambda call: next(replies, APPROVE)) as server:
        arguments = command(server, *diffs(1, 2), "--jobs", "1", price={"input": 100, "output": 100})
        ran = on_terminal(*arguments[:-2], columns=120)
    assert (ran.code, "at least $" in ran.out) == (0, True)


def test_a_commits_subject_is_in_the_table_as_text_and_reaches_one_seat(server, repo):
    repo.commit({"pay.py": "fee = 0\n"})
    repo.commit({"pay.py": "fee = 1\n"}, "Raise \x1b[2J fees\n\ncommit BODY")
    repo.write({"pay.py": "fee = 2\n"})
    repo.git("commit", "-qa", "--allow-empty-message", "-m", "")
    repo.commit({"pay.py": "fee = 3\n"}, "Again")
    arguments = command(server, "--commits", "HEAD~3..")
    assert [each["subject"] for each in demur(*arguments).json["rows"]] == ["Raise \x1b[2J fees", "", "Again"]
    assert "Raise \\x1b[2J fees" in demur(*arguments[:-1], "text").out
    assert sum("Raise" in each.prompt for each in server.requests) == 1


def test_a_dry_run_prices_what_a_run_would_ask_for_and_opens_no_case(server):
    price = {"input": 1, "output": 2}
    assert demur(*command(server, *diffs(1), price=price)).code == 0
    arguments = command(server, *diffs(1, 2, 2, 3), "gone.diff", price=price)
    dry = demur(*arguments, "--dry-run")
    assert (dry.code, len(server.requests), len(records())) == (0, 2, 1)
    assert [each["state"] for each in dry.json["rows"]] == ["stored", "review", "repeat", "review", "error"]
    one = demur("review", "2.diff", *arguments[-4:], "--dry-run").json
    total = dry.json["total"]
    for figure in ("cost", "most_cost", "input_tokens"):
        assert total[figure] == pytest.approx(2 * sum(each[figure] for each in one["seats"]))
    assert (total["fewest_calls"], total["most_calls"]) == (demur(*arguments).json["usage"]["calls"], 12)


def test_a_dry_run_never_counts_an_unknown_price_as_zero(server):
    arguments = command(
        server, *diffs(1), "--dry-run", b={"model": "external"}, price={"input": 1, "output": 2}
    )
    assert demur(*arguments).json["total"]["most_cost"] is None
    assert "first rounds: unknown ($" in demur(*arguments[:-1], "text").out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    ['{"id": "a", "base": "main"}\r\n' * 999, '[\n {\n  "Commit": "HEAD"\n }\n]'],
    ids=["lines", "array"],
)
def test_rows_under_another_name_are_not_passed_as_a_document(server, text, encoding):
    Path("rows.json").write_text(text, encoding)
    ran = demur(*command(server, "rows.json"))
    assert (ran.code, "ends in .jsonl" in ran.err, server.requests) == (2, True, [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rows.json", '{"id": "a", "comit": "HEAD"}'),
        ("rows", '{"rows": [{"sha": "HEAD"}]}'),
        ("rows.txt", "# Last week\n[\n  {id: 'a', commit: 'HEAD'},\n"),
        ("rows.md", 'Rows:\n{"rev": "a"}\n{"rev": "b"}\n'),
        ("rows.jsonl.bak", '{"id": "' + "long" * 9000 + '"}'),
        ("rows.CSV", "id,commit\na,HEAD\n"),
        ("rows.yaml", "- commit: HEAD\n"),
        ("folder/rows.jsonl", '{"commit": "HEAD"}'),
    ],
    ids=lambda value: value[:14],
)
def test_data_that_is_not_read_as_rows_is_refused_whatever_its_keys(server, name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    ran = demur(*command(server, name.partition("/")[0]))
    assert (ran.code, "ends in .jsonl" in ran.err, server.requests) == (2, True, [])


@pytest.mark.parametrize(("text", "code"), [('{"comit": "HEAD"}\n', 2), ("# Plan\n\nCopy first.\n", 0)])
def test_a_pipe_is_held_to_the_same_rule(server, text, code):
    reading, writing = os.pipe()
    os.write(writing, text.encode())
    os.close(writing)
    with os.fdopen(reading):
        assert demur(*command(server, f"/dev/fd/{reading}")).code == code
    assert any("Copy first." in call.prompt for call in server.requests) == (code == 0)


def test_json_named_by_a_row_and_prose_with_a_json_example_are_documents(server):
    Path("api.json").write_text('{"commit": "4f2a9c1", "built": "today"}')
    Path("rows.jsonl").write_text('{"id": "api", "paths": "api.json"}')
    Path("plan.md").write_text('[Home](index.md)\n\nSend this:\n\n{"commit": "HEAD"}\n')
    assert results(demur(*command(server, "rows.jsonl", "plan.md"))) == {"api": "pass", "plan.md": "pass"}


def test_a_batch_that_reviewed_nothing_is_not_called_a_pass(server, repo):
    repo.commit({"a.txt": "a"})
    ran = demur(*command(server, "-"), stdin='{"base": "HEAD"}')
    assert (ran.json["verdict"], server.requests) == ("nothing_to_review", [])
