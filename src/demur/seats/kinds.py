"""Building the right kind of seat from a seat's settings.

A setting that a kind would ignore is refused, since the user believes that it has an effect.
"""

import shlex
from collections.abc import Sequence
from difflib import get_close_matches

from demur.errors import DemurError
from demur.seats.agents.acp import AcpSeat
from demur.seats.agents.agent import AgentSeat
from demur.seats.agents.claude import ClaudeSeat
from demur.seats.agents.codex import CodexSeat
from demur.seats.agents.gemini import GeminiSeat
from demur.seats.agents.opencode import OpenCodeSeat
from demur.seats.api.hosted import HostedSeat
from demur.seats.api.providers import PROVIDERS, lab_of_family
from demur.seats.command import CommandSeat
from demur.seats.local import LocalSeat, choose_available
from demur.seats.seat import Answer, Request, Seat, SeatError, SeatSettings

PROVIDER_KEY_NAMES = tuple(name for provider in PROVIDERS.values() for name in provider.key_names)

AGENTS: dict[str, type[AgentSeat]] = {
    "claude": ClaudeSeat,
    "codex": CodexSeat,
    "gemini": GeminiSeat,
    "opencode": OpenCodeSeat,
}

_KINDS = (*AGENTS, *PROVIDERS, "local", "external")
_OTHER_NAMES = {"claude-code": "claude", "gpt": "openai"}
_ANY_SEAT = {"model", "lab", "context_tokens", "max_output_tokens"}
_LOCAL = _ANY_SEAT | {"timeout"}
_COMMAND = _LOCAL | {"command", "pass_env", "api_key_env", "concurrency", "price"}
_API = _LOCAL | {"explore", "effort", "headers", "base_url", "api_key_env", "concurrency", "price"}
_ACP = _COMMAND | {"acp", "effort", "pass_files", "sandbox"}
_AGENT = _LOCAL | {"effort", "base_url", "api_key_env", "pass_env", "concurrency", "price"}


class ExternalSeat(Seat):
    """A person, or the agent that called demur. The case waits for `demur answer`."""

    answers_later = True
    reads_disk = True

    async def ask(self, request: Request) -> Answer:
        fix = f"Run: demur answer {request.case} --seat {shlex.quote(self.name)} FILE"
        raise SeatError("error", f"it answers later. {fix}")


def names_a_model(text: str) -> bool:
    """Whether a `--seat` value is meant as a model, rightly spelt or not, and not as a name in the config."""
    return ":" in text or text.lower() in _KINDS


def expand_local(models: Sequence[str]) -> list[str]:
    """Replace `local` by an embedded model that can be had. A panel of only `local` gets two of them."""
    if len(models) in (1, 2) and all(model.lower() == "local" for model in models):
        return [f"local:{choose_available(name)}" for name in ("qwen", "granite")]
    return [f"local:{choose_available('qwen')}" if model.lower() == "local" else model for model in models]


def build_seat(name: str, settings: SeatSettings, key_names: Sequence[str] = ()) -> Seat:
    """Build a seat. `key_names` are the variables with other seats' keys, which it must not inherit."""
    try:
        return _build(name, settings, key_names)
    except DemurError as error:
        raise DemurError(f"seat {name}: " + str(error).removeprefix(f"seat {name}: ")) from None


def _build(name: str, settings: SeatSettings, key_names: Sequence[str]) -> Seat:
    if (settings.model is None) == (settings.command is None):
        raise DemurError('give exactly one of model = "PROVIDER:MODEL" and command = ["PROGRAM", ...].')
    if settings.command and settings.acp:
        _refuse_others(settings, _ACP, "an ACP seat")
        return AcpSeat(name, settings, key_names)
    if settings.model is None:
        _refuse_others(settings, _COMMAND, "a command seat")
        return CommandSeat(name, settings, key_names)
    kind, _, model = (part.strip() for part in settings.model.partition(":"))
    kind = kind.lower()
    if kind == "external":
        if model:
            raise DemurError('an external seat has no model name. Write "external".')
        _refuse_others(settings, _ANY_SEAT, "an external seat")
        return ExternalSeat(name, settings)
    if kind == "local":
        _refuse_others(settings, _LOCAL, "an embedded seat")
        return LocalSeat(name, settings, model)
    if kind in AGENTS:
        _refuse_others(settings, _AGENT, "an agent seat")
        return AGENTS[kind](name, settings, key_names)
    if kind not in PROVIDERS:
        raise DemurError(_no_such_provider(settings.model, kind, model))
    _refuse_others(settings, _API, "an API seat")
    return HostedSeat(name, settings, kind, model, key_names)


def _refuse_others(settings: SeatSettings, taken: set[str], kind: str) -> None:
    if others := sorted(settings.model_dump(exclude_defaults=True).keys() - taken):
        raise DemurError(f"{kind} does not take {' or '.join(others)}. Remove it from the seat's table.")


def _no_such_provider(spec: str, kind: str, model: str) -> str:
    choices = f"The choices are {', '.join(_KINDS)}."
    near = _OTHER_NAMES.get(kind) or next(iter(get_close_matches(kind, _KINDS, n=1, cutoff=0.75)), None)
    if near and (model or near not in PROVIDERS):
        meant = f"{near}:{model}" if model else near
        return f"there is no provider {kind!r}. Did you mean {meant!r}? {choices}"
    lab = lab_of_family(spec)
    if "/" in spec:
        likely = "openrouter"
    elif lab is None:
        likely = "PROVIDER"
    else:
        likely = lab if lab in PROVIDERS else "ollama"
    return f"{spec!r} names no provider. Write it as {f'{likely}:{spec}'!r}. {choices}"
