import pytest

from demur.errors import DemurError
from demur.subjects.repo.instructions import read_instructions


def paths(repo, file=None):
    return [each.path for each in read_instructions(repo.root, file).files]


@pytest.mark.parametrize("name", ["CLAUDE.md", "agents.md", "Gemini.MD", ".claude/CLAUDE.md"])
def test_the_usual_names_are_found_from_a_subfolder(repo, name):
    repo.write({name: "Rule.\n", "src/a.py": ""})
    assert read_instructions(repo.root / "src").files[0].path == name


def test_imports_and_links_are_followed_but_not_in_code(repo):
    text = "Rule.\nSee @docs/a.md, [more](AGENTS.md#x) and [not](no.md).\n"
    text += "`x @no.md`\n```\n@no.md\n```\n@types/node"
    repo.write({"CLAUDE.md": text, "docs/a.md": "A\n@../CLAUDE.md @b\\ c.md", "docs/b c.md": "B"})
    repo.write({"AGENTS.md": "C", "no.md": "D"})
    assert paths(repo) == ["CLAUDE.md", "docs/a.md", "AGENTS.md", "docs/b c.md"]
    assert read_instructions(repo.root).notes == ()


def test_a_pointer_or_a_link_makes_its_target_the_main_file(repo):
    repo.write({"CLAUDE.md": "# Claude\n\n@AGENTS.md\n", "AGENTS.md": "Rule.\n"})
    (repo.root / "GEMINI.md").symlink_to("AGENTS.md")
    assert paths(repo) == ["AGENTS.md", "CLAUDE.md"]
    assert paths(repo, "GEMINI.md") == ["AGENTS.md"]
    assert read_instructions(repo.root, "GEMINI.md").command_folder == ".gemini/commands"


@pytest.mark.parametrize("target", ["AGENTS.md", "docs/rules.md"])
def test_a_link_checked_out_as_plain_text_is_followed(repo, target):
    repo.write({"CLAUDE.md": target, target: "Rule.\n"})
    assert paths(repo) == [target, "CLAUDE.md"]
    assert read_instructions(repo.root).notes == ()


def test_a_separate_instruction_file_is_mentioned_unless_a_file_was_named(repo):
    repo.write({"CLAUDE.md": "Rule.\n", "AGENTS.md": "Another.\n", "GEMINI.md": "@CLAUDE.md\n"})
    assert paths(repo) == ["CLAUDE.md"]
    (note,) = read_instructions(repo.root).notes
    assert note.startswith("AGENTS.md is a separate instruction file")
    assert read_instructions(repo.root, "CLAUDE.md").notes == ()


def test_nothing_outside_ignored_or_secret_is_pulled_in(repo, home):
    (home / "x.md").write_text("private")
    (repo.root / "out.md").symlink_to(home / "x.md")
    (repo.root / "env.md").symlink_to(".env")
    (repo.root / ".claude").symlink_to(home)
    repo.write({".env": "private", "mine.md": "private", ".gitignore": "mine.md", "a.json": "private"})
    repo.write({"CLAUDE.md": "@.env @~/x.md @out.md @env.md @mine.md @a.json @gone.md\nUse swordfish99.\n"})
    read = read_instructions(repo.root, None, ["swordfish99"])
    assert (len(read.files), len(read.notes), read.command_folder) == (1, 7, None)
    assert "private" not in read.model_dump_json()
    assert "swordfish99" not in read.model_dump_json()
    for name, why in {"out.md": "outside", ".env": "secrets", "gone.md": "does not exist"}.items():
        with pytest.raises(DemurError, match=why):
            read_instructions(repo.root, name)


def test_imports_stop_five_deep(repo):
    repo.write({f"{n}.md": f"Rule.\n@{n + 1}.md" for n in range(8)})
    read = read_instructions(repo.root, "0.md")
    assert len(read.files) == 6
    assert "deep" in read.notes[0]


def test_a_project_with_no_instruction_file_is_told_to_name_one(repo):
    with pytest.raises(DemurError, match="Name the instruction file"):
        read_instructions(repo.root)
