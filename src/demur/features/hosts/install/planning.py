"""The whole plan for one host."""

import re
import sys
from pathlib import Path

from demur.config.load import load_config
from demur.errors import DemurError
from demur.features.hosts.install.agents import AGENTS
from demur.features.hosts.install.git_hook import plan_git_hook
from demur.features.hosts.install.plan import Plan
from demur.features.hosts.install.settings import plan_gate, plan_server
from demur.features.hosts.install.skills import plan_skills

_PASSING_COPY = re.compile(r"[/\\](archive-v\d+|pipx[/\\]\.cache|\.cache[/\\]pipx)[/\\]")


def plan_install(host: str, cwd: Path, *, gate: bool = False, remove: bool = False) -> Plan:
    """`host` is `git` or a key of `AGENTS`. A removal takes out everything, whatever `gate` says."""
    plan = Plan()
    gate = gate and not remove
    if host != "git":
        _plan_agent(plan, host, cwd, gate=gate, remove=remove)
    elif gate:
        raise DemurError("--gate is an agent's stop hook, and git has none. Run: demur install git")
    else:
        plan_git_hook(plan, cwd, remove=remove)
    if not remove and _PASSING_COPY.search(sys.executable):
        plan.warnings.append(
            "This copy of demur lives in a cache, and the host loses it when that is cleared. "
            "Install demur for good, and run this again."
        )
    return plan


def _plan_agent(plan: Plan, host: str, cwd: Path, *, gate: bool, remove: bool) -> None:
    agent = AGENTS[host](() if remove else load_config(cwd).key_names)
    if gate and not agent.hook_file:
        raise DemurError(
            f"{agent.title} has no hook that can hold back a stop, so --gate cannot work there. "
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
