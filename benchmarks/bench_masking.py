"""How many lines of ordinary code are masked, and how long masking takes on huge lines.

    python benchmarks/bench_masking.py FILE_OR_FOLDER...

Each masked line is printed, so that a reader can tell real secrets from mistakes. With no path, it times
lines that are built to be slow, at two sizes: linear time gives a ratio near 4.
"""

import sys
import time
from pathlib import Path

from demur.subjects.text.masking.api import mask, mask_file

SLOW_PIECES = [
    *(
        "a",
        "aB3",
        " ",
        '"',
        "key.",
        "password=",
        'password="',
        "token: ",
        "://a:",
        "curl ",
        "mysql ",
        "echo passw",
    ),
    *("login(", "(", "a,password\n", " -u a ", "base64"),
    *("password: |\n", "secret(", "'aB3!xY' ", "eyJ", "pass_", "login -", "a-", "password=a", "${"),
]


def count_masked_lines(paths: list[Path]) -> None:
    lines = masked = 0
    for file in (file for path in paths for file in ([path] if path.is_file() else path.rglob("*"))):
        try:
            text = file.read_text(encoding="utf-8")
        except (OSError, UnicodeDecodeError):
            continue
        lines += text.count("\n")
        for before, after in zip(text.split("\n"), mask_file(str(file), text)[0].split("\n"), strict=True):
            if before != after and not before.startswith("index "):
                masked += 1
                print(f"{file.name}: {before.strip()[:150]}")
    print(f"{masked} of {lines} lines masked: {2000 * masked / max(lines, 1):.2f} in 2,000")


def time_huge_lines() -> None:
    for piece in SLOW_PIECES:
        seconds = []
        for size in (50_000, 200_000):
            start = time.process_time()
            mask(piece * (size // len(piece)))
            seconds.append(time.process_time() - start)
        print(f"{piece!r:18} {seconds[1]:.2f} s for 200 kB, {seconds[1] / seconds[0]:.1f} times 50 kB")


if __name__ == "__main__":
    if sys.argv[1:]:
        count_masked_lines([Path(name) for name in sys.argv[1:]])
    else:
        time_huge_lines()
