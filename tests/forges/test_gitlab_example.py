"""The script of the GitLab CI example, run as a runner does: in one shell, in a clone of the change."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from support.forges import connect
from support.gitlab_server import PROJECT, TOKEN, GitLabServer
from support.manual import TOP
from support.seats import claim, does, finds, write_config

pytestmark = pytest.mark.integration

JOBS = yaml.safe_load((TOP / "examples/gitlab/demur.gitlab-ci.yml").read_text(encoding="utf-8"))
BUG = "mean = total / count\n"


@pytest.fixture
def server(repo, panel, monkeypatch):
    """The target branch names the seats. The merge request tries to name others."""
    write_config(repo.root, {"a": panel.a.settings, "b": panel.b.settings})
    panel.config.unlink()
    base = repo.commit()
    repo.git("checkout", "-b", "topic")
    head = repo.commit({"pay.py": BUG, "demur.toml": 'panel = ["external"]\n'})
    repo.git("update-ref", "refs/merge-requests/7/head", head)
    with GitLabServer(repo, base, head) as server:
        variables = {
            "CI_API_V4_URL": f"{server.url}/api/v4",
            "CI_MERGE_REQUEST_IID": "7",
            "CI_MERGE_REQUEST_PROJECT_PATH": PROJECT,
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "GITLAB_TOKEN": TOKEN,
            "DEMUR_FLAGS": "--rounds 0",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def run_job(server, repo, real_environment, tmp_path):
    """Gives the finished shell, and the job's report if it wrote one."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mktemp").symlink_to(shutil.which("mktemp", path=real_environment["PATH"]))

    def run_job(name="demur"):
        job, clone = JOBS[name], Path(tempfile.mkdtemp())
        repo.git("clone", "--quiet", ".", str(clone))
        machine = {"HOME": tempfile.mkdtemp(), "PATH": f"{os.environ['PATH']}{os.pathsep}{tmp_path / 'bin'}"}
        script = "\n".join(job["script"])
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=clone,
            env=job["variables"] | dict(os.environ) | machine,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        report = clone / job["artifacts"]["reports"]["codequality"]
        return done, json.loads(report.read_bytes()) if report.exists() else None

    return run_job


def test_a_finding_fails_the_job_until_it_is_dismissed(server, panel, run_job):
    panel.a.follow({"review": finds(claim(BUG, "pay.py", title="Divides by zero"))})
    done, report = run_job()
    assert (done.returncode, "Divides by zero" in done.stdout) == (1, True), done.stderr
    assert [issue["location"] for issue in report] == [{"path": "pay.py", "lines": {"begin": 1, "end": 1}}]
    assert "saw only the diff" not in done.stdout + done.stderr

    retried, same_report = run_job()
    assert (retried.returncode, same_report) == (1, report)

    forge = connect(server)
    forge.reply(forge.list_threads()[0], "/demur dismiss It is never zero.")
    done, report = run_job()
    assert (done.returncode, report, forge.list_threads()[0].resolved) == (0, [], True)


def test_an_incomplete_review_fails_the_job_and_says_so_in_the_report(panel, run_job):
    panel.b.follow({"review": does(exit=1)})
    done, report = run_job()
    assert (done.returncode, [issue["check_name"] for issue in report]) == (3, ["demur/review/incomplete"])


def test_the_examples_own_flags_need_only_the_keys_that_it_lists(run_job, monkeypatch):
    monkeypatch.delenv("DEMUR_FLAGS")
    done, report = run_job()
    assert (done.returncode, report) == (2, None)
    assert "OPENAI_API_KEY" in done.stderr


def test_the_baseline_is_an_empty_report(run_job):
    done, report = run_job("demur-baseline")
    assert (done.returncode, report) == (0, [])
