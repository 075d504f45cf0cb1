import pytest
from support.trials import TRIALS


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Sets up a kind of trial, in whose project the test then works."""

    def entered(kind):
        trial = kind(tmp_path)
        monkeypatch.chdir(trial.repo.root)
        return trial

    return entered


@pytest.fixture(params=TRIALS, ids=lambda kind: kind.__name__)
def trial(request, enter):
    return enter(request.param)
