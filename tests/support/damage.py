"""Sound inputs, damaged as disks, editors and other programs damage them."""

import json
import random

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SCRAPS = (
    *(bytes([each]) for each in b'\n\r\t\0 "\\{}[],:-+@|\xff\xc3'),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xe2\x80\xa8", b"\\ud800", b"\\u0000", b"\x1b[31m", "٣²".encode()),
    *(b"null", b"1e999", b"9" * 30, b"9" * 5000, b"[" * 5000),
)
ODD = (None, True, 0, -1, 1.5, 10**30, float("inf"), "", "x", "\ud800", "\0", [], [[]], [1], {}, {"x": None})


def share(part):
    """Settings for that share of the profile's examples, so that DEMUR_SEARCH lengthens every search."""
    reusing = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
    return settings(max_examples=max(1, int(settings().max_examples * part)), suppress_health_check=reusing)


dice = st.integers(0, 2**32).map(random.Random)
"""Hypothesis favours small numbers, which would put nearly all the damage at the start of a file."""


def damaged(data, rng, scraps=()):
    for _ in range(rng.choice((1, 1, 2, 4))):
        lines, at = data.split(b"\n"), rng.randint(0, len(data))
        row = rng.randrange(len(lines))
        match rng.randrange(8):
            case 0:
                data = data[:at]
            case 1:
                data = data[:at] + data[at + rng.choice((1, 5, 200)) :]
            case 2:
                data = data[:at] + rng.randbytes(1) + data[at + 1 :]
            case 3 | 4:
                data = data[:at] + rng.choice((*SCRAPS, *scraps)) + data[at:]
            case 5:
                lines[row : row + 1] = rng.choice(([], [lines[row], rng.choice((*lines, *scraps))]))
                data = b"\n".join(lines)
            case _:
                data = _retyped_text(data, rng) or b"\n".join(
                    [*lines[:row], _retyped_text(lines[row], rng) or lines[row][1:], *lines[row + 1 :]]
                )
    return data


def retyped(value, rng):
    """The JSON value with one of its parts replaced by something of another kind."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
        return rng.choice(ODD)
    copy = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = retyped(value[key], rng)
    return copy


def _retyped_text(data, rng):
    try:
        return json.dumps(retyped(json.loads(data), rng)).encode()
    except (ValueError, RecursionError):
        return None
