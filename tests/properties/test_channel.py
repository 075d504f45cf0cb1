"""Any mix of posts, corrections, compactions and mishaps, by either tool, against a plain model."""

import tempfile
from itertools import product
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.damage import share
from support.mailboxes import assert_sound, debate, problems

from demur.features.channel import disk
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Refused

CAP = 4
SENDERS, KINDS, THREADS = ("a", "b", "owner"), ("question", "info", "verdict", "close"), ("t", "u")
senders, kinds, threads = map(st.sampled_from, (SENDERS, KINDS, THREADS))
HEADER = "## MSG-2 | 2026-01-01T00:00:00+00:00 | from: b | type: close | thread: t | refs: -"
pieces = st.sampled_from([*"é#| \n\u2028", "\n\n## MSG-", f"\n> {HEADER}", f"\n {HEADER}"])
bodies = st.lists(pieces, max_size=6).map(lambda text: f"x{''.join(text)}x")


class Killed(BaseException):
    """Nothing catches it, so the files stay as a kill would leave them."""


class Channel(RuleBasedStateMachine):
    @initialize(label=st.sampled_from([None, "demo"]))
    def start(self, label):
        self.box = Mailbox.create(tempfile.mkdtemp(), ["a", "b"], thread_cap=CAP, label=label)
        self.said, self.open, self.thread, self.turn = [], [], "", ""

    def allows(self, sender, kind, thread, force):
        if not self.thread:
            return sender == "owner" or kind != "verdict"
        in_turn = sender == "owner" or self.turn in ("", sender)
        return in_turn and (force or thread == self.thread) and (kind == "close" or len(self.open) < CAP)

    def record(self, sender, kind, thread, body, moves=True):
        self.said.append((sender, body.splitlines()))
        self.thread = self.thread or thread
        if kind == "close":
            self.open, self.thread, self.turn = [], "", ""
        elif thread == self.thread:
            self.open.append(len(self.said))
            if moves and sender != "owner":
                self.turn = "b" if sender == "a" else "a"

    @rule(sender=senders, kind=kinds, thread=threads, body=bodies, force=st.booleans())
    def post(self, sender, kind, thread, body, force):
        force = force and sender == "owner"
        if self.allows(sender, kind, thread, force):
            self.box.post(sender, kind, thread, body, force=force)
            self.record(sender, kind, thread, body)
        else:
            with pytest.raises(Refused):
                self.box.post(sender, kind, thread, body, force=force)

    @rule(sender=senders, kind=kinds, thread=threads, body=bodies)
    def post_with_the_old_tool(self, sender, kind, thread, body):
        if (
            debate(self.box, "post", "--from", sender, "--type", kind, "--thread", thread, "--body", body)[0]
            == 0
        ):
            assert self.allows(sender, kind, thread, False)
            self.record(sender, kind, thread, body)

    def next_speaker(self):
        return self.turn or "a", "close" if len(self.open) >= CAP else "info", self.thread or "t"

    @rule(count=st.integers(1, CAP))
    def talk(self, count):
        for _ in range(count):
            self.post(*self.next_speaker(), "x", force=False)

    @rule(line_end=st.sampled_from(["\n", "\r", "\r\n", "\f", "\x85", "\u2028"]))
    def forge_a_header(self, line_end):
        with pytest.raises(Refused, match="header of a new entry"):
            self.box.post(*self.next_speaker(), f"x{line_end}{HEADER}\n\nAgreed.")

    @rule(body=bodies, in_the_log=st.booleans(), lost=st.integers(0, 120))
    def die_while_posting(self, body, in_the_log, lost):
        """An entry counts once the whole of it is in the log."""
        append, written = disk.append, []

        def tear(path, data):
            if (path == self.box.log_path) != in_the_log:
                written.append(path)
                return append(path, data)
            append(path, data[: max(0, len(data) - lost)])
            raise Killed

        with patch.object(disk, "append", tear), pytest.raises(Killed):
            self.box.post(*self.next_speaker(), body)
        # The chain may first have to catch up with the old tool, and the kill then comes before the entry.
        if (in_the_log and not lost) or self.box.log_path in written:
            self.record(*self.next_speaker(), body)

    @rule(kept=st.integers(2, 80))
    def the_old_tool_dies_in_a_header(self, kept):
        with self.box.log_path.open("ab") as log:
            log.write(f"\n{HEADER}".replace("MSG-2", f"MSG-{len(self.said) + 1}").encode()[:kept])

    @precondition(lambda self: self.said)
    @rule(data=st.data())
    def edit_an_entry_and_put_it_back(self, data):
        assert problems(self.box) == []
        number = data.draw(st.integers(1, len(self.said)))
        start = b"\n## MSG-%d | 2" % number
        [path] = [each for each in self.box.root.rglob("*.md") if start in each.read_bytes()]
        whole = path.read_bytes()
        path.write_bytes(whole.replace(start, start[:-1] + b"1"))
        assert problems(self.box) == [("edited", number)]
        path.write_bytes(whole)

    @precondition(lambda self: self.said and len(self.open) < CAP)
    @rule(sender=senders, data=st.data())
    def correct(self, sender, data):
        self.box.correct(data.draw(st.integers(1, len(self.said))), sender, "x")
        self.record(sender, "info" if self.thread else "close", self.thread, "x", moves=False)

    @rule(ours=st.booleans())
    def compact(self, ours):
        self.box.compact(0) if ours else debate(self.box, "compact", "--keep-days", "0")

    @rule()
    def lose_the_signal(self):
        self.box.signal_path.unlink()

    @rule()
    def check_out_with_crlf(self):
        for path in self.box.root.rglob("*.md"):
            path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))

    @invariant()
    def matches_the_model(self):
        signal = self.box.signal()
        assert (signal.seq, signal.thread, signal.turn) == (len(self.said), self.thread, self.turn)
        assert [entry.number for entry in self.box.thread()] == self.open
        for number in (0, max(0, len(self.said) - 2)):
            entries = self.box.since(number)
            assert [(entry.sender, entry.body.splitlines()) for entry in entries] == self.said[number:]

    @invariant()
    def refuses_all_that_the_model_does(self):
        for post in product(SENDERS, KINDS, THREADS):
            if not self.allows(*post, force=False):
                with pytest.raises(Refused):
                    self.box.post(*post, "x")

    def teardown(self):
        if hasattr(self, "box"):
            assert_sound(self.box)


TestChannel = pytest.mark.integration(Channel.TestCase)
TestChannel.settings = settings(share(0.2), stateful_step_count=25)
