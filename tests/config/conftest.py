from pathlib import Path

import pytest

from demur.config.load import load_config
from demur.system.files import user_config_dir


@pytest.fixture
def configured():
    """Write the project's file and the user's, and load them."""

    def load(project="", user=""):
        user_config_dir().mkdir(parents=True, exist_ok=True)
        (user_config_dir() / "demur.toml").write_text(user)
        Path("demur.toml").write_bytes(project if isinstance(project, bytes) else project.encode())
        return load_config(Path.cwd())

    return load
