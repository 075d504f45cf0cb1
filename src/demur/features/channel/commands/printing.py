"""What a subcommand prints. Another agent wrote most of it, so it stays text in every terminal and log."""

import json

from demur.cli.terminal.streams import print_result
from demur.reports.text import defused, plain


def print_lines(*lines: str) -> None:
    print_result(defused(plain("".join(f"{line}\n" for line in lines))))


def print_json(value: object) -> None:
    print_result(json.dumps(value, indent=2) + "\n")
