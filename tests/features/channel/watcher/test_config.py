import json

import pytest

from demur.errors import DemurError
from demur.features.channel.watcher.config import load_config


@pytest.fixture
def load(tmp_path):
    def load(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        (tmp_path / "w.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        return load_config(tmp_path / "w.json", ("a", "b"))

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_debates_config_is_read_however_it_was_saved(load, home, encoding):
    config = load({"state_path": "~/s.json", "commands": {"a": ["x", "{prompt}"], "b": []}}, encoding)
    assert (config.state_path, config.commands) == (home / "s.json", {"a": ("x", "{prompt}")})
    assert (config.retry_seconds, config.timeout_seconds, config.fallback_seconds) == (1800, 1800, 600)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"comands": {}}, "'comands'. Did you mean 'commands'"),
        ({"live": ["c"]}, "live names 'c'.*Use a or b"),
        ({"commands": {"a": "claude -p"}}, "commands.a must be a list"),
        ({"retry_seconds": -1}, "retry_seconds must be a number"),
        ({"seats": {"a": "codex"}, "commands": {"a": ["x"]}}, "both a seat and a command"),
        ({"commands": {"a": ["env", "/bin/bash", "-lc", "claude -p '{prompt}'"]}}, "DEMUR_PROMPT"),
        ({"commands": {"a": ["ssh", "box", "claude", "{prompt}"]}}, "DEMUR_PROMPT"),
        ('{"live": [], "live": []}', "given twice"),
        ('{"live": [],}', "line 1, column"),
        ("[]", "one object"),
    ],
)
def test_a_mistake_is_named(load, content, message):
    with pytest.raises(DemurError, match=message):
        load(content)


def test_a_prompt_may_be_a_scripts_argument(load):
    assert load({"commands": {"a": ["sh", "-c", 'claude -p "$1"', "sh", "{prompt}"]}}).can_start("a")


def test_a_key_that_is_no_misspelling_only_warns(load):
    (warning,) = load({"_note": "", "project_owner": "me"}).warnings
    assert "project_owner" in warning
