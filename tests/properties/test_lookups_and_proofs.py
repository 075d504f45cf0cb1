"""The search of `test_protocols.py`, with seats that explore and with `--prove`."""

from dataclasses import replace

import pytest
from support.changes import DELETED
from support.sandboxes import bubblewrap  # noqa: F401

from demur.cases.protocol import find_protocol
from demur.features.review.protocol.rubrics import pick
from demur.system.sandbox.limits import Confined

from .protocol_invariants import hold_all, proofs_are_run_once_and_believed
from .protocol_project import UsersProject
from .protocol_replies import PROOFS
from .protocol_trials import Sitter, Trial
from .test_protocols import CALM, search


@pytest.mark.parametrize(
    ("protocol", "examples"),
    [
        ("review", 2),
        *(pytest.param(x, 15, marks=pytest.mark.integration) for x in ("review", "counter-read", "post")),
    ],
)
def test_no_lookups_break_an_invariant(protocol, examples, repo, tmp_path):
    search(protocol, examples, UsersProject(repo, tmp_path), explore=True)


async def not_run(argv, *, copy, root):
    """In place of the sandbox: how the script would end in this copy, and all of it as what it printed."""
    if argv[0] != "sh":
        return Confined(started=argv[0] == "true", returncode=0)
    script = (copy / argv[1]).read_bytes().decode()
    before = DELETED in (copy / "pay.py").read_text()
    passes = {"reproduced": before, "not_reproduced": True}.get(PROOFS[script.splitlines()[-1]])
    return Confined(started=True, returncode=0 if passes else 1, output=script)


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.integration)])
def test_no_proofs_break_an_invariant(real, repo, tmp_path, request, monkeypatch):
    if real:
        request.getfixturevalue("bubblewrap")
    else:
        for module in ("run", "test_setup"):
            monkeypatch.setattr(f"demur.features.review.prove.{module}.require_sandbox", lambda: "none")
            monkeypatch.setattr(f"demur.features.review.prove.{module}.run_sandboxed", not_run)
    results = set()

    def also(trial):
        proofs_are_run_once_and_believed(trial)
        results.update(each.proof.result for each in trial.outcome.claims if each.proof)

    search("review", 12 if real else 2, UsersProject(repo, tmp_path), also, prove=True)
    assert results == set(PROOFS.values()) if real else results


def test_the_lookups_of_a_failed_turn_are_on_the_disk_for_a_waiting_seat(repo, tmp_path):
    project = UsersProject(repo, tmp_path)
    sitters = {"a": Sitter(replace(CALM, moods=("error",)), "explorer"), "b": Sitter(CALM, "external")}
    terms = {"subject": project.frozen, "rubric": pick(project.frozen), "rounds": 0}
    trial = Trial(project, "review", sitters)
    trial.hold(lambda info: find_protocol("review").brief(panel=(info("a"), info("b")), **terms))
    assert any("may not be independent" in warning for warning in trial.outcome.warnings)
    hold_all(trial, most_turns=4, stop=0)


@pytest.mark.integration
@pytest.mark.parametrize("max_cost", [0.02, 0.1, 0.3])
def test_seats_that_never_stop_looking_keep_to_the_budget(max_cost, repo, tmp_path):
    project = UsersProject(repo, tmp_path)
    terms = {"subject": project.frozen, "rubric": pick(project.frozen), "rounds": 2}
    trial = Trial(project, "review", dict.fromkeys("ab", Sitter(CALM, "explorer")), max_cost=max_cost)
    trial.hold(lambda info: find_protocol("review").brief(panel=(info("a"), info("b")), **terms))
    hold_all(trial, most_turns=8, stop=0)
    assert any("Raise --max-cost" in each for each in trial.outcome.warnings)
