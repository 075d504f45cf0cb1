import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.branch import start

import demur
from demur.features.triage.comment_files import read_comments


def read(data):
    Path("comments").write_text(data if isinstance(data, str) else json.dumps(data))
    return read_comments(Path("comments"))


def at(line, **address):
    return [{"physicalLocation": {"artifactLocation": address, "region": {"startLine": line}}}]


def test_sarif_gives_messages_and_files_in_several_ways():
    rule = {"id": "R1", "messageStrings": {"unused": {"text": "{0} is unused."}}}
    said = {"message": {"text": "Bad."}}
    run = {
        "tool": {"driver": {"name": "scanner", "rules": [rule]}},
        "artifacts": [{"location": {"uri": "my%20app.py", "uriBaseId": "SRC"}}],
        "originalUriBaseIds": {"SRC": {"uri": "file:///ci/src/"}},
        "results": [
            {"ruleIndex": 0, "message": {"id": "unused", "arguments": ["x"]}, "locations": at(3, index=0)},
            said,
            said | {"kind": "pass"},
            said | {"suppressions": [{"kind": "inSource"}]},
            said
            | {"suppressions": [{"kind": "external", "status": "rejected"}], "locations": at(1, uri="a.py")},
        ],
    }
    comments = [(comment.file, comment.line, comment.text) for comment in read({"runs": [run]})]
    assert comments == [("/ci/src/my app.py", 3, "R1: x is unused."), ("", None, "Bad."), ("a.py", 1, "Bad.")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("7", "at the top"),
        ({"comments": []}, "at runs"),
        ([{"path": "a.py", "line": 1, "text": "Bad."}], "at item 1, file"),
        ([{"file": "a.py", "line": "top", "text": "Bad."}], "at item 1, line"),
        ([{"file": "a.py", "line": 1, "text": " "}], "at item 1, text"),
        ({"runs": [{"results": None}]}, "results"),
        ({"runs": [{"results": [], "invocations": [{"executionSuccessful": False}]}]}, "its tool failed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_the_place_of_the_fault(data, message):
    with pytest.raises(demur.DemurError, match=message):
        read(data)


@pytest.mark.parametrize("checkout", [None, "/ci/work/shop", "/C:/work/shop"])
def test_sarif_that_ruff_wrote_here_or_in_another_checkout(repo, panel, tmp_path, checkout):
    start(repo).commit({"src/my app.py": "import os\n"})
    command = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "-n",
        "--select=F401",
        "--output-format=sarif",
    ]
    sarif = subprocess.run(command, cwd=repo.root, capture_output=True, text=True, check=False).stdout
    (tmp_path / "ruff.sarif").write_text(sarif.replace(str(repo.root), checkout or str(repo.root)))
    (claim,) = demur.triage(tmp_path / "ruff.sarif").claims
    assert (claim.file, claim.place.excerpt, claim.comments[0].author) == (
        "src/my app.py",
        "import os",
        "ruff",
    )
