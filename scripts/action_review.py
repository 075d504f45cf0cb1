"""The review step of action.yml.

- The job's workspace is never read. The base commit is checked out in a new folder, and the config, the
  rubric and the seats' scripts come from there. The head is only objects in that repository.
- The store is new: earlier findings come from the pull request's comments.
- No check runs, and no input can add a flag.
- A pull request from outside spends nothing until a maintainer labels it.
- The runner obeys no line that git or a review prints. It obeys only the annotations, which demur escapes.
"""

import base64
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from demur.cli.exits import BAD_INPUT, INCOMPLETE, INTERRUPTED
from demur.errors import DemurError
from demur.features.review.pulls.discussion import list_reviewed_commits
from demur.forges.forge import find_forge
from demur.system.git import git, user_environment

FLAGS = ("rubric", "focus", "rounds", "fail-on", "max-cost")
REPORTS = {"json": "review.json", "markdown": "review.md", "html": "review.html", "sarif": "review.sarif"}
SUMMARY_BYTES = 1024 * 1024
"""GitHub drops a step's summary that is any longer."""


def main() -> int:
    try:
        code = review()
    except DemurError as error:
        complain(str(error))
        code = BAD_INPUT
    except KeyboardInterrupt:
        code = INTERRUPTED
    # Python would exit with 1, which is a verdict.
    except Exception as error:
        complain(f"stopped by an unexpected {type(error).__name__}: {error}")
        code = INCOMPLETE
    output("exit-code", code)
    return code


def review() -> int:
    pull = allowed_pull(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()))
    number, flags = int(pull["number"]), given_flags()
    top = Path(tempfile.mkdtemp(prefix="demur-", dir=os.environ["RUNNER_TEMP"]))
    base, store = top / "base", top / "store"
    check_out_base(base, pull["base"], number)
    flags += [f"--pr={number}", f"--store={store}", "--format=text", *config_flag(base)]
    with commands_stopped():
        code = demur("review", *flags, cwd=base)
    if not any(store.glob("cases/*/record.jsonl")):
        complain("no case was opened. The cause is in this step's log.")
        return code or INCOMPLETE
    is_published = publish(store, top / "reports")
    return code or (0 if is_published else INCOMPLETE)


def given(name: str) -> str:
    return os.environ.get("INPUT_" + name.upper().replace("-", "_"), "").strip()


def allowed_pull(event: dict[str, Any]) -> dict[str, Any]:
    if os.environ["GITHUB_EVENT_NAME"] not in ("pull_request", "pull_request_target"):
        raise DemurError("this action reviews a pull request. Run it on pull_request.")
    pull: dict[str, Any] = event["pull_request"]
    # A deleted fork has no repository.
    is_inside = (pull["head"]["repo"] or {}).get("full_name") == os.environ["GITHUB_REPOSITORY"]
    # The act of labelling counts, not the label: that stays on through every later push.
    added = event["label"]["name"] if event["action"] == "labeled" else None
    is_labelled = added is not None and added.casefold() == given("label").casefold()
    # Pushing a branch to the repository takes write access.
    if not (is_labelled or (is_inside and pull["user"]["type"] != "Bot")):
        raise DemurError(
            "this pull request comes from a fork or a bot, so it was not reviewed. To allow one review, "
            f"add the label {given('label')!r}, or remove it and add it again."
        )
    return pull


def given_flags() -> list[str]:
    if (post := given("post").lower()) not in ("true", "false"):
        raise DemurError(f"the input post is {post!r}. Give true or false.")
    return [
        *(f"--seat={seat}" for seat in re.findall(r"[^\s,]+", given("seats"))),
        *(f"--{name}={given(name)}" for name in FLAGS if given(name)),
        *(["--post"] if post == "true" else []),
    ]


def check_out_base(folder: Path, base: dict[str, Any], number: int) -> None:
    """With both histories, for the merge base. The token is in git's environment only, never on disk."""
    server = os.environ["GITHUB_SERVER_URL"]
    login = base64.b64encode(f"x-access-token:{os.environ['GITHUB_TOKEN']}".encode()).decode()
    signed_in = user_environment() | {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{server}/.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
    }
    source = f"{server}/{os.environ['GITHUB_REPOSITORY']}"
    wanted = (
        f"{base['sha']}:refs/demur/base",
        f"refs/pull/{number}/head:refs/demur/head",
        # The API may name a newer base than the event did.
        f"refs/heads/{base['ref']}:refs/demur/target",
    )
    folder.mkdir()
    git("init", "--quiet", cwd=folder)
    fetch = ("fetch", "--quiet", "--no-tags", "--", source)
    try:
        git(*fetch, *wanted, cwd=folder, env=signed_in)
    except DemurError as error:
        raise DemurError(f"{error}\nCheck that the job has the permission contents: read.") from None
    # A force push takes the reviewed commits off the branch. Without them, the review reads everything.
    with suppress(DemurError):
        for commit in list_reviewed_commits(find_forge(number, None, folder, None)):
            with suppress(DemurError):
                git(*fetch, f"{commit}:refs/demur/{commit}", cwd=folder, env=signed_in)
    git("checkout", "--quiet", "--detach", "refs/demur/base", cwd=folder)


def config_flag(base: Path) -> list[str]:
    name = given("config")
    path = base / (name or "demur.toml")
    if not name and not path.exists():
        return []
    if not (path.is_file() and path.resolve().is_relative_to(base.resolve())):
        raise DemurError(
            f"the base commit has no file {name or path.name}. Give a path from the top of the repository, "
            "and merge the file first: a pull request's own config is never read."
        )
    return [f"--config={path}"]


def publish(store: Path, folder: Path) -> bool:
    """Write the reports, outputs, summary and annotations. False if a report is missing."""
    folder.mkdir()
    paths = {form: folder / name for form, name in REPORTS.items()} | {"github": folder.parent / "notes"}
    with commands_stopped():
        for form, path in paths.items():
            demur("show", f"--store={store}", f"--format={form}", f"--output={path}", cwd=folder)
    written = {form: path for form, path in paths.items() if path.exists()}
    output("store", store)
    output("reports", folder)
    for form in REPORTS.keys() & written.keys():
        output(form, written[form])
    if "json" in written:
        outcome = json.loads(written["json"].read_bytes())
        output("verdict", outcome["verdict"])
        output("case", outcome["case"])
    if "markdown" in written:
        summarise(written["markdown"].read_bytes())
    if "github" in written:
        sys.stdout.buffer.write(written["github"].read_bytes())
    if missing := sorted(paths.keys() - written.keys()):
        complain(f"no report was written as {', '.join(missing)}. The cause is in this step's log.")
    return not missing


def summarise(report: bytes) -> None:
    if len(report) > SUMMARY_BYTES:
        notice = b"**This summary is cut short. The action's `markdown` output has all of it.**\n\n"
        report = notice + report[: SUMMARY_BYTES - len(notice)].rpartition(b"\n")[0]
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("ab") as summary:
        summary.write(report)


def demur(*arguments: str, cwd: Path) -> int:
    """One stream for both outputs: the runner reads two in no fixed order, which would undo the stop."""
    command = [sys.executable, "-I", "-m", "demur", *arguments]
    code = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT).returncode
    return INCOMPLETE if code < 0 else code


@contextmanager
def commands_stopped() -> Iterator[None]:
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def complain(message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::error title=demur::{escaped}", flush=True)


def output(name: str, value: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        outputs.write(f"{name}={value}\n")


if __name__ == "__main__":
    sys.exit(main())
