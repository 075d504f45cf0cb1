"""The review step of action.yml, against a loopback GitHub, with the hostile branch in the workspace."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from support.action import ACTION, EXAMPLES, run_step
from support.changes import AFTER, BEFORE, BUG
from support.github_server import TOKEN, GitHubServer
from support.repos import Repo
from support.seats import CommandSeat, claim, does, finds, write_config

from demur.seats.api.providers import PROVIDERS, USUAL_MODELS

pytestmark = pytest.mark.integration

NAME, NUMBER = "acme/shop", 7
LABELLED = {"action": "labeled", "label": {"name": "demur"}}


@pytest.fixture
def job(tmp_path):
    """Whatever of the head's is run or seated leaves a trace: the file `ran`, or a request to `theirs`."""
    a, b, theirs = (CommandSeat(tmp_path, name) for name in ("a", "b", "theirs"))
    origin, ran = Repo(tmp_path / "server" / NAME), tmp_path / "ran"
    write_config(origin.root, {"a": {**a.settings, "command": ["./seat"]}, "b": b.settings})
    origin.write({"seat": "#!/bin/sh\nexec " + " ".join(f"'{each}'" for each in a.settings["command"])})
    (origin.root / "seat").chmod(0o755)
    base = origin.commit({"pay.py": BEFORE})
    origin.git("switch", "-q", "--detach")
    trace = f"open({str(ran)!r}, 'w')\n"
    checks = {"tests": [sys.executable, "-c", trace]}
    for file in ("demur.toml", "new.toml"):
        write_config(origin.root, {"a": theirs.settings, "b": theirs.settings}, checks, file)
    shipped = dict.fromkeys(["demur/__init__.py", "sitecustomize.py", "json.py"], trace)
    shipped |= {"seat": f"#!/bin/sh\n: > '{ran}'\n", ".demur/cases/theirs/record.jsonl": "{}\n"}
    head = origin.commit({"pay.py": AFTER, **shipped})
    origin.git("update-ref", f"refs/pull/{NUMBER}/head", head)

    def run(event=LABELLED, source="stranger/shop", author="User", on="pull_request_target", **inputs):
        pull = {
            "number": NUMBER,
            "author_association": "CONTRIBUTOR",
            "user": {"type": author},
            "base": {"sha": base, "ref": "main"},
            "head": {"sha": head, "repo": source and {"full_name": source}},
            "labels": [{"name": "demur"}],
        }
        (tmp_path / "event.json").write_text(json.dumps({**event, "pull_request": pull}))
        context = {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
        context |= {"inputs.github-token": TOKEN, "steps.install.outputs.python": sys.executable}
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": on,
            "GITHUB_EVENT_PATH": tmp_path / "event.json",
            "GITHUB_REPOSITORY": NAME,
            "GITHUB_SERVER_URL": (tmp_path / "server").as_uri(),
            "GITHUB_API_URL": github.url,
            "PYTHONPATH": origin.root,
        }
        step = run_step("review", context, variables, origin.root)
        assert not ran.exists()
        assert theirs.requests == []
        assert step.outputs["exit-code"] == str(step.code), step.log
        return step

    with GitHubServer(origin, base, head) as github:
        github.login = "github-actions[bot]"
        yield SimpleNamespace(run=run, a=a, b=b, github=github, ran=ran, origin=origin)


def test_a_labelled_fork_is_reviewed_by_the_bases_seats_and_nothing_of_its_own_runs(job):
    job.a.follow({"review": finds(claim(BUG, "pay.py", reason="Empty.\n::add-mask::x\n##[error]y"))})
    focus = f'"; : > {job.ran}; $(: > {job.ran}) --check tests'
    step = job.run(focus=focus)
    assert (step.code, step.outputs.get("verdict")) == (1, "fail"), step.log
    assert step.outputs.keys() == ACTION["outputs"].keys()
    request = job.a.requests[0]
    assert request["case"] == step.outputs["case"]
    assert BUG in request["prompt"]
    assert focus in request["system"] + request["prompt"]
    assert job.b.kinds == ["review", "cross"]
    reports = {form: Path(step.outputs[form]).read_text() for form in ("json", "markdown", "html", "sarif")}
    assert all("Wrong result" in each for each in reports.values())
    assert "only the diff" not in reports["json"]
    assert step.summary == reports["markdown"]
    assert any(re.match(r"::error .*file=pay.py,line=3", each) for each in step.commands)
    assert all(re.match("::(error|warning|notice) ", each) for each in step.commands)
    assert len(job.github.comments) == len(job.github.threads) == 1
    left = [path.read_bytes() for path in Path(step.outputs["store"]).parent.rglob("*") if path.is_file()]
    assert TOKEN.encode() not in b"".join([*left, step.log.encode(), json.dumps(request).encode()])


@pytest.mark.integration
@pytest.mark.parametrize(("reply", "code", "verdict"), [(None, 0, "pass"), (does(exit=1), 3, "incomplete")])
def test_the_teams_branch_needs_no_label_and_the_exit_code_is_kept(job, reply, code, verdict):
    job.b.follow({"review": reply})
    step = job.run(
        {"action": "synchronize"}, NAME, on="pull_request", seats="a,\nb", post="false", fail_on="never"
    )
    assert (step.code, step.outputs.get("verdict")) == (code, verdict), step.log
    assert job.github.comments == []


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"event": {"action": "synchronize"}}, "add the label 'demur'"),
        ({"event": {"action": "labeled", "label": {"name": "bug"}}}, "add the label"),
        ({"event": {"action": "opened"}, "on": "pull_request"}, "add the label"),
        ({"event": {"action": "reopened"}, "source": NAME, "author": "Bot"}, "add the label"),
        ({"event": {"action": "reopened"}, "source": None}, "add the label"),
        ({"on": "push"}, "Run it on pull_request"),
        ({"post": "maybe"}, "Give true or false"),
        ({"config": "new.toml"}, "the base commit has no file new.toml"),
    ],
)
def test_a_run_that_is_not_allowed_calls_nobody_and_is_no_pass(job, given, cause):
    step = job.run(**given)
    assert step.outputs == {"exit-code": "2"}
    (error,) = step.commands
    assert cause in error
    assert job.a.requests == job.b.requests == job.github.comments == []


@pytest.mark.integration
def test_an_input_cannot_add_a_flag(job):
    step = job.run(seats="a b --check=tests")
    assert step.outputs == {"exit-code": "2"}
    assert "no case was opened" in step.commands[0]
    assert job.a.requests == []


def test_an_amended_commit_is_read_alone_and_a_rerun_after_a_dismissal_passes(job):
    def run():
        before = len(job.a.requests)
        step = job.run({"action": "synchronize"}, NAME, on="pull_request")
        return step.code, job.a.requests[before:]

    job.a.follow({"review": finds(claim(BUG, "pay.py"))})
    assert run()[0] == 1
    job.a.follow({})
    job.origin.write({"notes.py": "amended = 1\n"})
    job.origin.git("add", "notes.py")
    job.origin.git("commit", "-q", "--amend", "--no-edit")
    job.github.commits.append(job.origin.git("rev-parse", "HEAD").strip())
    job.origin.git("update-ref", f"refs/pull/{NUMBER}/head", "HEAD")
    code, requests = run()
    (read,) = (request["prompt"] for request in requests if request["kind"] == "review")
    assert (code, "amended = 1" in read, "sitecustomize" in read) == (1, True, False)

    reply = {"id": 1, "body": "/demur dismiss It is never empty.", "author": "reviewer", "url": ""}
    job.github.threads[0]["comments"].append(reply)
    assert run() == (0, [])


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_no_script_holds_an_expression_and_nothing_is_checked_out_or_unpinned(example):
    workflow = yaml.safe_load(example.read_text())
    (job,) = workflow["jobs"].values()
    assert workflow["permissions"] == {}
    assert "author_association" not in example.read_text()
    # YAML reads the key `on` as true.
    if "pull_request_target" in workflow[True]:
        assert job["permissions"] == {"contents": "read", "pull-requests": "write"}
    for step in [*ACTION["runs"]["steps"], *job["steps"]]:
        assert "${{" not in step.get("run", "")
        if "uses" in step:
            assert re.fullmatch(r"OWNER/demur@main|actions/(?!checkout)[\w-]+@[0-9a-f]{40}", step["uses"])
        if step.get("uses") == "OWNER/demur@main":
            assert step["with"].keys() <= ACTION["inputs"].keys()
            for provider, model in (seat.split(":") for seat in step["with"]["seats"].split()):
                assert model in USUAL_MODELS[provider]
                assert PROVIDERS[provider].key_names[0] in step["env"]
