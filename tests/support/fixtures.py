"""Fixtures that the tests of several features use."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from demur.subjects.repo.freeze import Selection, freeze
from support.changes import AFTER, BEFORE
from support.seats import CommandSeat, write_config


@pytest.fixture
def change(repo):
    """A repository with one uncommitted change, to pay.py."""
    repo.commit({"pay.py": BEFORE})
    repo.write({"pay.py": AFTER})
    return repo


@pytest.fixture
def user_config(home, monkeypatch):
    """Writes the user's own config, which needs no trust."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    return lambda seats, checks=None: write_config(home / ".config" / "demur", seats, checks)


@pytest.fixture
def panel(tmp_path, user_config):
    """Two command seats in the user's config. They approve until they are given a script to follow."""
    a, b = CommandSeat(tmp_path, "a"), CommandSeat(tmp_path, "b")

    def configure(checks=None, **others):
        return user_config({"a": a.settings, "b": b.settings} | others, checks)

    return SimpleNamespace(a=a, b=b, configure=configure, config=configure())


DIFF = """\
diff --git a/pay.py b/pay.py
--- a/pay.py
+++ b/pay.py
@@ -1,3 +1,3 @@
 def mean(amounts):
-    count = max(len(amounts), 1)
+    count = len(amounts)
     return sum(amounts) / count
"""


@pytest.fixture
def project():
    """Writes a change and a config, and gives the arguments that review the one with the other."""

    def write(**seats):
        lines = [f"panel = {json.dumps(list(seats))}"]
        for name, table in seats.items():
            lines += [f"[seats.{name}]", *(f"{key} = {toml(value)}" for key, value in table.items())]
        Path("seats.toml").write_text("\n".join(lines))
        return {"text": DIFF, "config": "seats.toml"}

    return write


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {each}" for key, each in value.items()) + "}"
    return json.dumps(value)


@pytest.fixture
def snapshot_dir(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store" / "git"


@pytest.fixture
def frozen(snapshot_dir):
    """Freeze a selection, from the working folder unless `cwd` is given."""
    return lambda cwd=None, **choice: freeze(
        Selection(**choice), cwd=cwd or Path.cwd(), snapshot_dir=snapshot_dir
    )
