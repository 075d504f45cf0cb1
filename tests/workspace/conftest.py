from pathlib import Path

import pytest

from demur.workspace.subjects.freeze import Selection, freeze


@pytest.fixture
def vault(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store" / "git"


@pytest.fixture
def frozen(vault):
    """Freeze a selection, from the working folder unless `cwd` is given."""
    return lambda cwd=None, **choice: freeze(Selection(**choice), cwd=cwd or Path.cwd(), vault=vault)
