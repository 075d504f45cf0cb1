"""A case that is killed, or runs out of disk, ends as if nothing had happened, and pays for nothing twice."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.command_line import demur, stored_bytes
from support.mishaps import SHARES, apart, mount_read_only, mount_small, needs_own_mounts, strike_at
from support.model_server import ModelServer
from support.sandboxes import bubblewrap  # noqa: F401
from support.seats import every, scripted, served
from support.trials import (
    FINDS,
    ChairedDebate,
    CheckedReview,
    Debate,
    ProvedReview,
    Review,
    RevisedTrim,
    Trim,
)

PAGE = 4096


class Undisturbed:
    """How the trial goes when nothing stops it."""

    def __init__(self, trial):
        self.trial, self.ran = trial, trial.start()
        self.outcomes, self.entries = trial.outcomes(), len(trial.entries())
        self.turns = {turn for _, turn in trial.calls()}
        assert (self.outcomes[0]["protocol"], self.outcomes[0]["verdict"]) == (trial.protocol, trial.verdict)
        assert not any(each["failures"] for each in self.outcomes)

    def assert_recovers(self):
        trial = self.trial
        trial.assert_sound()
        before = trial.entries()
        for outcome in trial.outcomes():
            assert outcome["closed"] or outcome["verdict"] not in ("pass", "done", "closed")
        ran = trial.go_on()
        assert ran.code == self.ran.code, ran.err
        assert trial.outcomes() == self.outcomes
        assert trial.entries()[: len(before)] == before
        trial.assert_sound()
        calls = trial.calls()
        assert {turn for _, turn in calls} == self.turns
        recorded = [(case, each.turn) for case, each in before if each.type == "answered"]
        assert [each for each in recorded if calls[each] > 1] == []


def struck(trial, number, how):
    trial.reset()
    return apart(lambda: (strike_at(number, how), trial.start())[1])()


def kill_at_each_entry(trial, how):
    usual = Undisturbed(trial)
    for number in range(1, usual.entries + 1):
        print("entry", number)
        assert struck(trial, number, how) is None
        assert len(trial.entries()) == number - (how != "after")
        usual.assert_recovers()


def test_a_kill_in_the_middle_of_the_last_line_does_not_lose_a_failed_check(enter):
    usual = Undisturbed(trial := enter(CheckedReview))
    assert struck(trial, usual.entries, "mid-line") is None
    usual.assert_recovers()


@pytest.mark.integration
@pytest.mark.parametrize("how", SHARES)
def test_a_kill_at_any_entry_changes_nothing_and_repeats_no_recorded_call(trial, how):
    kill_at_each_entry(trial, how)


@pytest.mark.integration
@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize(
    ("kind", "turn"), [(ProvedReview, "proof"), (RevisedTrim, "revision"), (ChairedDebate, "steer")]
)
def test_a_kill_in_an_optional_round_changes_nothing_either(enter, kind, turn):
    kill_at_each_entry(trial := enter(kind), "after")
    assert turn in {each.kind for _, each in trial.entries() if each.type == "asked"}


@pytest.mark.integration
def test_seats_over_http_whose_sealed_replies_are_written_at_once_are_not_asked_again(enter):
    trial, heard = enter(Review), []
    with ModelServer(scripted({"a": {"review": FINDS}, "b": {"cross": every("dispute")}})) as server:
        trial.seat(a=served(server, "a"), b=served(server, "b"))
        usual = Undisturbed(trial)
        for number in range(1, usual.entries + 1):
            server.requests = heard = []
            assert struck(trial, number, "after") is None
            entries = [each for _, each in trial.entries()]
            kinds = {each.turn: each.kind for each in entries if each.type == "asked"}
            usual.assert_recovers()
            calls = Counter((call.model, call.kind) for call in heard)
            assert all(calls[each.seat, kinds[each.turn]] == 1 for each in entries if each.type == "answered")


@pytest.mark.integration
def test_a_write_that_finds_no_room_stops_the_case_until_there_is_some(trial):
    usual = Undisturbed(trial)
    for number in (1, usual.entries // 2, usual.entries):
        print("entry", number)
        ran = struck(trial, number, "no room")
        # Exit 2 promises that no seat was called.
        assert ran.code == 3 or (ran.code, number) == (2, 1), ran.err
        assert "File too large" in " ".join((ran.err + ran.out).split())
        usual.assert_recovers()


@pytest.mark.integration
def test_a_disk_that_fills_stops_the_case_until_there_is_room(trial):
    needs_own_mounts()
    usual, root, saved = Undisturbed(trial), trial.root, trial.folder / "saved"

    def on_a_small_disk(size):
        mount_small(root, size)
        ran = trial.start()
        shutil.copytree(root, saved)
        return ran

    # A trial that writes only its record has the same fault at every page.
    for pages in range(1, 100, 4 if isinstance(trial, Review | Debate | Trim) else 1):
        print("pages", pages)
        trial.reset()
        root.mkdir()
        ran = apart(lambda pages=pages: on_a_small_disk(pages * PAGE))()
        root.rmdir()
        saved.rename(root)
        if ran.code == usual.ran.code:
            break
        assert ran.code == 3 or (ran.code == 2 and not trial.calls()), ran.err
        assert "unexpected" not in ran.err
        assert "space" in ran.err + ran.out
        usual.assert_recovers()
    assert pages > 3
    assert trial.outcomes() == usual.outcomes


@pytest.mark.integration
def test_a_full_temporary_folder_stops_the_case_and_fails_no_seat_or_check(trial):
    needs_own_mounts()
    usual, scratch = Undisturbed(trial), Path(os.environ["TMPDIR"])
    trial.reset()

    def with_no_scratch():
        mount_small(scratch, PAGE, files=1)
        return trial.start()

    ran = apart(with_no_scratch)()
    assert (ran.code, "no space left" in " ".join((ran.err + ran.out).split())) == (3, True), ran.err
    usual.assert_recovers()


@pytest.mark.integration
def test_a_read_only_store_can_be_read_and_calls_no_seat(trial):
    needs_own_mounts()
    usual, store = Undisturbed(trial), ("--store", trial.store.root)
    struck(trial, usual.entries - 1, "mid-line")
    before = stored_bytes(trial.store.root), trial.calls()

    def read_only():
        mount_read_only(trial.root)
        return [demur(each, *store) for each in ("list", "verify", "show")], [trial.go_on(), trial.start()]

    (listed, verified, shown), refused = apart(read_only)()
    assert (listed.code, verified.code, "interrupted" in listed.out) == (0, 0, True)
    assert shown.code != 0
    assert shown.out
    for ran in refused:
        assert (ran.code, "read-only" in ran.err.lower()) == (2, True), ran.err
    assert (stored_bytes(trial.store.root), trial.calls()) == before
    usual.assert_recovers()
