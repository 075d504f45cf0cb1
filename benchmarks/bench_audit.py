"""`demur audit` on one large repository, and on many small ones."""

import statistics
import subprocess
import time

from ratios import summarise, under
from timing import DEMUR, own_machine, timed

LIMIT = 10
"""The promise is "seconds"."""
PROSE = "The nightly job moves each finished row of part {0} into the archive, as `pkg{1}/m{0}.py` says.\n"


def build(folder, files, documents, commits):
    """Old enough for the slowest path: one orphan, for whose name every file is searched."""
    first = {f"pkg{n % 500}/m{n}.py": f"def f{n}():\n    return {n}\n" * 40 for n in range(files - documents)}
    first |= {f"docs/d{n}.md": f"# Part {n}\n" + PROSE.format(n, n % 500) * 40 for n in range(documents - 2)}
    first["README.md"] = "".join(f"- [Part {n}](docs/d{n}.md)\n" for n in range(1, documents - 2))
    first["AGENTS.md"] = "Start at `pkg0/gone.py`.\n"
    stream, start = [], int(time.time()) - 400 * 86400
    for n in range(commits):
        stream.append(
            f"commit refs/heads/main\ncommitter T <t@example.com> {start + n * 7200} +0000\ndata 0\n"
        )
        for path, text in ({f"pkg{n % 500}/m{n}.py": f"x = {n}\n"} if n else first).items():
            stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input="".join(stream).encode(), check=True)
    subprocess.run(["git", "read-tree", "-u", "--reset", "HEAD"], cwd=folder, check=True)


def median(*folders):
    return statistics.median(timed(DEMUR, "audit", *folders, codes=(1,))[0] for _ in range(3))


def ratios():
    with own_machine():
        build("large", 50_000, 500, 2000)
        yield under(LIMIT, "audit of 50,000 files, 500 documents and 2,000 commits", median("large"))
        names = [f"small{n}" for n in range(36)]
        for name in names:
            build(name, 200, 20, 100)
        yield under(LIMIT, "audit of 36 projects of 200 files and 100 commits", median(*names))


if __name__ == "__main__":
    summarise(ratios)
