"""A model's list price and context size, from the data that genai-prices ships. Unknown is None, never 0."""

from typing import TYPE_CHECKING

from demur.seats.api.endpoint import Endpoint

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def listed_context(endpoint: Endpoint, model: str) -> int | None:
    found = _look_up(endpoint, model, 0, 0, 0, 0)
    return found.model.context_window if found else None


def listed_price(
    endpoint: Endpoint, model: str, sent: int, received: int, cache_read: int = 0, cache_written: int = 0
) -> float | None:
    found = _look_up(endpoint, model, sent, received, cache_read, cache_written)
    if found is None or not (found.total_price or model.endswith(":free")):
        return None
    return float(found.total_price)


def _look_up(
    endpoint: Endpoint, model: str, sent: int, received: int, cache_read: int, cache_written: int
) -> "PriceCalculation | None":
    by_address = endpoint.provider == "openai-compatible"
    if endpoint.provider == "ollama" or (by_address and endpoint.on_this_machine):
        return None
    from genai_prices import Usage, calc_price

    try:
        usage = Usage(
            input_tokens=sent,
            output_tokens=received,
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_written,
        )
        if by_address:
            return calc_price(usage, model, provider_api_url=endpoint.url)
        return calc_price(usage, model, provider_id=endpoint.provider)
    except (LookupError, ValueError):
        return None
