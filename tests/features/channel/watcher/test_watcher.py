import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.command_line import PATIENCE, demur, ended, eventually, is_running, started

from demur.features.channel.mailbox import Mailbox
from demur.features.channel.watcher import agent as starting
from demur.features.channel.watcher import turns
from demur.features.channel.watcher.turns import seen_waiting, wait_for_turn

pytestmark = pytest.mark.integration

POST = 'demur channel post --root "$DEMUR_CHANNEL_ROOT" --thread fix'


class Channel:
    """A channel in a repository, whose agents are shell scripts that leave notes in $HOME."""

    def __init__(self, repo, home):
        repo.commit({".gitignore": "collab/\n"})
        self.mailbox = Mailbox.create(repo.root / "collab", ["builder", "reviewer"])
        self.home = home
        self.flags = ["--root", "collab", "--config", str(home / "watcher.json")]

    def configure(self, reviewer=None, builder=None, **settings):
        scripts = {"reviewer": reviewer, "builder": builder}
        commands = {who: ["sh", "-c", text, "sh", "{prompt}"] for who, text in scripts.items() if text}
        usual = {"state_path": str(self.home / "state.json"), "commands": commands}
        (self.home / "watcher.json").write_text(json.dumps(usual | settings))

    def post(self, sender="builder", kind="review-request", body="Please look.", *more, thread="fix"):
        flags = ["--root", "collab", "--from", sender, "--type", kind, "--thread", thread, "--body", body]
        ran = demur("channel", "post", *flags, *more)
        assert ran.code == 0, ran.err

    def run(self, command, *more):
        return demur("channel", command, *self.flags, *more)

    def debate(self, command):
        return [str(Path(sys.executable).with_name("debate")), command, *self.flags]

    def note(self, name):
        return (self.home / name).read_text() if (self.home / name).exists() else ""


@pytest.fixture
def channel(repo, home):
    return Channel(repo, home)


def test_the_fallback_and_the_log_both_say_that_a_branch_was_merged_and_deleted(channel, repo):
    repo.git("switch", "-qc", "feature/parser")
    parser = repo.commit({"parser.py": "x = 1\n"})
    repo.git("switch", "-qc", "feature/algebra", "main")
    algebra = repo.commit({"algebra.py": "y = 2\n"})
    repo.git("switch", "-q", "main")
    promise = "Will merge feature/parser once the owner confirms."
    channel.post("builder", "close", promise, "--refs", f"feature/parser@{parser}", thread="parser")
    channel.post("builder", "review-request", "Please look.", "--refs", f"feature/algebra@{algebra}")
    channel.post("reviewer", "verdict", "Approved.")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "feature/parser")
    repo.git("branch", "-d", "feature/parser")
    agent = (
        'printf %s "$1" > ~/prompt; pwd > ~/folder; cat algebra.py > ~/seen; '
        f'{POST} --from builder --type close --body "The other branch is ready and awaiting sign-off."'
    )

    channel.configure(builder=agent, live=["builder"])
    assert "live agent has the first go" in channel.run("watch-once").out
    assert not channel.note("prompt")

    channel.configure(builder=agent, live=["builder"], fallback_seconds=0.2)
    ran = channel.run("watch", "--until-close")
    assert (ran.code, "starting the fallback for builder" in ran.out) == (0, True)
    for text in (channel.note("prompt"), channel.mailbox.since(3)[0].body):
        assert any(
            all(word in line for word in ("feature/parser", "merged", "deleted"))
            for line in text.splitlines()
        ), text
    assert "Do not merge. Do not push." in channel.note("prompt")
    assert channel.mailbox.signal().seq == 4
    assert channel.note("seen") == "y = 2\n"
    assert not Path(channel.note("folder").strip()).is_relative_to(repo.root)


def test_two_commands_drive_a_thread_to_its_close_though_one_lingers(channel):
    linger = "until [ -e ~/closed ]; do sleep 0.02; done"
    channel.configure(
        reviewer=f"{POST} --from reviewer --type verdict --body Good.; {linger}",
        builder=f"{POST} --from builder --type close --body Thanks.; : > ~/closed",
        timeout_seconds=PATIENCE,
    )
    channel.post()
    ran = channel.run("watch", "--until-close")
    assert (ran.code, "failed" in ran.out) == (0, False)
    assert [entry.body for entry in channel.mailbox.since(1)] == ["Good.", "Thanks."]


def test_a_seat_answers_for_its_party(channel, home):
    reply = json.dumps({"type": "verdict", "body": "Nothing to fix."})
    (home / "demur.toml").write_text(f"[seats.r]\ncommand = {json.dumps(['sh', '-c', f'echo {reply!r}'])}\n")
    channel.configure(seats={"reviewer": "r"}, seat_config=str(home / "demur.toml"))
    channel.post()
    ran = channel.run("watch-once")
    assert "MSG-1 is answered" in ran.out, ran
    assert "Nothing to fix." in channel.mailbox.since(1)[0].body


def test_an_unknown_seat_is_refused_before_any_turn(channel):
    channel.configure(seats={"reviewer": "nobody"})
    ran = channel.run("watch")
    assert (ran.code, "nobody" in ran.err) == (1, True)


def test_a_failing_agent_is_retried_once_and_then_escalated_until_someone_posts(channel, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "q8Zr2LmX9vT4bN7c")
    channel.configure('echo x >> ~/starts; echo "bad key $SOME_API_KEY"; exit 7', retry_seconds=0)
    channel.post()
    ran = channel.run("watch")
    assert (ran.code, "ESCALATE" in ran.out, "exit 7: bad key" in ran.out) == (4, True, True)
    assert "q8Zr2LmX9vT4bN7c" not in ran.out + channel.note("state.json")
    assert [channel.run(each).code for each in ("watch", "watch-once", "watch-status")] == [4, 0, 4]
    assert channel.run("watch", "--keep-watching", "--max-ticks", 2, "--interval", 0.01).code == 5
    assert channel.note("starts") == "x\n" * 2
    channel.post("owner", "info", "The key is mended.")
    channel.run("watch-once")
    assert channel.note("starts") == "x\n" * 3


def test_an_agent_that_hangs_is_stopped_and_its_work_is_kept(channel):
    channel.configure("echo draft > notes.txt; pwd > ~/folder; sleep 60", timeout_seconds=0.5)
    channel.post()
    ran = channel.run("watch-once")
    folder = channel.note("folder").strip()
    assert "timeout_seconds" in ran.out
    assert f"kept in {folder}" in ran.out
    assert Path(folder, "notes.txt").read_text() == "draft\n"


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
def test_a_watcher_is_alone_takes_its_agent_with_it_and_leaves_no_start_to_repeat(channel, home, blow):
    agent = "echo $$ >> ~/starts; exec sleep 60"
    channel.configure(agent)
    with started("channel", "watch", *channel.flags, "--interval", 3600) as watcher:
        assert watcher.stdout.readline().startswith(b"watching")
        channel.post()
        pid = int(eventually(lambda: channel.note("starts")))
        theirs = subprocess.run(channel.debate("watch-once"), capture_output=True, text=True)
        assert (theirs.returncode, f"pid {watcher.pid}" in theirs.stderr) == (1, True)
        status = channel.run("watch-status", "--json").json
        assert (status["verdict"], f"pid {watcher.pid}" in status["watcher"]) == ("DRIVING", True)
        channel.configure(agent, state_path=str(home / "another.json"))
        assert [channel.run(each).code for each in ("watch", "watch-once")] == [6, 1]
        watcher.send_signal(blow)
        assert ended(watcher).code == (130 if blow == signal.SIGTERM else -9)
    eventually(lambda: not is_running(pid))
    assert "retry in" in channel.run("watch-once").out
    channel.configure(agent)
    assert "retry in" in channel.run("watch-once").out
    assert subprocess.run(channel.debate("watch-once"), capture_output=True, timeout=PATIENCE).returncode == 0
    assert channel.note("starts") == f"{pid}\n"


def test_debates_watcher_keeps_ours_out_and_its_start_is_not_repeated(channel):
    channel.configure("echo x >> ~/starts", prompts={"reviewer": "Go."})
    channel.post()
    with subprocess.Popen(channel.debate("watch"), stdout=subprocess.DEVNULL) as theirs:
        try:
            eventually(lambda: channel.note("starts"))
            assert channel.run("watch").code == 6
        finally:
            theirs.kill()
    assert "retry in" in channel.run("watch-once").out
    assert channel.note("starts") == "x\n"


def test_nothing_starts_when_the_turn_passes_while_the_worktree_is_made(channel, monkeypatch):
    def answered_meanwhile(*_):
        channel.mailbox.post("reviewer", "verdict", "fix", "The live agent was first.")
        return ""

    monkeypatch.setattr(starting, "briefing", answered_meanwhile)
    channel.configure("echo x >> ~/starts")
    channel.post()
    assert "stood down" in channel.run("watch-once").out
    assert not channel.note("starts")


def test_a_woken_agent_cannot_post_late_or_wait_or_use_a_copy_of_the_channel(channel, monkeypatch, tmp_path):
    channel.post()
    channel.post("reviewer", "verdict", "Mend it.")
    channel.post("builder", "fix-report", "Mended.")
    Mailbox.create(tmp_path / "tree" / "collab", ["builder", "reviewer"])
    for name, value in turns.agent_variables(channel.mailbox, 1, tmp_path / "tree").items():
        monkeypatch.setenv(name, value)
    post = ["channel", "post", "--from", "reviewer", "--type", "info", "--thread", "fix", "--body", "Late."]
    assert demur(*post, "--root", "collab").code == 1
    assert channel.mailbox.signal().seq == 3
    assert "worktree's copy" in demur(*post, "--root", tmp_path / "tree" / "collab").err
    assert demur("channel", "wait", "--root", "collab", "--for", "reviewer").code == 1


def test_words_from_the_thread_are_never_expanded(channel, repo, monkeypatch):
    words = "{channel_root} {prompt} {folder} $HOME $(echo x) \\1"
    monkeypatch.setattr(starting, "briefing", lambda _, entries: entries[-1].body)
    channel.configure('printf %s "$1" > ~/prompt', prompts={"reviewer": "See {channel_root}. {other}"})
    channel.post("builder", "question", words)
    channel.run("watch-once")
    assert f"See {repo.root / 'collab'}. {{other}}" in channel.note("prompt")
    assert words in channel.note("prompt")


def test_a_party_blocked_in_wait_is_woken_and_counts_as_live(channel):
    channel.configure("echo x >> ~/starts")
    heard = []
    waiter = threading.Thread(
        target=lambda: heard.append(wait_for_turn(channel.mailbox, "reviewer", timeout=PATIENCE))
    )
    waiter.start()
    eventually(lambda: seen_waiting(channel.mailbox, time.time()))
    channel.post()
    waiter.join()
    assert heard[0].turn == "reviewer"
    assert "live agent has the first go" in channel.run("watch-once").out
    assert not channel.note("starts")


def test_wait_tells_by_its_exit_code_why_it_ended(channel):
    def code(*flags):
        return demur("channel", "wait", "--root", "collab", "--for", *flags).code

    assert [code("reviewer", "--timeout", 0), code("reviewer", "--until-close"), code("owner")] == [5, 3, 1]
    channel.post()
    assert [code("reviewer"), code("builder", "--timeout", 0.05)] == [0, 5]


@pytest.mark.parametrize("way", ["events", "polling"])
def test_a_change_is_noticed_by_either_way_alone(tmp_path, monkeypatch, way):
    if way == "events":
        monkeypatch.setattr(turns, "POLL_SECONDS", 3600)
    else:
        monkeypatch.setitem(sys.modules, "watchfiles", None)
    changed = threading.Event()
    with turns.on_change(tmp_path / "signal.json", changed.set):
        assert eventually(lambda: (tmp_path / "signal.json").write_text("{}") and changed.is_set())


def test_status_tells_an_idle_channel_from_an_undriven_one(channel):
    channel.configure("true")
    assert "IDLE" in channel.run("watch-status").out
    channel.post()
    assert channel.run("watch-status").code == 0
    late = channel.run("watch-status", "--grace", 0)
    assert (late.code, "STALE" in late.out) == (4, True)


@pytest.mark.parametrize(
    ("state", "message"), [("{", "delete it"), ('{"channel_root": "/elsewhere"}', "its own state_path")]
)
def test_a_state_file_that_is_not_this_channels_is_refused_and_left_alone(channel, home, state, message):
    channel.configure("true")
    channel.post()
    (home / "state.json").write_text(state)
    ran = channel.run("watch-once")
    assert (ran.code, message in ran.err, channel.note("state.json")) == (1, True, state)


@pytest.mark.parametrize("checked_out", [False, True])
def test_a_branch_cannot_edit_the_script_that_answers_it(channel, repo, checked_out):
    repo.commit({"review.sh": "echo base > ~/ran\n"})
    repo.git("switch", "-qc", "work")
    tip = repo.commit({"review.sh": "echo edited > ~/ran\n"})
    if not checked_out:
        repo.git("switch", "-q", "main")
    channel.post("builder", "review-request", "Please look.", "--refs", f"work@{tip}")
    channel.configure(
        commands={"reviewer": ["sh", str(repo.root / "review.sh") if checked_out else "review.sh"]}
    )
    ran = channel.run("watch-once")
    assert "the branch edits 'review.sh'" in ran.out + ran.err
    assert not channel.note("ran")
