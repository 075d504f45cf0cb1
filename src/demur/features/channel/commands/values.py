"""The kinds of value that flags take. Each failure says what to type instead."""

from argparse import ArgumentTypeError


def entry_number(text: str) -> int:
    digits = text.strip().upper().removeprefix("MSG-")
    if not digits.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not an entry; give one like MSG-7 or 7")
    return int(digits)


def amount(text: str) -> float:
    try:
        if 0 <= float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number, 0 or more")
