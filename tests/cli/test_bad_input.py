"""Bad input gives exit 2 and one message with the cause and the fix. It calls no seat and leaves no case."""

import pytest
from support.command_line import demur, records
from support.model_server import ModelServer
from support.seats import scripted, served

BROKEN = "diff --git a/pay.py b/pay.py\n--- a/pay.py\n+++ b/pay.py\n@@ -1,30 +1,30 @@\n-old\n+new\n"


@pytest.fixture
def refused(change, panel):
    def check(*arguments, saying, stdin=b""):
        ran = demur(*arguments, stdin=stdin)
        assert (ran.code, ran.out) == (2, "")
        assert ran.err.startswith("demur: ")
        assert ran.err.count("demur: ") == 1
        assert [words for words in saying if words not in ran.err] == [], ran.err
        assert panel.a.requests == panel.b.requests == records() == []

    return check


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ("review --staged", ["nothing to review", "--base"]),
        ("review -", ["empty"]),
        ("review absent.md", ["absent.md", "does not exist"]),
        ("review --base mian", ["mian"]),
        ("review --commit 0badc0de", ["0badc0de"]),
        ("review --staged --commit HEAD", ["only one"]),
        ("review pay.py -", ["only one"]),
        ("review --seat a --seat nobody", ["nobody"]),
        ("review --seat a", ["two seats", "--rounds 0"]),
        ("review --seat a --seat opnai:gpt-5", ["Did you mean", "openai:gpt-5"]),
        ("review --seat a --seat openai:gpt-5", ["OPENAI_API_KEY"]),
        ("review --check tests", ["tests"]),
        ("review --rubric secruity", ["Did you mean security"]),
        ("review --rounds -1", ["--rounds", "0 to"]),
        ("review --rounds many", ["--rounds", "demur review --help"]),
        ("review --fail-on grave", ["grave", "blocker"]),
        ("review --max-cost nan", ["--max-cost", "US dollars"]),
        ("review --format pdf", ["pdf", "markdown"]),
        ("review --config absent.toml", ["absent.toml", "does not exist"]),
        ("review --store pay.py", ["pay.py"]),
        ("review --output absent/report.md", ["there is no folder"]),
        ("review --output .", ["is a folder"]),
        ("review pay.py --output pay.py", ["would overwrite"]),
        ("review --stagde", ["--staged"]),
        ("reveiw", ["Did you mean review"]),
        ("show", ["demur review"]),
        ("resume absent", ["case"]),
        ("verify ../..", ["case"]),
        ("answer absent --seat a absent.json", ["absent.json", "does not exist"]),
        ("trust", ["demur.toml"]),
    ],
)
def test_bad_usage_is_refused(refused, arguments, saying):
    refused(*arguments.split(), saying=saying)


def test_an_empty_path_is_not_the_current_folder(refused):
    refused("review", "", saying=["empty path"])


def test_a_broken_diff_is_refused_from_a_file_and_from_stdin(refused, change):
    change.write({"cut.diff": BROKEN})
    refused("review", "cut.diff", saying=["pay.py"])
    refused("review", "-", stdin=BROKEN, saying=["pay.py"])


@pytest.mark.parametrize(
    ("right", "wrong", "saying"),
    [
        ("panel", "pannel", ["pannel", "panel"]),
        ("lab =", "labb =", ["labb"]),
        ("[seats.a]", "[seats.a", ["line"]),
    ],
)
def test_a_slip_in_the_config_is_named(refused, panel, right, wrong, saying):
    panel.config.write_text(panel.config.read_text().replace(right, wrong, 1))
    refused("review", saying=["demur.toml", *saying])


def test_with_no_seats_the_message_says_how_to_get_some(refused, panel):
    panel.config.unlink()
    refused("review", saying=["--seat"])


def test_a_seat_whose_program_is_missing_stops_the_others_too(refused, panel):
    panel.configure(c={"command": ["no-such-reviewer"]})
    refused("review", saying=["seat c", "no-such-reviewer"])


def test_a_misspelt_provider_stops_the_seats_that_are_spelt_right(refused, user_config):
    with ModelServer(scripted({})) as server:
        user_config(
            {"a": served(server, "one"), "b": served(server, "two"), "c": {"model": "olama:qwen3:8b"}}
        )
        refused("review", saying=["ollama:qwen3:8b"])
    assert server.requests == []


def test_outside_a_repository_the_message_says_to_name_a_file(panel):
    ran = demur("review")
    assert ran.code == 2
    assert "git repository" in ran.err


def test_an_argument_cannot_draw_on_the_terminal(change, panel):
    assert "\x1b" not in demur("review", "\x1b[2Jabsent.md").err


@pytest.mark.parametrize("name", ["list", "stats"])
def test_a_wrong_store_is_not_taken_for_an_empty_one(change, panel, name):
    demur("review")
    assert ".demru names no store. Check" in demur(name, "--store", ".demru").err
    assert "Did you mean --store .demur?" in demur(name, "--store", ".").err
    assert demur(name, "--store", ".demur").err == ""
