"""Checking whether a seat would work, with no request to a model and no download.

A seat is built and its programs are started exactly as in a real run, so that the two agree.
"""

import asyncio
import os
import re
import shlex
import ssl
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import httpx2

from demur.errors import DemurError
from demur.seats.agents.acp import AcpSeat
from demur.seats.agents.agent import AgentSeat
from demur.seats.agents.variables import CA_FILES
from demur.seats.api.hosted import HostedSeat
from demur.seats.api.providers import find_endpoint
from demur.seats.api.retirement import explain_retirement
from demur.seats.local import MODELS, LocalSeat, cached_path
from demur.seats.seat import IT_SAID, Seat, SeatError
from demur.system.environment import scrubbed
from demur.system.network import explain_connection_error, socks_errors, transport_settings
from demur.system.processes import find_program, run
from demur.system.temp_folders import empty_folder

LISTING_SECONDS = 10.0
START_SECONDS = 1.0
CHECK_SECONDS = 90.0
"""The limit on all the probes of one seat together."""

State = Literal["ok", "note", "wrong"]

_NO_SCRIPT = re.compile(r"can't open file|No module named|Cannot find module|cannot open .*No such file")
_SERVES_ONLY_WHAT_IT_LISTS = ("openai", "ollama")
"""The others take aliases, or any name at all."""


class Health(NamedTuple):
    state: State
    detail: str
    fix: str = ""


def health_from_error(error: Exception, state: State = "wrong") -> Health:
    """Split an error's message into what is wrong and, in its last sentence, the fix."""
    message, _, said = str(error).partition(IT_SAID)
    detail, _, fix = re.sub(r"^seat .+?: ", "", message).rpartition(". ")
    return Health(state, detail + (said and f": {said}"), fix) if detail else Health(state, fix)


async def check_seat(seat: Seat, key_names: Sequence[str]) -> Health:
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            health = await _check_by_kind(seat, key_names)
    except TimeoutError:
        fix = "Check the network, and that its program or login works by hand."
        return Health("wrong", f"no answer within {CHECK_SECONDS:g} s", fix)
    except (DemurError, SeatError) as error:
        return health_from_error(error)
    finally:
        await seat.close()
    return _check_retirement(seat) or health


async def _check_by_kind(seat: Seat, key_names: Sequence[str]) -> Health:
    kind, _, model = (part.strip() for part in (seat.settings.model or "").partition(":"))
    if isinstance(seat, AcpSeat):
        return await _check_acp(seat)
    if seat.settings.command:
        return await _check_command(seat, seat.settings.command, key_names)
    if isinstance(seat, AgentSeat):
        return await _check_agent(seat)
    if isinstance(seat, HostedSeat):
        return await _check_hosted(seat, kind.lower(), model)
    if isinstance(seat, LocalSeat):
        return _check_local(seat, model)
    return Health("ok", "waits for `demur answer`" if seat.answers_later else "its settings are valid")


def _check_retirement(seat: Seat) -> Health | None:
    """Report a model that its provider no longer serves. A gateway may serve anything under any name."""
    retired = None if seat.settings.base_url else explain_retirement(seat.settings.model or "")
    return health_from_error(DemurError(retired)) if retired else None


async def _check_acp(seat: AcpSeat) -> Health:
    if fault := await _check_network(seat.environment, None):
        return fault
    await seat.check()
    if not seat.settings.sandbox:
        detail = "opens an ACP session, but has no sandbox, so its own tools can read and change your files"
        return Health("note", detail, "On Linux, remove sandbox = false from the seat.")
    return Health("ok", "opens an ACP session in its sandbox")


async def _check_network(environment: dict[str, str], url: str | None) -> Health | None:
    """Check an agent's certificate files and proxy, and its server if the user chose one."""
    for name in filter(environment.get, reversed(CA_FILES)):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(environment[name])
        except OSError:
            detail = f"{name} names {environment[name]}, which holds no readable certificate"
            return Health("wrong", detail, "Set it to a PEM file of CA certificates, or unset it.")
    # This address is never contacted. It only selects the proxy that a vendor's server would get.
    settings = transport_settings(url or "https://vendor.invalid")
    proxy = settings["proxy"]
    try:
        if url:
            transport = httpx2.AsyncHTTPTransport(**settings)
            async with httpx2.AsyncClient(transport=transport, timeout=LISTING_SECONDS) as client:
                with socks_errors():
                    if (await client.head(url)).status_code == 407:
                        raise httpx2.ProxyError("the proxy wants a login")
        elif proxy:
            port = proxy.url.port or {"http": 80, "https": 443}.get(proxy.url.scheme, 1080)
            _, writer = await asyncio.wait_for(asyncio.open_connection(proxy.url.host, port), LISTING_SECONDS)
            writer.close()
    except (OSError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        fix = "Correct or unset HTTPS_PROXY and ALL_PROXY." if proxy else "Check the network and base_url."
        place = urlsplit(url).hostname if url else "the proxy"
        return Health("wrong", f"cannot reach {place}", explain_connection_error(error) or fix)
    return None


async def _check_command(seat: Seat, command: Sequence[str], key_names: Sequence[str]) -> Health:
    """It gets no request and none of its keys, so it may well fail. Only a failure to start counts."""
    environment = scrubbed(drop=key_names)
    program = find_program(command[0], cwd=Path.cwd(), env=environment)
    async with empty_folder() as folder:
        ran = await run(
            [program, *command[1:]], cwd=folder, env=environment, timeout=START_SECONDS, merged=True
        )
    lines = ran.stderr.decode(errors="replace").strip().splitlines()
    missing = [line for line in lines if _NO_SCRIPT.search(line)]
    if ran.returncode in (126, 127) or (ran.returncode > 0 and missing):
        said = "".join(f": {line.strip()[:300]}" for line in (missing or lines)[-1:])
        fix = "Install what it needs, or correct the command in the config."
        return Health("wrong", f"the command cannot start ({ran.ending}){said}", fix)
    wanted = filter(None, [seat.settings.api_key_env, *seat.settings.pass_env])
    if unset := [name for name in wanted if not os.environ.get(name)]:
        detail = f"{command[0]} starts, but would not get {', '.join(unset)}"
        return Health("note", detail, f"Run: export {unset[0]}=VALUE")
    return Health("ok", f"{command[0]} starts")


async def _check_agent(seat: AgentSeat) -> Health:
    login = await seat.login()
    version = f" ({login.version})" if login.version else ""
    if login.state == "no":
        for name in filter(os.environ.get, seat.withheld_keys):
            setting = f'api_key_env = "{name}"' if name.endswith("KEY") else f'pass_env = ["{name}"]'
            fix = f"To bill it, add {setting} to the seat's table in the config, or else log in. {login.fix}"
            return Health("wrong", f"not logged in{version}, and {name} is withheld from it", fix)
        return Health("wrong", f"not logged in{version}", login.fix or "")
    url = seat.settings.base_url or seat.environment.get(seat.url_variable or "")
    if fault := await _check_network(seat.environment, url):
        return fault
    warning = await seat.check()
    if login.state == "unknown":
        return Health("note", f"installed, login unknown{version}", login.fix or "")
    detail = f"logged in{version}" + (f"; bills {login.billed}" if login.billed else "")
    return Health("note", f"{detail}; {warning}") if warning else Health("ok", detail)


async def _check_hosted(seat: Seat, provider: str, model: str) -> Health:
    from demur.seats.api.http import model_names

    endpoint = find_endpoint(provider, seat.settings)
    try:
        names = await model_names(endpoint, LISTING_SECONDS)
    except SeatError as error:
        # A restricted key may call models without the right to list them.
        if error.cause != "bad_model" and not re.search(r"HTTP (405|501)|api\.model\.read", str(error)):
            raise
        names = None
    if names is None:
        detail = f"{endpoint.url} answers but lists no models, so the model and any key are untested"
        return Health("note", detail, "If a review fails, check base_url.")
    wanted = model.partition(":")[0] if provider == "openrouter" else model.removeprefix("models/")
    pattern = re.escape(wanted) + r"(:latest|-\d{8})?"
    if not any(
        name == model or re.fullmatch(pattern, name, re.I if provider == "ollama" else 0) for name in names
    ):
        near = "".join(f"Did you mean {name}? " for name in get_close_matches(model, names, n=1))
        fix = f"Run: ollama pull {shlex.quote(model)}" if provider == "ollama" else "Check the model's name."
        state: State = "wrong" if provider in _SERVES_ONLY_WHAT_IT_LISTS else "note"
        return Health(state, f"{endpoint.url} does not list {model}", near + fix)
    key = f" and takes {endpoint.key_name}" if endpoint.key_name else ""
    return Health("ok", f"{endpoint.url} lists {model}{key}")


def _check_local(seat: Seat, model: str) -> Health:
    weights = MODELS.get(model.lower() or "qwen")
    if weights and not cached_path(weights).exists():
        return Health(
            "note", f"the first run downloads {weights.gigabytes} GB to {cached_path(weights).parent}"
        )
    if seat.too_small_to_trust:
        return Health("note", "too small to trust, so every verdict is incomplete", "Use a model over 1 GB.")
    return Health("ok", "the extra is installed and the weights are on disk")
