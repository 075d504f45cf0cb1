import re
from pathlib import Path

import pytest
from support.manual import TOP

from demur.config.load import load_config
from demur.config.settings import NoSeats
from demur.errors import DemurError

CLEAN = 'panel = ["é"]\n[seats."é"]\nmodel = "external"\ncontext_tokens = 2000\n'
SEAT = '[seats.a]\nmodel = "openai:m"\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("panel", "Panel").replace("seats", "SEATS").replace("context_t", "Context-T"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(configured, saved):
    assert configured(saved).choose_seats([]) == configured(CLEAN).choose_seats([])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\npannel = []", "line 2: pannel is not a setting. Did you mean 'panel'"),
        (SEAT + "timout = 3", "line 3: seats.a.timout .* 'timeout'"),
        (SEAT + "price = { input = 1, outptu = 2 }", "line 3: seats.a.price.outptu .* 'output'"),
        ('[seats.gpt-4.1]\nmodel = "openai:gpt-4.1"', r'has a dot: \[seats."gpt-4.1"\]'),
        (SEAT + "timeout = true", "line 3: seats.a.timeout must be a number"),
        (SEAT + "timeout = 0", "greater than 0"),
        (SEAT + 'panel = ["a"]', "Move it above"),
        (SEAT + 'MODEL = "x"', "given twice"),
        (SEAT + '[seats.A]\nmodel = "local"', "only by case"),
        ("[seats.a]", "exactly one of"),
        ('[seats]\na = "openai:m"', r"must be a table.*\[seats.a\]"),
        ('[checks]\ntests = "pytest -q"', r'line 2: .*\["pytest", "-q"\]'),
        ('[checks]\ntests = ["a", 1]', "only text"),
        ('[checks.t]\ncomand = ["a"]', "'command'"),
        ('[seats."a\\u001b"]\nmodel = "external"', r"a\\x1b needs a printable name"),
        ("\npanel = [a]", "not valid TOML.*line 2"),
        ("panel = " + "[" * 5000, "too deep"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_file_and_fix(configured, text, said):
    with pytest.raises(DemurError, match=f"demur.toml.*{said}"):
        configured(text)


@pytest.mark.parametrize("key", ["sk-" + "a1B2" * 8, "hf_" + "aB" * 17, "q7Zx" * 8])
@pytest.mark.parametrize(
    "line", ['api_key_env = "{}"', 'api_key = "{}"', 'pass_env = "{}"', "api_key_env = {}"]
)
def test_a_pasted_key_is_never_echoed(configured, key, line):
    with pytest.raises(DemurError) as caught:
        configured(SEAT + line.format(key))
    assert key not in str(caught.value)


def test_the_projects_file_is_at_the_top_of_the_repository(repo):
    Path("demur.toml").write_text(CLEAN)
    Path("deep").mkdir()
    assert load_config(repo.root / "deep").panel == ("é",)


def test_an_explicit_file_is_trusted_and_anchors_seats_but_not_checks(configured):
    configured("[seats.gone]\nmodel = 'external'", user=SEAT + "api_key_env = 'MINE'")
    folder = Path("ci").absolute()
    folder.mkdir()
    for name in ("r.py", "word"):
        (folder / name).touch()
    command = "['./run', 'r.py', 'word', 'absent.py']"
    (folder / "c.toml").write_text(f"[seats.a]\ncommand = {command}\n[checks]\nt = {command}")
    config = load_config(Path.cwd(), Path("ci/c.toml"))
    assert list(config.seats) == ["a"]
    assert config.seats["a"].command == (str(folder / "run"), str(folder / "r.py"), "word", "absent.py")
    assert config.choose_checks(["t"])["t"].command[:2] == ("./run", "r.py")
    assert {"MINE", "OPENAI_API_KEY"} <= set(config.key_names)


@pytest.mark.parametrize(
    ("names", "seated"),
    [
        (["a", "A", "openai:gpt-5"], ["a", "a-2", "openai:gpt-5"]),
        (["external", "External"], ["external", "external-2"]),
        (["local"], ["local:qwen", "local:granite"]),
        (["local:qwen", "local:granite"], ["local:qwen", "local:granite"]),
    ],
)
def test_seats_are_named_as_given_and_numbered_when_repeated(configured, names, seated):
    assert list(configured(user=SEAT).choose_seats(names)) == seated


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["locl"], "Did you mean 'local'"),
        (["a"] * 13, "at most 12"),
        (["x:\x1b"], "printable"),
        ([""], "printable"),
    ],
)
def test_a_bad_choice_of_seats_is_refused(configured, names, said):
    with pytest.raises(DemurError, match=said):
        configured(user=SEAT).choose_seats(names)


def test_with_no_panel_the_error_shows_how_to_name_seats():
    with pytest.raises(NoSeats, match="--seat openai:MODEL"):
        load_config(Path.cwd()).choose_seats([])


def test_the_example_in_the_docs_loads(configured):
    page = (TOP / "docs/reference.md").read_text()
    config = configured(user=re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert len(config.choose_seats([])) == 2
    with pytest.raises(DemurError, match="Did you mean 'tests'"):
        config.choose_checks(["test"])
