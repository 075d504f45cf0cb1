"""The skills and slash commands: one of each for every hosts/skills/NAME/SKILL.md.

A written file ends with a hash of its text. That tells an older copy, which is replaced, from a file that
the user wrote or edited, which is kept and named.
"""

import hashlib
import json
import re
from importlib.resources import files
from pathlib import Path

from demur.features.hosts.install.agents import Agent
from demur.features.hosts.install.plan import Plan

SKILL_FILE = "skills/demur-NAME/SKILL.md"
UNPREFIXED = ("improve-claude-md",)
"""Skills that say what they do, and so are called by their own name in every host."""
_STAMP = re.compile(r"^(?:<!--|#) Written by `demur install`.* ([0-9a-f]{12})(?: -->)?\s*\Z", re.MULTILINE)


def shipped_skills() -> dict[str, str]:
    sources = {each.name: each / "SKILL.md" for each in (files("demur.features.hosts") / "skills").iterdir()}
    return {name: sources[name].read_text("utf-8") for name in sorted(sources) if sources[name].is_file()}


def plan_skills(plan: Plan, agent: Agent, *, remove: bool) -> None:
    shipped = dict(_files(agent))
    patterns = [each.replace("NAME", "*") for each in (SKILL_FILE, agent.command_file) if each]
    present = [path for pattern in patterns for path in sorted(agent.folder.glob(pattern)) if path.is_file()]
    for name in () if remove or agent.command_file else UNPREFIXED:
        # In Claude Code a skill hides a command of its name.
        if (own := agent.folder / "commands" / f"{name}.md").is_file():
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
        sign = "-" if not wanted else "~" if draft.text else "+"
        draft.steps.append(f"{sign} demur's {'skill' if path.name == 'SKILL.md' else 'slash command'}")
        draft.text = wanted


def _files(agent: Agent) -> list[tuple[Path, str]]:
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
    return [(agent.folder / place, _stamped(text + "\n", place)) for place, text in made]


def _place(pattern: str, name: str) -> str:
    return re.sub("(demur[-/])?NAME" if name in UNPREFIXED else "NAME", name, pattern)


def _stamped(text: str, place: str) -> str:
    words = f"Written by `demur install`, which leaves this file alone once it is edited. {_hash(text)}"
    return text + (f"# {words}\n" if place.endswith(".toml") else f"<!-- {words} -->\n")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]
