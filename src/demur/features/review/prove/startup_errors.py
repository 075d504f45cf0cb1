"""Telling, from what a runner printed, a test that never ran from one that passed or failed.

An error counts against the proof only if it is the proof's own or the base has it too: a broken import
that the change brought is a real failure.
"""

import ast
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from demur.system.python_source import parse_python

NO_TESTS = re.compile(
    r"^(?:Ran 0 tests in|[#\u2139] pass 0\n[#\u2139] fail 0\n[#\u2139] cancelled 0$"
    r"|No tests? (?:files )?found"
    r"|Error: No test files found| *0 passing .*\s*\Z|testing: warning: no tests to run"
    r"|=* ?(?:no tests ran|(?:\d+ (?:skipped|deselected|warnings?)(?:, )?)+) in [\d.]+s"
    r"|ok .*\[no tests to run\]\s*\Z|.*Your test suite must contain at least one test)",
    re.MULTILINE,
)
UNITTEST_SKIPPED_ALL = re.compile(r"^Ran (\d+) tests? in .*\s+OK \(skipped=\1\)", re.MULTILINE)
NO_RUNNER = re.compile(
    r"^(?:\S*python[\d.]*: (?:No module named|can't open file) .*|ERROR: (?:file or directory )?not found: .*"
    r"|\S+: error: unrecognized arguments.*|E +fixture '.*' not found|npm (?:error|ERR!) Missing script.*"
    r"|node: bad option.*|Could not find '.*'|\S*sh: .*(?:not found|Permission denied))$",
    re.MULTILINE,
)
NOT_LOADED = re.compile(
    r"\b(?:(?:Syntax|Indentation|Tab|ModuleNotFound|Import)Error: |Cannot find (?:module|package) "
    r"|ReferenceError: (?:require|describe|it|test|expect) is not defined|[Ss]yntax error).*"
)
SOURCE_FILE = re.compile(
    r"""File "([^"<\n]+)", line \d|^(?:# )?(?:file://)?([^\s:]+\.\w+):(?: line)? ?\d+(?::|$)""", re.MULTILINE
)
IMPORTER = re.compile(r"(?:Require stack:\s+(?:# )?- |imported from |' from ')([^\s']+)")
LONGEST = 200


def ran_nothing(output: str) -> bool:
    return bool(NO_TESTS.search(output) or UNITTEST_SKIPPED_ALL.search(output))


def only_defines(file: str, content: str, command: Sequence[str]) -> bool:
    """Whether Python is given, as a script, a file of tests that nothing calls. That would always pass."""
    if len(command) != 2 or "python" not in command[0] or PurePosixPath(command[1]) != PurePosixPath(file):
        return False
    if (tree := parse_python(content)) is None:
        return False
    body = tree.body
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    rest = [top for top in body if not isinstance(top, definitions)]
    acts = (isinstance(node, ast.Call | ast.Assert | ast.Raise) for top in rest for node in ast.walk(top))
    return len(rest) < len(body) and not any(acts)


def obstacle(file: str, *, change: str, base: str) -> str | None:
    """The line that shows why a proof that failed on both sides never ran on the change, if one does."""
    if found := NO_RUNNER.search(change):
        return found[0][:LONGEST]
    for found in NOT_LOADED.finditer(change):
        if found[0] in base and found[0].startswith(("ModuleNotFound", "Cannot find")):
            return found[0][:LONGEST]
        if PurePosixPath(_blamed(change, found)) == PurePosixPath(file):
            return found[0][:LONGEST]
    return None


def _blamed(output: str, error: re.Match[str]) -> str:
    """Node names the importer after the error; otherwise it is the last file named before it."""
    if error[0].startswith("Cannot find") and (importer := IMPORTER.search(output, error.start())):
        return importer[1]
    named = SOURCE_FILE.findall(output[: error.start()])
    return "".join(named[-1]) if named else ""
