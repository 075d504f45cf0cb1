"""A trim from the files on disk to a patch that git takes."""

import json

import pytest
from support.model_server import ModelServer
from support.seats import allowed, served, write_config

import demur

OUTSIDE = {"seats": ["external", "external"]}
TEXT = "# Shop\n\n- Write good code.\n- The server is in `src/gone.py`.\n"
CUT = {"action": "remove", "old": "- Write good code."}
ADD = {"action": "add", "new": "- Use pnpm.", "messages": [1], "reason": "It tried npm."}


def accepting(schema):
    return {"rulings": [{"proposal": each, "ruling": "accept"} for each in allowed(schema, "proposal")]}


def answered(outcome, reply):
    return demur.answer(outcome.case, outcome.waiting[0].seat, reply)


def agreed(proposals, **options):
    outcome = answered(demur.trim(**OUTSIDE, **options), {"proposals": proposals})
    return answered(outcome, accepting(outcome.waiting[0].reply_schema))


def apply_and_count(repo, outcome):
    path = repo.root.parent / "trim.patch"
    path.write_bytes(outcome.patch.encode())
    rows = [line.split("\t") for line in repo.git("apply", "--numstat", str(path)).splitlines()]
    repo.git("apply", str(path))
    added, removed = (sum(int(row[side]) for row in rows) for side in (0, 1))
    assert dict(outcome.lines) == {"added": added, "removed": removed, "net": added - removed}
    for each in outcome.files:
        text = (repo.root / each.path).read_text(encoding="utf-8-sig")
        assert (len(text.splitlines()), len(text)) == (each.after.lines, each.after.characters)


def test_running_an_interrupted_trim_again_repeats_no_recorded_call(repo):
    def reply(call):
        kinds.append(call.kind)
        return {"proposals": [CUT]} if call.kind == "proposals" else accepting(call.schema)

    def interrupt(event):
        if event.state == "finished":
            raise InterruptedError

    kinds = []
    repo.commit({"CLAUDE.md": TEXT})
    with ModelServer(reply) as server:
        config = write_config(repo.root.parent, {name: served(server, name) for name in "ab"})
        with pytest.raises(InterruptedError):
            demur.trim(config=config, conversation=False, progress=interrupt)
        outcome = demur.trim(config=config, conversation=False)
    assert (outcome.complete, kinds, len(demur.list_cases())) == (True, ["proposals", "critique"], 1)


@pytest.mark.parametrize("number", range(8))
def test_the_patch_of_a_real_file_applies_with_the_counts_reported(number, corpus, repo):
    entry = json.loads((corpus / "instructions/index.jsonl").read_text().splitlines()[number])
    text = (corpus / "instructions" / entry["file"]).read_text()
    repo.commit({entry["original_name"]: text})
    once = [line for line in text.splitlines() if len(line) > 12 and text.count(line) == 1]
    proposals = [
        {"action": "remove", "old": once[0]},
        {"action": "rewrite", "old": once[1], "new": once[1][:-4]},
        {"action": "command", "old": once[-1], "new": f"# Chore\n\n{once[-1]}", "name": "chore"},
        ADD | {"after": once[len(once) // 2]},
        ADD | {"new": "## Tools\n\nUse pnpm."},
    ]
    samples = sorted(corpus.glob("agent-output/*/transcript-*"))
    outcome = agreed(proposals, transcript=samples[number % 4])
    assert [each.status for each in outcome.proposals] == ["accepted"] * 5
    assert outcome.conversation.agent == samples[number % 4].parent.name
    assert repo.git("status", "--porcelain") == ""
    apply_and_count(repo, outcome)
    created = "".join(edit.creates.text for each in outcome.proposals for edit in each.edits if edit.creates)
    assert outcome.characters.net == outcome.after.characters - len(text) + len(created)


@pytest.mark.parametrize("saved", [TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, TEXT.rstrip()])
def test_a_file_is_patched_however_it_was_saved(saved, repo):
    repo.commit({"CLAUDE.md": saved, "chat.txt": "User: we use pnpm, not npm.\n"})
    apply_and_count(repo, agreed([CUT, ADD], transcript="chat.txt"))
    assert "good code" not in (repo.root / "CLAUDE.md").read_text()


def test_both_seats_get_the_audit_and_the_outline_also_from_a_subfolder(repo):
    repo.commit({"CLAUDE.md": TEXT, "src/server.py": "", "src/cart.py": ""})
    first = demur.trim(**OUTSIDE, cwd="src")
    second = answered(first, {"proposals": [CUT]})
    for outcome in (first, second):
        assert "CLAUDE.md:4: " in outcome.waiting[0].prompt
        assert "src/cart.py" in outcome.waiting[0].prompt
        assert outcome.patch == ""
    assert any("No conversation was found" in each for each in first.warnings)


def test_served_seats_repair_a_bare_rejection_and_an_equal_trim_costs_nothing(repo, tmp_path):
    repo.commit({"AGENTS.md": TEXT})
    rulings = [{"ruling": "reject", "reason": "It is needed."}, {"ruling": "reject", "reason": ""}]
    heard = []

    def reply(call):
        heard.append((call.model, call.kind))
        if call.kind == "critique":
            return {"rulings": [{"proposal": "P1", **rulings.pop()}]}
        return {"proposals": [CUT], "responses": [{"proposal": "P1", "stance": "maintain"}]}

    with ModelServer(reply) as server:
        config = write_config(tmp_path, {name: served(server, name) for name in "abc"})
        outcome = demur.trim(config=config, conversation=False)
        assert demur.trim(config=config, conversation=False).reused
    assert heard == [("a", "proposals"), ("b", "critique"), ("b", "critique"), ("a", "revision")]
    assert (outcome.verdict, outcome.exit_code) == ("done", 0)
    assert demur.show(outcome.case) == outcome


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"seats": ["external"]}, "two seats"),
        ({"seats": ["external"] * 3}, "two seats"),
        ({"messages": 0}, "--messages"),
        ({"max_lines": 0}, "--max-lines"),
        ({"transcript": "gone.txt"}, "gone.txt"),
        ({"transcript": "CLAUDE.md", "conversation": False}, "Drop one"),
        ({"file": "GONE.md"}, "GONE.md"),
    ],
)
def test_bad_input_opens_no_case(options, words, repo):
    repo.write({"CLAUDE.md": TEXT})
    with pytest.raises(demur.DemurError, match=words):
        demur.trim(**OUTSIDE | options)
    assert not demur.list_cases()
