"""Channels for tests, and the real `debate` package to share them with."""

import io
import os
import signal
import sys
import traceback
import warnings
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import entry_points

from demur.features.channel.mailbox import Mailbox

(_DEBATE,) = entry_points(group="console_scripts", name="debate")


def debate(box, command, *arguments):
    """Its exit code and all that it printed."""
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        code = _DEBATE.load()([command, "--root", str(box.root), *arguments])
    return code, said.getvalue()


def debate_post(box, sender, kind, thread, body):
    code, said = debate(box, "post", "--from", sender, "--type", kind, "--thread", thread, "--body", body)
    assert code == 0, said


def with_history(root, label=None):
    """MSG-1 to 3 are a closed thread; MSG-4 opens another, and it is b's turn."""
    box = Mailbox.create(root, ["a", "b"], label=label)
    box.post("a", "review-request", "old", "first", resolved=[{"branch": "x"}])
    box.post("b", "verdict", "old", "second\n\nnaïve")
    box.post("a", "close", "old", "third")
    box.post("a", "question", "new", "fourth")
    return box


def problems(box):
    return [(each.kind, each.number) for each in box.verify().problems]


def assert_sound(box):
    assert box.verify().problems == []
    code, said = debate(box, "verify")
    assert code == 0, said


def edit(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new))


def fork(act):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child:
        return child
    try:
        act()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def was_killed(child):
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def killed_at(step, act):
    """Run `act` in a child that gets SIGKILL before its nth change to the disk. False if it finished."""
    changes = ("os.rename", "os.remove", "os.link", "os.truncate", "os.mkdir", "os.chmod", "os.utime")
    steps = iter(range(10**6))

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in changes) and next(steps) == step:
            die()

    def child():
        sys.addaudithook(watch)
        act()

    return was_killed(fork(child))
