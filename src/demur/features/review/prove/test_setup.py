"""A short account of how a project runs its tests, for a claimant who is to write one.

A program is called within reach only if it has just run in the sandbox. Files are read from the frozen tree.
"""

import asyncio
import json
import re
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from demur.features.review.protocol.queries import HowTestsRun, Testing
from demur.features.review.prove.run import cleaned, place_to_run
from demur.subjects.repo.checks import CheckSettings
from demur.subjects.repo.lookup import FrozenTree
from demur.subjects.repo.snapshots import disposable_copy
from demur.subjects.text.masking.api import mask
from demur.system.environment import secret_values
from demur.system.sandbox.run import require_sandbox, run_sandboxed

LONGEST_PART = 600
MOST_LISTED = 5
LARGEST_MANIFEST = 500_000

ASK_PYTHON = (
    "import sys, importlib.util as u; print('Python', sys.version.split()[0] + ',', "
    "'with pytest' if u.find_spec('pytest') else 'without pytest: use unittest or a plain script')"
)
PROBES = {
    (".py",): (("python", "-c", ASK_PYTHON), ("python3", "-c", ASK_PYTHON)),
    (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"): (("node", "--version"),),
    (".go",): (("go", "version"),),
    (".rs",): (("cargo", "--version"),),
    (".rb",): (("ruby", "--version"),),
    (".php",): (("php", "--version"),),
    (".java",): (("java", "--version"),),
    (".c", ".cc", ".cpp"): (("cc", "--version"),),
}
"""For a project with such files, commands of which the first that works is reported."""
NODE_RUNNERS = ("vitest", "jest", "mocha", "ava", "tsx")
SECTIONS = {
    "pyproject.toml": r"tool\.pytest[\w.]*",
    "pytest.ini": "pytest",
    "setup.cfg": "tool:pytest",
    "tox.ini": "pytest|testenv",
}
TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*(?:[._-](?:test|spec)|Tests?|tests)|test)\.\w+$")
TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|__tests__|spec)/[^/_.][^/]*\.\w+$")


async def how_tests_run(
    query: HowTestsRun,
    checks: Mapping[str, CheckSettings],
    *,
    snapshot_dir: Path,
    key_names: Sequence[str] = (),
) -> Testing:
    await asyncio.to_thread(require_sandbox)
    tree = FrozenTree(snapshot_dir, query.snapshot, key_names, LARGEST_MANIFEST)
    settings = await asyncio.to_thread(lambda: [*_sections(tree), *_package(tree)])
    names = sorted(checks, key=lambda name: name not in query.checks)[:MOST_LISTED]
    parts = [
        "The command runs in the project's top folder, with no shell, no network and no .git. "
        "Nothing can be installed.",
        *[note async for note in _within_reach(query, tree, snapshot_dir)],
        *(f"The configured check {name} runs: {shlex.join(checks[name].command)}" for name in names),
        *settings,
        *_whereabouts(tree),
    ]
    secrets = secret_values(key_names)
    return Testing(text="\n".join(_shortened(mask(part, secrets)[0]) for part in parts))


async def _within_reach(query: HowTestsRun, tree: FrozenTree, snapshot_dir: Path) -> AsyncIterator[str]:
    suffixes = {PurePosixPath(path).suffix for path in tree.files}
    root = Path(query.snapshot.root)
    wanted: list[Sequence[Sequence[str]]] = [
        commands for kinds, commands in PROBES.items() if suffixes.intersection(kinds)
    ]
    wanted += [[(name, "--version")] for name in NODE_RUNNERS if (root / "node_modules/.bin" / name).exists()]
    async with place_to_run(), disposable_copy(snapshot_dir, query.snapshot) as copy:
        for commands in wanted:
            for command in commands:
                ran = await run_sandboxed(command, copy=copy, root=root)
                if ran.started and ran.returncode == 0:
                    said = cleaned(ran.output, copy, root).strip().partition("\n")[0]
                    yield f"Within reach: {command[0]} ({said})"
                    break
            else:
                yield f"Not within reach: {commands[0][0]}"


def _sections(tree: FrozenTree) -> Iterator[str]:
    for name, titles in SECTIONS.items():
        pattern = rf"^\[(?:{titles})\].*(?:\n(?!\[).*)*"
        if found := re.search(pattern, (tree.read(name) or "").replace("\r\n", "\n"), re.MULTILINE):
            yield f"{name} has:\n{found[0].strip()}"


def _package(tree: FrozenTree) -> Iterator[str]:
    with suppress(ValueError, AttributeError, RecursionError):
        package = json.loads(tree.read("package.json") or "")
        scripts = {name: line for name, line in package.get("scripts", {}).items() if "test" in name}
        shown = {"type": package.get("type", "commonjs"), "scripts": scripts}
        shown |= {name: package[name] for name in NODE_RUNNERS if name in package}
        yield f"package.json has: {json.dumps(shown)}"


def _whereabouts(tree: FrozenTree) -> Iterator[str]:
    sources = [
        path for path in tree.files if path.endswith((".sh", *(end for ends in PROBES for end in ends)))
    ]
    folders = defaultdict(list)
    for path in list(filter(TEST_FILE.search, sources)) or filter(TEST_FOLDER.search, sources):
        folders[PurePosixPath(path).parent].append(path)
    for folder, paths in sorted(folders.items(), key=lambda each: -len(each[1]))[:MOST_LISTED]:
        yield f"Tests lie in {folder}/ ({len(paths)}), such as {paths[0]}"
    if not folders:
        yield "No test files were found."


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_PART else text[:LONGEST_PART] + " [cut]"
