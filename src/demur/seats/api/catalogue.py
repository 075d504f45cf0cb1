"""Asking a server which models it has. This is free, and is tried once, since a person is waiting."""

import asyncio
from typing import Any

import httpx2

from demur.seats.api.http import HttpClient
from demur.seats.api.providers import Endpoint
from demur.seats.seat import SeatError

_PATHS = {"anthropic": "/v1/models?limit=1000", "google": "/v1beta/models?pageSize=1000"}


class _Impatient(HttpClient):
    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        request.headers = self._own_headers(request.headers)
        return await self._send_once(request)


async def fetch(endpoint: Endpoint, path: str, seconds: float) -> dict[str, Any]:
    """The JSON object at `path`, empty when the reply is anything else. A refusal raises `SeatError`."""
    headers = {"anthropic-version": "2023-06-01"} if endpoint.provider == "anthropic" else {}
    try:
        async with asyncio.timeout(seconds), _Impatient(endpoint, 2 * seconds) as wire:
            found = (await wire.get(endpoint.url + path, headers=headers)).json()
    except TimeoutError:
        problem = f"{endpoint.url} gave no answer in {seconds:g} s. Check the server and the network."
        raise SeatError("unreachable", problem) from None
    except httpx2.InvalidURL:
        raise SeatError("unreachable", f"{endpoint.url} is not an address. Correct it.") from None
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


async def model_names(endpoint: Endpoint, seconds: float) -> list[str] | None:
    """None when the server answers with something that is no list of models."""
    if endpoint.provider == "openrouter":
        # Its list is public, and so says nothing about the key.
        await fetch(endpoint, "/key", seconds)
    found = await fetch(endpoint, _PATHS.get(endpoint.provider, "/models"), seconds)
    field, name = ("models", "name") if endpoint.provider == "google" else ("data", "id")
    if field not in found:
        return None
    return [each[name].removeprefix("models/") for each in rows(found, field, name)]


def rows(found: dict[str, Any], field: str, name: str) -> list[dict[str, Any]]:
    """The objects listed under `field` that have a printable `name`."""
    listed = found[field] if isinstance(found.get(field), list) else []
    named = [each for each in listed if isinstance(each, dict) and isinstance(each.get(name), str)]
    return [each for each in named if each[name] and each[name].isprintable()]
