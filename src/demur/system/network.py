"""The settings of an HTTP connection that come from the environment: its proxy and its trusted CAs."""

import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from demur.errors import DemurError

_MORE_CA_FILES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
"""Where a company may already have given its CA to other tools."""
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
if hasattr(socket, "TCP_KEEPIDLE"):
    _KEEP_ALIVE.append((socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60))


def transport_settings(url: str) -> dict[str, Any]:
    """The keywords for an httpx2 transport that reaches `url`. A bad variable raises `DemurError`."""
    # Loading the certificates takes time. A context that has none trusts nobody.
    verify = _load_certificates() if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Routers drop a connection that is silent for minutes, as it is while a model thinks.
    return {"verify": verify, "proxy": _find_proxy(url), "socket_options": _KEEP_ALIVE}


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def explain_connection_error(error: Exception) -> str | None:
    """The fix for a connection that failed at its proxy or on a certificate. None for any other failure."""
    if "certificate" in str(error).lower():
        return "If your network has its own CA, set SSL_CERT_FILE to that CA's PEM file."
    if isinstance(error, httpx2.ProxyError):
        return "Check the proxy and its login in HTTPS_PROXY or ALL_PROXY, or list the host in NO_PROXY."
    return None


@contextmanager
def socks_errors() -> Iterator[None]:
    """Raise `ProxyError` for a proxy that does not speak SOCKS. httpx2 lets another error through."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.startswith("socksio"):
            raise httpx2.ProxyError("the proxy does not speak SOCKS5") from None
        raise


def _load_certificates() -> ssl.SSLContext:
    try:
        context = httpx2.create_ssl_context()
    except OSError as error:
        problem = "holds no certificate" if isinstance(error, ssl.SSLError) else "cannot be read"
        raise DemurError(
            f"SSL_CERT_FILE names {os.environ.get('SSL_CERT_FILE')}, which {problem}. "
            "Set it to a PEM file of CA certificates, or unset it."
        ) from None
    for name in _MORE_CA_FILES:
        # A variable that is meant for another tool must not stop this one.
        with suppress(KeyError, OSError):
            context.load_verify_locations(Path(os.environ[name]))
    # Python 3.13 made this the default, and many company CAs that curl and browsers accept fail it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _find_proxy(url: str) -> httpx2.Proxy | None:
    """A proxy cannot reach this machine's loopback, and should not see what is sent there."""
    parts, proxies = urlsplit(url), getproxies()
    scheme = parts.scheme if parts.scheme in proxies else "all"
    if scheme not in proxies or is_loopback(url) or proxy_bypass(parts.netloc):
        return None
    for entry in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ip_address(parts.hostname or "") in ip_network(entry.strip(), strict=False):
                return None
    # GNOME writes socks:// for SOCKS5.
    address = proxies[scheme].replace("socks://", "socks5://", 1)
    context = _load_certificates() if address.startswith("https:") else None
    try:
        return httpx2.Proxy(address if "://" in address else f"http://{address}", ssl_context=context)
    except (ValueError, httpx2.InvalidURL):
        # The value is not repeated, since it may hold a password.
        raise DemurError(
            f"{scheme.upper()}_PROXY or {scheme}_proxy is not a proxy's address. "
            "Write it as http://HOST:PORT or socks5://HOST:PORT, or unset it."
        ) from None
