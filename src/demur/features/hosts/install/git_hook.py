"""The post-commit hook. It can neither fail a commit nor hold it up, and the user's own hook runs as before.

demur's lines go straight after the first line, since a hook may end in `exit` or `exec`.
"""

import os
import re
import shlex
from pathlib import Path

from demur.errors import DemurError
from demur.features.hosts.install.plan import Plan, demur_command
from demur.system.git import git, git_or_none, repository_root

FIRST, LAST = "# >>> demur: review each commit. To undo: demur install git --remove", "# <<< demur"
NEW_HOOK = "#!/bin/sh\n"
LOG = "demur-post-commit.log"
_BLOCK = re.compile(rf"^# >>> demur\b.*?^{LAST}\r?$\n?", re.MULTILINE | re.DOTALL)
_SHELL = re.compile(r"#!.*[/ ](?:ba|da|k|z|a)?sh\b")


def plan_git_hook(plan: Plan, cwd: Path, *, remove: bool) -> None:
    root = repository_root(cwd)
    if root is None:
        raise DemurError(f"{cwd} is not in a git working tree. Run this in the repository to be reviewed.")
    draft = plan.open(root / git("rev-parse", "--git-path", "hooks", cwd=root) / "post-commit")
    draft.mode = 0o755
    own = _BLOCK.sub("", draft.text)
    if "# >>> demur" in own or LAST in own:
        raise draft.refusal("only one of the two lines that mark demur's part is left")
    if remove:
        if own != draft.text:
            draft.text = "" if own == NEW_HOOK and not draft.path.is_symlink() else own
            draft.steps.append("- the background review of each commit")
        return
    first, _, rest = (own or NEW_HOOK).partition("\n")
    if "\0" in own or (first.startswith("#!") and not _SHELL.match(first)):
        command = shlex.join(demur_command("review", "--commit", "HEAD", "--background"))
        raise DemurError(f"{draft.path} is not a shell script, so it was left alone. Have it run: {command}")
    if draft.before is not None and not os.access(draft.path, os.X_OK):
        raise draft.refusal("it is not executable, so git skips it; run chmod +x on it, or move it away")
    if draft.newline != "\n" or draft.mark:
        raise draft.refusal("a shell needs it saved as UTF-8 with LF line ends and no byte order mark")
    if _block() not in draft.text:
        draft.text = f"{first}\n{_block()}{rest}" if first.startswith("#!") else _block() + own
        draft.steps += [f"+ {line}" for line in _block().splitlines()]
    if git_or_none("config", "core.hooksPath", cwd=root):
        plan.warnings.append(
            "core.hooksPath is set: every repository that uses that folder gets this hook. "
            "It names a path on this machine, so do not commit it."
        )
    plan.next_steps.append("Each commit is now reviewed in the background. `demur list` shows the results.")


def _block() -> str:
    """The commit is named at once, since HEAD may move before demur has started."""
    return f"""\
{FIRST}
(
  [ "${{0##*/}}" = post-commit ] && [ -z "${{DEMUR_SEAT-}}" ] || exit 0
  folder=$(git rev-parse --git-dir) && commit=$(git rev-parse HEAD) || exit 0
  for busy in rebase-merge rebase-apply sequencer; do [ ! -e "$folder/$busy" ] || exit 0; done
  unset GIT_INDEX_FILE
  {shlex.join(demur_command("review"))} --commit "$commit" --background >|"$folder/{LOG}" 2>&1 &
) </dev/null >/dev/null 2>&1 || :
{LAST}
"""
