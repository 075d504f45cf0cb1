"""What the command line sets for itself stays out of its seats' and checks' environments."""

import os
import subprocess
import sys

import pytest

NAME = "PYDANTIC_DISABLE_PLUGINS"


@pytest.mark.parametrize("users_value", [None, "__all__"])
def test_seats_and_checks_get_pydantics_switch_only_from_the_user(repo, tmp_path, users_value):
    repo.commit({"notes.md": "# Notes\n"})
    config = tmp_path / "config.toml"
    note = f"echo ${{{NAME}-unset}} > {tmp_path}"
    config.write_text(
        f'[seats.a]\ncommand = ["sh", "-c", "{note}/seat"]\n[checks]\nc = ["sh", "-c", "{note}/check"]\n'
    )
    environment = {name: value for name, value in os.environ.items() if name != NAME}
    if users_value:
        environment[NAME] = users_value
    arguments = [
        "review",
        "notes.md",
        "--seat",
        "a",
        "--rounds",
        "0",
        "--check",
        "c",
        "--config",
        str(config),
    ]
    ran = subprocess.run(
        [sys.executable, "-m", "demur", *arguments], env=environment, capture_output=True, check=False
    )
    assert ran.returncode == 3, ran.stderr
    seen = [(tmp_path / name).read_text().strip() for name in ("seat", "check")]
    assert seen == [users_value or "unset"] * 2
