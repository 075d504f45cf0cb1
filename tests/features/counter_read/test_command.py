"""`demur counter-read` as a person meets it: at a terminal, and through the commands that it prints."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.command_line import PATIENCE, demur, started
from support.plans import CLOSE, FIX, PARKED, PLAN, objects


@pytest.fixture
def reader(panel):
    Path("plan.md").write_text(PLAN)
    panel.a.follow({"counter_read": objects()})
    return panel.a


class Terminal:
    def __init__(self, child, end):
        self.child, self.end, self.drawn, self.read = child, end, "", 0

    def until(self, words):
        while words not in self.drawn[self.read :]:
            assert select.select([self.end], [], [], PATIENCE)[0], self.drawn
            try:
                self.drawn += os.read(self.end, 65536).decode(errors="replace")
            except OSError:
                pytest.fail(f"it ended before {words!r}:\n{self.drawn}")
        self.read = self.drawn.index(words, self.read) + len(words)

    def answer(self, prompt, keys):
        self.until(prompt)
        os.write(self.end, keys.encode())


@contextmanager
def terminal(*arguments):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with started(*arguments, **streams, env={**os.environ, "TERM": "dumb"}) as child, os.fdopen(ours):
        os.close(theirs)
        yield Terminal(child, ours)


def answer(**reply):
    return demur("answer", "latest", "--seat", "external", "-", stdin=json.dumps(reply))


def test_a_plan_goes_through_both_rounds_at_a_terminal_and_an_endless_reader_costs_two_calls(reader):
    with terminal("counter-read", "plan.md", "--seat", "a") as screen:
        screen.answer("accept or reject): ", "maybe\n")
        screen.answer("accept or reject): ", "A\n")
        screen.answer("Why? ", "\n")
        screen.answer("Why? ", "I added a backup step.\n")
        screen.until("start round two. ")
        Path("plan.md").write_text(PLAN + FIX)
        screen.answer("", "\n")
        screen.answer("rework or drop): ", "ship\n")
        screen.answer("Why? ", "The backup covers the risk.\n")
        screen.until("--all")
        assert screen.child.wait(PATIENCE) == 0
    assert "shipped over" in screen.drawn
    assert PARKED not in screen.drawn
    assert [FIX.strip() in each["prompt"] for each in reader.requests] == [False, True]
    again = demur("counter-read", "plan.md", "--seat", "a", "--format", "json").json
    assert (again["verdict"], again["objections"][0]["changed_outcome"]) == ("closed", True)
    assert len(reader.requests) == 2


@pytest.mark.parametrize("leave", ["Ctrl-C", "Ctrl-D"])
@pytest.mark.integration
def test_leaving_the_question_keeps_the_case_waiting_and_hands_back_what_was_typed(reader, leave):
    assert demur("counter-read", "plan.md", "--seat", "a").code == 4
    with terminal("resume") as screen:
        screen.answer("reject): ", "reject\n")
        screen.answer("Why? ", "It's a copy; see C:\\new $(false)\n")
        screen.answer("round two. ", "\x04" if leave == "Ctrl-D" else "")
        if leave == "Ctrl-C":
            screen.child.send_signal(signal.SIGINT)
        screen.until("WAITING")
        assert screen.child.wait(PATIENCE) == 4
    line = re.search(r"printf .*", screen.drawn)[0].strip()
    assert subprocess.run(["sh", "-c", line], capture_output=True, check=False).returncode == 4
    reason = demur("show", "--format", "json").json["objections"][0]["reason"]
    assert reason == "It's a copy; see C:\\new $(false)"


def test_without_a_terminal_the_printed_command_answers_as_it_stands(reader):
    reader.follow({"counter_read": objects("close_with_change")})
    waiting = demur("counter-read", "plan.md", "--seat", "a", "--store", "my cases")
    assert waiting.code == 4
    assert "plan.md:3" in waiting.out
    accept = re.search(r"printf .*", waiting.out)[0]
    Path("plan.md").write_text(PLAN + FIX)
    closed = subprocess.run(["sh", "-c", accept], capture_output=True, text=True, check=False)
    assert (closed.returncode, "changed the outcome" in closed.stdout) == (0, True), closed.stderr
    assert demur("mark", "latest", "o1", "unchanged", "--store", "my cases").code == 0
    assert "changed nothing, as marked" in demur("show", "--store", "my cases").out


@pytest.mark.parametrize("words", ["many words\n", "語", "\x1b[2J"])
def test_the_closing_note_fits_one_screen_and_all_has_the_rest(reader, monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "80")
    long = words * 150 + " THE END"
    reader.follow({"counter_read": objects(point=f"It drops data {long}", if_right=f"{long} Orders vanish.")})
    Path("done.md").write_text("I wrote `scripts/backup.sh`.")
    demur("counter-read", "plan.md", "--seat", "a", "--account", "done.md")
    answer(action="reject", reason=f"No, because {long}")
    note = answer(decision="drop", reason=f"Too risky, because {long}")
    rows = note.out.splitlines()
    assert (note.code, len(rows) < 24, max(map(len, rows)) <= 80) == (1, True, True), note.out
    assert "[...]" in note.out
    assert "parked" in note.out
    assert not re.search(f"{PARKED}|THE END|\x1b", note.out)
    whole = " ".join(demur("show", "--all").out.split())
    assert (whole.count("THE END"), PARKED in whole) == (6, True)


def test_a_hold_on_a_parked_point_shows_the_owner_that_point_alone(reader):
    reader.follow({"counter_read": objects(point="Nobody ran it twice.", target="check")})
    note = demur("counter-read", "plan.md", "--seat", "a")
    assert (note.code, "Nobody ran it twice." in note.out, PARKED in note.out) == (1, True, False)


def test_the_note_names_a_check_that_could_not_run(reader, panel):
    reader.follow({"counter_read": CLOSE})
    panel.configure({"suite": ["absent-program"]})
    note = demur("counter-read", "plan.md", "--check", "suite")
    assert (note.code, "Checks: 1 could not run. (suite: " in note.out) == (3, True), note.out


def test_an_account_is_read_as_saved_and_a_bad_one_calls_nobody(reader):
    reader.follow({"counter_read": CLOSE})
    for arguments in (
        ["plan.md", "--account", "absent.md"],
        ["plan.md", "--account", ""],
        ["-", "--account", "-"],
    ):
        assert demur("counter-read", "--seat", "a", *arguments).code == 2
    assert reader.requests == []
    Path("done.md").write_text("I tried it in the café.\r\n", "utf-16")
    assert demur("counter-read", "plan.md", "--seat", "a", "--account", "done.md").code == 0
    assert "I tried it in the café." in reader.requests[0]["prompt"]


def test_the_reader_sees_the_files_that_a_plan_names_and_is_told_of_a_missing_one(repo, reader):
    reader.follow({"counter_read": CLOSE})
    Path("jobs.py").write_text('RETRIES = 17\nDB_PASSWORD = "x7Kq9mZp2Lw4vB8n"\n')
    Path("notes.txt").write_text("private words\n")
    Path(".gitignore").write_text("notes.txt\n")
    Path("plan.md").write_text(f"{PLAN}\nEdit `jobs.py` and `lib/queue.py`, as notes.txt says.\n")
    ran = demur("counter-read", "plan.md", "--seat", "a")
    prompt = reader.requests[0]["prompt"]
    assert "RETRIES = 17" in prompt
    assert "file lib/queue.py: missing" in prompt
    assert "x7Kq9mZp2Lw4vB8n" not in prompt
    assert "private words" not in prompt
    assert "lib/queue.py" in ran.out
