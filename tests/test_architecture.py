"""The rules of docs/architecture.md that no linter checks, and its example."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[1]
SOURCE = TOP / "src" / "demur"


def test_no_conditional_expression_holds_another():
    nested = [
        f"{path.relative_to(SOURCE)}:{node.lineno}"
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.IfExp) and sum(isinstance(inner, ast.IfExp) for inner in ast.walk(node)) > 1
    ]
    assert nested == []


@pytest.mark.integration
def test_the_example_feature_needs_one_folder_and_one_line(tmp_path):
    copy = shutil.copytree(SOURCE, tmp_path / "source" / "demur")
    folder = copy / "features" / "poll"
    folder.mkdir()
    page = (TOP / "docs" / "architecture.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (folder / name).write_text(code)
    registry = copy / "registry.py"
    registry.write_text(registry.read_text().replace("PACKAGES = (", 'PACKAGES = ("demur.features.poll",'))

    def demur(*arguments, code=0, reply=""):
        done = subprocess.run(
            [sys.executable, "-m", "demur", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(copy.parent)},
            input=reply,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stderr
        return done.stdout

    assert "poll" in demur("--help")
    demur("poll", "Is it done?", "--seat", "external", code=4)
    assert "1 said yes" in demur("answer", "latest", "--seat", "external", "-", reply='{"yes": true}')
    assert "1 said yes" in demur("poll", "Is it done?", "--seat", "external")
    assert "Is it done?" in demur("list")
    for form in ("markdown", "html"):
        assert "1 said yes" in demur("show", "--format", form)
    demur("show", "--format", "sarif")
    demur("verify")
