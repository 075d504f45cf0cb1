"""The keywords of `review()` and related functions, for editors and type checkers.

`ReviewOptions` has their defaults and checks their values. A test keeps the two in step.
"""

from collections.abc import Sequence
from typing import TypedDict

from demur.cases.project import PathLike
from demur.features.review.protocol.outcome import FailOn


class SharedKeywords(TypedDict, total=False):
    """The keywords that `review()`, `fix()` and `triage()` all take."""

    text: str | bytes | None
    base: str | None
    commit: str | None
    staged: bool
    uncommitted: bool
    pr: int | str | None
    post: bool
    github_url: str | None
    only: Sequence[str]
    exclude: Sequence[str]
    seats: Sequence[str]
    rubric: PathLike | None
    focus: Sequence[str] | None
    task: str | None
    language: str | None
    diff_only: bool
    fail_on: FailOn | None
    max_cost: float | None
    fresh: bool
    config: PathLike | None
    store: PathLike | None
    cwd: PathLike | None


class ReviewKeywords(SharedKeywords, total=False):
    """The keywords of `review()`."""

    rounds: int
    checks: Sequence[str]
    prove: bool
