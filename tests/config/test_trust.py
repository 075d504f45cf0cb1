from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from demur.config.load import load_config
from demur.config.trust import revoke, trust
from demur.errors import DemurError
from demur.system.files import user_state_dir
from demur.system.signing import is_ours, sign

PROJECT = """panel = ["a", "b"]
[seats.a]
model = "openai-compatible:m"
base_url = "http://127.0.0.1:9/v1"
api_key_env = "THEIRS"
[seats.b]
command = ["./reviewer"]
[checks]
tests = ["pytest", "-q"]
"""
USER = 'panel = ["a"]\n[seats.a]\nmodel = "openai:mine"\n'


def test_a_run_that_needs_an_untrusted_file_stops(configured):
    config = configured(PROJECT, USER)
    for choose, names in [
        (configured(PROJECT).choose_seats, []),
        (config.choose_seats, ["b"]),
        (config.choose_checks, ["tests"]),
    ]:
        with pytest.raises(DemurError, match="demur trust"):
            choose(names)


def test_a_run_that_does_not_need_it_gets_a_warning(configured):
    config = configured(PROJECT, USER)
    assert config.choose_seats(["a"])["a"].model == "openai:mine"
    assert "THEIRS" not in config.key_names
    assert "panel, seats.a, seats.b, checks.tests" in config.warnings[0]


@pytest.mark.parametrize("name", ["a", "A", "openai:mine"])
def test_an_untrusted_external_seat_shadows_nothing(configured, name):
    config = configured(f'[seats."{name}"]\nmodel = "external"', USER)
    assert [seat.model for seat in config.choose_seats([name]).values()] == ["openai:mine"]


def test_an_external_panel_needs_no_trust_unless_it_would_replace_the_users(configured):
    project = 'panel = ["me", "external"]\n[seats.me]\nmodel = "external"'
    config = configured(project)
    assert (list(config.choose_seats([])), config.warnings) == (["me", "external"], ())
    assert list(configured(project, USER).choose_seats([])) == ["a"]


def test_trust_says_what_it_allows_and_ends_with_an_edit_or_a_revocation(configured):
    configured(PROJECT, USER)
    said = "\n".join(trust(Path.cwd()).lines)
    assert all(word in said for word in ("127.0.0.1:9", "THEIRS", "reviewer", "pytest -q"))
    assert [path.name for path in Path.cwd().iterdir()] == ["demur.toml"]
    assert load_config(Path.cwd()).choose_seats([])["a"].api_key_env == "THEIRS"
    assert configured(PROJECT + "\n").warnings
    assert not configured(PROJECT).warnings
    assert [revoke(Path.cwd()), revoke(Path.cwd())] == [True, False]
    assert configured(PROJECT).warnings


def test_a_link_to_a_trusted_file_is_not_trusted(configured, tmp_path):
    configured(PROJECT)
    (tmp_path / "demur.toml").symlink_to(trust(Path.cwd()).path)
    assert not load_config(tmp_path).seats


def test_a_broken_file_cannot_be_trusted():
    Path("demur.toml").write_text("pannel = []")
    with pytest.raises(DemurError, match="pannel"):
        trust(Path.cwd())
    assert not user_state_dir().exists()


def test_racing_signers_share_one_private_key():
    with ThreadPoolExecutor(8) as pool:
        (signature,) = set(pool.map(sign, [b"seats"] * 16))
    assert is_ours(b"seats", signature)
    assert not is_ours(b"other", signature)
    assert not is_ours(b"seats", "é")
    assert [path.stat().st_mode & 0o777 for path in user_state_dir().iterdir()] == [0o600]


def test_without_a_usable_home_nothing_is_ours(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("HOME", str(Path("file").absolute()))
    assert sign(b"seats") == ""
    assert not is_ours(b"seats", "")
