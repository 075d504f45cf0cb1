"""What people type from habit, and what they are told on an ordinary day."""

import asyncio

import pytest
from support.changes import AFTER, BUG
from support.command_line import demur
from support.seats import APPROVE, claim, does, finds

import demur as api
from demur.config.load import load_config


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("list --json", "No such option '--json'. Use --format json. Run"),
        ("eval --seat a", "--panel SEAT,SEAT"),
        ("review --panel a,b", "--seat SEAT --seat SEAT"),
        ("review --seats a", "'--seats'. Did you mean --seat? Run"),
        ("show --zzz", "No such option '--zzz'. Run"),
        ("mark C1 fixed", "run: demur mark latest C1 fixed"),
        ("apply", "there is no case in"),
        ("review --seat claud", "Did you mean 'claude'?"),
    ],
)
def test_a_slip_is_answered_with_the_words_that_work(typed, told, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = demur(*typed.split())
    assert ran.code == 2
    assert told in ran.err


def test_help_and_version_work_as_commands():
    for typed, meant in {"help": "--help", "help review": "review --help", "version": "--version"}.items():
        ran = demur(*typed.split())
        assert (ran.code, ran.out) == (0, demur(*meant.split()).out)


def test_a_revision_given_as_a_path_is_told_its_flag(change, panel):
    assert "use --base HEAD; for that commit alone, --commit HEAD" in demur("review", "HEAD").err
    assert demur("review", "HEAD~0..HEAD").err.endswith("use --base 'HEAD~0'\n")
    assert "git diff HEAD...@ | demur review -" in demur("review", "HEAD...@").err
    assert "does not exist" in demur("review", "../pay.pyy").err


def test_an_untrusted_project_may_ask_for_less_to_be_sent_but_not_for_more(repo, panel, tmp_path):
    (tmp_path / "demur.toml").write_text("diff_only = true\n")
    config = load_config(tmp_path)
    assert (config.diff_only, config.warnings) == (True, ())
    panel.config.write_text("diff_only = true\n")
    (tmp_path / "demur.toml").write_text("diff_only = false\n")
    assert load_config(tmp_path).diff_only


def test_running_an_interrupted_review_again_resumes_it(change, panel, tmp_path):
    async def interrupt():
        def progress(event):
            if (event.seat, event.state) == ("a", "finished"):
                task.cancel()

        task = asyncio.ensure_future(api.review_async(progress=progress))
        await asyncio.wait([task])

    panel.b.follow({"review": does(until=tmp_path / "go")})
    asyncio.run(interrupt())
    left = api.show().case
    (tmp_path / "go").touch()
    assert api.review("pay.py").case != left
    assert f"demur resume {left}" in demur("resume").err
    again = demur("review", "--format", "json")
    assert (again.code, again.json["case"], panel.a.kinds) == (0, left, ["review", "review"])
    assert demur("verify", left).code == 0


def test_a_fix_that_extends_the_quoted_line_stays_open_until_the_seats_say_it_is_fixed(change, panel):
    panel.a.follow({"review": finds(claim(BUG, "pay.py"))})
    demur("review", "--rounds", "0")
    change.write({"pay.py": AFTER.replace(BUG, f"{BUG} if orders else 0")})
    panel.a.follow({"review": APPROVE})
    said = " ".join(demur("review", "--rounds", "0").out.split())
    assert "Still open C1" in said
    assert "lower --older-than or --keep" in demur("prune").out
    assert "the verdict is fail. The report is in" in demur("show", "-o", "report.md").err


def test_an_eval_does_not_time_external_seats(change, tmp_path):
    (tmp_path / "cases.jsonl").write_text(
        f'{{"id": "x", "repo": "{change.root}", "commit": "{change.commit({"pay.py": AFTER})}",'
        ' "kind": "bug", "file": "pay.py", "lines": [1, 2], "description": "Wrong."}\n'
    )
    flags = ["--panel", "external,external", "--no-plants", "--requests", tmp_path / "requests"]
    waiting = demur("eval", tmp_path / "cases.jsonl", *flags)
    assert waiting.code == 4, waiting.err
    for request in (tmp_path / "requests").glob("*/*.md"):
        request.with_suffix(".reply.json").write_text('{"claims": [], "verdict": "approve"}')
    costs = demur("eval", tmp_path / "cases.jsonl", *flags).out.partition("would cost alone")[2]
    assert "unknown   unknown" in costs
    assert "0.0 s" not in costs


def test_a_dry_run_says_why_its_cost_is_unknown(change, panel):
    assert "Estimated cost: unknown, since no seat has a price." in demur("review", "--dry-run").out
