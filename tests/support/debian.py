"""Debian's packages for tests. Workers take turns, since apt refuses to run twice at once."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from demur.system.locks import locked

LOCK = Path(tempfile.gettempdir()) / f"demur-tests-apt-{os.getuid()}.lock"


def install_if_missing(program, packages, environment):
    """Does nothing unless this is root on a system with apt."""
    path = environment.get("PATH")
    if os.geteuid() != 0 or not shutil.which("apt-get", path=path):
        return
    # Looked for under the lock, since a program is on PATH before its installation has finished.
    with locked(LOCK, patience=900):
        if not shutil.which(program, path=path):
            for words in (["update"], ["install", "-y", "--no-install-recommends", *packages]):
                apt = ["apt-get", "-o", "DPkg::Lock::Timeout=300", *words]
                subprocess.run(apt, env={**environment, "DEBIAN_FRONTEND": "noninteractive"})
