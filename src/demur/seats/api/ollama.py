"""Ollama's own chat API, behind the face of Chat Completions.

Only `/api/chat` lets a request choose its context size. Through `/v1`, Ollama reads as little as 4,096 tokens
and drops the rest without a word. pydantic-ai speaks only `/v1`, so requests and replies are translated.
"""

import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, NamedTuple

import httpx2

from demur.seats.api.errors import RefusedError
from demur.seats.api.http import HttpClient
from demur.seats.api.providers import Endpoint
from demur.seats.seat import SeatError, most_tokens

_SHOW_SECONDS = 10.0
_LEAST_CONTEXT = 8192


class OllamaModel(NamedTuple):
    context: int | None = None
    """The most tokens that a request may ask for."""
    has_levels: bool = False
    """Whether its thinking is set by a level. Most models can only turn it on or off."""


async def describe_model(endpoint: Endpoint, model: str) -> OllamaModel | None:
    """What the server says of the model. None if it has only `/v1`, as behind some gateways."""
    server = replace(endpoint, url=endpoint.url.removesuffix("/v1"))
    try:
        async with HttpClient(server, _SHOW_SECONDS) as client:
            shown = (await client.post(f"{server.url}/api/show", json={"model": model})).json()
        sizes = [size for name, size in shown["model_info"].items() if name.endswith(".context_length")]
        levels = (shown.get("thinking") or {}).get("values", ())
        return OllamaModel(int(sizes[0]) if sizes else None, "low" in levels or "gpt-oss" in model)
    except RefusedError as error:
        return OllamaModel() if model in error.reason else None
    except SeatError:
        return OllamaModel()
    except (ValueError, TypeError, KeyError, AttributeError, httpx2.InvalidURL):
        return None


class OllamaClient(HttpClient):
    """An `HttpClient` that sends each Chat Completions request to `/api/chat`."""

    def __init__(self, endpoint: Endpoint, timeout: float, model: OllamaModel) -> None:
        super().__init__(endpoint, timeout)
        self._model = model
        self._context = _LEAST_CONTEXT

    async def _open(self, request: httpx2.Request) -> httpx2.Response:
        chat = json.loads(request.content)
        body = self._translate(chat)
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        url = self._endpoint.url.removesuffix("/v1") + "/api/chat"
        native = httpx2.Request("POST", url, headers=headers, json=body, extensions=request.extensions)
        response = await super()._open(native)
        if not response.is_success:
            return response
        events = _Chunks(response, body["options"]["num_ctx"])
        return httpx2.Response(
            200, headers={"content-type": "text/event-stream"}, stream=events, request=request
        )

    def _translate(self, chat: dict[str, Any]) -> dict[str, Any]:
        messages = [_translate_message(message) for message in chat["messages"]]
        cap = chat.get("max_tokens") or chat["max_completion_tokens"]
        needed = most_tokens(json.dumps([messages, chat.get("tools")], ensure_ascii=False)) + cap
        # Ollama loads the model again whenever the size changes, so it only grows, and in large steps.
        while self._context < needed:
            self._context *= 2
        options = {"num_ctx": min(self._context, self._model.context or self._context), "num_predict": cap}
        body = {"model": chat["model"], "messages": messages, "options": options, "stream": True}
        # With these, a request that does not fit is refused, and does not lose its beginning.
        body |= {"truncate": False, "shift": False}
        if shape := chat.get("response_format"):
            body["format"] = shape["json_schema"]["schema"]
        if tools := chat.get("tools"):
            body["tools"] = tools
        if effort := chat.get("reasoning_effort"):
            body["think"] = effort if self._model.has_levels else effort != "low"
        return body


def _translate_message(message: dict[str, Any]) -> dict[str, Any]:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    translated = {"role": message["role"], "content": content}
    if "tool_call_id" in message:
        translated["tool_call_id"] = message["tool_call_id"]
    for call in message.get("tool_calls", ()):
        function = call["function"] | {"arguments": json.loads(call["function"]["arguments"])}
        translated.setdefault("tool_calls", []).append({"id": call["id"], "function": function})
    return translated


class _Chunks(httpx2.AsyncByteStream):
    """Ollama's lines of JSON, as the events of a Chat Completions stream."""

    def __init__(self, response: httpx2.Response, context: int) -> None:
        self._response, self._context = response, context
        self._calls = 0

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for line in self._response.aiter_lines():
            if line.strip():
                yield f"data: {json.dumps(self._translate(json.loads(line)))}\n\n".encode()

    def _translate(self, line: dict[str, Any]) -> dict[str, Any]:
        if "error" in line:
            return {"error": {"message": line["error"]}}
        message = line.get("message", {})
        delta = {"content": message.get("content"), "reasoning": message.get("thinking")}
        for call in message.get("tool_calls") or ():
            function = {
                "name": call["function"]["name"],
                "arguments": json.dumps(call["function"]["arguments"]),
            }
            identity = {
                "index": self._calls,
                "id": call.get("id") or f"call_{self._calls}",
                "type": "function",
            }
            delta.setdefault("tool_calls", []).append({**identity, "function": function})
            self._calls += 1
        choice: dict[str, Any] = {"index": 0, "delta": delta}
        chunk = {"id": "ollama", "created": 0, "model": line.get("model"), "choices": [choice]}
        if line.get("done"):
            read, written = line.get("prompt_eval_count", 0), line.get("eval_count", 0)
            choice["finish_reason"] = "length" if line.get("done_reason") == "length" else "stop"
            # An older Ollama ignores `truncate` and `shift`, and drops text when its context is full.
            if read + written >= self._context and choice["finish_reason"] == "stop":
                raise SeatError("too_large", "the request filled Ollama's context.")
            chunk["usage"] = {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            }
        return chunk

    async def aclose(self) -> None:
        await self._response.aclose()
