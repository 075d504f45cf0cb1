"""A company's network on loopback: a private CA, and a proxy that wants a login.

The proxy connects only to the one server that it was given, and only for host names under `.invalid`.
"""

import base64
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from selectors import EVENT_READ, DefaultSelector

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

MODELS, LOGIN = "models.invalid", "login.invalid"
USER, PASSWORD = "me", "p@ss word"


def _certificate(name, key, issuer_key, *extensions):
    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(
        named("Company CA"), named(name), key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return builder.sign(issuer_key, SHA256()).public_bytes(Encoding.PEM)


class PrivateCa:
    def __init__(self, folder):
        ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        self.file = folder / "company-ca.pem"
        self.file.write_bytes(_certificate("Company CA", ca_key, ca_key, x509.BasicConstraints(True, None)))
        names = [x509.DNSName(MODELS), x509.DNSName(LOGIN), x509.IPAddress(ip_address("127.0.0.1"))]
        (folder / "server.pem").write_bytes(
            _certificate(MODELS, key, ca_key, x509.SubjectAlternativeName(names))
            + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        )
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(folder / "server.pem")

    def secure(self, server):
        """Make a server that has not started speak TLS, and return it."""
        server.socket = self._context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        server.url = server.url.replace("http:", "https:")
        return server


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        host = self._greet_socks() if self.server.socks else self._greet_http()
        if not host:
            return
        self.server.hosts.append(host)
        with socket.create_connection(self.server.target) as inner, DefaultSelector() as selector:
            selector.register(self.request, EVENT_READ, inner)
            selector.register(inner, EVENT_READ, self.request)
            with suppress(OSError):
                while True:
                    for ready, _ in selector.select():
                        if not (data := ready.fileobj.recv(65536)):
                            return
                        ready.data.sendall(data)

    def _greet_http(self):
        method, address, _ = self.rfile.readline().decode().split()
        head = b"".join(iter(lambda: self.rfile.readline().strip(), b""))
        host, status = address.partition(":")[0], 200
        if method != "CONNECT" or not host.endswith(".invalid"):
            status = 403
        elif base64.b64encode(f"{USER}:{PASSWORD}".encode()) not in head:
            status = 407
        more = (
            "" if status == 200 else "Proxy-Authenticate: Basic\r\nContent-Length: 0\r\nConnection: close\r\n"
        )
        self.wfile.write(f"HTTP/1.1 {status} Proxy\r\n{more}\r\n".encode())
        return status == 200 and host

    def _greet_socks(self):
        def field():
            return self.rfile.read(self.rfile.read(1)[0])

        self.rfile.read(1), field()
        self.wfile.write(b"\x05\x02")
        _, user, password = self.rfile.read(1), field(), field()
        if (user.decode(), password.decode()) != (USER, PASSWORD):
            self.wfile.write(b"\x01\x01")
            return None
        self.wfile.write(b"\x01\x00")
        _, host, _ = self.rfile.read(4), field().decode(), self.rfile.read(2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return host.endswith(".invalid") and host


class Proxy(socketserver.ThreadingTCPServer):
    """An HTTP or SOCKS5 proxy in front of `server`. `hosts` lists those that it has let through."""

    daemon_threads = True

    def __init__(self, server, socks=False):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.target, self.socks, self.hosts = server.server_address, socks, []
        self.url = (
            f"{'socks5h' if socks else 'http'}://{USER}:p%40ss%20word@127.0.0.1:{self.server_address[1]}"
        )

    def handle_error(self, *_):
        """Clients hang up when they end, which is no fault."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
