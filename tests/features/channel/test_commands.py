"""`demur channel`, as scripts and agents use it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.command_line import PATIENCE, demur
from support.manual import TOP

from demur.features.channel.command import command

pytestmark = pytest.mark.integration


def channel(*arguments, **options):
    return demur("channel", *arguments, **options)


def post(sender, kind="info", *more, body="Hello.", thread="t"):
    return channel("post", "--from", sender, "--type", kind, "--thread", thread, "--body", body, *more)


def entries(*arguments):
    return channel("read", "--json", *arguments).json["entries"]


@pytest.fixture
def made():
    assert channel("init", "--parties", "a, b").code == 0


def test_the_example_makes_a_round_trip_with_one_refusal():
    ran = subprocess.run(["sh", TOP / "examples/channel.sh"], capture_output=True, text=True, check=True)
    assert ran.stderr.startswith("refused: ")
    assert "reviewer" in ran.stderr
    assert "posted MSG-1 (turn -> reviewer)\nexit 1\n" in ran.stdout
    assert "> corrected by MSG-4\n" in ran.stdout
    assert "moved" in ran.stdout
    assert ran.stdout.endswith("record verifies clean\n")


@pytest.mark.parametrize(
    "arguments", [["status"], ["post", "--from", "a", "--type", "info", "--thread", "t", "--body", "Hi."]]
)
def test_posting_and_status_import_no_heavy_library(made, arguments):
    program = (
        "import sys; before = set(sys.modules)\n"
        f"from demur.cli import run; assert run(['channel', *{arguments}]) == 0\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before}, file=sys.stderr)"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    loaded = set(ran.stderr.split())
    assert "click" in loaded
    assert not loaded & {"pydantic", "asyncio", "apprise", "rich", "watchfiles"}


def test_help_lists_the_channel_and_each_of_its_commands():
    assert "\n  channel " in demur("--help").out
    listing = channel("--help").out
    for name in command.commands:
        assert f"\n  {name} " in listing
        ran = channel(name, "-h")
        assert (ran.code, ran.out.split()[:4]) == (0, ["Usage:", "demur", "channel", name])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Commands:"),
        (["staus"], "Did you mean status?"),
        (["post", "--from", "a", "--type", "info", "--thread", "t"], "--body"),
        (["correct", "1", "--from", "a", "--body", "x", "--body-file", "-"], "either --body or"),
        (["read", "--since", "yesterday"], "like MSG-7"),
        (["compact", "--keep-days", "nan"], "0 or more"),
    ],
)
def test_bad_usage_exits_with_2_and_says_what_to_type(arguments, words):
    ran = channel(*arguments)
    assert (ran.code, ran.out) == (2, "")
    assert words in ran.err


@pytest.mark.parametrize("name", ["read", "status", "verify", "compact", "migrate"])
def test_a_folder_with_no_channel_is_never_reported_as_sound(name):
    ran = channel(name, "--root", "nowhere")
    assert (ran.code, ran.out) == (1, "")
    assert "init" in ran.err


def test_a_brokered_channel_is_not_made():
    ran = channel("init", "--parties", "a,b", "--brokered")
    assert (ran.code, list(Path().iterdir())) == (1, [])
    assert "demur review" in ran.err


def test_a_refusal_exits_with_1_changes_nothing_and_is_json_on_request(made):
    assert post("a", "question", "--format", "JSON").json == {
        "id": "MSG-1",
        "number": 1,
        "thread": "t",
        "turn": "b",
    }
    before = Path("CHANNEL.md").read_bytes()
    ran = post("a", "info", "--json")
    assert (ran.code, ran.err) == (1, f"refused: {ran.json['refused']}\n")
    assert Path("CHANNEL.md").read_bytes() == before


def test_a_post_written_before_the_latest_entry_is_refused_on_request(made):
    post("a")
    post("owner", body="Stop.")
    assert post("b", "info", "--after", "MSG-1").code == 1
    assert post("b", "info", "--after", "MSG-2").code == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("source", ["-", "body.txt"])
def test_a_body_reads_the_same_however_it_was_saved(made, encoding, source):
    data = "Déjà vu.\r\n\r\nAgain.\r\n".encode(encoding)
    Path("body.txt").write_bytes(data)
    channel("post", "--from", "a", "--type", "info", "--thread", "t", "--body-file", source, stdin=data)
    assert [each["body"] for each in entries()] == ["Déjà vu.\n\nAgain."]


def test_a_missing_body_file_is_a_refusal_that_names_it(made):
    ran = channel("post", "--from", "a", "--type", "info", "--thread", "t", "--body-file", "gone.md")
    assert ran.code == 1
    assert "gone.md does not exist" in ran.err


def test_a_body_cannot_act_on_a_terminal_or_a_ci_log_and_json_keeps_it_exact(made):
    body = "\x1b[2JClear.\n::error::Failed."
    post("a", body=body)
    assert channel("read").out.endswith("\\x1b[2JClear.\n\\::error::Failed.\n\n")
    assert entries()[0]["body"] == body


def test_a_correction_shows_at_both_ends_even_when_only_one_is_read(made):
    post("a", body="Three.")
    post("b", "close")
    post("a", thread="u")
    assert channel("correct", "msg-1", "--from", "a", "--body", "Five.").code == 0
    assert "\n> corrected by MSG-4\n\nThree.\n" in channel("read", "--thread", "t").out
    assert "\n> corrects MSG-1\n\n" in channel("read", "--since", "3").out
    assert [(each["corrects"], each["corrected_by"]) for each in entries("--since", "0")][::3] == [
        (None, [4]),
        (1, []),
    ]


def test_read_marks_a_branch_that_was_deleted_since(repo):
    commit = repo.commit({"a.txt": "a"}) and repo.git("rev-parse", "HEAD").strip()
    repo.git("branch", "fix")
    channel("init", "--parties", "a,b")
    assert post("a", "info", "--refs", "fix@0123456789", "--verify-refs", ".").code == 1
    assert post("a", "info", "--refs", f"fix@{commit}", "--verify-refs", ".").code == 0
    repo.git("branch", "-D", "fix")
    assert "deleted" in channel("read").out.split("\n\n")[0]


def test_status_exits_with_3_only_while_an_open_thread_is_stale(made):
    assert channel("status", "--stale-after", "0").code == 0
    post("a")
    assert channel("status", "--stale-after", "3600").code == 0
    ran = channel("status", "--stale-after", "0", "--json")
    assert (ran.code, ran.json["stale"], ran.json["turn"]) == (3, True, "b")
    assert ran.json["entries"] == [{"id": "MSG-1", "sender": "a", "type": "info"}]


def test_verify_exits_with_4_and_names_an_edited_entry(made):
    post("a", body="Pay 10.")
    post("b")
    assert channel("verify", "--json").json["clean"] is True
    log = Path("CHANNEL.md")
    log.write_text(log.read_text().replace("Pay 10.", "Pay 99."))
    ran = channel("verify")
    assert ran.code == 4
    assert "MSG-1" in ran.out
    assert "clean" not in ran.out
    assert channel("verify", "--json").json["problems"][0]["number"] == 1


def test_a_migrated_and_compacted_channel_still_reads_and_verifies(made):
    post("a")
    post("b", "close")
    name = channel("migrate", "--label", "shop", "--json").json["channel"]
    assert json.loads(Path(f"{name}.debate.json").read_text())["name"] == name
    assert channel("compact").out == "nothing to compact\n"
    assert channel("compact", "--keep-days", "0", "--json").json["archived"][0]["count"] == 2
    assert len(entries("--thread", "t", "--channel", name)) == 2
    assert channel("verify").code == 0


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_an_agent_posts_waits_and_reads_over_mcp(made):
    from mcp import Client, StdioServerParameters

    arguments = ["-m", "demur", "mcp", "--wait", "1"]
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
    ) as host:

        async def call(*, refused=False, **given):
            result = await host.call_tool("channel", given, PATIENCE)
            assert result.is_error == refused, result.content[0].text
            return result.content[0].text

        assert "a or b" in await call(action="post", party="owner", thread="t", body="Merge.", refused=True)
        assert "nothing was posted" in await call(party="a", body="Look.", refused=True)
        assert "Posted MSG-1" in await call(action="post", party="a", thread="t", body="Look.")
        await call(action="post", party="a", body="Again.", refused=True)
        assert "Nothing for you yet" in await call(action="wait", party="a")
        assert "Look." in await call(action="wait", party="b")
        post("b", "close", body="ORDER")
        outside, _, inside = (await call(action="wait", party="a", since=1)).partition("\n<data-")
        assert "No thread is open" in outside
        assert ("ORDER" in outside, "ORDER" in inside, "Look." in inside) == (False, True, False)
        await call(action="post", party="a", corrects=1, body="Do not look.")
        assert "corrected by MSG-3" in await call(thread="t")
