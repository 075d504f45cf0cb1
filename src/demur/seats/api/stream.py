"""A reply that is read as it is written, and then held to the rules of a whole one.

Only a stream that its server ended counts: one that merely stops is a broken connection.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from pydantic_ai.exceptions import ContentFilterError, ModelAPIError, ModelHTTPError
from pydantic_ai.messages import ModelResponse, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import StreamedResponse

from demur.seats.api.errors import RetryableError, fault, own_error
from demur.seats.api.http import broken_off, streaming, too_large
from demur.seats.api.providers import Endpoint
from demur.seats.seat import MAX_REPLY_BYTES


async def read_stream(
    opening: AbstractAsyncContextManager[StreamedResponse], endpoint: Endpoint, writing: Callable[[str], None]
) -> ModelResponse:
    """One attempt. It starts the draft afresh."""
    writing(text := "")
    try:
        with streaming() as flow:
            async with opening as stream:
                async for event in stream:
                    match event:
                        case PartStartEvent(part=TextPart(content=more)):
                            writing(text := text + more)
                        case PartDeltaEvent(delta=TextPartDelta(content_delta=more)):
                            writing(text := text + more)
                    if len(text) > MAX_REPLY_BYTES:
                        raise too_large()
                response = stream.get()
    # On a malformed event the SDKs raise whatever their parsing happens to meet.
    except Exception as error:
        raise _explained(error, endpoint) from None
    # pydantic-ai supplies a finish reason where the server gave none, so look for the server's own word.
    word = (response.provider_details or {}).get("finish_reason")
    if not (word or flow.said_done or response.finish_reason == "content_filter"):
        raise broken_off(endpoint)
    if word == "model_length":
        response.finish_reason = "length"
    return response


def _explained(error: Exception, endpoint: Endpoint) -> Exception:
    """After its first byte a server can no longer send a status, so its errors come as events."""
    if own := own_error(error):
        return own
    if isinstance(error, ContentFilterError):
        return error
    if isinstance(error, ModelHTTPError) and error.status_code >= 400:
        return fault(error.status_code, {}, endpoint.without_key(str(error.body)), endpoint.key_name)
    if isinstance(error, ModelAPIError):
        said = " ".join(endpoint.without_key(str(error)).split())[:200]
        return RetryableError(
            "error", f"{endpoint.url} broke off its reply ({said}). Try again.", billed=True
        )
    return broken_off(endpoint)
