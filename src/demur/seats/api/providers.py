"""What is known about each model API without calling it: its address, its key, its labs and its prices.

The user always names the provider. Only the lab is derived from a model's name, and only to warn about a
panel whose seats share one. Prices and context sizes come from the data that genai-prices ships; an unknown
one is None, never 0. A setting that may be a secret pasted in the wrong place is never repeated in an error.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv6Address
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from demur.errors import DemurError
from demur.seats.seat import SeatSettings

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


class Provider(NamedTuple):
    url: str | None
    key_names: tuple[str, ...] = ()
    """The variables that may hold its key. None listed means that it needs no key."""
    lab: str | None = None
    package: str | None = None
    """What it imports beyond the core install. The extra that brings it has the provider's name."""


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", ("OPENAI_API_KEY",), "openai"),
    "anthropic": Provider("https://api.anthropic.com", ("ANTHROPIC_API_KEY",), "anthropic"),
    "google": Provider(
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "google",
        package="google.genai",
    ),
    "mistral": Provider("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), "mistral"),
    "deepseek": Provider("https://api.deepseek.com", ("DEEPSEEK_API_KEY",), "deepseek"),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "ollama": Provider("http://127.0.0.1:11434/v1"),
    "openai-compatible": Provider(None),
}

_FAMILIES = {
    "openai": r"gpt|chatgpt|o[134]\b",
    "anthropic": "claude",
    "google": "gemini|gemma|codegemma",
    "mistral": "mistral|mixtral|ministral|codestral|devstral|magistral",
    "deepseek": "deepseek",
    "alibaba": "qwen|qwq|codeqwen",
    "meta": "llama|codellama|meta-llama",
    "microsoft": r"phi[-\d]",
    "ibm": "granite|ibm-granite",
    "xai": "grok",
    "moonshot": "kimi",
    "zai": "glm",
    "huggingface": "smollm",
}
_VENDORS = {
    "mistralai": "mistral",
    "qwen": "alibaba",
    "meta-llama": "meta",
    "ibm-granite": "ibm",
    "x-ai": "xai",
    "moonshotai": "moonshot",
    "z-ai": "zai",
    "openrouter": None,
}


def lab_of_family(model: str) -> str | None:
    name = model.rpartition("/")[2].lower()
    return next((lab for lab, pattern in _FAMILIES.items() if re.match(pattern, name)), None)


def lab_of(provider: str, model: str) -> str | None:
    if provider == "openrouter" and "/" in model:
        vendor = model.partition("/")[0].lower().lstrip("~")
        return _VENDORS.get(vendor, vendor)
    return PROVIDERS[provider].lab or lab_of_family(model)


@dataclass(frozen=True)
class Endpoint:
    """Where an API seat sends its requests, and with which key."""

    provider: str
    url: str
    key_name: str | None = None
    key: str | None = field(default=None, repr=False)

    @cached_property
    def on_this_machine(self) -> bool:
        return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", urlsplit(self.url).hostname or ""))

    def without_key(self, text: str) -> str:
        # Local servers take placeholder keys such as "x", and masking those would garble the message.
        return text.replace(self.key, "[key]") if self.key and len(self.key) > 4 else text


def find_endpoint(provider: str, settings: SeatSettings) -> Endpoint:
    if provider == "ollama" and settings.base_url is None:
        url = ollama_address(os.environ.get("OLLAMA_HOST", ""))
    else:
        url = checked_url(provider, settings.base_url)
    names = PROVIDERS[provider].key_names
    chosen = settings.api_key_env
    if chosen is not None:
        if not re.fullmatch(r"[A-Za-z_]\w*", chosen, re.ASCII) or (len(chosen) > 30 and not chosen.isupper()):
            raise DemurError("api_key_env must be a variable's name, such as MY_KEY, and not the key itself.")
        names = (chosen,)
    for name in names:
        if key := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", key):
                raise DemurError(f"{name} holds a space or a character that no key has. Copy the key again.")
            return Endpoint(provider, url, name, key)
    if names:
        raise DemurError(f"{' or '.join(names)} is not set. Run: export {names[0]}=YOUR_KEY")
    return Endpoint(provider, url)


def ollama_address(host: str) -> str:
    """The base URL that a value of OLLAMA_HOST means. As in Ollama, a scheme brings its own default port."""
    host = host.strip().strip("\"'").strip().rstrip("/")
    with suppress(ValueError):
        host = f"[{IPv6Address(host)}]"
    with suppress(ValueError, DemurError):
        parts = urlsplit(host if "://" in host else f"//{host}")
        port = parts.port or (None if parts.scheme else 11434)
        # A server that listens everywhere is reached on loopback.
        everywhere = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
        name = everywhere.get(parts.hostname or "") or parts.hostname or ""
        place = (f"[{name}]" if ":" in name else name) + (f":{port}" if port else "")
        path = parts.path.removesuffix("/v1")
        if not (parts.username or parts.password):
            return checked_url("ollama", f"{parts.scheme or 'http'}://{place}{path}/v1")
    raise DemurError("OLLAMA_HOST is not an address, or holds a login. Write it as HOST:PORT, or unset it.")


def checked_url(provider: str, given: str | None) -> str:
    example = 'base_url = "http://127.0.0.1:8000/v1"'
    url = PROVIDERS[provider].url if given is None else given.strip().rstrip("/")
    if url is None:
        raise DemurError(f"{provider} needs an address. In the seat's table in demur.toml, set {example}")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or " " in url or not url.isprintable():
        raise DemurError(f"base_url is not an http or https address. Write it like {example}")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise DemurError("base_url is recorded, so it takes no login or query. Give a key by api_key_env.")
    if provider == "ollama" and not parts.path:
        return url + "/v1"
    # The SDKs add these themselves.
    ending = {"anthropic": "/v1", "google": "/v1beta"}.get(provider, "/chat/completions")
    return url.removesuffix(ending)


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
