"""A folder of waiting requests, answered in bulk."""

import asyncio
import json
from pathlib import Path

import pytest
from support.command_line import demur
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, claim, every, finds, reply_to, scripted, served, write_config

from demur.cases.api import list_cases, transcript
from demur.cases.outcome import Pending
from demur.cases.project import Project
from demur.features.batch.request_folder import RequestFiles, take_replies, write_requests

INBOX = Path("inbox")
EXTERNAL = {"model": "external"}


def opened(name="plan.md", *flags, seats=None):
    Path(name).write_text(f"# {name}\n\nDrop the old table.\n\nThen copy its rows.\n")
    config = write_config(Path.cwd(), seats or {"a": EXTERNAL, "b": EXTERNAL})
    ran = demur("review", name, "--config", config, "--format", "json", *flags)
    assert ran.code == 4, ran.err
    return ran.json


def bulk(*flags):
    return demur("answer", "--requests", INBOX, *flags)


def pages(seat="*"):
    return sorted(INBOX.glob(f"{seat}/*.md"))


def reply(page, step=APPROVE, encode=str.encode):
    path = page.with_name(page.read_text().split()[-1])
    words = reply_to(step, json.loads(page.with_suffix(".json").read_text()))
    path.write_bytes(encode(json.dumps(words, indent=1)))
    return path


def test_cases_are_answered_round_by_round_until_the_folder_is_empty():
    first, second = opened("one.md"), opened("two.md")
    assert bulk().code == 4
    assert len(pages()) == 4
    for page in pages():
        faulty = page.parent.name == "a" and "one.md" in page.read_text()
        reply(page, finds(claim("Drop the old table.", "one.md")) if faulty else APPROVE)
    ran = bulk("--format", "json")
    assert (ran.code, ran.json["recorded"], ran.json["waiting"]) == (4, 4, 1)
    verdicts = {each["case"]: each["verdict"] for each in ran.json["cases"]}
    assert verdicts == {first["case"]: "waiting", second["case"]: "pass"}
    progress = {line.partition("] ")[2] for line in ran.err.splitlines() if "/2, " in line}
    assert progress == {f"{case}: {verdict}" for case, verdict in verdicts.items()}
    (page,) = pages()
    assert page.match("b/*-cross.md")
    reply(page, every("agree", "Then copy its rows."))
    assert bulk().code == 1
    assert list(INBOX.iterdir()) == []
    assert bulk().code == 0


def test_a_page_holds_the_request_and_nothing_that_names_its_case():
    case = opened()
    bulk()
    (page,), request = pages("a"), case["waiting"][0]
    assert json.loads(page.with_suffix(".json").read_text()) == request
    rest = page.read_text()
    for part in (request["system"], request["prompt"], json.dumps(request["schema"], indent=2)):
        assert part in rest
        rest = rest.replace(part, "")
    assert not any(word in f"{page}{rest}" for word in (case["case"], request["turn"], "plan.md"))


def test_taking_replies_calls_no_seat_and_a_later_run_goes_on(panel):
    case = opened(seats={"a": panel.a.settings, "b": EXTERNAL})["case"]
    project = Project(None)
    assert write_requests(project, INBOX, [case, case]) == 1
    panel.a.follow({"cross": every("agree")})
    reply(pages()[0], finds(claim("Drop the old table.", "plan.md")))
    taken = asyncio.run(take_replies(project, INBOX))
    assert (taken.recorded, taken.cases, panel.a.kinds) == (1, [case], ["review"])
    assert list(INBOX.glob("*/*")) == []
    assert bulk().code == 1
    assert panel.a.kinds == ["review", "cross"]


def test_an_unusable_reply_is_kept_and_explained_and_stops_no_other():
    opened()
    bulk()
    bad, good = reply(pages("a")[0], {"verdict": "maybe", "claims": []}), reply(pages("b")[0])
    for _ in range(2):
        ran = bulk()
        assert (ran.code, bad.exists(), good.exists()) == (4, True, False)
        assert f"{bad} cannot be used: it does not fit the schema (verdict" in ran.err
        assert pages()[0].read_text().count("cannot be used: it does not fit the schema (verdict") == 1
    bad.write_bytes(b"\0\1\2\0\0")
    assert "it is binary" in bulk().err
    bad.unlink()
    bulk()
    assert "cannot be used" not in pages()[0].read_text()
    reply(pages()[0])
    assert bulk().code == 0


def test_replies_read_the_same_however_an_editor_saves_them():
    opened("one.md"), opened("two.md")
    bulk()
    forms = [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"Here it is:\n```json\n{text}\n```\n".encode(),
        str.encode,
    ]
    paths = [reply(page, encode=form) for page, form in zip(pages(), forms, strict=True)]
    paths[-1].rename(paths[-1].with_suffix(".JSON.txt"))
    ran = bulk()
    assert (ran.code, list(INBOX.iterdir())) == (0, [])


def test_only_what_demur_wrote_or_recorded_is_removed():
    case = opened()["case"]
    bulk()
    (a,), (b,) = pages("a"), pages("b")
    stale, recorded = reply(a, {"verdict": "request_changes", "claims": []}), reply(b)
    assert demur("answer", case, "--seat", "a", "-", stdin=json.dumps(APPROVE)).code == 4
    assert demur("answer", case, "--seat", "b", recorded).code == 0
    b.write_text(b.read_text() + "My notes.")
    unknown, own = INBOX / "a/typo.reply.json", INBOX / "a/0123456789abcdef-review.json"
    unknown.write_text("{}")
    own.write_text(a.with_suffix(".json").read_text())
    ran = bulk()
    assert set(INBOX.glob("*/*")) == {stale, unknown, own, b}
    assert [path.name in ran.err for path in (stale, unknown, recorded)] == [True, True, False]


def test_another_stores_requests_are_left_alone():
    opened("plan.md", "--store", "other")
    bulk("--store", "other")
    answer = reply(pages()[0])
    assert answer.name in bulk().err
    assert len(pages()) == 2
    assert bulk("--store", "other", "--format", "json").json["recorded"] == 1


def test_a_case_that_is_in_use_keeps_its_reply_and_stops_no_other():
    busy = opened("one.md")["case"]
    opened("two.md")
    bulk()
    for page in pages():
        reply(page)
    with Project(None).store.open(busy):
        ran = bulk()
    assert (ran.code, ran.err.count("is kept")) == (4, 2)
    assert [each.reply for each in transcript(busy).exchanges] == [None, None]
    assert bulk().code == 0
    assert [each.verdict for each in list_cases()] == ["pass", "pass"]


def test_the_folder_stays_out_of_git(repo):
    opened()
    bulk()
    assert "inbox" not in repo.git("status", "--porcelain")


def test_any_seat_name_gets_a_folder_of_its_own_inside_the_folder():
    names = ["a/b", "a:b", "a-b", "..", "../up", "NUL", "é", "x" * 300]
    words = {"case": "c", "turn": "t", "kind": "review", "system": "", "prompt": "", "schema": {}}
    for name in names:
        RequestFiles(INBOX, Pending(seat=name, **words)).write()
    assert len(pages()) == len(names)
    assert not (INBOX / "NUL").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["latest", "--requests", "inbox"], "Leave out CASE"),
        (["latest", "reply.json"], "--seat"),
        ([], "--requests DIR"),
        (["--requests", "file"], "Name a folder"),
    ],
)
def test_bad_usage_says_the_fix(arguments, said):
    Path("file").write_text("mine")
    ran = demur("answer", *arguments)
    assert ran.code == 2
    assert said in ran.err


def test_a_batchs_cases_still_share_one_budget_when_they_go_on_in_bulk():
    names = ["one.md", "two.md", "three.md"]
    for name in names:
        Path(name).write_text(f"# {name}\n\nDrop the old table.\n")
    script = scripted({"b": {"cross": every("unsure")}})

    def paid(call):
        return Reply(script(call), output_tokens=2000 if call.kind == "cross" else 1)

    with ModelServer(paid) as server:
        b = served(server, "b", price={"input": 0, "output": 300}, max_output_tokens=2000)
        config = write_config(Path.cwd(), {"a": EXTERNAL, "b": b})
        assert demur("batch", *names, "--config", config, "--max-cost", 1, "--requests", INBOX).code == 4
        for page in pages():
            reply(page, finds(claim("Drop the old table.", next(x for x in names if x in page.read_text()))))
        bulk()
    # Each costs $0.60.
    assert [each.kind for each in server.requests].count("cross") == 1


def test_another_machines_case_goes_on_in_bulk_only_when_it_is_given_a_reply(monkeypatch, tmp_path):
    for name in ("one.md", "two.md"):
        opened(name)
    bulk()
    for page in pages():
        if "one.md" in page.read_text():
            reply(page)
    asyncio.run(take_replies(Project(None), INBOX))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-machine"))
    for page in pages():
        reply(page)
    assert [each["title"] for each in bulk("--format", "json").json["cases"]] == ["two.md"]
