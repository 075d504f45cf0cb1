"""A real Temporal server on loopback, and `demur worker` processes for it."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from demur.system.locks import locked
from support.command_line import eventually, started

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "temporal"
NETWORK = (
    "ssl_cert_",
    "requests_ca_",
    "curl_ca_",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "conda_ssl_",
    "mamba_ssl_",
)


def find_temporal(environment):
    """The one on PATH, or else conda-forge's."""
    if found := shutil.which("temporal", path=environment["PATH"]):
        return found
    program = CACHE / "env" / "bin" / "temporal"
    CACHE.mkdir(parents=True, exist_ok=True)
    with locked(CACHE / "lock", patience=900):
        if not program.exists():
            if not (micromamba := shutil.which("micromamba", path=environment["PATH"])):
                pytest.skip("neither temporal nor micromamba, which would install it, is on PATH")
            settings = {
                name: value for name, value in environment.items() if name.lower().startswith(NETWORK)
            }
            create = ["create", "-qy", "-p", CACHE / "env", "--override-channels", "-c", "conda-forge"]
            subprocess.run(
                [micromamba, *create, "temporalio-cli"], env=settings | {"HOME": str(CACHE)}, check=True
            )
    return program


@contextmanager
def temporal_server(program, folder):
    """Gives its address. It has no web UI, and does not look for a newer version."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    environment = {"HOME": str(folder), "PATH": os.defpath, "TEMPORAL_VERSION_CHECK_DISABLED": "true"}
    start = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    log = folder / "temporal.log"
    with log.open("wb") as out, subprocess.Popen(start, env=environment, stdout=out, stderr=out) as server:
        try:
            eventually(lambda: f":{port}" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield address
        finally:
            server.kill()


@contextmanager
def worker(address, log, *arguments, **options):
    """It is waiting for jobs when the block starts. What it says goes to `log`."""
    with (
        log.open("wb") as out,
        started("worker", "--temporal", address, *arguments, stderr=out, **options) as child,
    ):
        eventually(lambda: "waiting for jobs" in log.read_text() or child.poll() is not None)
        assert child.poll() is None, log.read_text()
        yield child
