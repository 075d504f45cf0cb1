"""The ordinary Chat Completions exchange, with no SDK: one prompt out, and one whole text back.

Loading and running the SDKs takes longer than all the rest of a review. They still get whatever is out of the
ordinary, in the request or in the reply, so nothing here may differ from what they would send or read.
"""

import json
import re
from typing import Any, NamedTuple

import httpx2

from demur.seats.api.http import HttpClient
from demur.seats.api.providers import Endpoint
from demur.seats.seat import Request, SeatError

_CONTROL_TOKEN = re.compile(r"<[|｜]|\|>|<\w+_\w+>|<seed:|<\[\w+▁|\[\||\[/?[A-Z_]{4,}\]|\[e~\[|\]~")  # noqa: RUF001
"""Wider than the chat-template tokens that pydantic-ai defuses, so that it sees every prompt with one."""


class Said(NamedTuple):
    text: str
    model: str | None
    cut_off: bool
    tokens: tuple[int, int, int, int]
    """Sent, received, read from the cache and written to it."""


def with_schema(request: Request) -> str:
    """The task, for a server that does not hold the reply to the schema."""
    return (
        f"{request.task}\n\nReply with one JSON object that fits this schema:\n{json.dumps(request.schema)}"
    )


class PlainChat:
    path = "/chat/completions"
    headers: tuple[tuple[str, str], ...] = (
        ("accept", "application/json"),
        ("content-type", "application/json"),
    )

    def __init__(self, endpoint: Endpoint, model: str, timeout: float) -> None:
        self.wire = HttpClient(endpoint, timeout)
        self._endpoint, self._model = endpoint, model

    def takes(self, request: Request) -> bool:
        # o1-mini has no system role.
        unusual = request.writing or self._model.startswith("o1-mini")
        return not (unusual or _CONTROL_TOKEN.search(request.material + with_schema(request)))

    async def ask(self, request: Request, *, native: bool) -> Said | bytes:
        """The reply, or its body when that takes an SDK to read."""
        try:
            sent = httpx2.Request(
                "POST",
                self._endpoint.url + self.path,
                headers=self.headers,
                content=json.dumps(self._body(request, native)).encode(),
            )
        except httpx2.InvalidURL as error:
            raise SeatError("unreachable", f"base_url cannot be used ({error}). Correct it.") from None
        reply = (await self.wire.send(sent)).content
        try:
            return self._ordinary(json.loads(reply)) or reply
        except (ValueError, RecursionError):
            return reply

    def _body(self, request: Request, native: bool) -> dict[str, Any]:
        prompt = request.material + (request.task if native else with_schema(request))
        body: dict[str, Any] = {
            "model": self._model,
            "stream": False,
            "messages": [{"role": "system", "content": request.system}, {"role": "user", "content": prompt}],
            "max_tokens": request.max_output_tokens,
        }
        if native:
            shape = {"name": request.kind, "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        elif self._endpoint.provider == "deepseek":
            body["response_format"] = {"type": "json_object"}
        return body

    def _ordinary(self, reply: Any) -> Said | None:
        match reply:
            case {
                "model": str(model),
                "choices": [
                    {
                        "message": {"content": str(text)} as message,
                        "finish_reason": "stop" | "length" as finish,
                    }
                ],
                "usage": {"prompt_tokens": int(sent), "completion_tokens": int(received)} as usage,
            } if not (reply.get("error") or message.get("refusal") or message.get("tool_calls")):
                cached = _cached(usage)
                if cached is not None and 0 <= cached <= sent and received >= 0:
                    return Said(text, model or None, finish == "length", (sent, received, cached, 0))
        return None


def _cached(usage: dict[str, Any]) -> int | None:
    """None when the server counts anything else that may bear on the price."""
    details = usage.get("prompt_tokens_details") or {}
    if not isinstance(details, dict) or not isinstance(cached := details.get("cached_tokens") or 0, int):
        return None
    counted = {name for name, value in (usage | details).items() if value and "cache" in name}
    if usage.get("prompt_cache_hit_tokens", 0) == cached:
        counted -= {"prompt_cache_hit_tokens", "prompt_cache_miss_tokens"}
    total = usage["prompt_tokens"] + usage["completion_tokens"]
    return cached if counted <= {"cached_tokens"} and usage.get("total_tokens", total) == total else None
