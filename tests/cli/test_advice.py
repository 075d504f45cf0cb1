"""The messages that a new user meets, each followed word for word until the review passes."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.command_line import demur
from support.model_server import ModelServer, Reply
from support.seats import APPROVE, served, write_config

from demur.seats.api.providers import PROVIDERS, USUAL_MODELS

pytestmark = pytest.mark.integration

MODEL = f"openai:{USUAL_MODELS['openai'][0]}"
PLACES = ("--store", "../the user's store", "--config", "../my config/demur.toml")


@pytest.fixture
def world(repo, home, monkeypatch):
    """A change, and a server that stands for OpenAI and Ollama. Model a approves; others get `answer`."""
    repo.commit({"pay.py": "fee = 1\n"})
    repo.write({"pay.py": "fee = 2\n"})
    state = SimpleNamespace(answer=lambda _: APPROVE)
    with ModelServer(lambda call: APPROVE if call.model == "a" else state.answer(call), 32_000) as server:
        monkeypatch.setitem(PROVIDERS, "openai", PROVIDERS["openai"]._replace(url=f"{server.url}/v1"))
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "the-right-key")
        monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
        state.server = server
        state.config = write_config(
            Path("../my config"), {"a": served(server, "a", price={"input": 1, "output": 1})}
        )
        state.review = lambda seat=MODEL, *more: demur(
            "review", "--seat", "a", "--seat", seat, *PLACES, *more
        )
        state.calls_to_a = lambda: sum(call.model == "a" for call in server.requests)
        yield state


def suggested(ran, start):
    """The last command that starts so, to the end of its line."""
    return re.findall(rf"(?:: |^ +)({start}.*)$", ran.err + ran.out, re.MULTILINE)[-1]


def follow(ran, start):
    return demur(*shlex.split(suggested(ran, start))[1:])


def said(ran):
    return " ".join((ran.err + ran.out).split())


def add_setting(config, ran, setting):
    """Copy the table that the message shows into the config, with one more line."""
    table = re.search(r'(\[seats\..*?\]).*?(model = ".*?")', said(ran))
    config.write_text(f"{config.read_text()}\n{table[1]}\n{table[2]}\n{setting}\n")


@pytest.mark.parametrize("failure", [Reply(status=429, headers={"retry-after": "3600"}), Reply(status=529)])
def test_resume_finds_the_case_in_the_users_store_even_after_another(failure, world):
    world.answer = lambda _: failure
    failed = world.review()
    world.answer = lambda _: APPROVE
    assert demur("review", "-", "--rounds", "0", "--seat", MODEL, *PLACES, stdin="A plan.\n").code == 0
    passed = follow(failed, "demur resume")
    assert (failed.code, passed.code, world.calls_to_a(), "uncommitted" in passed.out) == (3, 0, 1, True)
    assert follow(failed, "demur show").code == 3


def test_a_missing_key_and_then_a_wrong_one(world, monkeypatch):
    refusal = Reply("Incorrect API key provided", status=401)
    world.answer = lambda call: APPROVE if "right" in call.headers["authorization"] else refusal
    monkeypatch.delenv("OPENAI_API_KEY")
    name = re.fullmatch(r"export (\w+)=YOUR_KEY", suggested(world.review(), "export"))[1]
    monkeypatch.setenv(name, "a-wrong-key")
    refused = world.review()
    monkeypatch.setenv(re.search(r"Check the key in (\w+)", said(refused))[1], "the-right-key")
    assert (follow(refused, "demur resume").code, world.calls_to_a()) == (0, 1)


def test_a_retired_model_is_replaced_by_the_one_that_is_named(world):
    world.answer = lambda call: Reply("No such model", status=404) if call.model == "gpt-4-0314" else APPROVE
    current = re.search(r"was retired on .*? such as (\S+)\.", said(world.review("openai:gpt-4-0314")))[1]
    assert world.review(current).code == 0


def test_a_model_that_ollama_lacks_is_pulled(world):
    world.answer = lambda call: Reply(f"model '{call.model}' not found", status=404)
    failed = world.review("ollama:qwen3")
    assert "run: ollama pull qwen3" in said(failed)
    world.answer = lambda _: APPROVE
    assert follow(failed, "demur resume").code == 0


def test_a_cut_reply_of_a_seat_with_no_table(world):
    world.answer = lambda _: Reply(APPROVE, thinking_tokens=130_000)
    failed = world.review()
    cap = int(re.search(r"max_output_tokens above ([\d,]+\d)", said(failed))[1].replace(",", ""))
    add_setting(world.config, failed, f"max_output_tokens = {cap + 10_000}\ncontext_tokens = 400000")
    assert (world.review().code, world.calls_to_a()) == (0, 1)


def test_raising_the_budget_does_not_pay_again_for_what_was_answered(world):
    assert (world.review(MODEL, "--max-cost", "0.02").code, world.calls_to_a()) == (3, 1)
    assert (world.review(MODEL, "--max-cost", "9").code, world.calls_to_a()) == (0, 1)


def test_a_request_that_is_too_long(world):
    world.answer = lambda _: Reply("The maximum context length is exceeded", status=400)
    failed = world.review()
    assert ("raise the server's context size" in said(failed), "demur resume" in said(failed)) == (
        True,
        False,
    )
    world.answer = lambda _: APPROVE
    add_setting(world.config, failed, "context_tokens = 400000")
    assert world.review().code == 0


def test_an_unknown_price_and_then_a_budget_that_is_too_small(world):
    unpriced = world.review("openai:unlisted", "--max-cost", "0.01")
    add_setting(world.config, unpriced, re.search(r"price = \{.*?\}", unpriced.err)[0])
    refused = world.review("openai:unlisted", "--max-cost", "0.01")
    assert ("Raise --max-cost" in said(refused), "demur resume" in said(refused)) == (True, False)
    estimate = world.review("openai:unlisted", "--max-cost", "0.01", "--dry-run")
    most = re.search(r"\$([\d.]+) at most", said(estimate))[1]
    assert world.review("openai:unlisted", "--max-cost", most).code == 0


def test_an_untrusted_config(world, repo):
    write_config(repo.root, {"a": served(world.server, "a"), "b": served(world.server, "b")})
    refused = demur("review")
    assert (refused.code, demur(*re.search(r"run `demur (.*?)`", refused.err)[1].split()).code) == (2, 0)
    assert demur("review").code == 0


def test_a_missing_ca_file(world, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/missing/ca.pem")
    secure = {"model": MODEL, "base_url": world.server.url.replace("http:", "https:")}
    config = write_config(Path.home(), {"b": secure})
    refused = demur("review", "--config", config, "--rounds", "0")
    monkeypatch.delenv(re.match(r"demur: (\w+) names /missing/ca.pem.*or unset it", refused.err)[1])
    # The server has no TLS, so reaching it is as far as this can go.
    assert "cannot reach" in demur("review", "--config", config, "--rounds", "0").out


@pytest.mark.parametrize(
    ("arguments", "start"),
    [(["show", "nope"], "demur list"), (["answer", "latest", "--seat", "a", "-"], "demur show")],
)
def test_a_command_in_an_error_has_the_users_store(arguments, start, world):
    case = world.review(MODEL, "--format", "json").json["case"]
    assert case in follow(demur(*arguments, *PLACES, stdin="{}"), start).out


@pytest.mark.parametrize(
    ("options", "subject"),
    [
        ("--depth=1", []),
        ("--depth=1", ["--base", "origin/main"]),
        ("--depth=1", ["--commit", "HEAD"]),
        ("--depth=1 --no-single-branch", []),
        ("--single-branch", []),
    ],
)
def test_a_clone_that_lacks_the_base_fetches_it(options, subject, repo, tmp_path, monkeypatch):
    repo.commit({"pay.py": "fee = 1\n"})
    repo.git("switch", "-c", "work")
    repo.commit({"pay.py": "fee = 2\n"})
    repo.git("switch", "main")
    repo.git("clone", "--branch=work", *options.split(), repo.root.as_uri(), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    review = ("review", "--seat", "external", "--rounds", "0")
    subprocess.run(suggested(demur(*review, *subject), "git fetch"), shell=True, check=True)
    assert demur(*review, *subject).code == 4


def test_a_base_that_only_the_remote_has_and_a_repository_with_no_default_branch(repo, tmp_path, monkeypatch):
    repo.commit({"pay.py": "fee = 1\n"})
    repo.git("branch", "-m", "stable")
    repo.git("switch", "-c", "work")
    repo.commit({"pay.py": "fee = 2\n"})
    review = ("review", "--seat", "external", "--rounds", "0")
    assert re.search(r"--base REF.*REV\.$", demur(*review).err)
    assert demur(*review, "--base", "stable").code == 4
    repo.git("clone", repo.root.as_uri(), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    meant = re.search(r"Did you mean (\S+)\?", demur(*review, "--base", "stable").err)[1]
    assert demur(*review, "--base", meant).code == 4


def test_paths_with_spaces_are_quoted_for_the_shell(world, repo):
    script = repo.root.parent / "my reviewer"
    script.write_text(f"#!/bin/sh\ncat >/dev/null\necho '{json.dumps(APPROVE)}'\n")
    config = write_config(repo.root / "team's config", {"b": {"command": [str(script)]}})
    repo.commit()
    config.write_text(f"{config.read_text()}timeout = 60\n")
    review = ("review", "--config", config, "--rounds", "0")
    program, *arguments = shlex.split(suggested(demur(*review), "chmod"))
    subprocess.run([shutil.which(program, path=os.defpath), *arguments], check=True)
    assert follow(demur(*review), "demur trust").code == 0
    assert demur(*review).code == 0
