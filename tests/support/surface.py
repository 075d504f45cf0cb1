"""What programs can rely on, as one line for each fact: flags, signatures, JSON fields and MCP arguments.

An addition only adds lines. At a release, `python tests/support/surface.py` prints the facts whose names the
user docs show, which replace tests/fixtures/release-surface.txt.
"""

import asyncio
import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
import typing
from importlib import import_module
from pathlib import Path

import click
from mcp.server import MCPServer
from pydantic import BaseModel, TypeAdapter

import demur
from demur.cases.api import transcript
from demur.cli.table import demur as top
from demur.features.channel.command import command as channel
from demur.features.review.api import estimate_review
from demur.registry import TOOLS

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
JSON_COMMANDS = (
    "list",
    "stats",
    "verify",
    "mark 20261225-132603-6a0a C1 fixed",
    "streak",
    "channel status --root collab",
    "channel read --root collab",
    "channel verify --root collab",
)
"""Commands whose JSON is not all typed, and so is checked by running them on a stored case and channel."""
NEEDS = " needs "
"""In a line that says what a caller must give. Only these may go, and none may be new."""


def surface():
    return sorted({*_commands(top, "demur"), *_channel(), *_library(), *_tools(), *_printed_fields()})


def documented(facts, docs):
    """The facts in which every name is one that `docs` shows as code."""
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", docs))
    shown = set(re.findall(r"[\w-]+", code)) | set(re.findall(r"\w+", code))
    return [fact for fact in facts if _names_in(fact) <= shown]


def user_docs(root):
    pages = [root / "README.md", *sorted((root / "docs").glob("*.md"))]
    return "\n".join(page.read_text("utf-8") for page in pages if page.name != "architecture.md")


def _names_in(fact):
    """The commands, flags, Python names and fields that a fact is about. Values and types are not names."""
    owner, verb, rest = re.split(
        r" (exists|is|takes|needs|gives|holds|has|prints|exits)\b ?", fact, maxsplit=1
    )
    # The docs give the async functions by a rule, and not one by one.
    names = re.findall(r"[\w-]+", owner.replace("_async", ""))
    if owner.endswith("--format json"):
        names = names[:2]
    # Positional arguments have no name, and what a caller must give is always recorded.
    if verb in ("takes", "gives", "holds", "has", "prints") and not rest.startswith(
        ("argument ", "any number")
    ):
        names += re.findall(r"[\w-]+", rest.split(" ")[0])
    return set(names)


def _printed_fields():
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(FIXTURES / "record-format-1/cases", f"{folder}/.demur/cases")
        shutil.copytree(FIXTURES / "channel-format-1/unnamed", f"{folder}/collab")
        for line in JSON_COMMANDS:
            command = [sys.executable, "-m", "demur", *line.split(), "--format", "json"]
            ran = subprocess.run(command, cwd=folder, capture_output=True, check=False)
            owner = f"demur {line} --format json"
            yield f"{owner} exits with {ran.returncode}"
            yield from (f"{owner} prints {path}" for path in _paths(json.loads(ran.stdout), ""))


def _paths(value, path):
    if path:
        yield path
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _paths(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from _paths(inner, f"{path}[]")


def _said(value):
    return json.dumps(value, default=str)


def _parameter(owner, names, *, default, required, choices=(), values=None):
    for name in names:
        yield f"{owner} takes {name}" + (f" ({values})" if values else "")
        yield from (f"{owner} takes {name} as {_said(each)}" for each in choices or ())
    if required:
        yield f"{owner}{NEEDS}{names[0]}"
    elif default not in (None, (), []):
        yield f"{owner} gives {names[0]} the default {_said(default)}"


def _commands(command, owner):
    yield f"{owner} exists"
    context = click.Context(command)
    places = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        facts = each.to_info_dict()
        many = each.multiple or each.nargs == -1
        yield from _parameter(
            owner,
            [f"argument {places.index(each) + 1}"] if each in places else each.opts + each.secondary_opts,
            default=facts["default"],
            required=each.required,
            choices=facts["type"].get("choices"),
            values="a flag" if facts.get("is_flag") else "many" if many else "one",
        )
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        if command.get_command(context, name) is not channel:
            yield from _commands(command.get_command(context, name), f"{owner} {name}")


def _channel():
    """The fixtures list these with their help flags, and an argument by its name."""
    yield "demur channel exists"
    yield "demur channel takes argument 1 (many)"
    parent = click.Context(top, **top.context_settings)
    for name, command in channel.commands.items():
        for parameter in command.get_params(click.Context(command, parent)):
            facts = parameter.to_info_dict()
            yield from _parameter(
                f"demur channel {name}",
                parameter.opts,
                default=None if parameter.name == "help" else facts["default"],
                required=parameter.required,
                choices=facts["type"].get("choices"),
                values="a flag" if facts.get("is_flag") else "one",
            )


def _library():
    for name in demur.__all__:
        yield f"demur.{name} exists"
        found = getattr(demur, name)
        if inspect.isfunction(found):
            yield from _signature(f"demur.{name}", found)
            yield from _result(f"demur.{name}()", _hints(found)["return"])
        elif issubclass(found, BaseModel):
            yield from _result(f"demur.{name}", found, whole=True)
            own = {each for each in dir(found) if each[0] != "_"} - set(dir(BaseModel))
            yield from (f"demur.{name} has .{each}" for each in own)
    yield from _result("demur show --transcript", _hints(transcript)["return"])
    yield from _result("demur review --dry-run", _hints(estimate_review)["return"])


def _hints(function):
    return typing.get_type_hints(inspect.unwrap(function))


def _signature(owner, function):
    yield f"{owner} is {'awaited' if inspect.iscoroutinefunction(function) else 'called'}"
    for place, each in enumerate(inspect.signature(function).parameters.values(), 1):
        if each.kind is each.VAR_KEYWORD:
            (options,) = typing.get_args(_hints(function)[each.name])
            yield from (f"{owner} takes {name}" for name in options.__annotations__)
        elif each.kind is each.VAR_POSITIONAL:
            yield f"{owner} takes any number from place {place}"
        else:
            yield from _parameter(
                owner, [each.name], default=each.default, required=each.default is each.empty
            )
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{owner} takes {each.name} in place {place}"


def _result(owner, kind, *, whole=False):
    if not whole and getattr(kind, "__name__", "") in demur.__all__:
        yield f"{owner} is a {kind.__name__}"
    else:
        schema = TypeAdapter(kind).json_schema(mode="serialization")
        yield from (f"{owner} holds {each}" for each in _fields(schema, schema.get("$defs", {}), ""))


def _fields(schema, named, path):
    """By path, so that a class may be renamed."""
    if "$ref" in schema:
        yield from _fields(named[schema["$ref"].rpartition("/")[2]], named, path)
    for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("prefixItems", ())):
        yield from _fields(each, named, path)
    for name, each in schema.get("properties", {}).items():
        yield from _fields(each, named, f"{path}.{name}")
    for inner in (schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from _fields(inner, named, f"{path}[]")
    words = schema.get("enum", [schema["const"]] if "const" in schema else [])
    yield from (f"{path}: {_said(each)}" for each in words)
    if path and "type" in schema and not words:
        yield f"{path}: {schema['type']}"


def _tools():
    server = MCPServer("demur", log_level="WARNING")
    for name in TOOLS:
        server.add_tool(getattr(import_module(TOOLS[name].module), name), structured_output=False)
    for tool in asyncio.run(server.list_tools()):
        owner, schema = f"mcp {tool.name}", tool.input_schema
        yield from (f"{owner} takes {each}" for each in _fields(schema, schema.get("$defs", {}), ""))
        for name, each in schema["properties"].items():
            required = name in schema.get("required", ())
            yield from _parameter(owner, [name], default=each.get("default"), required=required)


if __name__ == "__main__":
    print("\n".join(documented(surface(), user_docs(ROOT))))
