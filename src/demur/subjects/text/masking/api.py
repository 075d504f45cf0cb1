"""Secrets out of text, before it is recorded or sent.

Only the secret itself is replaced, never a line end, a diff marker, a quotation mark or half an escape,
so a diff stays a diff and JSON stays JSON. The time is linear: each pattern is bounded, or cannot start
again inside what it has just scanned. `known` values are masked wherever they stand.
"""

from collections.abc import Iterable
from functools import partial

from demur.subjects.text.masking.context import find_in_context, has_value_below_name
from demur.subjects.text.masking.files import (
    find_kubernetes_values,
    find_settings,
    find_values,
    holds_secrets,
    is_source,
)
from demur.subjects.text.masking.keys import find_keys
from demur.subjects.text.masking.markers import Secret, WholeFiles, hide, hide_in_diff
from demur.subjects.text.masking.shapes import find_shapes


def mask(text: str, known: Iterable[str] = ()) -> tuple[str, int]:
    """The text with its secrets masked, and how many there were."""
    return hide(text, _find(tuple(known), (), text))


def mask_file(
    path: str, text: str, known: Iterable[str] = (), secret_name: str | None = None
) -> tuple[str, int]:
    """Like `mask`, but a file that exists to hold secrets loses all of its values.

    So does one that had the `secret_name` of such a file before it was moved.
    """
    if secret_name:
        return hide(text, _find(tuple(known), (path, secret_name), text))
    if path.endswith((".diff", ".patch")) or (text.startswith("diff --git ") and not holds_secrets(path)):
        return mask_diff(text, known)
    return hide(text, _find(tuple(known), (path,), text))


def mask_diff(diff: str, known: Iterable[str] = (), whole: WholeFiles | None = None) -> tuple[str, int]:
    """Like `mask_file` for each file of a diff. A file that loses and gains secrets has them numbered.

    A file that is in `whole` is judged by all of its text, and any other by its hunks alone.
    """
    return hide_in_diff(diff, partial(_find, tuple(known)), whole)


def needs_whole_file(path: str, text: str) -> bool:
    """Whether lines far from a hunk of this file can decide what is a secret in the hunk."""
    if holds_secrets(path) or "PRIVATE KEY" in text:
        return True
    return ("kind" in text and "Secret" in text) or has_value_below_name(text)


def _find(known: tuple[str, ...], paths: tuple[str, ...], text: str) -> list[Secret]:
    secrets = [
        *find_keys(text, known),
        *find_shapes(text),
        *find_in_context(text, in_source=not paths or any(map(is_source, paths))),
        *find_kubernetes_values(text),
    ]
    for path in set(paths):
        secrets += find_settings(path, text)
        if holds_secrets(path):
            secrets += find_values(path, text)
    return secrets
