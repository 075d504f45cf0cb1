"""Installing demur as its users do: from a clone or its wheel, with an installer of the test's own."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from demur.system.locks import locked

TOP = Path(__file__).resolve().parents[2]
CACHE = TOP / ".cache" / "installs"
INSTALLERS = ("uv", "pipx")
NETWORK = ("pip_", "uv_", "ssl_cert_", "requests_ca_", "curl_ca_", "http_proxy", "https_proxy", "no_proxy")
NETWORK += ("conda_ssl_", "mamba_ssl_")
# Read on import, before the `home` fixture empties the environment.
REAL = dict(os.environ)


def run(*command, code=0, **settings):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900, **settings
    )
    assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr * bool(code)


def online():
    """The test's own environment, and what it takes to reach a package index."""
    network = {name: value for name, value in REAL.items() if name.lower().startswith(NETWORK)}
    return {**os.environ, **network, "UV_CACHE_DIR": str(CACHE / "uv"), "PIP_CACHE_DIR": str(CACHE / "pip")}


def installers():
    """The folder that holds uv and pipx."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / "installers"
    with locked(CACHE / "installers.lock", patience=900):
        if not (folder / "bin" / "pipx").exists():
            run(sys.executable, "-m", "venv", "--clear", folder)
            run(folder / "bin" / "pip", "install", "--no-compile", *INSTALLERS, env=online())
    return folder / "bin"


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def clone(self):
        return self.folder / "clone"

    @property
    def wheel(self):
        return next((self.folder / "dist").glob("*.whl"))

    @property
    def files(self):
        """What the package must hold."""
        return set(run("git", "ls-files", cwd=self.clone / "src" / "demur").splitlines())

    def build(self):
        """From the working tree, so that uncommitted work is tested too. The wheel is made from the sdist."""
        with locked(self.folder / "lock", patience=900):
            if not (self.folder / "dist").exists():
                run("git", "clone", "-q", "--no-checkout", TOP, self.clone)
                git = ("git", "-C", self.clone, "-c", "user.name=test", "-c", "user.email=test@example.com")
                run(*git, "--work-tree", TOP, "add", "--all")
                run(*git, "commit", "-q", "--allow-empty", "-m", "The working tree")
                run(*git, "reset", "-q", "--hard")
                build = ("build", "--python", sys.executable, "-o", self.folder / "dist", self.clone)
                run(installers() / "uv", *build, env=online())
        return self

    def offline(self):
        """Settings under which every installer takes its dependencies from one folder, downloaded once."""
        wheels = CACHE / f"wheels-{sha256((TOP / 'requirements.lock').read_bytes()).hexdigest()[:12]}"
        with locked(CACHE / "wheels.lock", patience=900):
            if not wheels.exists():
                draft = self.folder / "wheels"
                wanted = (f"{self.wheel}[notify]", "hatchling", "pip")
                run(installers() / "pip", "download", "-d", draft, *wanted, env=online())
                # An index does not have demur, so no command that we print may count on one.
                (draft / self.wheel.name).unlink()
                shutil.move(draft, wheels)
        settings = Path.home() / "uv.toml"
        settings.write_text(f"no-index = true\nfind-links = [{json.dumps(str(wheels))}]\n")
        return {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(wheels),
            "PIP_COMPILE": "0",
            "UV_CONFIG_FILE": str(settings),
            "UV_CACHE_DIR": str(CACHE / "uv"),
        }
