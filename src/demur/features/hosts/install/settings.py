"""The server and the stop gate in an agent's settings.

An entry is demur's when it runs demur the way an install writes it. Any other is the user's, and stays.
"""

import json
import shlex
from pathlib import Path, PureWindowsPath
from typing import Any

from demur.features.hosts.install.agents import Agent
from demur.features.hosts.install.json_file import JsonFile, Key
from demur.features.hosts.install.plan import Plan, demur_command
from demur.features.hosts.install.toml_file import TomlFile

NAME = "demur"
GATE_SECONDS = 570
GRACE_SECONDS = 30
"""The host waits this much longer than the gate does, so that the gate gives up first and says so."""


def plan_server(plan: Plan, agent: Agent, *, remove: bool) -> None:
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
            if (joined := _joined(key, had, value)) != had:
                file.put(agent.server_group, NAME, key, value=joined)
                draft.steps.append(f"{'+' if had is None else '~'} {where}.{key} = {_shown(value)}")


def plan_gate(plan: Plan, agent: Agent, path: Path, *, add: bool, remove: bool) -> None:
    """With neither `add` nor `remove`, a gate that is there is pointed at this copy of demur."""
    draft = plan.open(path)
    if not add and NAME not in draft.text:
        return
    file = JsonFile(draft, comments=agent.comments)
    event, where = ("hooks", agent.hook_event), f"hooks.{agent.hook_event}"
    file.get(*event, 0)
    groups = file.get(*event) or []
    ours = _our_hooks(groups)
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
        draft.steps.append(f"+ {where}: {_shown(hook)}")
    if agent.gate_note and not remove and (add or draft.steps):
        plan.next_steps.append(agent.gate_note)


def _our_hooks(groups: list[Any]) -> list[tuple[int, int, list[str]]]:
    """Each one's place, and its arguments after `hook`."""
    found = []
    for number, group in enumerate(groups):
        hooks = group.get("hooks") if isinstance(group, dict) else None
        for index, hook in enumerate(hooks if isinstance(hooks, list) else []):
            try:
                words = _after_demur(shlex.split(str(hook["command"])))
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
    return isinstance(arguments, list) and _after_demur([*map(str, words + arguments)]) == ["mcp"]


def _after_demur(words: list[str]) -> list[str]:
    start = demur_command()[1:]
    if words[1 : len(start) + 1] == start:
        return words[len(start) + 1 :]
    return words[1:] if words and PureWindowsPath(words[0]).stem == NAME else []


def _joined(key: str, had: Any, value: Any) -> Any:
    if key == "env_vars" and isinstance(had, list):
        return had + [name for name in value if name not in had]
    if isinstance(had, dict) and isinstance(value, dict):
        return had | {name: each for name, each in value.items() if name not in had}
    return value


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
