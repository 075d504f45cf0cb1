"""The commands that read the store, the table of commands, and their page in the docs."""

import runpy
import subprocess
import sys
from asyncio import CancelledError
from importlib.metadata import version

import pytest
from support.changes import BUG, GUARD
from support.command_line import demur, records
from support.manual import TOP
from support.seats import claim, every, finds

from demur.registry import COMMANDS

ROOT = TOP


def test_the_list_of_commands_imports_no_command():
    program = (
        "import sys; from demur.cli import run\n"
        "assert run(['--help']) == 0\n"
        "from demur.registry import COMMANDS\n"
        "commands = {command.target.split(':')[0] for command in COMMANDS.values()}\n"
        "sys.exit(sorted({*commands, 'pydantic'} & set(sys.modules)) or 0)"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_no_arguments_is_bad_usage_and_lists_the_commands():
    ran = demur()
    assert ran.code == 2
    assert all(command.summary in " ".join(ran.err.split()) for command in COMMANDS.values())


def test_the_version_is_the_packages():
    assert demur("--version").out == f"demur {version('demur')}\n"


def test_a_shell_can_complete_a_command(monkeypatch):
    for name, value in {
        "_DEMUR_COMPLETE": "bash_complete",
        "COMP_WORDS": "demur re",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert {"plain,review", "plain,resume"} <= set(demur().out.split())


def test_the_page_of_commands_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "document_commands.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), (
        "Run: python scripts/document_commands.py"
    )


@pytest.mark.parametrize("fault", [KeyError("tangerine-4711-lighthouse"), SystemExit(0), CancelledError()])
def test_a_fault_in_demur_is_never_taken_for_a_verdict(change, panel, monkeypatch, fault):
    def broken(*_, **__):
        raise fault

    monkeypatch.setenv("OPENAI_API_KEY", "tangerine-4711-lighthouse")
    monkeypatch.setattr("demur.features.review.api.make_plan", broken)
    ran = demur("review")
    assert (ran.code, ran.out) == (3, "")
    assert "Traceback" not in ran.err
    monkeypatch.setenv("DEMUR_DEBUG", "1")
    debugged = demur("review")
    assert "Traceback" in debugged.err
    assert "tangerine" not in ran.err + debugged.err


def test_cases_are_listed_newest_first_and_found_from_a_subfolder(change, panel, monkeypatch):
    assert "No cases" in demur("list").out
    passed = demur("review", "--format", "json").json["case"]
    panel.a.follow({"review": finds(claim(BUG, "pay.py"))})
    failed = demur("review", "--fresh", "--format", "json").json["case"]
    (change.root / "below").mkdir()
    monkeypatch.chdir(change.root / "below")
    listed = demur("list", "--format", "json").json
    assert [(each["case"], each["verdict"]) for each in listed] == [(failed, "fail"), (passed, "pass")]
    for form in ("text", "markdown"):
        table = demur("list", "--format", form).out.replace("\\", "")
        assert table.index(failed) < table.index(passed)
    assert (demur("show").code, demur("show", passed).code) == (1, 0)


def test_a_withdrawn_claim_is_folded_until_all_is_asked_for(change, panel):
    panel.a.follow(
        {"review": finds(claim(BUG, "pay.py", title="Given up")), "defence": every("withdraw", GUARD)}
    )
    panel.b.follow({"cross": every("dispute", GUARD)})
    ran = demur("review")
    assert ran.code == 0
    assert "Given up" not in ran.out
    assert "Given up" in demur("show", "--all").out


def test_verify_fails_on_an_edited_record(change, panel):
    demur("review")
    assert demur("verify").code == 0
    (record,) = records()
    record.write_bytes(record.read_bytes().replace(b"approve", b"apprOve", 1))
    ran = demur("verify", "--format", "json")
    assert (ran.code, ran.json["ok"]) == (1, False)
    assert ran.json["problems"][0][:20] in demur("verify").out
