import os
import pty
import re
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from support.changes import AFTER, BEFORE
from support.command_line import PATIENCE, demur, records, started

from demur.config.load import load_config
from demur.config.save import save_panel
from demur.seats.api.providers import USUAL_MODELS, Endpoint, listed_price, ollama_address
from demur.seats.seat import SeatSettings

pytestmark = pytest.mark.integration

KEY = "a-made-up-key-0123456789"


@pytest.fixture
def pair(install, own):
    install("claude")
    install("codex")


def typed(keys, *arguments):
    """The exit code and the screen, after typing `keys` at a terminal."""
    ours, theirs = pty.openpty()
    with (
        started(*arguments, stdin=theirs, stdout=theirs, stderr=theirs) as child,
        os.fdopen(ours, "r+b", 0) as screen,
    ):
        os.close(theirs)
        screen.write(keys)
        drawn = b""
        with suppress(OSError):
            while more := screen.read(65536):
                drawn += more
        return child.wait(PATIENCE), drawn.decode()


def panel_in(path):
    return tomllib.loads(path.read_text())["panel"]


def test_logins_come_before_keys_and_no_key_is_shown(pair, own, monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", KEY)
    ran = demur("init", "--yes")
    assert (ran.code, panel_in(own)) == (0, ["claude", "codex"])
    assert "MISTRAL_API_KEY" in ran.out
    assert KEY not in ran.out + ran.err + own.read_text()


def test_without_a_terminal_or_yes_the_proposal_is_only_shown(pair, own):
    ran = demur("init", stdin="y\n")
    assert (ran.code, own.exists()) == (0, False)
    assert "billed to" in ran.out
    assert "--yes" in ran.out


def test_a_key_from_another_lab_stands_in_for_a_cli_that_is_logged_out(install, own, monkeypatch):
    install("claude")
    install("codex", logged_in=False)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    told = demur("init", "--format", "json").json
    assert [seat["model"].partition(":")[0] for seat in told["panel"]] == ["claude", "openai"]
    assert "OPENAI_API_KEY" in told["panel"][1]["billed"]
    assert "codex login" in next(each["fix"] for each in told["found"] if each["name"] == "codex")


def test_with_one_lab_it_says_what_to_add_and_saves_nothing(install, own, monkeypatch):
    install("claude")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    ran = demur("init", "--yes")
    assert (ran.code, own.exists()) == (1, False)
    assert "only a model from anthropic is ready" in " ".join(ran.out.split())
    assert "@openai/codex" in ran.out


def test_every_proposed_api_model_has_a_listed_price():
    for provider, models in USUAL_MODELS.items():
        for model in models:
            assert listed_price(Endpoint(provider, "https://unused.invalid"), model, 1000, 1000), model


def test_ollama_gives_the_largest_models_of_two_labs_at_its_own_address(server, own):
    sizes = {"qwen3:1b": 1, "qwen3:8b": 8, "qwen3-embedding:9b": 9, "gemma3:4b": 4, "mine": 20}
    server.pages["/api/tags"] = {"models": [{"name": name, "size": size} for name, size in sizes.items()]}
    assert demur("init", "--yes").code == 0
    seats = load_config(Path.cwd()).choose_seats([]).values()
    assert [seat.model for seat in seats] == ["ollama:qwen3:8b", "ollama:gemma3:4b"]
    assert {seat.base_url for seat in seats} == {server.url + "/v1"}
    assert "already" in demur("init", "--yes").out


@pytest.mark.parametrize("page", [b"<html>", [1], {"models": 3}, {"models": [3, {"name": "qwen\x1b[2J"}]}])
def test_something_else_at_the_address_of_ollama_offers_no_seat(server, own, page):
    server.pages["/api/tags"] = page
    ran = demur("init", "--format", "json")
    assert (ran.code, ran.json["panel"]) == (1, [])


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":9000", "http://127.0.0.1:9000/v1"),
        ("::1", "http://[::1]:11434/v1"),
        (' " box.invalid " ', "http://box.invalid:11434/v1"),
        ("[::]:9000", "http://[::1]:9000/v1"),
        ("https://box.invalid/ollama/", "https://box.invalid/ollama/v1"),
    ],
)
def test_ollama_host_is_read_in_each_of_its_forms(host, url):
    assert ollama_address(host) == url


def test_a_panel_is_replaced_only_on_request(pair, own):
    own.write_text('Panel = ["external"]  # mine\n')
    assert "--replace" in demur("init", "--yes").out
    assert own.read_text() == 'Panel = ["external"]  # mine\n'
    demur("init", "--yes", "--replace")
    assert own.read_text() == 'Panel = ["claude", "codex"]  # mine\n'


def test_a_seat_that_has_taken_the_name_of_a_cli_is_neither_changed_nor_seated(pair, own):
    own.write_text('[seats.Claude]\nmodel = "external"\n')
    demur("init", "--yes")
    config = load_config(Path.cwd())
    assert [seat.model for seat in config.choose_seats([]).values()] == ["claude", "codex"]
    assert config.seats["Claude"].model == "external"


def test_a_broken_config_is_left_alone(pair, own):
    own.write_text("panel = [")
    assert (demur("init", "--yes").code, own.read_text()) == (2, "panel = [")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "seats",
    [
        '[Seats.me]\nmodel = "external"',
        'seats = { me = { model = "external" } }',
        'seats.me.model = "external"',
    ],
)
def test_saving_keeps_comments_and_seats_however_the_file_is_written(own, seats, end, encoding):
    text = f'# Opening\n\n# About mé\n{seats}\n[checks]\nt = ["true"] # quick'
    own.write_bytes(text.replace("\n", end).encode(encoding))
    save_panel(own, ["me", "new"], {"new": SeatSettings(model="ollama:m")})
    config, saved = load_config(Path.cwd()), own.read_bytes().decode(encoding)
    assert (list(config.choose_seats([])), list(config.checks)) == (["me", "new"], ["t"])
    assert saved.startswith(f"# Opening{end}{end}panel")
    assert f"# About mé{end}{seats[:6]}" in saved
    assert "# quick" in saved


@pytest.mark.parametrize(("before", "trusted"), [("absent", True), ("trusted", True), ("untrusted", False)])
def test_a_project_file_is_trusted_only_if_it_was_or_is_new(pair, repo, before, trusted):
    if before != "absent":
        repo.write({"demur.toml": '[checks]\nt = ["true"]\n'})
    if before == "trusted":
        demur("trust")
    ran = demur("init", "--project", "--yes")
    assert panel_in(repo.root / "demur.toml") == ["claude", "codex"]
    assert (load_config(repo.root).withheld is None) == trusted
    assert ("demur trust" in ran.out) != trusted


@pytest.mark.parametrize(("keys", "goes_on"), [(b"what\n\n", True), (b"n\n", False), (b"\x04", False)])
def test_a_first_review_at_a_terminal_offers_the_panel_and_then_goes_on(pair, own, repo, keys, goes_on):
    repo.commit({"pay.py": BEFORE})
    repo.write({"pay.py": AFTER})
    code, screen = typed(keys, "review")
    assert screen.index("billed to") < screen.index("[Y/n]")
    assert (code, own.exists(), len(records())) == ((3, True, 1) if goes_on else (2, False, 0))


@pytest.mark.integration
def test_no_offer_is_made_when_the_subject_was_typed_or_there_is_no_terminal(pair, own, server):
    code, screen = typed(b"A plan.\n\x04\x04y\n", "review", "-")
    ran = demur("review", stdin="y\n")
    assert (code, ran.code, own.exists(), server.seen) == (2, 2, False, [])
    assert "demur init" in screen
    assert "demur init" in ran.err


def test_a_configured_panel_of_commands_counts_as_ready_while_its_programs_are_there(own, program, install):
    first, _ = program("one", "#!/bin/sh\n"), program("two", "#!/bin/sh\n")
    seats = '[seats.a]\ncommand = ["one"]\n[seats.b]\ncommand = ["two"]\n'
    install("codex", logged_in=False)
    own.write_text(f'panel = ["a", "codex"]\n{seats}')
    assert demur("init").code == 1
    own.write_text(f'panel = ["a", "b"]\n{seats}')
    ran = demur("init")
    assert (ran.code, "already has a panel: a, b" in ran.out, "none is ready" in ran.out) == (0, True, False)
    first.unlink()
    assert demur("init").code == 1


@pytest.mark.parametrize("key", [None, "ANTHROPIC_API_KEY"])
def test_pulling_the_ollama_models_that_init_names_completes_the_panel(key, server, monkeypatch):
    if key:
        monkeypatch.setenv(key, "made-up")
    advice = demur("init").out
    assert ("https://ollama.com" in advice, "demur review --seat local" in advice) == (True, True)
    models = re.findall(r"ollama pull (\S+)", advice)
    server.pages["/api/tags"] = {"models": [{"name": f"{model}:latest"} for model in models]}
    ran = demur("init", "--yes", "--format", "json")
    assert (ran.code, ran.json["saved"], len(models)) == (0, True, 1 if key else 2)
