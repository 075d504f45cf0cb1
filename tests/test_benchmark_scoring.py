"""The benchmark on public pull requests, with local repositories and scripted seats."""

import json
import subprocess
import sys

import pytest
from support.manual import TOP
from support.repos import Repo
from support.seats import claim, finds

pytestmark = pytest.mark.integration


def test_one_command_fetches_reviews_and_scores(tmp_path, panel):
    project, dataset = Repo(tmp_path / "shop"), Repo(tmp_path / "dataset")
    project.commit({"pay.py": "total = 1\n"})
    source = project.git("rev-parse", "HEAD").strip()
    project.commit({"pay.py": "total = 1 / count\n"})
    row = {
        "githubPrUrl": f"{project.root}/pull/7",
        "source_commit": source,
        "target_commit": project.git("rev-parse", "HEAD").strip(),
        "comments": [
            {"path": "pay.py", "from_line": 1, "note": note} for note in ("It may be 0.", "Test it.")
        ],
    }
    dataset.commit({"dataset/positive_samples.json": json.dumps([row])})
    matches = [{"comment": "K1", "accepted": "A1"}, {"comment": "K9", "accepted": "A2"}]
    panel.a.follow({"review": finds(claim("1 / count", "pay.py")), "judge": {"matches": matches}})
    command = [sys.executable, TOP / "benchmarks/score_pull_requests.py", "--judge", "a"]
    command += [
        "--pull",
        row["githubPrUrl"],
        "--dataset",
        dataset.root,
        dataset.git("rev-parse", "HEAD").strip(),
    ]
    for _ in range(2):
        printed = subprocess.check_output(command, text=True)
        assert "all: 1 comments, precision 100%, recall 50%, F1 66.7" in printed
    assert panel.a.kinds.count("review") == 1
