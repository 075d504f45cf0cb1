"""Matching paths against patterns that are written as in `.gitignore`."""

from collections.abc import Callable
from functools import lru_cache

from pathspec import GitIgnoreSpec


@lru_cache(maxsize=64)
def compile_globs(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """A test for paths from the repository's top. Raises `ValueError` for a malformed pattern."""
    return GitIgnoreSpec.from_lines(patterns).match_file
