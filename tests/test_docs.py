"""The manual agrees with the code.

`test_docs_examples.py` runs each command's main example, and `cli/test_commands.py` checks the reference.
"""

import inspect
import json
import re
import shutil
from pathlib import Path

import click
import pytest
from support.manual import DOCS, FENCE, PAGES, REFERENCE, TOP, blocks, commands, example, headings, read

import demur as library
from demur.cli.table import demur
from demur.config.load import load_config
from demur.features.batch.reviews import Row
from demur.features.channel.command import command as channel
from demur.features.channel.watcher.config import load_config as load_watcher
from demur.features.evals.cases import read_cases
from demur.features.review.options import read_rubric
from demur.features.streak import log
from demur.seats.kinds import build_seat

SOURCE = TOP / "src" / "demur"


def every(language):
    return [(page.name, body) for page in PAGES for body in blocks(read(page), language)]


def parse(arguments):
    """As the command line does, but nothing runs."""
    name, *rest = arguments
    if name == "channel":
        channel.commands[rest[0]].make_context(rest[0], rest[1:])
    elif name.startswith("-"):
        with pytest.raises(click.exceptions.Exit):
            demur.make_context("demur", arguments)
    else:
        _, command, rest = demur.resolve_command(click.Context(demur), arguments)
        command.make_context(name, rest)


def test_the_reference_links_every_command_and_subcommand_to_a_guide():
    names = [*demur.list_commands(None), "eval mine", *(f"channel {name}" for name in channel.commands)]
    linked = re.findall(r"^\| \[`(.+?)`\]\(#.+\| \[.+\]\(.+\) \|$", read(REFERENCE["PAGE"]), re.MULTILINE)
    assert sorted(linked) == sorted(names)


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    broken = []
    for page in PAGES:
        prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", read(page)))
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in headings(read(target))):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_every_command_in_a_shell_block_parses():
    found = [(page, arguments) for page, script in every("sh") for arguments in commands(script)]
    assert len(found) > len(PAGES)
    for page, arguments in found:
        print(page, *arguments)
        parse(arguments)


@pytest.mark.parametrize(
    "line",
    [
        "demur reveiw",
        "git diff | demur review - --gone  # why",
        "case=$(demur review --rounds many)",
        "agent add demur -- demur mcp --gone",
        "cd x && /usr/bin/demur eval mine --panel a",
        "demur channel post --from a",
    ],
)
def test_a_stale_command_would_be_noticed(line):
    (arguments,) = commands(line)
    with pytest.raises(Exception, match=r"reveiw|--gone|many|--panel|Missing parameter"):
        parse(arguments)


def test_no_command_escapes_the_tests_in_an_unlabelled_block():
    assert [page for page, body in every("") if page != "commands.md" and "demur " in body] == []


def test_every_flag_in_the_prose_about_a_command_is_one_of_its_flags():
    flags = {
        name: {"--help"} for name in [*REFERENCE["GUIDES"], *(f"channel {each}" for each in channel.commands)]
    }
    for name, context in REFERENCE["contexts"]().items():
        flags[name].update(flag for each in context.command.params for flag in each.opts)
    for name, command in channel.commands.items():
        flags[f"channel {name}"].update(flag for option in command.params for flag in option.opts)
    wrong = []
    for page in PAGES:
        for span in re.findall(r"`demur ([a-z][^`]*)`", FENCE.sub("", read(page))):
            words = span.split()
            name = " ".join(words[:2]) if " ".join(words[:2]) in flags else words[0]
            if name not in flags or set(re.findall(r"--[\w-]+", span)) - flags[name]:
                wrong.append(f"{page.name}: demur {span}")
    assert wrong == []


def test_every_toml_block_loads_as_config(monkeypatch):
    for page, body in every("toml"):
        # That one is Codex's own config.
        if not body.startswith("[mcp_servers."):
            Path(page).write_text(body, encoding="utf-8")
            for name, seat in load_config(Path.cwd(), Path(page)).seats.items():
                if seat.model and seat.model.startswith("openai-compatible:"):
                    monkeypatch.setenv(seat.api_key_env, "not-a-real-key")
                    assert build_seat(name, seat).name == name


def test_the_rows_of_a_batch_load():
    for row in map(json.loads, example("batch.md", "json").splitlines()):
        assert Row.model_validate(row).model_fields_set == set(row)


def test_the_cases_of_an_eval_load_with_their_plants():
    rows = [json.loads(line) for line in example("formats.md#eval-cases", "json").splitlines()]
    rows[0] |= json.loads(example("formats.md#plants", "json"))
    Path("bugs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    loaded, bad = read_cases([Path("bugs.jsonl")])
    assert bad == []
    assert [each.case.model_fields_set for each in loaded] == [set(row) for row in rows]


def test_every_config_of_the_watcher_loads_with_no_unknown_key():
    for body in blocks(read(DOCS / "channel.md"), "json"):
        Path("watcher.json").write_text(body)
        config = load_watcher(Path("watcher.json"), ["builder", "reviewer"])
        assert all(getattr(config, key) for key in json.loads(body))


def test_the_line_of_a_streak_log_loads():
    Path(log.NAME).write_text(example("formats.md#streak-log", "json"))
    assert [entry.kind for entry in log.read(Path.cwd()).entries] == ["passed"]


def test_the_request_shown_has_the_fields_of_a_real_one():
    waiting = library.review(text="A plan.\n", seats=["external"], rounds=0).model_dump(mode="json")[
        "waiting"
    ]
    assert json.loads(example("models.md#your-own-program", "json")).keys() == waiting[0].keys()


def test_the_rubric_shown_loads_with_its_role():
    Path("migrations.md").write_text(example("review.md#rubrics", "markdown"))
    assert len(read_rubric("migrations.md", Path.cwd()).roles) == 1


def test_every_python_block_runs():
    shutil.copytree(TOP / "examples", "examples")
    for page, body in every("python"):
        # test_architecture.py runs that page's files as a feature.
        if page != "architecture.md":
            exec(compile(body, page, "exec"), {})
    assert library.show().usage.calls == 2


def test_the_python_page_gives_every_function_with_arguments_that_it_takes():
    given = dict(re.findall(r"`(\w+)\((.*?)\)`(?=[^|]* \| )", read(DOCS / "reference.md")))
    public = [name for name in library.__all__ if name.islower() and not name.endswith("_async")]
    for name in public:
        taken = inspect.signature(getattr(library, name)).parameters
        assert set(re.findall(r"(?:^|, )\**(\w+)", given[name])) <= set(taken), name


def test_the_architecture_shows_the_folders_that_exist():
    rows = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", read(DOCS / "architecture.md"), re.MULTILINE)
    real = {
        folder.name: {each.name for each in folder.iterdir() if each.is_dir() and each.name[0] != "_"}
        for folder in (each.parent for each in SOURCE.glob("*/__init__.py"))
    }
    assert {name: set(re.findall(r"`(\w+)/`", cell)) for name, cell in rows} == real


def test_the_architecture_names_files_and_tests_that_exist():
    text = read(DOCS / "architecture.md")
    paths = [path for path in re.findall(r"`(\w+/[\w/]+\.py)`", text) if "NAME" not in path]
    assert [path for path in paths if not (SOURCE / path).exists() and not (TOP / path).exists()] == []
    tests = "".join(map(read, (TOP / "tests").rglob("test_*.py")))
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in tests] == []
