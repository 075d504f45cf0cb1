"""Proxies and certificates, for API seats and forges. Every request ends at a proxy on loopback."""

import socket
import socketserver

import pytest
from support.api_seats import ask
from support.command_line import demur
from support.model_server import Handler, ModelServer
from support.seats import write_config

from demur.errors import DemurError
from demur.forges.github.client import Client
from demur.system.network import transport_settings

CHAT, URL = "openai-compatible:m", "http://models.invalid/v1"


class SocksHandler(socketserver.BaseRequestHandler):
    """Takes a SOCKS5 connection, notes the host that it asks for, and then answers as that host."""

    def handle(self):
        self.request.recv(3)
        self.request.sendall(b"\x05\x00")
        self.server.hosts.append(self.request.recv(300)[5:-2].decode())
        self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        Handler(self.request, self.client_address, self.server)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_carries_seats_and_forges(scheme, monkeypatch):
    with ModelServer(lambda _: "{}") as proxy:
        proxy.RequestHandlerClass, proxy.hosts = SocksHandler, []
        monkeypatch.setenv("all_proxy", proxy.url.replace("http", scheme))
        assert ask(CHAT, URL).text == "{}"
        with pytest.raises(DemurError, match="answered 404"):
            Client("http://forge.invalid", None, None).get("/user", dict)
    assert proxy.hosts == ["models.invalid", "forge.invalid"]


def test_an_http_proxy_gets_its_login_and_an_unused_variable_does_no_harm(monkeypatch):
    with ModelServer(lambda _: "{}") as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:word@"))
        monkeypatch.setenv("ALL_PROXY", "nonsense://")
        assert ask(CHAT, URL).text == "{}"
    [call] = proxy.requests
    assert (call.path, call.headers["proxy-authorization"]) == (
        f"{URL}/chat/completions",
        "Basic bWU6d29yZA==",
    )


def test_a_proxy_that_is_down_or_misspelt_is_named(monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{deaf.getsockname()[1]}")
        assert "ALL_PROXY" in str(ask(CHAT, URL))
    monkeypatch.setenv("ALL_PROXY", "ftp://me:hunter2@127.0.0.1")
    with pytest.raises(DemurError, match="ALL_PROXY") as caught:
        ask(CHAT, URL)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [("a.corp.invalid", True), ("192.0.2.7", True), ("localhost", True), ("other.invalid", False)],
)
def test_no_proxy_and_loopback_go_direct(host, is_direct, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", ".corp.invalid, 192.0.2.0/24,fd00::/8")
    assert (transport_settings(f"http://{host}:8000")["proxy"] is None) == is_direct


@pytest.mark.parametrize(("content", "problem"), [(None, "cannot be read"), ("text", "holds no certificate")])
def test_an_unusable_certificate_file_is_named(content, problem, tmp_path, monkeypatch):
    pem = tmp_path / "company.pem"
    if content:
        pem.write_text(content)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    with ModelServer(lambda _: "{}") as server:
        url = server.url.replace("http", "https")
        config = write_config(tmp_path, {"a": {"model": CHAT, "base_url": url}})
        ran = demur("review", "-", "--config", config, "--rounds", "0", stdin="A plan.\n")
        assert (ran.code, f"SSL_CERT_FILE names {pem}, which {problem}" in ran.err) == (2, True)
        with pytest.raises(DemurError, match=r"company\.pem"):
            Client(url, None, None)


class HttpOnlyHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(3)
        self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")


def test_an_http_proxy_that_was_given_as_socks_is_named(monkeypatch):
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)
    monkeypatch.setattr("demur.forges.http.PAUSE", 0)
    with ModelServer(lambda _: "{}") as proxy:
        proxy.RequestHandlerClass = HttpOnlyHandler
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
        assert "ALL_PROXY" in str(ask(CHAT, URL))
        with pytest.raises(DemurError, match="ALL_PROXY"):
            Client("http://forge.invalid", None, None).get("/user", dict)
