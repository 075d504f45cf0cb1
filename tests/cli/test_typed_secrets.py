"""A seat's key that the user types is stored nowhere, whatever its variable is called."""

import json
from pathlib import Path

import pytest
from support.branch import CONFIRMS, RAISES, start
from support.command_line import demur

pytestmark = pytest.mark.integration
KEY = "plum-orchard-by-the-river"
TEXT = f"Try it with {KEY} please"


@pytest.fixture(autouse=True)
def project(repo, panel, monkeypatch):
    start(repo)
    panel.a.follow(RAISES)
    panel.b.follow(CONFIRMS)
    monkeypatch.setenv("GATEWAY", KEY)
    with Path(panel.config).open("a") as file:
        file.write('\n[seats.spare]\nmodel = "openai:any"\napi_key_env = "GATEWAY"\n')


def holders(panel):
    stored = [path for path in Path(".demur").rglob("*") if path.is_file()]
    sent = [request["system"] + request["prompt"] for request in panel.a.requests + panel.b.requests]
    return [path for path in stored if KEY.encode() in path.read_bytes()] + [
        text for text in sent if KEY in text
    ]


@pytest.mark.parametrize("mark", [("C1", "dismissed", "--reason", TEXT), ("--missed", "pay.py:1", TEXT)])
@pytest.mark.parametrize("config", ["still there", "gone"])
def test_in_the_reason_for_a_mark(panel, mark, config):
    demur("review", "--seat", "a", "--seat", "b")
    if config == "gone":
        text = Path(panel.config).read_text()
        Path(panel.config).write_text(text.replace("[seats.a]", '[seats.a]\napi_key_env = "GATEWAY"'))
        assert demur("review", "--fresh").code == 1
        Path(panel.config).write_text("not TOML")
    assert demur("mark", "latest", *mark).code == 0
    assert holders(panel) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ("review", "--task", TEXT),
        ("review", "--focus", TEXT),
        ("review", "--language", TEXT),
        ("review", "--rubric", "../rubric.md"),
        ("fix", "--task", TEXT),
        ("triage", "../comments.json", "--task", TEXT),
        ("debate", TEXT),
        ("counter-read", "--account", "../rubric.md", "--seat", "a"),
    ],
    ids=lambda arguments: " ".join(arguments[:2]),
)
def test_in_an_option(panel, arguments):
    Path("../rubric.md").write_text(f"# Mine\n\n{TEXT}\n")
    Path("../comments.json").write_text(json.dumps([{"file": "pay.py", "line": 1, "text": TEXT}]))
    ran = demur(*arguments)
    assert ran.code != 2, ran.err
    assert (holders(panel), KEY in ran.out) == ([], False)
