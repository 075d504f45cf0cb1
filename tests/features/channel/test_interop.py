"""The real PyPI `debate` and demur, on one channel."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.command_line import PATIENCE, Ran, demur

pytestmark = pytest.mark.integration


def theirs(*arguments):
    done = subprocess.run(
        ["debate", *arguments], capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def ours(*arguments):
    return demur("channel", *arguments)


def post(tool, sender, kind="info", thread="t", body="Déjà vu.\n\n- two | lines"):
    return tool(
        "post", "--from", sender, "--type", kind, "--thread", thread, "--body", body, "--refs", "a | b"
    )


def agree(*arguments):
    """Both tools print the same and exit alike, but for the seconds that pass between them."""
    both = [tool(*arguments) for tool in (theirs, ours)]
    first, second = ((ran.code, re.sub(r'(age_seconds": )\d+', r"\1", ran.out)) for ran in both)
    assert second == first
    return both[1]


def both_verify():
    assert [(ran.code, ran.out.splitlines()[-1]) for ran in (theirs("verify"), ours("verify"))] == [
        (0, "record verifies clean")
    ] * 2


@pytest.fixture(
    params=[
        pytest.param("unnamed", marks=pytest.mark.integration),
        "named by demur",
        pytest.param("named by debate", marks=pytest.mark.integration),
    ]
)
def layout(request):
    tool = theirs if request.param == "named by debate" else ours
    label = [] if request.param == "unnamed" else ["--label", "shop"]
    assert tool("init", "--parties", "a,b", "--thread-cap", "1000", *label).code == 0
    assert Path("CHANNEL.md").exists() == (not label)


def test_the_tools_take_turns_and_print_the_same(layout):
    assert post(ours, "a", "review-request").out == "posted MSG-1 (turn -> b)\n"
    assert post(theirs, "a").code == 1
    assert post(theirs, "b", "verdict").out == "posted MSG-2 (turn -> a)\n"
    assert post(ours, "b").code == 1
    assert agree("status", "--stale-after", "0").code == 3
    assert agree("read").out.count("## MSG-") == 2
    assert post(ours, "a", "close").out == "posted MSG-3 (turn -> -)\n"
    assert "MSG-1..MSG-3" in agree("compact", "--keep-days", "0", "--dry-run").out
    both_verify()


@pytest.mark.parametrize("compactor", [theirs, ours])
@pytest.mark.integration
def test_either_tool_may_compact_a_channel_that_holds_a_correction(compactor):
    ours("init", "--parties", "a,b")
    post(ours, "a")
    assert ours("correct", "1", "--from", "a", "--body", "Five.").code == 0
    assert post(theirs, "b", "close").code == 0
    assert "MSG-1..MSG-3" in compactor("compact", "--keep-days", "0").out
    assert post(ours, "b", thread="u").out == "posted MSG-4 (turn -> a)\n"
    assert "Five." in theirs("read", "--thread", "t").out
    assert "> corrected by MSG-2" in ours("read", "--thread", "t").out
    both_verify()


def test_an_edit_to_an_entry_of_theirs_is_caught_once_demur_has_seen_it():
    ours("init", "--parties", "a,b")
    post(theirs, "a", body="Pay 10.")
    post(ours, "b")
    log = Path("CHANNEL.md")
    log.write_text(log.read_text().replace("Pay 10.", "Pay 99."))
    assert (theirs("verify").code, ours("verify").code) == (0, 4)


@pytest.mark.parametrize("label", [[], ["--label", "shop"]], ids=["unnamed", "named"])
@pytest.mark.integration
def test_racing_writers_lose_no_post_and_repeat_no_number(label):
    ours("init", "--parties", "a,b", "--thread-cap", "100000", *label)
    post(ours, "a", body="Start.")
    acknowledged = {"Start.": "MSG-1"}

    def send(tool, body):
        ran = post(tool, "owner", body=body)
        assert ran.code == 0, ran.err
        acknowledged[body] = ran.out.split()[1]

    with ThreadPoolExecutor(2) as pool:
        racing = [pool.submit(send, theirs, f"Theirs {number}.") for number in range(4)]
        while not all(each.done() for each in racing):
            send(ours, f"Ours {len(acknowledged)}.")
    assert [each.result() for each in racing] == [None] * 4
    entries = ours("read", "--json").json["entries"]
    assert len(entries) > 5
    assert {each["body"]: each["id"] for each in entries} == acknowledged
    assert [each["number"] for each in entries] == list(range(1, len(entries) + 1))
    both_verify()


def test_a_brokered_channel_is_read_and_a_post_to_it_points_to_review():
    theirs("init", "--parties", "a,b", "--brokered")
    assert post(theirs, "owner").code == 0
    assert "Déjà vu." in ours("read").out
    ran = post(ours, "a")
    assert ran.code == 1
    assert "demur review" in ran.err


@pytest.mark.parametrize("name", ["legacy", "named", "named-compacted"])
def test_a_channel_from_the_corpus_opens_and_goes_on(corpus, name, monkeypatch):
    shutil.copytree(corpus / "channels" / name, name, copy_function=shutil.copyfile)
    for folder in [Path(name), *Path(name).glob("archive")]:
        folder.chmod(0o755)
    monkeypatch.chdir(name)
    status = ours("status", "--json").json
    assert status["seq"] == json.loads(next(Path().glob("*signal.json")).read_text())["seq"] == 6
    assert post(ours, status["supervisor"], thread=status["thread"] or "new").out.startswith("posted MSG-7")
    assert "Déjà vu." in theirs("read").out
    both_verify()
