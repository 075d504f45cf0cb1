"""Marking text as data, so that a model can tell it from what it is asked to do."""

from hashlib import sha256


def digest(*texts: str) -> str:
    return sha256("\0".join(texts).encode(errors="replace")).hexdigest()


def fence(label: str, text: str) -> str:
    """The text between two lines that it cannot forge, since it would have to hold its own hash."""
    mark = digest(text)[:20]
    body = text.removesuffix("\n")
    return f"<<<{mark} {' '.join(label.split())}\n{body}\n{mark}>>>"
