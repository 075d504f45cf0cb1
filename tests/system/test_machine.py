from pathlib import Path

import pytest

from demur.errors import DemurError
from demur.system.environment import scrubbed, secret_values
from demur.system.files import read_text, user_config_dir, write_atomically

VALUE = "q7Zr" + "81xKw0pLm"


def test_a_child_gets_no_secret_but_the_ones_it_is_given(monkeypatch):
    for name in ("A_API_KEY", "GH_TOKEN", "PGPASSWORD", "ODD", "GIT_DIR", "MINE_KEY", "TOKENIZERS_MODE"):
        monkeypatch.setenv(name, VALUE)
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{VALUE}@db/app")
    env = scrubbed(keep=["MINE_KEY"], drop=["ODD", "MINE_KEY"])
    assert {name for name, value in env.items() if VALUE in value} == {"MINE_KEY", "TOKENIZERS_MODE"}
    assert env["DEMUR_SEAT"] == "1"
    assert "PATH" in env


def test_words_paths_and_numbers_are_not_secrets(monkeypatch):
    ordinary = {"A_KEY": "development", "B_KEY": "/etc/ssl/a.pem", "MAX_TOKENS": "100000000"}
    for name, value in {**ordinary, "ODD": VALUE, "URL": f"https://me:x{VALUE}@host"}.items():
        monkeypatch.setenv(name, value)
    assert secret_values(["ODD"]) == ["x" + VALUE, VALUE]


@pytest.mark.parametrize(("name", "cause"), [("no", "does not exist"), (".", "folder"), ("image", "binary")])
def test_a_file_that_is_not_text_is_refused_with_the_cause(name, cause):
    Path("image").write_bytes(b"\x89PNG\0\0\0\x01\x02\x03" * 9)
    with pytest.raises(DemurError, match=cause):
        read_text(Path(name), "notes")


@pytest.mark.parametrize("size", [65_535, 65_536, 200_000])
def test_a_file_is_read_whole_whatever_its_size(size):
    Path("long.txt").write_text("x" * size)
    assert len(read_text(Path("long.txt"), "file")) == size


def test_a_write_goes_through_a_link_and_keeps_the_mode():
    Path("real").write_text("old")
    Path("real").chmod(0o600)
    Path("link").symlink_to("real")
    write_atomically(Path("link"), "new\r\n".encode("utf-16"))
    assert read_text(Path("real"), "notes") == "new\n"
    assert Path("real").stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in Path().iterdir()) == ["link", "real"]


def test_the_config_folder_follows_xdg(monkeypatch, home):
    assert user_config_dir().is_relative_to(home)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "elsewhere"))
    assert user_config_dir() == home / "elsewhere" / "demur"
