"""What a value looks like."""

import re


def looks_random(value: str, shortest: int = 16) -> bool:
    runs = re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value)
    return (
        len(value) >= shortest
        and 3.5 * len(runs) >= len(value)
        and not re.fullmatch(r"[A-Z_]+|[a-z_.-]+", value)
    )
