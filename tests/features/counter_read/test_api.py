"""Counter-readings through the real floor, store and git. Only the reader's words are scripted."""

import sys

import pytest
from support.seats import CommandSeat, write_config

import demur
from demur.cases.api import transcript

PLAN = "# Plan\n\nRebuild all 22 projects tonight.\n\nThen write it up.\n"
REVISED = PLAN.replace("all 22 projects", "one project")
CLOSE = {"decision": "close", "objection": None, "parked": []}
ACCEPT = {"action": "accept", "reason": "Fair."}
REJECT = {"action": "reject", "reason": "It has run before."}
SHIP = {"decision": "ship", "reason": "The risk is small."}


def objects(decision="hold", **fields):
    usual = {
        "point": "It has never run.",
        "quote": "Rebuild",
        "if_right": "A week is lost.",
        "target": "work",
    }
    return {"decision": decision, "objection": usual | fields, "parked": ["The heading is dull."]}


class Table:
    def __init__(self, repo, folder):
        self.repo, self.folder = repo, folder
        repo.commit({"plan.md": PLAN})

    def seat(self, *replies, checks=None, builder=None, **settings):
        self.reader = CommandSeat(self.folder, "a", {"counter_read": list(replies)}, **settings)
        self.builder = CommandSeat(self.folder, "b", builder)
        self.config = write_config(
            self.folder, {"a": self.reader.settings, "b": self.builder.settings}, checks
        )

    def read(self, *paths, **options):
        paths = paths or (() if options.keys() & {"text", "uncommitted"} else ("plan.md",))
        return demur.counter_read(*paths, config=self.config, cwd=self.repo.root, **options)

    def answer(self, outcome, reply):
        """From another folder, as an agent or a second terminal might."""
        return demur.answer(outcome.case, "external", reply, cwd=self.folder, store=self.repo.root / ".demur")


@pytest.fixture
def table(repo, tmp_path_factory):
    return Table(repo, tmp_path_factory.mktemp("elsewhere"))


def test_a_reader_that_objects_for_ever_costs_two_calls_and_gets_no_third_round(table):
    table.seat(objects())
    first = table.read(account="I wrote it.")
    assert (first.exit_code, first.objections[0].place.line) == (4, 3)
    assert "dull" not in first.model_dump_json()
    assert "Then write it up" not in first.waiting[0].prompt
    assert table.read().case == first.case
    with pytest.raises(demur.DemurError, match="needs a reason"):
        table.answer(first, {"action": "reject", "reason": " "})
    table.repo.write({"plan.md": REVISED})
    second = table.answer(first, ACCEPT)
    assert second.waiting[0].kind == "decision"
    assert "dull" not in second.model_dump_json()
    assert "one project" in table.reader.requests[1]["prompt"]
    with pytest.raises(demur.DemurError, match="needs a reason"):
        table.answer(second, SHIP | {"reason": ""})
    done = table.answer(second, SHIP)
    assert (done.verdict, done.complete, done.parked) == ("closed", True, ("The heading is dull.",))
    assert [each.changed_outcome for each in done.objections] == [True, False]
    for text in (REVISED, PLAN):
        table.repo.write({"plan.md": text})
        again = table.read(account="Other words.", max_cost=5)
        assert (again.case, again.reused) == (done.case, True)
    assert len(table.reader.requests) == 2
    assert demur.verify(done.case, cwd=table.repo.root).problems == ()
    fresh = table.read(fresh=True)
    assert fresh.case != done.case
    assert done.case in fresh.warnings[0]


@pytest.mark.parametrize("text", [PLAN, REVISED], ids=["untouched", "revised"])
def test_an_accepted_change_counts_only_if_the_work_changed_and_a_mark_corrects_that(table, text):
    table.seat(objects("close_with_change"))
    waiting = table.read()
    table.repo.write({"plan.md": text})
    done = table.answer(waiting, ACCEPT)
    assert (done.verdict, done.objections[0].changed_outcome) == ("closed", text == REVISED)
    assert len(table.reader.requests) == 1
    for word, changed in {"changed": True, "dismissed": False}.items():
        assert demur.mark(done.case, "o1", word, cwd=table.repo.root).objections[0].changed_outcome is changed


def test_a_seated_builder_sees_the_work_and_nothing_parked_and_rejecting_twice_ends_in_its_decision(table):
    builder = {"builder": REJECT, "decision": {"decision": "rework", "reason": "On reflection."}}
    table.seat(objects("close_with_change"), builder=builder)
    done = table.read(builder="b")
    assert table.builder.kinds == ["builder", "builder", "decision"]
    assert all("Then write" in x["prompt"] and "dull" not in x["prompt"] for x in table.builder.requests)
    assert (done.verdict, [each.changed_outcome for each in done.objections]) == ("rework", [False, True])


@pytest.mark.parametrize(
    ("reply", "verdict", "why"),
    [
        (objects(if_right="Nothing."), "hold", "no_consequence"),
        (objects("close_with_change", if_right=None), "closed", "no_consequence"),
        (objects("close_with_change", quote="I tested it"), "closed", "quote_absent"),
        (objects(target="check"), "hold", "about_a_check"),
    ],
)
def test_an_idle_objection_is_parked_after_one_repair_and_a_hold_stays_a_hold(table, reply, verdict, why):
    table.seat(reply)
    done = table.read(account="I tested it.")
    assert (done.verdict, done.objections, done.unsent[0].why) == (verdict, (), why)
    assert table.reader.kinds == ["counter_read"] * 2
    assert "It has never run." in done.parked
    assert done.held_on == ("It has never run." if verdict == "hold" else None)


def test_a_repaired_objection_is_sent(table):
    table.seat(objects(if_right=""), objects())
    assert table.read().objections[0].if_right == "A week is lost."


def test_a_failed_reader_leaves_the_case_incomplete_and_may_be_tried_again(table):
    table.seat("no JSON", "still none", CLOSE)
    assert [table.read().verdict, table.read().verdict] == ["incomplete", "closed"]


@pytest.mark.parametrize(("needed", "verdict"), [("one project", "closed"), ("all 22", "fail")])
def test_every_check_runs_again_on_revised_work(table, needed, verdict):
    check = [sys.executable, "-IS", "-c", f"assert {needed!r} in open('plan.md').read()"]
    table.seat(objects(), CLOSE, checks={"size": check})
    waiting = table.read(checks=["size"], account="See docs/gone.md.")
    table.repo.write({"plan.md": REVISED})
    assert table.answer(waiting, ACCEPT).verdict == verdict
    first, second = (each["prompt"] for each in table.reader.requests)
    assert "docs/gone.md: missing" in first
    assert ("`size` failed." in first, "`size` failed." in second) == (verdict == "closed", verdict == "fail")


@pytest.mark.parametrize(
    "replies",
    [
        ['<think>A draft: {"decision": "close", "objection": null} Wait,'],
        ['{"objection": {"point": "It has never run."}, "decision": "hold', CLOSE],
    ],
)
def test_a_draft_or_a_repair_that_loses_a_hold_does_not_close(table, replies):
    table.seat(*replies)
    assert table.read().exit_code == 3


def test_a_sound_objection_is_sent_even_if_its_reply_says_close(table):
    table.seat(objects("close"))
    waiting = table.read()
    assert (waiting.verdict, waiting.objections[0].point) == ("waiting", "It has never run.")


@pytest.mark.parametrize(
    ("command", "verdict"), [([sys.executable, "-c", "1/0"], "fail"), (["no-such-program"], "incomplete")]
)
def test_a_reader_cannot_close_over_a_check_that_did_not_pass(table, command, verdict):
    table.seat(CLOSE, checks={"tests": command})
    assert table.read(checks=["tests"]).verdict == verdict


def test_standard_input_is_not_read_again_and_the_outcome_says_so(table):
    table.seat(objects(), CLOSE)
    done = table.answer(table.read(text=PLAN), REJECT)
    assert (done.verdict, done.objections[0].work_changed) == ("closed", None)
    assert "only once" in done.warnings[0]


def test_work_that_is_gone_goes_to_the_decision_and_cannot_pass(table):
    table.seat(objects())
    waiting = table.read()
    (table.repo.root / "plan.md").unlink()
    waiting = table.answer(waiting, ACCEPT)
    assert "does not exist" in waiting.waiting[0].prompt
    assert table.answer(waiting, SHIP).verdict == "incomplete"


def test_uncommitted_work_is_still_read_once_it_is_committed(table):
    table.seat(objects(), CLOSE)
    table.repo.write({"next.md": PLAN})
    waiting = table.read(uncommitted=True)
    table.repo.commit({"next.md": REVISED})
    assert table.answer(waiting, ACCEPT).verdict == "closed"
    assert "+Rebuild one project" in table.reader.requests[1]["prompt"]


def test_a_record_from_another_machine_makes_demur_read_no_path(table, monkeypatch):
    table.seat(objects("close_with_change"))
    waiting = table.read()
    table.repo.write({"plan.md": REVISED})
    for name in ("HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(table.folder / "other-home"))
    done = demur.answer(waiting.case, "external", ACCEPT, cwd=table.repo.root, config=table.config)
    assert done.objections[0].work_changed is None
    assert "not opened on this machine" in done.warnings[0]


def test_large_work_is_read_in_parts_and_only_the_gravest_objection_is_sent(table):
    table.repo.write({"plan.md": PLAN + "".join(f"Step {number} of many.\n" for number in range(500))})
    table.seat(CLOSE, context_tokens=8000)
    grave = objects(point="The last step deletes the archive.", quote="Step 499")
    table.reader.follow({"counter_read": objects("close_with_change"), "round-1/part-2/read": grave})
    waiting = table.read()
    assert waiting.rounds[0].parts > 1
    assert [each.point for each in waiting.objections] == ["The last step deletes the archive."]
    assert "never run" not in waiting.model_dump_json()
    exchanges = transcript(waiting.case, cwd=table.repo.root).exchanges
    assert max(len(each.system + each.prompt) for each in exchanges) < 6000 * 3


def test_the_reader_is_told_the_goal_and_a_longer_streak_opens_no_new_case(table, monkeypatch):
    table.seat(CLOSE)
    days = iter(["3 green days", "4 green days"])
    monkeypatch.setattr(
        "demur.features.counter_read.api.describe_goal_and_streak", lambda _: ("Run unattended", next(days))
    )
    assert table.read().case == table.read().case
    assert "goal: Run unattended\nstreak: 3 green days" in table.reader.requests[0]["prompt"]
