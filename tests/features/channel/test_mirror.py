"""Real Apprise, against a webhook on loopback."""

import json
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.errors import DemurError
from demur.features.channel import delivery, notify
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.notify_services import plain
from demur.system.files import user_state_dir
from demur.system.locks import is_locked

pytestmark = pytest.mark.integration

TOKEN = "t0ken4theWebhook9x"


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.url = f"json://127.0.0.1:{self.server_port}/{TOKEN}?rto=30"
        self.status = lambda text: 200
        self.asked, self.taken = [], []
        self.answering = threading.Event()
        self.answering.set()

    def handle_error(self, request, client_address):
        """A killed deliverer leaves a broken pipe."""

    @property
    def heard(self):
        return [message["title"].split()[0] for message in self.taken]


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append(message)
        self.server.answering.wait(30)
        if (status := self.server.status(message["message"])) == 200:
            self.server.taken.append(message)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def webhooks():
    servers = [Webhook(), Webhook()]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield servers
    for server in servers:
        server.answering.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def hook(webhooks):
    return webhooks[0]


@pytest.fixture
def box(tmp_path):
    return Mailbox.create(tmp_path / "collab", ["ann", "bob"], thread_cap=99)


@pytest.fixture
def started(monkeypatch):
    """Counts the deliverers that would start, so that a test can run one in its own process."""
    starts = []
    monkeypatch.setattr(notify, "_start_deliverer", lambda *args: starts.append(args))
    return starts


def post(box, body="hello"):
    return box.post("owner", "info", "topic", body)


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def age_failures(box, seconds):
    with notify.edit_ledger(notify.ledger_folder(box)) as destinations:
        for each in destinations:
            each["failed_at"] -= seconds


def test_entries_of_both_tools_and_escalations_arrive_in_order_without_history(box, hook, started):
    post(box, "old")
    notify.enable(box, [hook.url])
    post(box)
    notify.escalate(box, "bob has not answered")
    flags = ["--root", box.root, "--from", "owner", "--type", "info", "--thread", "topic", "--body", "theirs"]
    subprocess.run(["debate", "post", *flags], check=True, capture_output=True)
    notify.enable(box, [hook.url, hook.url])
    assert notify.backlog(box) == (3, "", 1)
    delivery.deliver(box)
    assert hook.heard == ["MSG-2", "Escalation", "MSG-3"]
    assert [message["message"] for message in hook.taken] == ["hello", "bob has not answered", "theirs"]
    started.clear()
    notify.request_delivery(box)
    assert (notify.backlog(box), started) == ((0, "", 1), [])


def test_a_dead_destination_backs_off_and_neither_stalls_nor_repeats_another(box, webhooks, started):
    dead, live = webhooks
    dead.status = lambda text: 503
    notify.enable(box, [dead.url, live.url])
    post(box), post(box)
    started.clear()
    delivery.deliver(box)
    assert notify.backlog(box) == (
        2,
        "notify URL 1 (JSON) answered HTTP 503. Check the URL and the network.",
        2,
    )
    age_failures(box, notify.FIRST_WAIT)
    delivery.deliver(box)
    age_failures(box, notify.FIRST_WAIT)
    notify.request_delivery(box)
    assert (len(dead.asked), started) == (2, [])
    dead.status = lambda text: 200
    age_failures(box, notify.FIRST_WAIT)
    delivery.deliver(box)
    assert dead.heard == live.heard == ["MSG-1", "MSG-2"]
    assert notify.backlog(box) == (0, "", 2)


def test_a_hung_server_holds_up_neither_posts_nor_other_destinations(tmp_path, webhooks):
    box = Mailbox.create(tmp_path / "named", ["ann", "bob"], label="shop")
    hung, live = webhooks
    hung.answering.clear()
    notify.enable(box, [hung.url, live.url])
    for count in (1, 2, 3):
        post(box)
        notify.request_delivery(box)
        until(lambda count=count: hung.asked and len(live.taken) == count)
    assert not hung.taken
    hung.answering.set()
    until(lambda: not is_locked(notify.ledger_folder(box) / notify.DELIVERER_LOCK))
    assert hung.heard == live.heard == ["MSG-1", "MSG-2", "MSG-3"]


def test_a_killed_deliverer_skips_nothing(box, hook, started):
    hook.answering.clear()
    notify.enable(box, [hook.url])
    post(box), post(box)
    with subprocess.Popen([sys.executable, "-m", delivery.__name__, box.root, ""]) as child:
        until(lambda: hook.asked)
        child.send_signal(signal.SIGKILL)
    hook.answering.set()
    delivery.deliver(box)
    assert [message["title"].split()[0] for message in hook.asked] == ["MSG-1", "MSG-1", "MSG-2"]


def test_a_post_made_as_the_deliverer_leaves_is_still_delivered(box, hook, started, monkeypatch):
    serve_all = delivery._serve_all

    def serve_then_post(*args):
        serve_all(*args)
        if box.signal().seq == 1:
            started.clear()
            post(box)
            notify.request_delivery(box)

    monkeypatch.setattr(delivery, "_serve_all", serve_then_post)
    notify.enable(box, [hook.url])
    post(box)
    delivery.deliver(box)
    assert (hook.heard, started) == (["MSG-1", "MSG-2"], [])


def test_a_text_that_the_service_refuses_does_not_hold_back_the_rest(box, hook, started):
    hook.status = lambda text: 400 if "odd" in text else 200
    notify.enable(box, [hook.url])
    post(box, "odd"), post(box)
    delivery.deliver(box)
    assert hook.heard == ["MSG-1", "MSG-2"]
    assert "refused this text" in hook.taken[0]["message"]


def test_a_channel_made_anew_is_followed(box, hook, started, tmp_path):
    post(box), post(box)
    notify.enable(box, [hook.url])
    box.root.rename(tmp_path / "before")
    box = Mailbox.create(box.root, ["ann", "bob"])
    post(box)
    delivery.deliver(box)
    assert hook.heard == ["MSG-1"]


def test_a_body_is_masked_inert_and_short(box, hook, started):
    key = "ghp_" + "a1B2" * 9
    notify.enable(box, [hook.url])
    post(box, f"@everyone <!channel> **b** [a](b) \x1b[2J {key} {TOKEN} my_name main@abc1234 " + "é" * 9000)
    delivery.deliver(box)
    text = hook.taken[0]["message"]
    assert not [part for part in ("@everyone", "<", "*", "](", "\x1b", "a1B2", TOKEN) if part in text]
    assert "[masked secret] [masked secret] my_name main@abc1234" in text
    assert text.endswith("(shortened)")
    assert len(text.encode()) <= 3000


@given(st.text("@<>*`_|[]()é a\n\u200b"), st.integers(0, 60))
def test_any_text_fits_and_mentions_nobody(text, room):
    sent = plain(text, room)
    assert len(sent.encode()) <= room
    assert not set(sent) & set("<>*`\u200b")
    assert "](" not in sent
    assert "@" not in sent or "@aaaaaaa" in text


def test_urls_stay_in_a_private_file_until_mirroring_is_turned_off(box, hook, started, monkeypatch, tmp_path):
    monkeypatch.setenv("PHONE", hook.url)
    (tmp_path / "link").symlink_to(box.root)
    notify.enable(Mailbox.find(tmp_path / "link"), ["$PHONE"])
    post(box)
    delivery.deliver(box)

    def holders():
        files = [*box.root.rglob("*"), *Path.home().rglob("*")]
        return [path for path in files if path.is_file() and TOKEN.encode() in path.read_bytes()]

    [kept] = holders()
    assert kept.is_relative_to(user_state_dir())
    assert (kept.stat().st_mode & 0o777, kept.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    notify.enable(box, [])
    notify.escalate(box, "unheard")
    assert (holders(), notify.backlog(box), hook.heard) == ([], (0, "", 0), ["MSG-1"])


@pytest.mark.parametrize(
    ("urls", "said"),
    [
        ([f"nosuch://{TOKEN}"], "URL 1 is not one"),
        ([TOKEN], "URL 1 is not one"),
        ([""], "URL 1 is not one"),
        (["$PHONE"], r"\$PHONE, which is not set"),
        ([f"json://me:a${TOKEN}@127.0.0.1"], "a variable, which is not set"),
        (TOKEN, "must be a list"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(box, hook, urls, said, caplog, capfd):
    notify.enable(box, [hook.url])
    with pytest.raises(DemurError, match=said) as refusal:
        notify.enable(box, urls)
    assert TOKEN not in f"{refusal.value}{caplog.text}{capfd.readouterr()}"
    assert notify.backlog(box).destinations == 1


def test_a_state_folder_inside_the_channel_is_refused(box, hook, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(box.root / "state"))
    with pytest.raises(DemurError, match="inside the channel's folder"):
        notify.enable(box, [hook.url])


def test_a_missing_extra_names_its_install_command(box, hook, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    notify.enable(box, [])
    with pytest.raises(DemurError, match=r"pip install 'demur\[notify\]'"):
        notify.enable(box, [hook.url])


def test_a_damaged_ledger_is_reported_and_replaced_and_breaks_no_post(box, hook):
    notify.enable(box, [hook.url])
    (notify.ledger_folder(box) / notify.FILE).write_text('[{"url"')
    post(box)
    notify.request_delivery(box)
    assert "Start the watcher again" in notify.backlog(box).last_error
    notify.enable(box, [hook.url])
    assert notify.backlog(box) == (0, "", 1)


@pytest.mark.parametrize(("where", "mirrored"), [("collab/watcher.json", 0), ("watcher.json", 1)])
def test_only_a_config_outside_the_channel_names_a_destination(box, hook, tmp_path, where, mirrored):
    (tmp_path / where).write_text(json.dumps({"notify": [hook.url]}))
    command = ["demur", "channel", "watch-once", "--root", box.root, "--config", tmp_path / where]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert notify.backlog(box).destinations == mirrored, done.stderr
    assert ("Move it out of" in done.stderr) != mirrored
