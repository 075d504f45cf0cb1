"""The environment of an agent: the user's proxy and CAs, its own login, and no other seat's key."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from demur.system.environment import scrubbed

AGENT_PREFIXES = ("CLAUDE", "ANTHROPIC_", "CODEX_", "OPENAI_", "GEMINI_", "OPENCODE")
PROXIES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
CA_FILES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

AWS_LOGIN = (
    "AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
)  # fmt: skip
GOOGLE_LOGIN = ("GOOGLE_APPLICATION_CREDENTIALS",)
AZURE_LOGIN = (
    "AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_FEDERATED_TOKEN_FILE",
    "AZURE_TOKEN_CREDENTIALS",
)  # fmt: skip


def build_environment(
    keep: Iterable[str], key_names: Sequence[str], own_prefixes: tuple[str, ...] = ()
) -> dict[str, str]:
    """Build an agent's environment. `key_names` and other agents' variables are left out, unless kept."""
    foreign = [
        name for name in os.environ if name.startswith(AGENT_PREFIXES) and not name.startswith(own_prefixes)
    ]
    environment = scrubbed(keep=[*keep, *PROXIES], drop=[*key_names, *foreign])
    # The agent starts in another folder.
    for name in filter(environment.get, (*CA_FILES, *GOOGLE_LOGIN)):
        environment[name] = str(Path(environment[name]).absolute())
    # Node.js reads only its own variable for CAs, and does not read ALL_PROXY.
    if authorities := find_ca_file(environment):
        environment.setdefault("NODE_EXTRA_CA_CERTS", authorities)
    general = environment.get("all_proxy") or environment.get("ALL_PROXY") or ""
    if general.startswith("http") and "https_proxy" not in environment:
        environment.setdefault("HTTPS_PROXY", general)
    return environment


def find_ca_file(environment: dict[str, str]) -> str | None:
    """Return the first file of CA certificates that a variable names and that exists."""
    return next(filter(os.path.isfile, (environment.get(name, "") for name in CA_FILES)), None)


def advise_on_network(environment: dict[str, str]) -> str:
    """The fix for an agent that cannot reach its server. Most agents do not say which part failed."""
    proxy = next(filter(None, map(environment.get, PROXIES)), "")
    if proxy.startswith("socks"):
        return "Few agents can use a SOCKS proxy. Set HTTPS_PROXY to an HTTP proxy."
    parts = "the proxy and its login in HTTPS_PROXY" if proxy else "the proxy"
    return (
        f"Check the network, {parts}, and base_url. If your network has its own CA, set SSL_CERT_FILE to "
        "that CA's PEM file."
    )


def bypass_proxy(environment: dict[str, str], host: str) -> None:
    """Add `host` to the hosts that are reached without the proxy, if there is a proxy."""
    listed = environment.get("no_proxy") or environment.get("NO_PROXY")
    if listed != "*" and any(map(environment.get, PROXIES)):
        environment["no_proxy"] = environment["NO_PROXY"] = ",".join(filter(None, [listed, host]))
