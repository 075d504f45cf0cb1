"""The sandbox on Linux. It starts empty, and shows only what is named here.

The copy is mounted at the project's own path. So an editable install, or a workspace link in
`node_modules`, leads to the copy, and the user's tree is not there to be found.
"""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from demur.system.sandbox.limits import MIB
from demur.system.sandbox.toolchain import Toolchain

HOME = "/run/home"
SCRATCH = ("/tmp", HOME, "/dev/shm")
SCRATCH_BYTES = 128 * MIB
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
SETTINGS = ("alternatives", "ld.so.cache", "localtime", "passwd", "group", "mime.types", "ssl/openssl.cnf")
NOT_TOOLS = ("/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var")
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
HOSTS = "127.0.0.1 localhost sandbox\n::1 localhost\n"
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--die-with-parent", "--hostname", "sandbox"),
)


def system() -> list[str]:
    """Enough for a shell to start."""
    words = [*ISOLATION, "--proc", "/proc", "--dev", "/dev"]
    for path in SYSTEM:
        linked = Path(path).is_symlink()
        words += ["--symlink", str(Path(path).readlink()), path] if linked else ["--ro-bind-try", path, path]
    for name in SETTINGS:
        words += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    for path in SCRATCH:
        words += ["--size", str(SCRATCH_BYTES), "--tmpfs", path]
    return words


def mounts(toolchain: Toolchain, *, copy: Path, root: Path, scratch: Path) -> list[str]:
    """In order: a later mount covers an earlier one."""
    (scratch / "hosts").write_text(HOSTS)
    words = [*system(), *_own_devices(scratch), "--ro-bind", str(scratch / "hosts"), "/etc/hosts"]
    private = [Path(each).resolve() for each in (*NOT_TOOLS, str(Path.home())) if Path(each).is_dir()]
    covered = [each for each in private if each.is_relative_to("/usr") and len(each.parts) > 2]
    for folder in covered:
        words += ["--tmpfs", str(folder)]
    for link, text in toolchain.links.items():
        shown = any(link.is_relative_to(each) for each in (*SYSTEM, "/etc", "/proc", "/dev", str(root)))
        if not shown or any(map(link.is_relative_to, covered)):
            words += ["--symlink", text, str(link)]
    for part in toolchain.readable:
        words += ["--ro-bind", str(part), str(part)]
    words += ["--bind", str(copy), str(root)]
    for name in toolchain.dependencies:
        words += ["--ro-bind", str(root / name), str(root / name)]
    if not copy.is_relative_to(root):
        words += ["--symlink", str(root), str(copy)]
    for sealed in ("/proc", "/dev", *(each for each in covered if not each.is_relative_to(root)), "/"):
        words += ["--remount-ro", str(sealed)]
    return [*words, "--chdir", str(root)]


def _own_devices(scratch: Path) -> list[str]:
    """Root owns the machine's device files, and needs no capability to change their modes. It gets twins."""
    if sys.platform != "linux":
        return []
    words = []
    for name in DEVICES if os.geteuid() == 0 else ():
        with suppress(OSError):
            if not os.statvfs(scratch).f_flag & os.ST_NODEV:
                os.mknod(scratch / name, stat.S_IFCHR | 0o600, Path("/dev", name).stat().st_rdev)
                words += ["--dev-bind", str(scratch / name), f"/dev/{name}"]
    return words
