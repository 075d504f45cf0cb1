import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.model_server import ModelServer
from support.seats import APPROVE, served, write_config

from demur.cli.commands.review import NEEDED_LATER
from demur.cli.warming import _steps
from demur.patterns import pattern
from demur.protocols.review import exchange

PLUGIN = """
class Spy:
    def new_schema_validator(self, *_, **__):
        print("plugin")
        return None, None, None
spy = Spy()
"""
VALIDATE = "import pydantic; pydantic.TypeAdapter(int).validate_python(1)"


def python(program, *arguments):
    argv = [sys.executable, "-c", program, *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def hastened(body):
    return python(
        f"from demur.cli.haste import hastened\ndef work():\n    {body}\n    return 4\nhastened(work)"
    )


def test_threads_and_exit_handlers_finish_and_their_output_is_kept():
    ran = hastened(
        "import atexit, threading; atexit.register(print, 'handler', end=''); "
        "threading.Timer(0.1, print, ['thread']).start()"
    )
    assert (ran.returncode, ran.stdout, ran.stderr) == (4, "thread\nhandler", "")


def test_the_command_loads_no_plugin_of_pydantics_and_the_library_leaves_them_alone():
    Path("spying.py").write_text(PLUGIN)
    Path("spying-1.dist-info").mkdir()
    Path("spying-1.dist-info/METADATA").write_text("Name: spying\nVersion: 1\n")
    Path("spying-1.dist-info/entry_points.txt").write_text("[pydantic]\nspy = spying:spy\n")
    assert "plugin" in python(f"import demur.cli; {VALIDATE}").stdout
    ran = hastened(VALIDATE)
    assert (ran.returncode, ran.stdout) == (4, "")


def test_a_pydantic_that_wants_more_of_its_plugin_search_gets_it():
    ran = hastened("from pydantic.plugin._loader import PYDANTIC_ENTRY_POINT_GROUP as name; print(name)")
    assert (ran.returncode, ran.stdout) == (4, "pydantic\n")


def test_a_review_starts_without_what_only_later_rounds_or_other_commands_need():
    later = {"evidence.proofs", "evidence.sightings", "evidence.work", "evidence.instructions", "api.marks"}
    later |= {f"protocols.review.{name}" for name in ("conclusion", "exchange", "estimate", "proving")}
    loaded = python("import sys, demur.api.review, demur.cli.running; print(*sys.modules)").stdout.split()
    assert "demur.protocols.review.sealed" in loaded
    assert not {f"demur.{name}" for name in later} & set(loaded)


@pytest.mark.integration
@pytest.mark.parametrize("provider", ["openai", "anthropic", "openai-compatible"])
def test_an_ordinary_review_loads_no_sdk(provider, monkeypatch):
    monkeypatch.setenv("SEAT_KEY", "not-needed")
    program = (
        "import sys, demur; print(demur.review(text='A plan.', config=sys.argv[1]).verdict, *sys.modules)"
    )
    with ModelServer(lambda _: APPROVE) as server:
        own = {"api_key_env": "SEAT_KEY"}
        seats = {name: served(server, name) | own | {"model": f"{provider}:{name}"} for name in "ab"}
        verdict, *loaded = python(program, str(write_config(Path.cwd(), seats))).stdout.split()
    assert (verdict, {"openai", "anthropic", "pydantic_ai"} & set(loaded)) == ("pass", set())


def test_warming_reaches_the_modules_and_patterns_of_later_rounds():
    steps = list(_steps(NEEDED_LATER))
    assert all(steps), "a false step would end the warming"
    assert exchange in steps
    assert any(isinstance(step, re.Pattern) for step in steps)


def test_a_pattern_is_compiled_only_when_it_is_used():
    broken = pattern("(")
    assert pattern("a+").findall("aa a") == ["aa", "a"]
    with pytest.raises(Exception, match="unterminated"):
        broken.match("")
