"""Real faults, each in a forked child of the test, which has already paid for the imports."""

import ctypes
import itertools
import os
import pickle
import resource
import tempfile
from pathlib import Path

import pytest

from demur.cases.store.record import Record
from support.mailboxes import die, fork, was_killed

NEW_USER_AND_MOUNTS = 0x10000000 | 0x20000
READ_ONLY, REMOUNT, BIND = 1, 32, 4096

SHARES = {"before": 0, "mid-line": 0.5, "after": 1}
"""How much of the entry's line is written before the kill."""


def apart(act):
    """Start `act` in a child. Gives a function that waits for its result, which is None if it was killed."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `result`)
    child = fork(lambda: (pickle.dump(act(), file), file.flush()))

    def result():
        with file:
            return None if was_killed(child) or file.seek(0) else pickle.load(file)

    return result


def strike_at(number, how):
    """For a child: the process's nth entry meets SIGKILL, or with `no room` a limit on the file's size."""
    write, numbers = Record._write, itertools.count(1)

    def struck(record, data, **how_written):
        start = 0
        for line in data.splitlines(keepends=True):
            if next(numbers) == number:
                if how != "no room":
                    record._file.write(data[: start + int(len(line) * SHARES[how])])
                    die()
                limit = os.fstat(record._file.fileno()).st_size + start + len(line) // 2
                usual = resource.getrlimit(resource.RLIMIT_FSIZE)
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
                try:
                    return write(record, data, **how_written)
                finally:
                    resource.setrlimit(resource.RLIMIT_FSIZE, usual)
            start += len(line)
        return write(record, data, **how_written)

    Record._write = struck


def needs_own_mounts():
    if not apart(lambda: _can_mount(tempfile.mkdtemp()))():
        pytest.skip("this system does not let a process have mounts of its own")


def mount_small(folder, size, files=1000):
    """For a child: a file system of this many bytes, which no other process sees."""
    _own_mounts()
    _call(
        "mount", b"tmpfs", bytes(folder), b"tmpfs", ctypes.c_ulong(0), b"size=%d,nr_inodes=%d" % (size, files)
    )


def mount_read_only(folder):
    """For a child. Unlike a file's mode, this stops root too."""
    _own_mounts()
    kept = os.statvfs(folder).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
    for flags in (BIND, BIND | REMOUNT | READ_ONLY | kept):
        _call("mount", bytes(folder), bytes(folder), None, ctypes.c_ulong(flags), None)


def _can_mount(folder):
    try:
        mount_small(Path(folder), 4096)
    except (OSError, AttributeError):
        return False
    return True


def _own_mounts():
    user, group = os.getuid(), os.getgid()
    _call("unshare", NEW_USER_AND_MOUNTS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)


def _call(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
