"""What the command line sets for itself stays out of its seats' and checks' environments."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

NAME = "PYDANTIC_DISABLE_PLUGINS"


@pytest.mark.parametrize("users_value", [None, "__all__"])
def test_seats_and_checks_get_pydantics_switch_only_from_the_user(repo, tmp_path, users_value):
    repo.commit({"pay.py": "x = 1\n"})
    Path("pay.py").write_text("x = 2\n")
    config, seen = tmp_path / "config.toml", tmp_path / "seen"
    echo = f"echo ${{{NAME}-unset}}"
    config.write_text(
        f'[seats.a]\ncommand = ["sh", "-c", "{echo} > {seen}"]\n[checks]\nc = ["sh", "-c", "{echo}"]\n'
    )
    environment = {name: value for name, value in os.environ.items() if name != NAME}
    if users_value:
        environment[NAME] = users_value
    command = [sys.executable, "-m", "demur", "review", "--config", str(config)]
    command += ["--uncommitted", "--seat=a", "--rounds=0", "--check=c", "--format=json"]
    ran = subprocess.run(command, env=environment, capture_output=True, check=False)
    (check,) = json.loads(ran.stdout)["checks"]
    assert [seen.read_text().strip(), check["output"].strip()] == [users_value or "unset"] * 2, check
