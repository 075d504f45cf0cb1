"""The sandbox on macOS, through `sandbox-exec`. Untested.

Everything is denied unless named. Paths go in as parameters, so none can be read as part of the profile.
"""

from collections.abc import Sequence
from pathlib import Path

PROGRAM = "/usr/bin/sandbox-exec"
SYSTEM = (
    *("/bin", "/sbin", "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/share", "/System/Library"),
    *("/System/Volumes/Preboot/Cryptexes", "/Library/Developer/CommandLineTools", "/Library/Frameworks"),
    *("/private/var/db/timezone", "/private/var/db/dyld", "/private/var/select"),
    *(
        f"{brew}/{part}"
        for brew in ("/opt/homebrew", "/usr/local")
        for part in ("bin", "lib", "opt", "Cellar")
    ),
)
PROFILE = """(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name "kern.version")
  (sysctl-name "kern.hostname") (sysctl-name "kern.argmax") (sysctl-name-prefix "machdep.cpu."))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null"))
"""


def command(*, readable: Sequence[Path] = (), writable: Sequence[Path] = ()) -> list[str]:
    grants = [("file-read* file-map-executable", path) for path in (*SYSTEM, *readable, *writable)]
    grants += [("file-write*", path) for path in writable]
    rules = [f'(allow {what} (subpath (param "P{n}")))' for n, (what, _) in enumerate(grants)]
    values = [word for n, (_, path) in enumerate(grants) for word in ("-D", f"P{n}={path}")]
    return [PROGRAM, "-p", PROFILE + "\n".join(rules), *values]
