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
    "azure": Provider(None, ("AZURE_OPENAI_API_KEY",)),
    "bedrock": Provider(None, ("AWS_BEARER_TOKEN_BEDROCK",), package="boto3"),
    "vertex": Provider(None, package="google.genai"),
}

CLOUDS = {
    "azure": "Run: az login",
    "bedrock": "Log in with `aws configure` or `aws sso login`.",
    "vertex": "Run: gcloud auth application-default login",
}
"""The providers that use the cloud's own login when they have no key, and how to log in."""

USUAL_MODELS = {
    "anthropic": ("claude-sonnet-5-5",),
    "openai": ("gpt-6.1-sol",),
    # A free key cannot call the Pro models.
    "google": ("gemini-3.8-flash",),
    "deepseek": ("deepseek-v4-pro",),
    "mistral": ("mistral-medium-latest",),
    "openrouter": ("anthropic/claude-sonnet-5.5", "openai/gpt-5.6-sol"),
}
"""The models that `demur init` offers. The docs and examples name these and no others."""

_PRICE_LISTS = {"bedrock": "aws", "vertex": "google"}
_HEADER_NAME = re.compile(r"(?!(host|content-length|transfer-encoding)$)[\w-]+", re.ASCII | re.I)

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
    if provider == "bedrock":
        # The name follows a region and a vendor, as in us.anthropic.claude-sonnet-5-5.
        return next(filter(None, map(lab_of_family, model.split("."))), None)
    return PROVIDERS[provider].lab or lab_of_family(model)


@dataclass(frozen=True)
class Endpoint:
    """Where an API seat sends its requests, and with which key."""

    provider: str
    url: str
    key_name: str | None = None
    key: str | None = field(default=None, repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    region: str | None = None

    @cached_property
    def on_this_machine(self) -> bool:
        return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", urlsplit(self.url).hostname or ""))

    @property
    def login_advice(self) -> str:
        if self.key_name:
            return f"Check the key in {self.key_name}."
        if self.provider in CLOUDS:
            return f"Check that your account may call this model. {CLOUDS[self.provider]}"
        return "Name the key's variable in api_key_env."

    def without_key(self, text: str) -> str:
        # Local servers take placeholder keys such as "x", and masking those would garble the message.
        for secret in (self.key, *(value.rpartition(" ")[2] for _, value in self.headers)):
            if secret and len(secret) > 4:
                # Some servers escape a slash in JSON.
                text = text.replace(secret, "[key]").replace(secret.replace("/", "\\/"), "[key]")
        return text


def find_endpoint(provider: str, settings: SeatSettings) -> Endpoint:
    region = _find_region(provider)
    url = _find_url(provider, settings.base_url, region)
    key_name, key = _find_key(provider, settings.api_key_env)
    headers = tuple((name, _read_header(name, variable)) for name, variable in settings.headers.items())
    return Endpoint(provider, url, key_name, key, headers, region)


def _find_region(provider: str) -> str | None:
    region = None
    if provider == "vertex":
        region = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
    if provider == "bedrock":
        region = _find_aws_region()
    if region and not re.fullmatch(r"[a-z0-9-]+", region):
        variable = "AWS_REGION" if provider == "bedrock" else "GOOGLE_CLOUD_LOCATION"
        raise DemurError(f"the region is not a region's name. Correct {variable}.")
    return region


def _find_aws_region() -> str:
    import boto3
    from botocore.exceptions import BotoCoreError

    try:
        region = os.environ.get("AWS_REGION") or boto3.Session().region_name
    except BotoCoreError as error:
        raise DemurError(f"the AWS settings cannot be used ({error}). Check AWS_PROFILE.") from None
    if not region:
        raise DemurError("bedrock needs a region. Run: export AWS_REGION=us-east-1")
    return str(region)


def _find_url(provider: str, given: str | None, region: str | None) -> str:
    if provider == "azure":
        resource = given or os.environ.get("AZURE_OPENAI_ENDPOINT")
        if not resource:
            raise DemurError(
                "azure needs the address of your resource. Set base_url, "
                "or run: export AZURE_OPENAI_ENDPOINT=https://RESOURCE.openai.azure.com"
            )
        return re.sub(r"/openai(/v1|/deployments/.*)?$", "", checked_url(provider, resource)) + "/openai/v1"
    if given is None and provider == "ollama":
        return ollama_address(os.environ.get("OLLAMA_HOST", ""))
    if given is None and provider == "bedrock":
        return f"https://bedrock-runtime.{region}.amazonaws.com"
    if given is None and provider == "vertex":
        hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
        return f"https://{hosts.get(str(region), f'{region}-aiplatform')}.googleapis.com"
    return checked_url(provider, given)


def _find_key(provider: str, chosen: str | None) -> tuple[str | None, str | None]:
    """The name of the variable that holds the key, and the key."""
    if chosen is not None and not _is_variable_name(chosen):
        raise DemurError("api_key_env must be a variable's name, such as MY_KEY, and not the key itself.")
    names = (chosen,) if chosen else PROVIDERS[provider].key_names
    for name in names:
        if key := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", key):
                raise DemurError(f"{name} holds a space or a character that no key has. Copy the key again.")
            return name, key
    if chosen or (names and provider not in CLOUDS):
        raise DemurError(f"{' or '.join(names)} is not set. Run: export {names[0]}=YOUR_KEY")
    return None, None


def _read_header(name: str, variable: str) -> str:
    if not (_HEADER_NAME.fullmatch(name) and _is_variable_name(variable)):
        raise DemurError(
            "headers takes the names of variables, and not the values themselves. "
            'Write it like headers = { x-team = "MY_TEAM" }'
        )
    value = os.environ.get(variable, "").strip()
    if not value:
        raise DemurError(
            f"{variable} is not set, and the header {name} needs it. Run: export {variable}=VALUE"
        )
    if not (value.isascii() and value.isprintable()):
        raise DemurError(f"{variable} holds a character that a header cannot have. Copy the value again.")
    return value


def _is_variable_name(word: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", word, re.ASCII)) and (len(word) <= 30 or word.isupper())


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
    endings = {"anthropic": "/v1", "google": "/v1beta", "vertex": "/v1"}
    return url.removesuffix(endings.get(provider, "/chat/completions"))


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
        return calc_price(usage, model, provider_id=_PRICE_LISTS.get(endpoint.provider, endpoint.provider))
    except (LookupError, ValueError):
        return None
