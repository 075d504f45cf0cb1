"""`demur audit` on real folders and repositories."""

import json
import os
import subprocess
import sys
import time

import pytest
from support.command_line import PATIENCE, demur
from support.repos import Repo

from demur import audit
from demur.features.audit.api import examine_briefing
from demur.features.audit.models import AuditSettings
from demur.features.audit.survey import Survey

SENTENCE = "The nightly job moves every finished row into the archive and then counts them again.\n"
PARAGRAPH = SENTENCE * 5
CODE = {"src/app.py": "print(1)\n"}


@pytest.fixture
def ago(monkeypatch):
    now = int(time.time())

    def commit(repo, days, files=None):
        monkeypatch.setenv("GIT_AUTHOR_DATE", f"{now - days * 86400} +0000")
        repo.commit(files)

    return commit


def found(*folders):
    return [(each.kind, each.file, each.line) for each in audit(*folders).findings]


def test_a_healthy_project_is_quiet_and_still_compared_with_its_code(repo, ago):
    gone = "See `src/gone.py`.\n"
    release = "".join(f"- Change {number} to `src/gone.py`. {SENTENCE}" for number in range(100))
    files = {
        "README.md": "# App\n[Guide](docs/guide.md), [recipes](docs/recipes/), `src/app.py`, `src/made.py`\n",
        ".gitignore": "src/made.py\n",
        "AGENTS.md": f"# Rules\n{PARAGRAPH}",
        "CLAUDE.md": f"# Rules\n{PARAGRAPH}",
        "CHANGELOG.md": f"## 2.0 - 2024-01-01\n### Fixed\n{release}",
        "CONTRIBUTING.md": "---\n\nA rule across the page.\n",
        "README.zh-CN.md": gone,
        "docs/ja/guide.md": gone,
        "docs/adr/0001-storage.md": gone,
        "docs/guide.md": f"# API\n## one\n### Errors\n{SENTENCE * 6}## two\n### Errors\n{SENTENCE * 6}",
        "docs/recipes/soup.md": "Soup.\n",
        "docs/loaded.md": "Help.\n",
        "vendor/lib/notes.md": "---\na: [\n---\n",
        "tests/fixtures/bad.md": "---\na: [\n---\n",
        ".claude/skills/x/SKILL.md": f"---\nname: x\ndescription: {SENTENCE.strip() * 11}\n---\n",
        ".claude/commands/fix.md": "---\nargument-hint: [issue] [branch]\n---\n",
        "src/help.py": "open('docs/loaded.md')\n",
    }
    ago(repo, 400, files | CODE)
    ran = demur("audit")
    assert (ran.code, found()) == (0, [])
    assert "No findings in 1 project." in ran.out
    assert "2 files, 32 B" in ran.out


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("---\nname: x\nnext: this: that\n---\n", [("broken_header", 3)]),
        ("---\nname: x\nfiles: *.py\n---\n", [("broken_header", 3)]),
        ("---\nname: x\n\nText.\n", [("broken_header", 1)]),
        ("+++\nname = 'x'\nstate = open\n+++\n", [("broken_header", 3)]),
        ("---\na: " + "[" * 5000 + "\n---\n", [("broken_header", 2)]),
        ("---\nwhy: |\n" + f"  {SENTENCE}" * 20 + "---\n", [("prose_header", 1)]),
        ("---\n" + "".join(f"k{n}: v\n" for n in range(61)) + "---\n", [("long_header", 1)]),
        ("---\n" + "".join(f"k{n}: v\n" for n in range(60)) + "---\n", []),
        ("---\n---\n", []),
    ],
    ids=["colon", "star", "unclosed", "toml", "deep", "prose", "long", "at the limit", "empty"],
)
def test_a_header_is_judged_at_its_line(tmp_path, header, expected):
    (tmp_path / "STATUS.md").write_text(header)
    assert [(kind, line) for kind, _, line in found(tmp_path)] == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_document_saved_on_windows_reads_like_any_other(tmp_path, encoding):
    (tmp_path / "Status.MD").write_bytes("---\r\na: 1\r\nb: c: d\r\n---\r\n".encode(encoding))
    assert found(tmp_path) == [("broken_header", "Status.MD", 3)]


def test_a_yaml_bomb_is_never_expanded_and_a_tag_never_obeyed(tmp_path):
    levels = "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(40))
    tag = f"run: !!python/object/apply:os.mkdir ['{tmp_path}/made']\n"
    (tmp_path / "STATUS.md").write_text(f"---\na0: &a0 {{x: 1}}\n{levels}{tag}---\n")
    assert found(tmp_path) == []
    assert not (tmp_path / "made").exists()


def test_a_briefing_goes_stale_only_when_its_own_code_moves_on(repo, ago, tmp_path):
    ago(repo, 60, {"AGENTS.md": PARAGRAPH, "CLAUDE.md": "@AGENTS.md\n", "web/AGENTS.md": SENTENCE, **CODE})
    for number in range(10):
        ago(repo, 39 - number, {"src/app.py": f"n = {number}\n"})
    ago(repo, 1, {"README.md": "Words are not code.\n"})
    [stale] = audit().findings
    assert (stale.kind, stale.file, stale.days, stale.commits) == ("stale_briefing", "AGENTS.md", 30, 10)

    repo.git("clone", "-q", "--depth", "5", repo.root.as_uri(), str(tmp_path / "shallow"))
    (tmp_path / "shallow/demur.toml").write_text("[audit]\nbriefing_days = 1\nbriefing_commits = 2\n")
    shallow = audit(tmp_path / "shallow")
    assert "at least 3 days while 3 commits" in shallow.findings[0].message
    assert "--unshallow" in shallow.projects[0].notes[0]

    repo.write({"AGENTS.md": "Being rewritten.\n"})
    assert found() == []


def test_a_stale_reference_gives_the_new_place_also_from_a_subfolder(repo):
    notes = "Edit `pkg/src/old.py`, then run `make lint`.\n"
    repo.commit({"pkg/CLAUDE.md": notes, "pkg/src/old.py": PARAGRAPH, "pkg/Makefile": "test:\n\ttrue\n"})
    repo.git("mv", "pkg/src/old.py", "pkg/src/new.py")
    repo.commit({"STATUS.md": "---\na: [\n---\n"})
    ran = demur("audit", "pkg", "--format", "json")
    assert ran.code == 1
    assert [(e["project"], e["file"], e["reference"], e["moved_to"]) for e in ran.json["findings"]] == [
        ("pkg", "CLAUDE.md", "pkg/src/old.py", "pkg/src/new.py"),
        ("pkg", "CLAUDE.md", "make lint", None),
    ]


def test_repeats_long_entries_and_orphans_are_found(repo, ago):
    files = {
        "README.md": f"# App\n## Nightly\n{PARAGRAPH}## Other\n[Jobs](docs/jobs.md)\n",
        "docs/jobs.md": f"# Jobs\n## At night\n{PARAGRAPH}",
        "AGENTS.md": f"## Roles\n{SENTENCE}```\n## Roles\n```\n## Tests\n{SENTENCE}## Tests\n{SENTENCE}",
        "WORKLOG.md": f"## 2024-01-01\nShort.\n## 2024-01-02\n### A\n{PARAGRAPH * 6}### B\n{SENTENCE * 29}",
        "docs/forgotten.md": "This is forgotten.md.\n",
    }
    ago(repo, 200, files | CODE)
    ago(repo, 5, {"docs/fresh.md": "New.\n"})
    assert found() == [
        ("repeated_section", "AGENTS.md", 8),
        ("oversize_log_entry", "WORKLOG.md", 3),
        ("orphan_document", "docs/forgotten.md", 1),
        ("repeated_section", "docs/jobs.md", 2),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_document_that_only_code_names_is_no_orphan(repo, ago, encoding):
    (repo.root / "show.ps1").write_bytes("Get-Content docs/named.md\n".encode(encoding))
    ago(repo, 200, {"docs/named.md": "One.\n", "docs/forgotten.md": "Two.\n"} | CODE)
    assert found() == [("orphan_document", "docs/forgotten.md", 1)]


def test_paperwork_is_a_finding_only_past_thresholds_that_an_untrusted_project_may_set(repo):
    repo.commit(CODE)
    repo.commit({"docs/essay.md": SENTENCE * 1200, "src/app.py": "print(2)\n"})
    result = audit()
    assert [each.kind for each in result.findings] == ["paperwork_change", "paperwork_size"]
    paperwork = result.projects[0].paperwork
    assert (paperwork.document_lines_changed, paperwork.code_lines_changed) == (1200, 2)
    repo.write({"demur.toml": "[audit]\nchange_ratio = 601\n"})
    assert found() == [("paperwork_size", ".", 1)]
    for pattern in ("docs/", "essay.*", "docs/**/*.md", "./docs"):
        repo.write({"demur.toml": f"[audit]\nexclude = ['{pattern}']\n"})
        assert found() == []


def test_a_bad_folder_stops_no_other_and_never_looks_clean(tmp_path):
    empty, misset, untidy = (Repo(tmp_path / name) for name in ("empty", "misset", "untidy"))
    misset.write({"demur.toml": "[audit]\nheader_line = 3\n"})
    untidy.write({"STATUS.md": "---\na: [\n---\n"})
    ran = demur("audit", tmp_path / "absent", misset.root, untidy.root, empty.root, "--format", "json")
    assert (ran.code, ran.json["complete"]) == (1, False)
    assert [each["project"] for each in ran.json["findings"]] == [str(untidy.root)]
    assert "audit.header_line is not a setting" in ran.json["projects"][1]["error"]
    assert demur("audit", empty.root).code == 0
    assert demur("audit", empty.root, tmp_path / "absent").code == 3
    assert demur("audit", tmp_path / "absent").code == 2
    assert "Repositories inside it (3)" in demur("audit", tmp_path).out


def test_links_and_pipes_are_not_read_and_an_unreadable_document_is_owned_up_to(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (tmp_path / "outside.md").write_text("---\na: [\n---\n")
    (project / "STATUS.md").symlink_to(tmp_path / "outside.md")
    os.mkfifo(project / "README.md")
    (project / "\x1b[31m.md").write_bytes(bytes(range(256)))
    ran = demur("audit", project)
    assert ran.code == 3
    assert "No findings in 1 project. 1 path could not be read." in ran.out
    assert "\x1b" not in ran.out


def test_more_documents_cost_no_more_git_calls(repo, monkeypatch):
    calls, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *given, **more: calls.append(given) or run(*given, **more))
    counts = []
    for size in (1, 20):
        repo.commit(CODE | {f"docs/d{n}.md": f"Edit `src/gone{n}.py`.\n" for n in range(size)})
        calls.clear()
        assert len(found()) == size
        counts.append(len(calls))
    assert counts[0] == counts[1]


def test_one_survey_gives_a_single_files_findings_and_an_outline(repo):
    repo.commit(CODE | {"src/more.py": "", "STATUS.md": "---\na: [\n---\n"})
    survey = Survey(repo.root, AuditSettings())
    findings = examine_briefing(survey, "rules.txt", "Edit `src/gone.py`.\n")
    assert [each.reference for each in findings] == ["src/gone.py"]
    assert survey.outline(2) == ["STATUS.md", "src/ (2)"]


def test_an_agent_gets_the_findings_inside_a_fence(repo):
    import anyio
    from mcp import Client, StdioServerParameters

    repo.write({"STATUS.md": "---\na: [\n---\n"})
    server = StdioServerParameters(command=sys.executable, args=["-m", "demur", "mcp"], env=dict(os.environ))

    async def call():
        async with Client(server) as client:
            return await client.call_tool("audit", {"folders": ["."]}, PATIENCE)

    outside, _, inside = anyio.run(call).content[0].text.partition("\n<data-")
    assert outside.startswith("1 finding in 1 project.")
    assert "STATUS.md:2" in inside


def test_the_command_finds_the_stale_paths_of_real_briefings(corpus, tmp_path):
    def rows(name):
        return [json.loads(line) for line in (corpus / "instructions" / name).read_text().splitlines()]

    for row in rows("index.jsonl"):
        for name in (corpus / "instructions" / row["listing"]).read_text().splitlines():
            (tmp_path / row["id"] / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / row["id"] / name).touch()
        text = (corpus / "instructions" / row["file"]).read_bytes()
        (tmp_path / row["id"] / row["original_name"]).write_bytes(text)
    findings = audit(*(row["id"] for row in rows("index.jsonl")), cwd=tmp_path).findings
    said = {(each.project, each.reference or each.message) for each in findings}
    stale = {(row["id"], row["path"]) for row in rows("labels.jsonl") if row["stale"]}
    assert len(said & stale) >= 10
    assert len(said - stale) <= 3


def test_an_audit_from_a_subfolder_says_that_it_left_the_rest_out(repo, monkeypatch):
    repo.commit({"src/a.py": "a = 1\n"})
    assert demur("audit").err == ""
    monkeypatch.chdir("src")
    assert "only this folder was read" in demur("audit").err
    assert demur("audit", ".").err == ""
