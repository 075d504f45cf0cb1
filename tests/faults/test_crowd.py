"""Many processes, one store that is still empty."""

import os
from collections import Counter

import pytest
from support.mishaps import apart
from support.trials import TRIALS

from demur.cases.reuse import is_signed_locally
from demur.system.files import user_state_dir


@pytest.mark.integration
def test_twenty_cases_at_once_in_a_new_store_all_end_as_they_would_alone(tmp_path, monkeypatch):
    alone = {}
    for kind in TRIALS:
        trial = kind(tmp_path / kind.__name__)
        monkeypatch.chdir(trial.repo.root)
        alone[kind] = trial.start().code, [(each["protocol"], each["verdict"]) for each in trial.outcomes()]
    # They race to make the key too.
    (user_state_dir() / "machine.key").unlink()
    kinds = [*TRIALS, *TRIALS[:-1] * 3][:20]
    root = tmp_path / ".demur"
    trials = [kind(tmp_path / str(number), root) for number, kind in enumerate(kinds)]
    for trial in trials:
        if trial.protocol == "post":
            # A post takes no --store.
            (trial.repo.root / ".demur").symlink_to(root)
    root.mkdir()
    gate, opener = os.pipe()

    def run(trial):
        os.chdir(trial.repo.root)
        trial.arguments = (*trial.arguments, "--fresh")
        os.read(gate, 1)
        return trial.start()

    results = [apart(lambda trial=trial: run(trial)) for trial in trials]
    os.write(opener, b"." * len(trials))
    ran = [result() for result in results]
    os.close(gate)
    os.close(opener)
    assert [each.code for each in ran] == [alone[kind][0] for kind in kinds], [each.err for each in ran]
    stores = {trial.store: trial for trial in trials}
    cases = [case for store in stores for case in store.summaries()]
    assert Counter((each.protocol, each.verdict) for each in cases) == Counter(
        x for kind in kinds for x in alone[kind][1]
    )
    for store, trial in stores.items():
        trial.assert_sound()
        assert all(is_signed_locally(store.read(case)[0]) for case in trial.cases())
    assert {count for trial in trials for count in trial.calls().values()} == {1}
