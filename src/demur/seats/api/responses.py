"""The ordinary exchange with OpenAI's Responses API, with no SDK, under the rules of `plain.py`.

The SDK also asks for a model's reasoning to be kept for its next turn. There is none here.
"""

from typing import Any

from demur.seats.api.plain import PlainChat, Said, with_schema
from demur.seats.seat import Request


class PlainResponses(PlainChat):
    path = "/responses"

    def _body(self, request: Request, native: bool) -> dict[str, Any]:
        prompt = request.material + (request.task if native else with_schema(request))
        body: dict[str, Any] = {
            "model": self._model,
            "stream": False,
            "store": False,
            "input": [{"role": "system", "content": request.system}, {"role": "user", "content": prompt}],
            "max_output_tokens": request.max_output_tokens,
        }
        if native:
            shape = {"type": "json_schema", "name": request.kind, "schema": request.schema, "strict": True}
            body["text"] = {"format": shape}
        return body

    def _ordinary(self, reply: Any) -> Said | None:
        match reply:
            case {
                "status": "completed",
                "model": str(model),
                "output": list(items),
                "usage": {"input_tokens": int(sent), "output_tokens": int(received)} as usage,
            } if not (reply.get("error") or reply.get("incomplete_details")):
                details = usage.get("input_tokens_details") or {}
                texts = [text for text in map(_text, items) if text is not None]
                if isinstance(details, dict) and len(texts) == len(items):
                    read, written = (
                        details.get(name) or 0 for name in ("cached_tokens", "cache_write_tokens")
                    )
                    tokens = (sent, received, read, written)
                    if all(isinstance(each, int) and each >= 0 for each in tokens) and read + written <= sent:
                        return Said("".join(texts), model or None, False, tokens)
        return None


def _text(item: object) -> str | None:
    match item:
        case {"type": "message", "content": [{"type": "output_text", "text": str(text)}]}:
            return text
        case {"type": "reasoning"}:
            return ""
    return None
