"""The ordinary exchange with Anthropic's Messages API, with no SDK, under the rules of `plain.py`."""

from typing import Any

from demur.seats.api.plain import PlainChat, Said, with_schema
from demur.seats.seat import Request

VERSION = "2026-10-21"
_LEAST_CAP = 32_000
"""Every model since Claude 4 can write this many tokens. The SDK knows each one's own limit."""


class PlainMessages(PlainChat):
    path = "/v1/messages"
    headers = (*PlainChat.headers, ("anthropic-version", VERSION))

    def takes(self, request: Request) -> bool:
        capped = request.max_output_tokens > _LEAST_CAP or "claude-3" in self._model
        blank = not all(text.strip() for text in (request.system, request.material, request.task))
        return not (capped or blank) and super().takes(request)

    def _body(self, request: Request, native: bool) -> dict[str, Any]:
        content = [
            {"type": "text", "text": request.material, "cache_control": {"type": "ephemeral", "ttl": "5m"}},
            {"type": "text", "text": request.task if native else with_schema(request)},
        ]
        body: dict[str, Any] = {
            "model": self._model,
            "stream": False,
            "system": request.system,
            "messages": [{"role": "user", "content": content}],
            "max_tokens": request.max_output_tokens,
        }
        if native:
            schema = _spelt(request.schema) | {"description": request.kind}
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    def _ordinary(self, reply: object) -> Said | None:
        match reply:
            case {
                "type": "message",
                "model": str(model),
                "content": list(blocks),
                "stop_reason": "end_turn" | "max_tokens" as stop,
                "usage": {"input_tokens": int(fresh), "output_tokens": int(received)} as usage,
            } if not usage.get("iterations"):
                read, written = (usage.get(f"cache_{how}_input_tokens") or 0 for how in ("read", "creation"))
                texts = [text for text in map(_text, blocks) if text is not None]
                counted = all(isinstance(x, int) and x >= 0 for x in (fresh, received, read, written))
                if counted and len(texts) == len(blocks):
                    tokens = (fresh + read + written, received, read, written)
                    return Said("".join(texts), model or None, stop == "max_tokens", tokens)
        return None


def _spelt(node: dict[str, Any]) -> dict[str, Any]:
    """A schema of the strict subset as the SDK writes it: an enum has no type."""
    made = {key: value for key, value in node.items() if key != "type" or "enum" not in node}
    if "anyOf" in node:
        made["anyOf"] = [_spelt(each) for each in node["anyOf"]]
    if "items" in node:
        made["items"] = _spelt(node["items"])
    if "properties" in node:
        made["properties"] = {name: _spelt(each) for name, each in node["properties"].items()}
    return made


def _text(block: object) -> str | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "thinking" | "redacted_thinking"}:
            return ""
    return None
