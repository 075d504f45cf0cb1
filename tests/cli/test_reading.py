"""What the seats are shown of a change, and where their quotes are placed."""

import json
import re

import pytest
from support.changes import AFTER, BUG, DELETED
from support.command_line import demur
from support.model_server import ModelServer
from support.repos import Repo
from support.seats import claim, finds, if_shown, scripted, served

pytestmark = pytest.mark.integration


def review(*arguments, **options):
    return demur("review", "--format", "json", *arguments, **options).json


def test_a_rebased_branch_shows_only_its_own_changes_wherever_main_is(repo, panel, tmp_path):
    origin = Repo(tmp_path / "origin")
    origin.commit({"old.py": "old = 1\n"})
    repo.git("remote", "add", "origin", str(origin.root))
    repo.git("pull", "-q", "origin", "main")
    merge_base = origin.commit({"theirs.py": "theirs = 1\n"})
    repo.git("fetch", "-q")
    repo.git("switch", "-qc", "feature", "--no-track", "origin/main")
    repo.commit({"pay.py": AFTER})
    assert review()["coverage"]["read"] == ["pay.py"]

    origin.commit({"later.py": "later = 1\n"})
    repo.git("fetch", "-q")
    assert review()["coverage"]["read"] == ["pay.py"]
    assert f"origin/main (merge base {merge_base[:7]})" in " ".join(demur("show").out.split())

    repo.git("switch", "-q", "--orphan", "stray")
    repo.commit({"stray.py": "stray = 1\n"})
    refused = demur("review", "--base", "origin/main")
    assert refused.code == 2
    assert "origin/main" in refused.err


def test_a_new_file_reaches_every_seat_and_an_ignored_one_none(change, panel):
    change.write({".gitignore": ".env\n", ".env": "colour=vermilion\n", "new.py": "never_added = True\n"})
    status, index = change.git("status", "--porcelain"), (change.root / ".git/index").read_bytes()
    assert demur("review").code == 0
    for seat in (panel.a, panel.b):
        (request,) = seat.requests
        assert "never_added" in request["prompt"]
        assert "vermilion" not in json.dumps(request)
        assert not request["cwd"].startswith(str(change.root))
    assert (change.root / ".git/index").read_bytes() == index
    assert change.git("status", "--porcelain") == status


def test_a_huge_change_is_split_and_every_file_is_accounted_for(repo, panel):
    repo.commit()
    files = {
        f"part{number:02}.py": "".join(
            f"value_{number}_{line} = compute({line}, {'depth, ' * 8})\n" for line in range(290)
        )
        for number in range(58)
    } | {"one_line.py": "table = [" + "12345, " * 215_000 + "]\n", "zz_last.py": AFTER}
    assert sum(map(len, files.values())) > 2_900_000
    repo.write(files)
    panel.a.follow({"review": if_shown(BUG, finds(claim(BUG, "zz_last.py")))})
    outcome = review()
    coverage = outcome["coverage"]
    assert coverage["parts"] > 1
    assert {*coverage["read"], *(each["file"] for each in coverage["skipped"])} == set(files)
    assert all(each["reason"] for each in coverage["skipped"])
    assert [(each["file"], each["line"]) for each in outcome["claims"]] == [("zz_last.py", 3)]
    assert outcome["verdict"] == "fail"


def test_odd_names_and_encodings_keep_their_names_and_lines(repo, panel):
    repo.commit()
    names = ["Ávila/pay.py", 'say"hi.py', "dir b/x.py", "tab\there.py"]
    repo.write({name: f"\nfault_{number} = divide(1, 0)\n" for number, name in enumerate(names)})
    repo.write({"latin.py": "# café\n# déjà vu\nprix = 'coût élevé'\n".encode("latin-1")})
    repo.write({"logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"})
    claims = [claim(f"fault_{number} = divide(1, 0)", name) for number, name in enumerate(names)]
    panel.a.follow({"review": finds(*claims, claim("prix = 'coût élevé'", "latin.py"))})
    outcome = review("--rounds", "0")
    assert {each["file"]: each["line"] for each in outcome["claims"]} == {
        **dict.fromkeys(names, 2),
        "latin.py": 3,
    }
    (skipped,) = outcome["coverage"]["skipped"]
    assert skipped["file"] == "logo.png"
    assert "binary" in skipped["reason"]
    assert outcome["complete"]


def test_a_position_comes_from_the_quote(change, panel):
    twice = "ledger.flush(force=True)"
    change.write({"twice.py": f"{twice}\n" + "pass\n" * 20 + f"{twice}\n"})
    claims = [
        claim(BUG, "pay.py", line=14342, title="far hint"),
        claim(twice, "twice.py", line=19, title="repeated"),
        claim(DELETED, "pay.py", title="deleted"),
    ]
    panel.a.follow({"review": finds(*claims)})
    places = {
        each["title"]: (each["line"], each["place"]["side"]) for each in review("--rounds", "0")["claims"]
    }
    assert places == {"far hint": (3, "new"), "repeated": (22, "new"), "deleted": (3, "old")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_like_clean_ones(panel, tmp_path, encoding):
    plan = "# Plan\n\nWe drop the café table on Friday.\n".replace("\n", "\r\n").encode(encoding)
    (tmp_path / "plan.md").write_bytes(plan)
    panel.config.write_bytes(panel.config.read_text().replace("\n", "\r\n").encode(encoding))
    panel.a.follow({"review": finds(claim("We drop the café table on Friday.", "plan.md"))})
    for outcome in (review(tmp_path / "plan.md", "--rounds", "0"), review("-", "--rounds", "0", stdin=plan)):
        assert [each["line"] for each in outcome["claims"]] == [3]
    assert not any("\r" in request["prompt"] for request in panel.a.requests)


def test_each_way_to_choose_a_subject_reads_its_own_files(change, panel):
    change.git("switch", "-qc", "feature")
    change.commit({"first.py": "first = 1\n"})
    change.commit({"second.py": "second = 2\n"})
    change.write({"staged.py": "staged = 3\n", "loose.py": "loose = 4\n"})
    change.git("add", "staged.py")
    for choice, files in {
        "--staged": {"staged.py"},
        "--uncommitted": {"staged.py", "loose.py"},
        "--commit HEAD": {"second.py"},
        "--base HEAD~1": {"second.py", "staged.py", "loose.py"},
        "first.py loose.py": {"first.py", "loose.py"},
    }.items():
        (part,) = review("--dry-run", *choice.split())["parts"]
        assert set(part["files"]) == files
    assert panel.a.requests == []


@pytest.mark.integration
def test_every_pull_request_of_the_corpus_is_reviewed_over_http(corpus, user_config):
    diffs = sorted((corpus / "prs").glob("*.diff"))
    assert len(diffs) == 21
    scripts = {}
    with ModelServer(scripted(scripts)) as server:
        user_config({"a": served(server, "one"), "b": served(server, "two")})
        for diff in diffs:
            file, line, quote = longest_added_line(diff.read_text(encoding="utf-8"))
            scripts["one"] = {"review": if_shown(quote, finds(claim(quote, file, line=line)))}
            outcome = review(diff)
            assert (outcome["verdict"], outcome["complete"]) == ("fail", True), diff.name
            assert [(each["file"], each["line"]) for each in outcome["claims"]] == [(file, line)], diff.name
            assert outcome["usage"]["calls"] == 2 * outcome["coverage"]["parts"] + 1
            assert demur("verify").code == 0


def longest_added_line(diff):
    """Counted here, apart from the parser under test."""
    added, file, number = [], "", 0
    for line in diff.split("\n"):
        if line.startswith("+++ "):
            file = line.removeprefix("+++ b/")
        elif hunk := re.match(r"@@ \S+ \+(\d+)", line):
            number = int(hunk[1])
        elif line[:1] in ("+", " "):
            if line[0] == "+" and len(line) < 150 and not re.search(r"\.sum$|generated|\.pb\.|vendor/", file):
                added.append((file, number, line[1:].strip()))
            number += 1
    return max(added, key=lambda each: len(each[2]))
