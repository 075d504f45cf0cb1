"""A project's own config runs nothing until it is trusted, and a check runs away from the user's tree."""

import sys

import pytest
from support.command_line import demur, records
from support.seats import CommandSeat, write_config


def test_a_projects_seats_run_only_while_its_file_is_trusted(change, tmp_path):
    a, b = CommandSeat(tmp_path, "a"), CommandSeat(tmp_path, "b")
    config = write_config(change.root, {"a": a.settings, "b": b.settings})
    refused = demur("review", "--or-local", "--dry-run")
    assert (refused.code, demur("review").code, a.requests, records()) == (2, 2, [], [])
    assert "demur trust" in refused.err

    trusted = demur("trust")
    assert trusted.code == 0
    assert "seats.py" in trusted.out
    assert demur("review").code == 0

    config.write_text(config.read_text().replace('lab = "a"', 'lab = "other"'))
    assert demur("review").code == 2
    assert demur("review", "--config", config).code == 0

    assert demur("trust", config).code == demur("trust", "--revoke").code == 0
    assert demur("review").code == 2
    assert a.kinds == ["review", "review"]


@pytest.mark.parametrize(
    ("command", "result", "code"),
    [(["true"], "passed", 0), (["false"], "failed", 1), (["no-such-program"], "could_not_run", 3)],
)
def test_a_check_decides_the_exit_code(change, panel, command, result, code):
    panel.configure(checks={"suite": command})
    ran = demur("review", "--check", "suite", "--format", "json")
    assert (ran.code, [each["result"] for each in ran.json["checks"]]) == (code, [result])
    assert "check suite: running" in ran.err
    assert "suite" in panel.a.requests[0]["prompt"]


def test_a_check_runs_once_on_a_copy_of_the_change_with_no_keys(change, panel, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "tangerine-4711-lighthouse")
    log = tmp_path / "log"
    program = (
        f"import os; log = open({str(log)!r}, 'a');"
        "print('max' in open('pay.py').read(), os.getenv('OPENAI_API_KEY'), file=log);"
        "os.remove('pay.py')"
    )
    panel.configure(checks={"suite": [sys.executable, "-c", program]})
    assert demur("review", "--check", "suite").code == demur("resume", records()[0].parent.name).code == 0
    assert log.read_text() == "False None\n"
    assert (change.root / "pay.py").exists()
