"""What is known about each model API without calling it.

The provider is always the user's word. Only the lab is derived from a model's name, and only to warn about
a panel whose seats share one.
"""

import re
from typing import NamedTuple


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
