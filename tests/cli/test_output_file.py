"""`--output` replaces earlier reports, and none of the project's own files."""

from pathlib import Path

import pytest
from support.changes import AFTER, BUG
from support.command_line import demur
from support.seats import claim, finds

from demur.cli.overwriting import spare_the_project


def test_a_tracked_file_or_a_config_is_refused_before_any_call(change, panel):
    quoting = "# Shop\n\nFAIL: 1 finding\n\nCase 20260101-120000-abcd: no calls.\n\nThat is a report.\n"
    own = {"README.md": quoting, "package.json": '{\n  "name": "shop"\n}\n', "a [1].png": "\0\1"}
    change.commit(own)
    change.write({"demur.toml": "# Not added yet.\n", "pay.py": AFTER * 2})
    Path("link.txt").symlink_to("pay.py")
    for name in (*own, "pay.py", "link.txt", "demur.toml", panel.config):
        before = Path(name).read_bytes()
        ran = demur("review", "--output", name)
        assert (ran.code, "would overwrite" in ran.err, Path(name).read_bytes()) == (2, True, before)
    assert panel.a.requests == []


def test_an_empty_file_and_one_that_git_does_not_track_are_replaced(repo):
    repo.commit({"empty.txt": "\n"})
    repo.write({"scratch.txt": "Anything.\n"})
    for name in ("empty.txt", "scratch.txt"):
        assert demur("list", "--output", name).code == 0
        assert "No cases" in Path(name).read_text()


PLAIN = ("text", "markdown", "json")
REPORTS = {
    "list": PLAIN,
    "stats": PLAIN,
    "streak": PLAIN,
    "review --rounds 0": (*PLAIN, "html", "sarif", "github"),
    "review --dry-run": PLAIN,
    "show --transcript": PLAIN,
    "verify": PLAIN,
    "list --store .demur": PLAIN,
    "stats --store .demur": (*PLAIN, "html"),
    "audit": (*PLAIN, "sarif", "github"),
    "answer --requests inbox": PLAIN,
    "batch pay.py --rounds 0": PLAIN,
}


@pytest.mark.integration
def test_a_committed_report_of_any_command_can_be_written_again(change, panel, tmp_path):
    panel.a.follow({"review": finds(claim(BUG, "pay.py"))})
    reports = {}
    for command, forms in REPORTS.items():
        for form in forms:
            ran = demur(*command.split(), "--format", form)
            assert ran.out, (command, ran.err)
            reports[f"{command}.{form}"] = ran.out
            reports[f"{command}.crlf.{form}"] = ran.out.replace("\n", "\r\n")
    change.commit(reports)
    for name in reports:
        spare_the_project(Path(name))
    assert demur("show", "--output", "audit.text").code == 1
    assert BUG in Path("audit.text").read_text()
