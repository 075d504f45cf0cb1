"""Plans an install for one host: the MCP server, the stop gate, the skills, or git's post-commit hook.

An entry in the settings is demur's only if it runs demur the way an install writes it. Any other is left
alone.
"""

import hashlib
import json
import os
import re
import shlex
import sys
from importlib.resources import files
from pathlib import Path, PureWindowsPath
from typing import Any

from demur.config.load import load_config
from demur.errors import DemurError
from demur.features.hosts.install.agents import AGENTS, Agent
from demur.features.hosts.install.json_file import JsonFile, Key
from demur.features.hosts.install.plan import Plan, demur_command
from demur.features.hosts.install.toml_file import TomlFile
from demur.system.git import git, git_or_none, repository_root

_TEMPORARY_INSTALL = re.compile(r"[/\\](archive-v\d+|pipx[/\\]\.cache|\.cache[/\\]pipx)[/\\]")


def plan_install(host: str, cwd: Path, *, gate: bool = False, remove: bool = False) -> Plan:
    """Work out what installing or removing would change, and write nothing.

    `host` is `git` or a key of `AGENTS`. A removal takes out everything, whatever `gate` says.
    """
    plan = Plan()
    gate = gate and not remove
    if host != "git":
        _plan_agent(plan, host, cwd, gate=gate, remove=remove)
    elif gate:
        raise DemurError("--gate is an agent's stop hook, and git has none. Run: demur install git")
    else:
        plan_git_hook(plan, cwd, remove=remove)
    if not remove and _TEMPORARY_INSTALL.search(sys.executable):
        plan.warnings.append(
            "This copy of demur lives in a cache, and the host loses it when that is cleared. "
            "Install demur for good, and run this again."
        )
    return plan


def _plan_agent(plan: Plan, host: str, cwd: Path, *, gate: bool, remove: bool) -> None:
    agent = AGENTS[host](() if remove else load_config(cwd).key_names)
    if gate and not agent.hook_file:
        raise DemurError(
            f"{agent.title} has no hook that can keep an agent from stopping, so --gate cannot work there. "
            "Leave it out; `demur install git` reviews each commit instead."
        )
    plan_server(plan, agent, remove=remove)
    if agent.hook_file:
        plan_gate(plan, agent, agent.hook_file, add=gate, remove=remove)
    plan_skills(plan, agent, remove=remove)
    if not remove:
        plan.warnings += [
            f"{draft.path} stays in {draft.encoding}, which {agent.title} may not read. Save it as UTF-8."
            for draft in plan.changes
            if draft.encoding != "utf-8"
        ]
        call = agent.call.replace("NAME", "review")
        plan.next_steps.append(f"Restart {agent.title}, then type {call} or ask it for a demur review.")


NAME = "demur"
GATE_SECONDS = 570
GRACE_SECONDS = 30
"""The host waits this much longer than the gate does, so that the gate gives up first and says so."""


def plan_server(plan: Plan, agent: Agent, *, remove: bool) -> None:
    """Plan adding, updating or removing demur's MCP server in an agent's settings."""
    draft = plan.open(agent.server_file)
    draft.mode = 0o600
    file = TomlFile(draft) if draft.path.suffix == ".toml" else JsonFile(draft, comments=agent.comments)
    where = f"{agent.server_group}.{NAME}"
    old = file.get(agent.server_group, NAME)
    if old is not None and not _is_our_server(old):
        plan.warnings.append(f"Kept your own {where} in {draft.path}. Delete it there to have it replaced.")
    elif remove:
        if old is not None:
            file.drop(agent.server_group, NAME)
            draft.steps.append(f"- {where}")
    else:
        for key, value in (agent.server | (agent.defaults if old is None else {})).items():
            had = (old or {}).get(key)
            if (joined := _merge_setting(key, had, value)) != had:
                file.put(agent.server_group, NAME, key, value=joined)
                draft.steps.append(f"{'+' if had is None else '~'} {where}.{key} = {_format_value(value)}")


def plan_gate(plan: Plan, agent: Agent, path: Path, *, add: bool, remove: bool) -> None:
    """Plan adding or removing the stop hook.

    With neither `add` nor `remove`, a gate that is there is pointed at this copy of demur.
    """
    draft = plan.open(path)
    if not add and NAME not in draft.text:
        return
    file = JsonFile(draft, comments=agent.comments)
    event, where = ("hooks", agent.hook_event), f"hooks.{agent.hook_event}"
    file.get(*event, 0)
    groups = file.get(*event) or []
    ours = _find_our_hooks(groups)
    for group, index, arguments in reversed(ours):
        place: tuple[Key, ...] = (*event, group, "hooks", index)
        command = shlex.join(demur_command("hook", *arguments))
        if remove:
            file.drop(*(place[:3] if len(file.get(*place[:4])) == 1 else place))
            draft.steps.append(f"- {where}: demur's stop gate")
        elif file.get(*place, "command") != command:
            file.put(*place, "command", value=command)
            draft.steps.append(f"~ {where}: run {shlex.join(demur_command('hook'))}, with the same options")
    if add and not ours:
        hook = {
            "type": "command",
            "command": shlex.join(demur_command("hook", "--timeout", str(GATE_SECONDS))),
            "timeout": (GATE_SECONDS + GRACE_SECONDS) * agent.hook_ticks,
        }
        file.put(*event, len(groups), value={"hooks": [hook]})
        draft.steps.append(f"+ {where}: {_format_value(hook)}")
    if agent.gate_note and not remove and (add or draft.steps):
        plan.next_steps.append(agent.gate_note)


def _find_our_hooks(groups: list[Any]) -> list[tuple[int, int, list[str]]]:
    """The group number, index and arguments of each hook that runs `demur hook`."""
    found = []
    for number, group in enumerate(groups):
        hooks = group.get("hooks") if isinstance(group, dict) else None
        for index, hook in enumerate(hooks if isinstance(hooks, list) else []):
            try:
                words = _arguments_after_demur(shlex.split(str(hook["command"])))
            except (TypeError, KeyError, ValueError):
                continue
            # A word that needs quoting may be shell syntax of the user's, which quoting would break.
            if words[:1] == ["hook"] and all(shlex.quote(word) == word for word in words):
                found.append((number, index, words[1:]))
    return found


def _is_our_server(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    command, arguments = entry.get("command"), entry.get("args", [])
    words = command if isinstance(command, list) else [command]
    return isinstance(arguments, list) and _arguments_after_demur([*map(str, words + arguments)]) == ["mcp"]


def _arguments_after_demur(words: list[str]) -> list[str]:
    start = demur_command()[1:]
    if words[1 : len(start) + 1] == start:
        return words[len(start) + 1 :]
    return words[1:] if words and PureWindowsPath(words[0]).stem == NAME else []


def _merge_setting(key: str, had: Any, value: Any) -> Any:
    if key == "env_vars" and isinstance(had, list):
        return had + [name for name in value if name not in had]
    if isinstance(had, dict) and isinstance(value, dict):
        return had | {name: setting for name, setting in value.items() if name not in had}
    return value


def _format_value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


SKILL_FILE = "skills/demur-NAME/SKILL.md"
UNPREFIXED = ("improve-claude-md",)
"""Skills that say what they do, and so are called by their own name in every host."""
_STAMP = re.compile(r"^(?:<!--|#) Written by `demur install`.* ([0-9a-f]{12})(?: -->)?\s*\Z", re.MULTILINE)


def shipped_skills() -> dict[str, str]:
    sources = {
        folder.name: folder / "SKILL.md" for folder in (files("demur.features.hosts") / "skills").iterdir()
    }
    return {name: sources[name].read_text("utf-8") for name in sorted(sources) if sources[name].is_file()}


def plan_skills(plan: Plan, agent: Agent, *, remove: bool) -> None:
    """Plan writing or removing the skills and slash commands.

    Each written file ends with a hash of its text. An older copy is replaced, and one that the user wrote or
    edited is kept.
    """
    shipped = dict(_render_skill_files(agent))
    patterns = [place.replace("NAME", "*") for place in (SKILL_FILE, agent.command_file) if place]
    present = [path for pattern in patterns for path in sorted(agent.folder.glob(pattern)) if path.is_file()]
    may_hide_a_command = not (remove or agent.command_file)
    for name in UNPREFIXED:
        # In Claude Code a skill hides a command of its name.
        own = agent.folder / "commands" / f"{name}.md"
        if may_hide_a_command and own.is_file():
            shipped.pop(agent.folder / _place(SKILL_FILE, name), None)
            plan.warnings.append(
                f"Kept {own}, which is your own. To get demur's, move it away and run this again."
            )
    for path in dict.fromkeys([*shipped, *present]):
        draft = plan.open(path)
        wanted = "" if remove else shipped.get(path, "")
        stamp = _STAMP.search(draft.text)
        if draft.text == wanted or (not stamp and path not in shipped):
            continue
        if draft.text and not (stamp and stamp[1] == _hash(draft.text[: stamp.start()])):
            whose = "which you edited" if stamp else "which is your own"
            fix = "" if not wanted else " To get demur's, move it away and run this again."
            plan.warnings.append(f"Kept {path}, {whose}.{fix}")
            continue
        if not wanted:
            sign = "-"
        elif draft.text:
            sign = "~"
        else:
            sign = "+"
        draft.steps.append(f"{sign} demur's {'skill' if path.name == 'SKILL.md' else 'slash command'}")
        draft.text = wanted


def _render_skill_files(agent: Agent) -> list[tuple[Path, str]]:
    made = []
    for name, source in shipped_skills().items():
        # Only a plugin's skills get a prefix from the host.
        called = name if name in UNPREFIXED else f"demur-{name}"
        skill = source.replace(f"\nname: {name}\n", f"\nname: {called}\n", 1)
        made.append((_place(SKILL_FILE, name), skill))
        if agent.command_file:
            about, ask = json.dumps(f"Run demur {name}"), f"Load the {called} skill and follow it."
            if agent.command_file.endswith(".toml"):
                command = f'description = {about}\nprompt = "{ask} {{{{args}}}}"\n'
            else:
                command = f"---\ndescription: {about}\n---\n{ask} $ARGUMENTS\n"
            made.append((_place(agent.command_file, name), command))
    return [(agent.folder / place, _add_stamp(text + "\n", place)) for place, text in made]


def _place(pattern: str, name: str) -> str:
    return re.sub("(demur[-/])?NAME" if name in UNPREFIXED else "NAME", name, pattern)


def _add_stamp(text: str, place: str) -> str:
    words = f"Written by `demur install`, which leaves this file alone once it is edited. {_hash(text)}"
    return text + (f"# {words}\n" if place.endswith(".toml") else f"<!-- {words} -->\n")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


FIRST, LAST = "# >>> demur: review each commit. To undo: demur install git --remove", "# <<< demur"
NEW_HOOK = "#!/bin/sh\n"
LOG = "demur-post-commit.log"
_BLOCK = re.compile(rf"^# >>> demur\b.*?^{LAST}\r?$\n?", re.MULTILINE | re.DOTALL)
_SHELL = re.compile(r"#!.*[/ ](?:ba|da|k|z|a)?sh\b")


def plan_git_hook(plan: Plan, cwd: Path, *, remove: bool) -> None:
    """Plan adding or removing the post-commit hook, which can neither fail nor delay a commit.

    demur's lines go straight after the first line, since the user's hook may end in `exit` or `exec`.
    """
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
    if _hook_script() not in draft.text:
        draft.text = f"{first}\n{_hook_script()}{rest}" if first.startswith("#!") else _hook_script() + own
        draft.steps += [f"+ {line}" for line in _hook_script().splitlines()]
    if git_or_none("config", "core.hooksPath", cwd=root):
        plan.warnings.append(
            "core.hooksPath is set: every repository that uses that folder gets this hook. "
            "It names a path on this machine, so do not commit it."
        )
    plan.next_steps.append("Each commit is now reviewed in the background. `demur list` shows the results.")


def _hook_script() -> str:
    """The shell lines that start a review in the background.

    The commit is named at once, since HEAD may move before demur has started.
    """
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
