import pytest
from support.model_server import ModelServer, Reply

import demur

APPROVE = {"verdict": "approve", "claims": []}


@pytest.fixture
def server():
    with ModelServer(lambda call: APPROVE) as running:
        yield running


@pytest.fixture
def arguments(project, server):
    seat = {"model": "openai-compatible:m", "base_url": server.url + "/v1"}
    return project(a=seat, b=seat)


def test_the_same_review_again_costs_no_call(arguments, server):
    first, second = demur.review(**arguments), demur.review(**arguments)
    assert (second.case, second.reused, first.reused) == (first.case, True, False)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "change",
    [{"fresh": True}, {"rounds": 0}, {"focus": "locks"}, {"rubric": "security"}, {"seats": ["a", "a"]}],
    ids=str,
)
def test_other_terms_make_a_new_case(arguments, change):
    assert demur.review(**arguments).case != demur.review(**arguments | change).case


def test_committing_the_change_does_not_make_it_another_subject(repo, project, server):
    seat = {"model": "openai-compatible:m", "base_url": server.url + "/v1"}
    config = project(a=seat, b=seat)["config"]
    repo.commit({"pay.py": "a = 1\n"})
    repo.write({"pay.py": "a = 2\n"})
    first = demur.review(config=config)
    repo.commit()
    assert demur.review(config=config, commit="HEAD").case == first.case
    repo.write({"pay.py": "a = 3\n"})
    assert demur.review(config=config).case != first.case


def test_an_incomplete_case_is_held_again(arguments, server):
    server.reply = lambda call: Reply("no", status=401)
    assert demur.review(**arguments).verdict == "incomplete"
    server.reply = lambda call: APPROVE
    assert demur.review(**arguments).verdict == "pass"


def test_a_case_from_another_machine_is_not_reused(arguments, monkeypatch, tmp_path):
    first = demur.review(**arguments)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert demur.review(**arguments).case != first.case


def test_changes_that_differ_only_in_a_secret_do_not_share_a_review(repo, project, server, tmp_path):
    seat = {"model": "openai-compatible:m", "base_url": server.url + "/v1"}
    config = project(a=seat, b=seat)["config"]
    repo.commit({"run.sh": "start\n"})
    repo.write({"run.sh": "DB_PASS=" + "first-one\n"})
    first = demur.review(config=config)
    assert demur.review(config=config).case == first.case
    repo.write({"run.sh": "DB_PASS=" + "other-one\n"})
    assert demur.review(config=config).case != first.case

    document, cases = tmp_path / "plan.md", set()
    for value in ("first-one", "other-one"):
        document.write_text(f"DB_PASS={value}\n")
        cases.add(demur.review(document, config=config).case)
    assert len(cases) == 2


def test_a_document_with_a_masked_secret_is_reused(project, server, tmp_path):
    seat = {"model": "openai-compatible:m", "base_url": server.url + "/v1"}
    config = project(a=seat, b=seat)["config"]
    document = tmp_path / "plan.md"
    document.write_text("DB_PASS=" + "first-one\n")
    first, again = (demur.review(document, config=config) for _ in range(2))
    assert (again.case, again.reused) == (first.case, True)
