"""Finding the models that this machine can use: agent CLIs, keys in the environment, and Ollama.

Looking is free. No model is called, no key is sent or shown, and only Ollama's address is contacted.
"""

import asyncio
import os
import re
import shutil
from collections.abc import Sequence
from typing import Any, cast

from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.agents.agent import AgentSeat
from demur.seats.api.providers import PROVIDERS, USUAL_MODELS, Endpoint, lab_of_family, ollama_address
from demur.seats.kinds import AGENTS, build_seat
from demur.seats.seat import SeatError, SeatSettings

OLLAMA_SECONDS = 3.0
OLLAMA_MODELS = ("qwen3", "gemma3")
"""Those that `demur init` suggests, from two labs."""

LOGGED_IN, KEY, MAYBE_LOGGED_IN, OLLAMA = range(4)
"""The order of preference. A plan is paid for already, and a hosted model reviews better than a small one."""


class Candidate(Frozen):
    """A model that could be put on the panel, and who would pay for it."""

    model: str
    lab: str
    billed: str
    preference: int
    base_url: str | None = None


class Source(Frozen):
    """One place that was looked at, and the seats that it offers."""

    name: str
    state: str
    fix: str = ""
    candidates: tuple[Candidate, ...] = ()
    present: bool = True


async def discover(key_names: Sequence[str] = ()) -> list[Source]:
    agents = [_find_agent(name, key_names) for name in AGENTS]
    keys = [asyncio.to_thread(_find_key, provider) for provider in USUAL_MODELS]
    return list(await asyncio.gather(*agents, *keys, _find_ollama()))


def best_of_each_lab(sources: Sequence[Source]) -> list[Candidate]:
    """The most preferred candidate of each lab, the best first."""
    best: dict[str, Candidate] = {}
    candidates = [candidate for source in sources for candidate in source.candidates]
    for candidate in sorted(candidates, key=lambda candidate: candidate.preference):
        best.setdefault(candidate.lab, candidate)
    return list(best.values())


async def _find_agent(name: str, key_names: Sequence[str]) -> Source:
    if name == "opencode":
        # It cannot be seated until the user names a model.
        if shutil.which(name):
            return Source(
                name=name, state="installed", fix=f"Choose its model with --seat {name}:PROVIDER/MODEL"
            )
        return Source(name=name, state="not installed", fix="Run: npm install -g opencode-ai", present=False)
    try:
        seat = cast(AgentSeat, build_seat(name, SeatSettings(model=name), key_names))
        try:
            login = await seat.login()
        finally:
            await seat.close()
    except (DemurError, SeatError) as error:
        present, fix = bool(shutil.which(name)), str(error).removeprefix(f"seat {name}: ")
        return Source(
            name=name, state="cannot start" if present else "not installed", fix=fix, present=present
        )
    version = f" ({login.version})" if login.version else ""
    if login.state == "no":
        return Source(name=name, state=f"not logged in{version}", fix=login.fix or "")
    sure = login.state == "yes"
    state = ("logged in" if sure else "installed, login unknown") + version
    billed = login.billed or f"the account that {name} is logged in to"
    offer = Candidate(
        model=name, lab=seat.lab or name, billed=billed, preference=LOGGED_IN if sure else MAYBE_LOGGED_IN
    )
    return Source(name=name, state=state, fix="" if sure else login.fix or "", candidates=(offer,))


def _find_key(provider: str) -> Source:
    names = PROVIDERS[provider].key_names
    name = next((name for name in names if os.environ.get(name, "").strip()), None)
    if name is None:
        return Source(name=names[0], state="not set", fix=f"Run: export {names[0]}=YOUR_KEY", present=False)
    offers = []
    for model in (f"{provider}:{usual}" for usual in USUAL_MODELS[provider]):
        try:
            seat = build_seat(provider, SeatSettings(model=model))
        except DemurError as error:
            return Source(name=name, state="set, but unusable", fix=str(error).partition(": ")[2])
        billed = f"the account of {name}, by the token"
        # A small call, since long prompts have a rate of their own.
        sent, received = seat.price(1000, 0), seat.price(0, 1000)
        if sent and received:
            billed += f" (${sent * 1000:.2f} a million in, ${received * 1000:.2f} out)"
        offers.append(Candidate(model=model, lab=seat.lab or provider, billed=billed, preference=KEY))
    return Source(name=name, state="set", candidates=tuple(offers))


async def _find_ollama() -> Source:
    from demur.seats.api.http import fetch_json, named_rows

    try:
        url = ollama_address(os.environ.get("OLLAMA_HOST", ""))
    except DemurError:
        return Source(name="Ollama", state="OLLAMA_HOST is unusable", fix="Write it as HOST:PORT.")
    server = Endpoint("ollama", url.removesuffix("/v1"))
    try:
        models = named_rows(await fetch_json(server, "/api/tags", OLLAMA_SECONDS), "models", "name")
    except (DemurError, SeatError):
        return Source(name="Ollama", state=f"not at {server.url}", fix="Run: ollama serve", present=False)
    offers = []
    for model in sorted(models, key=_size, reverse=True):
        name = model["name"]
        lab = lab_of_family(name)
        if lab and not re.search("embed|guard|rerank", name, re.I):
            if name.endswith("cloud") or model.get("remote_host"):
                billed = "your ollama.com account, where it runs"
            else:
                billed = "nobody: it runs " + ("here" if server.on_this_machine else f"at {server.url}")
            own = None if url == PROVIDERS["ollama"].url else url
            offers.append(
                Candidate(model=f"ollama:{name}", lab=lab, billed=billed, preference=OLLAMA, base_url=own)
            )
    labs = ", ".join(dict.fromkeys(offer.lab for offer in offers))
    if not labs:
        fix = f"Run: ollama pull {OLLAMA_MODELS[0]}"
        return Source(name="Ollama", state="has no model from a known lab", fix=fix)
    return Source(name="Ollama", state=f"has models from {labs}", candidates=tuple(offers))


def _size(model: dict[str, Any]) -> int:
    size = model.get("size")
    return size if isinstance(size, int) else 0
