"""Running a proof on the base and on the change.

It runs in the sandbox or not at all, and every run gets a fresh copy, made the same way for both sides.
It adds one file and replaces none. `reproduced` takes two passes on the base and two failures on the change.
A rerun is the exception: it has no base, and it may stand in for the test that `demur apply` added.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath, PureWindowsPath
from weakref import WeakValueDictionary

from demur.features.review.protocol.queries import Cause, Result, Run, RunProof, Trial
from demur.features.review.prove.startup_errors import obstacle, only_defines, ran_nothing
from demur.subjects.repo.checks import COLOUR, SHELL_COULD_NOT_START, SHOWN_CHARACTERS
from demur.subjects.repo.snapshots import disposable_copy
from demur.subjects.text.masking.api import mask
from demur.system.environment import secret_values
from demur.system.sandbox.limits import Confined
from demur.system.sandbox.run import require_sandbox, run_sandboxed

AT_ONCE = 2
NOT_THE_PROJECTS = frozenset({".git", ".venv", "venv", "node_modules"})

Ruling = tuple[Result, Cause | None, str]

_places: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()


class _Refused(Exception):
    """The proof is not run, for a reason that its claimant can repair."""


@dataclass(frozen=True)
class _Side:
    ran: Confined
    output: str

    @property
    def passed(self) -> bool:
        return self.ended and self.ran.returncode == 0

    @property
    def ended(self) -> bool:
        return self.ran.started and not self.ran.timed_out and not self.ran.over_limit

    @property
    def run(self) -> Run:
        return Run(ending=_ending(self.ran), output=self.output[-SHOWN_CHARACTERS:])


def place_to_run() -> asyncio.Semaphore:
    """Shared by all the cases of a process, so that proofs do not time each other out."""
    return _places.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(AT_ONCE))


async def run_proof(proof: RunProof, *, snapshot_dir: Path, key_names: Sequence[str] = ()) -> Trial:
    """Raises `DemurError` if there is no sandbox, so that nothing is recorded and the case can be resumed."""
    secrets = secret_values(key_names)
    async with place_to_run():
        time = datetime.now(UTC).isoformat(timespec="seconds")
        try:
            _check(proof)
            change, base = await _run_both(proof, snapshot_dir, secrets)
            result, cause, detail = _rule(proof, change, base)
            if result == "reproduced":
                result, cause, detail = _confirm(proof, *await _run_both(proof, snapshot_dir, secrets))
        except _Refused as refusal:
            detail = mask(str(refusal), secrets)[0]
            return Trial(result="inconclusive", cause="did_not_start", detail=detail, time=time)
    return Trial(
        result=result,
        cause=cause,
        detail=detail,
        base=base.run if base else None,
        change=change.run,
        time=time,
    )


def _check(proof: RunProof) -> None:
    path, name = PurePosixPath(proof.file), repr(proof.file[:200])
    odd = not proof.file.isprintable() or "\\" in proof.file or proof.file.endswith("/")
    if odd or not path.parts or PureWindowsPath(proof.file).anchor or ".." in path.parts:
        raise _Refused(f"{name} is not a path inside the project. Give one such as tests/test_proof.py.")
    if NOT_THE_PROJECTS.intersection(part.lower() for part in path.parts):
        raise _Refused(f"{name} is among git's files or the dependencies. Put it with the project's tests.")
    if not proof.command or not proof.command[0] or re.search("[\0\ud800-\udfff]", "".join(proof.command)):
        raise _Refused("the command is empty or is not text. Give a program and its arguments.")
    if only_defines(proof.file, proof.content, proof.command):
        raise _Refused(f"{name} defines tests, but nothing calls them. Call them, or use a test runner.")


async def _run_both(proof: RunProof, snapshot_dir: Path, secrets: list[str]) -> tuple[_Side, _Side | None]:
    """The change, and the base if there is one. Neither runs unless the file could be added to both."""
    snapshot = proof.snapshot.model_copy(update={"base": None}) if proof.rerun else proof.snapshot
    async with AsyncExitStack() as stack:
        copies = [
            await stack.enter_async_context(disposable_copy(snapshot_dir, snapshot, tree=tree))
            for tree in filter(None, (snapshot.tree, snapshot.base))
        ]
        for copy in copies:
            _add(proof, copy)
        await asyncio.to_thread(require_sandbox)
        sides = []
        for copy in copies:
            ran = await run_sandboxed(proof.command, copy=copy, root=Path(snapshot.root))
            sides.append(_Side(ran, cleaned(ran.output, copy, Path(snapshot.root), secrets)))
    return sides[0], sides[1] if snapshot.base else None


def _add(proof: RunProof, copy: Path) -> None:
    target, name = copy / proof.file, repr(proof.file[:200])
    try:
        content = proof.content.encode()
        relative = target.relative_to(copy)
        if any((copy / path).is_symlink() for path in (relative, *relative.parents)):
            raise _Refused(f"{name} goes through a symbolic link. Give a path in a real folder.")
        # A rerun is of the test as it was written, since an edit to it could pass for a fix.
        if target.exists() and not proof.rerun:
            raise _Refused(f"{name} already exists, and a proof replaces nothing. Give it a new name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        if content.startswith(b"#!"):
            target.chmod(0o755)
    except OSError as error:
        raise _Refused(f"{name} cannot be written ({error.strerror}). Give another path.") from None
    except UnicodeError:
        raise _Refused(f"the content of {name} is not valid text.") from None


def cleaned(output: str, copy: Path, root: Path, secrets: Sequence[str] = ()) -> str:
    """The sandbox may show the copy at the project's own path, and Node names modules by URL."""
    text = COLOUR.sub("", output).replace("\r\n", "\n")
    for top in (copy, root.resolve()):
        text = text.replace(f"{top.as_uri()}/", "")
        text = re.sub(
            rf"(?<![\w./-]){re.escape(str(top))}(?:(/)|(?![\w.-]))", lambda m: "" if m[1] else ".", text
        )
    return mask(text, secrets)[0]


def _rule(proof: RunProof, change: _Side, base: _Side | None) -> Ruling:
    if not change.ended:
        return _cut_short(change, "change")
    if ran_nothing(change.output):
        return "inconclusive", "did_not_start", "the command ran no test. Check its name, and any skip."
    if change.passed:
        return "not_reproduced", None, "it passes on the change"
    if base and base.passed:
        if ran_nothing(base.output):
            return "inconclusive", "fails_on_both", "it fails on the change, but no test ran on the base"
        return "reproduced", None, "it passes on the base and fails on the change"
    if why := obstacle(proof.file, change=change.output, base=base.output if base else ""):
        return "inconclusive", "did_not_start", f"it did not start: {why}"
    if change.ran.returncode in SHELL_COULD_NOT_START:
        return "inconclusive", "did_not_start", f"a program that it needs did not start ({change.run.ending})"
    if proof.rerun:
        return "reproduced", None, "it still fails"
    if base is None:
        return "inconclusive", "fails_on_both", "it fails on the change, and there is no base to compare with"
    if base.ran.started and not base.ended:
        return _cut_short(base, "base")
    if not base.ran.started or obstacle(proof.file, change=base.output, base=""):
        return "inconclusive", "fails_on_both", "it fails on the change, and needs code that the base lacks"
    return "inconclusive", "fails_on_both", "it fails on the base as well as on the change"


def _confirm(proof: RunProof, change: _Side, base: _Side | None) -> Ruling:
    result, _, detail = _rule(proof, change, base)
    if result == "reproduced":
        return result, None, f"{detail}, twice"
    return "inconclusive", "flaky", f"it reproduced once, but on a second run {detail}"


def _cut_short(side: _Side, name: str) -> Ruling:
    if not side.ran.started:
        why = side.output.strip().rpartition("\n")[2][:200]
        return "inconclusive", "did_not_start", f"it did not start: {why}"
    return "inconclusive", "timeout" if side.ran.timed_out else "limit", f"it {side.run.ending} on the {name}"


def _ending(ran: Confined) -> str:
    if not ran.started:
        return "did not start"
    if ran.timed_out:
        return "timed out"
    if ran.over_limit:
        return f"went over the sandbox's limit on {ran.over_limit}"
    return f"exit {ran.returncode}" if ran.returncode >= 0 else f"killed by signal {-ran.returncode}"
