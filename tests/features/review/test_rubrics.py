import pytest

from demur.errors import DemurError
from demur.features.review.protocol.rubrics import BUILT_IN, built_in, parse_rubric, pick
from demur.subjects.text.intake import subject_from_diff, subject_from_documents
from demur.subjects.text.subject import Document

RUBRIC = (
    "# Ours\n\nMoney.\n\n## Role: auditor\n\nCount.\n\n### How\n\nTwice.\n\n## More\n\n```\n# Role: no\n```\n"
)


def test_every_built_in_rubric_loads_and_only_architecture_has_a_role():
    assert [name for name in BUILT_IN if built_in(name).roles] == ["architecture"]


def test_a_role_runs_to_the_next_heading_of_its_level():
    rubric = parse_rubric(RUBRIC, "ours")
    assert [(role.name, role.text) for role in rubric.roles] == [("auditor", "Count.\n\n### How\n\nTwice.")]
    assert rubric.text == "# Ours\n\nMoney.\n\n## More\n\n```\n# Role: no\n```"


def test_a_rubric_with_a_bom_crlf_and_odd_case_reads_like_a_clean_one():
    saved = "\ufeff" + RUBRIC.replace("\n", " \r\n").replace("## Role", "## ROLE")
    assert parse_rubric(saved, "ours") == parse_rubric(RUBRIC, "ours")


@pytest.mark.parametrize("text", [" \n", "Money.\n## Role: auditor\n"])
def test_an_empty_rubric_or_role_is_refused(text):
    with pytest.raises(DemurError, match="is empty"):
        parse_rubric(text, "ours")


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("plan.py", "x = 1", "code"),
        ("requirements.txt", "flask", "code"),
        ("deploy", "#!/bin/sh", "code"),
        ("docs/adr/0007-queues.md", "# Use queues", "architecture"),
        ("notes.md", "# Post-mortem: checkout", "incident"),
        ("stdin", "Migration plan\n\nFirst.", "plan"),
        ("explanation.md", "# Install", "docs"),
    ],
)
def test_the_rubric_is_picked_by_path_and_heading(path, text, name):
    assert pick(subject_from_documents([Document(path=path, text=text)], title="t")).name == name


def test_a_diff_is_code_unless_all_of_it_is_prose():
    prose, code = (f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n" for path in ("README.md", "a.py"))
    assert [pick(subject_from_diff(diff, title="t")).name for diff in (prose, prose + code)] == [
        "docs",
        "code",
    ]
