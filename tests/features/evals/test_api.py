"""What an eval holds, whom it pays, and what its seats are shown."""

import asyncio
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.command_line import demur, stored_bytes
from support.model_server import ModelServer
from support.repos import Repo
from support.seats import allowed, claim, every, finds, scripted, served, write_config

import demur as library
from demur.features.batch.api import run_jobs
from demur.features.batch.jobs import Run
from demur.features.evals.cases import EvalCase
from demur.features.evals.job import EvalJob

pytestmark = pytest.mark.integration

FILLER = "".join(f"pad_{number} = {number}\n" for number in range(30))
BEFORE = f"mean = total / max(count, 1)\n{FILLER}limit = 10\n"
AFTER = f"mean = total / count\n{FILLER}limit = 20\n"
BUG = claim("total / count", "pay.py", title="Divides by zero")
OTHER = claim("limit = 20", "pay.py", title="Too high", reason="Twenty is too many.")
PLANTS = {
    "false_claim": {"title": "Overflow", "file": "pay.py", "quote": "limit = 20", "reason": "It wraps."},
    "false_dispute": {"quote": "pad_0 = 0", "reason": "The caller guards it."},
}
STORE = ".demur/eval"


@pytest.fixture
def row():
    repo = Repo(Path("repos/shop/till").absolute())
    repo.commit({"pay.py": BEFORE})
    commit = repo.commit({"pay.py": AFTER}, "SECRET-MESSAGE")
    repo.commit({"pay.py": BEFORE, "later.txt": "SECRET-FIX"}, "SECRET-FIX")
    place = {"file": "pay.py", "lines": [1], "description": "SECRET-LABEL: an empty cart"}
    return {"id": "one", "kind": "bug", "repo": "shop/till", "introducing_sha": commit, **place}


@pytest.fixture
def seats():
    """Seats a, b, c and j. Gives their scripts, to change, and the calls that they got."""
    scripts = {"a": {"review": finds(BUG, OTHER)}, "b": {"review": finds(BUG)}}
    follow, calls = scripted(scripts), []

    def reply(call):
        calls.append(call)
        if call.kind != "judge" or "j" in scripts:
            return follow(call)
        same = re.findall(r"claim (C\d+); quote found at pay.py:1\n", call.prompt)
        return {"labels": [{"claim": each, "reason": "Alike.", "label": "same_fault"} for each in same]}

    with ModelServer(reply) as server:
        write_config(Path.cwd(), {name: served(server, name) for name in "abcj"})
        yield scripts, calls


def hold(row, *panels, **fields):
    cwd = Path.cwd()
    case = EvalCase.model_validate(row)
    job = EvalJob(
        id=case.id,
        case=case,
        folder=str(cwd),
        repos=str(cwd / "repos"),
        panels=[list(each) for each in panels],
        **fields,
    )
    return asyncio.run(run_jobs([job], Run(cwd=cwd, config=cwd / "demur.toml", store=cwd / STORE)))[0]


def shown(done, role):
    return library.show(done.cases[role], store=STORE)


def run(rows, *flags):
    Path("cases.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    return demur("eval", "cases.jsonl", "--config", "demur.toml", "--repos", "repos", *flags)


def test_a_sealed_review_is_paid_for_once_over_panels_plants_and_runs(row, seats):
    _, calls = seats
    first = hold(row | PLANTS, "ab", "a")
    assert set(first.cases) == {"panel/a,b", "panel/a", "plant/a", "plant/b"}
    assert shown(first, "panel/a").rounds == 0
    assert hold(row | PLANTS, "ab", "a").usage.calls == 0
    assert hold(row, "ac").state == "closed"
    sealed = [(call.model, call.prompt) for call in calls if call.kind == "review"]
    assert len(set(sealed)) == len(sealed)
    # Alone, a seat is given no angle, so its request is another one.
    assert Counter(model for model, _ in sealed) == {"a": 2, "b": 1, "c": 1}


def test_the_plant_disputes_only_the_known_bug_and_nothing_gives_it_or_the_labels_away(row, seats):
    scripts, calls = seats
    scripts["a"]["cross"] = every("dispute", "pad_29 = 29")
    review = shown(hold(row | PLANTS, "a"), "plant/a")
    said = {each.title: [p.stance for p in each.positions if p.seat == "plant"] for each in review.claims}
    assert said == {"Divides by zero": ["dispute"], "Too high": ["unsure"], "Overflow": ["claim", "maintain"]}
    assert [call.kind for call in calls] == ["review", "review", "cross", "defence"]
    assert not any(re.search("plant|scripted|SECRET", json.dumps(call.body)) for call in calls)
    assert b"SECRET" not in stored_bytes(f"{STORE}/cases")


def test_the_plant_disputes_a_long_quote_that_starts_far_above_the_bug(row, seats):
    seats[0]["a"]["review"] = finds(claim(AFTER.partition("pad_4 = 4\n")[2], "pay.py"))
    planted = row | {"lines": [32], "false_dispute": PLANTS["false_dispute"]}
    (disputed,) = shown(hold(planted, "a"), "plant/a").claims
    assert (disputed.line, disputed.status) == (7, "contested")


def test_a_plant_whose_quote_is_absent_fails_with_the_reason_until_it_is_corrected(row, seats):
    wrong = {"false_claim": PLANTS["false_claim"] | {"quote": "limit = 99"}}
    assert "not planted (its quote is absent)" in " ".join(run([row | wrong], "--panel", "b").out.split())
    assert "Overflow" in [each.title for each in shown(hold(row | PLANTS, "b"), "plant/b").claims]


def test_the_judge_sees_each_real_claim_once_and_one_that_it_skips_is_unclear(row, seats):
    _, calls = seats
    done = hold(row | PLANTS, "ab", judge="j")
    (call,) = [each for each in calls if each.kind == "judge"]
    assert allowed(call.schema) == ["C1", "C2"]
    assert "SECRET-LABEL" in call.prompt
    assert "+mean = total / count" in call.prompt
    judged = shown(done, "judge")
    assert {each.quote: judged.labels[each.key] for each in judged.claims} == {
        "total / count": "same_fault",
        "limit = 20": "unclear",
    }
    for form in ("text", "markdown", "html"):
        assert "model-labelled" in demur("show", judged.case, "--store", STORE, "--format", form).out


def test_a_failed_judge_gives_no_label_and_none_is_called_without_a_claim(row, seats):
    scripts, _ = seats
    scripts["j"] = {"judge": "NO_MATCH"}
    failed = shown(hold(row, "a", judge="j"), "judge")
    assert (failed.complete, failed.labels) == (False, {})
    idle = shown(hold(row, "c", judge="j"), "judge")
    assert (idle.complete, idle.usage.calls) == (True, 0)


def test_an_agent_explores_a_copy_with_no_history_and_no_later_file(row, tmp_path, monkeypatch):
    agent, seen = tmp_path / "claude", tmp_path / "seen.json"
    result = {"type": "result", "subtype": "success", "result": '{"verdict": "approve", "claims": []}'}
    agent.write_text(
        f"#!{sys.executable} -IS\nimport json, pathlib, sys\nsys.stdin.read()\n"
        "files = {str(p): p.is_file() and p.read_text() for p in pathlib.Path().rglob('*')}\n"
        f"pathlib.Path({str(seen)!r}).write_text(json.dumps(files))\nprint({json.dumps(result)!r})\n"
    )
    agent.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    write_config(Path.cwd(), {"a": {"model": "claude"}})
    assert shown(hold(row, "a"), "panel/a").complete
    assert json.loads(seen.read_text()) == {"pay.py": AFTER}


def test_a_diff_is_reviewed_without_the_tree_around_it(row, seats):
    patch = Repo(Path("repos/shop/till").absolute()).git("show", row["introducing_sha"])
    Path("one.diff").write_text(f"{patch}\n")
    Repo(Path.cwd()).commit({"pay.py": AFTER, ".gitignore": "repos\n"})
    done = hold(row | {"introducing_sha": None, "diff": "one.diff"}, "a")
    assert shown(done, "panel/a").claims[0].line == 1
    assert b'"tree"' not in stored_bytes(f"{STORE}/cases")
    assert b"SECRET" not in stored_bytes(f"{STORE}/cases")


def test_a_diffs_hashes_have_one_length_however_many_objects_the_store_can_reach(row, seats):
    hold(row, "a")
    assert re.search(r"^index \w{10}\.\.\w{10} ", seats[1][0].prompt, re.MULTILINE)


def test_resuming_a_plants_case_alone_says_to_run_the_eval(row):
    write_config(Path.cwd(), {"a": {"model": "external"}})
    first = hold(row | PLANTS, "a").cases["panel/a"]
    library.answer(first, seat="a", reply={"verdict": "approve", "claims": []}, store=STORE)
    ran = demur("resume", hold(row | PLANTS, "a").cases["plant/a"], "--store", STORE)
    assert (ran.code, "demur eval" in ran.err) == (2, True), ran.err


def test_external_seats_get_each_sealed_request_once(row):
    write_config(Path.cwd(), {name: {"model": "external"} for name in "abc"})
    asked = []
    for _ in range(8):
        ran = run([row | PLANTS], "--panel", "a,b", "--panel", "a,c", "--panel", "c", "--requests", "out")
        if ran.code != 4:
            break
        before = len(asked)
        for path in Path("out").glob("*/*.json"):
            request = json.loads(path.read_text())
            asked.append((request["seat"], request["kind"]))
            responses = [
                {"claim": each, "stance": "unsure", "reason": "Hm."} for each in allowed(request["schema"])
            ]
            reply = {"responses": responses} if responses else {"verdict": "approve", "claims": []}
            path.with_suffix(".reply.json").write_text(json.dumps(reply))
    assert ran.code == 0, ran.err
    once = {(seat, kind): 1 for seat in "abc" for kind in ("review", "cross")}
    # c has one request as the second of a pair, and another when alone.
    assert Counter(asked) == once | {("c", "review"): 2}
    assert re.search(rf"In this run: {len(asked) - before} calls?,", ran.out)


def test_every_row_is_accounted_for_and_the_users_list_stays_empty(row, seats):
    rows = [
        row,
        row,
        row | {"id": "far", "repo": "shop/gone"},
        row | {"id": "lost", "introducing_sha": "abc123"},
    ]
    ran = run([*rows, {"id": "odd", "kind": "bugg"}], "--panel", "a,b", "--judge", "j", "--plot", "p.svg")
    words = " ".join(ran.out.split())
    assert ran.code == 3, ran.err
    assert "same id" in words
    assert "odd" in words
    assert "https://github.com/shop/gone" in words
    assert "lacks commit abc123" in words
    assert "<svg" in Path("p.svg").read_text()
    assert library.list_cases() == []


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--only", "onne"], "Did you mean"),
        (["--panel", ","], "names no seat"),
        (["--judge", "nobody"], "nobody"),
        (["--rounds", "99"], "out of range"),
        (["--plot", "p.png"], ".svg"),
        (["--format", "sarif"], "cannot be shown"),
        (["-o", "cases.jsonl"], "overwrite"),
    ],
)
def test_a_bad_request_is_refused_before_any_case_opens(flags, said):
    write_config(Path.cwd(), {"a": {"model": "external"}})
    ran = run([{"id": "one", "kind": "clean", "commit": "abc"}], *flags)
    assert (ran.code, said in ran.err) == (2, True), ran.err
    assert not Path(STORE).exists()


def test_with_no_file_the_stored_cases_are_taken_and_mine_is_a_command():
    write_config(Path.cwd(), {"a": {"model": "external"}})
    assert "demur eval mine" in demur("eval", "--config", "demur.toml").err
    Path(".demur/eval-cases").mkdir(parents=True)
    Path(".demur/eval-cases/x.jsonl").write_text('{"id": "kept", "kind": "clean", "diff": "gone.diff"}')
    assert "kept: failed" in demur("eval", "--config", "demur.toml").err
    assert "Usage: demur eval mine" in demur("eval", "mine", "--help").out


def test_a_dry_run_counts_a_shared_sealed_review_once_and_names_the_judge(row, seats):
    _, calls = seats
    rows = [row | PLANTS, row | {"id": "far", "repo": "no/where"}, {"id": "bad"}]
    flags = ("--panel", "a,b", "--panel", "a,c", "--judge", "j", "--format", "json")
    dry = run(rows, *flags, "--dry-run").json
    assert (calls, list(Path(STORE).glob("cases/*/*"))) == ([], [])
    assert [each["state"] for each in dry["rows"]] == ["review", "skipped", "error"]
    assert "the judge" in dry["notes"][1]
    run(rows, *flags)
    sealed = Counter(each.model for each in calls if each.kind == "review")
    assert {each["seat"]: each["fewest_calls"] for each in dry["seats"]} == sealed == dict.fromkeys("abc", 1)
    assert {each["seat"]: each["most_calls"] for each in dry["seats"]} == {"a": 7, "b": 5, "c": 5}
    before = stored_bytes()
    again = run(rows, *flags, "--dry-run").json
    assert (again["rows"][0]["state"], again["total"]["most_calls"], stored_bytes()) == ("stored", 0, before)
