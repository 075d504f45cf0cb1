"""What a case is about, frozen when the case opens.

Every text here is decoded, has LF line ends and has had its secrets masked.
"""

from collections.abc import Iterable
from typing import Literal

from demur.model import Frozen
from demur.subjects.text.globs import compile_globs
from demur.subjects.text.masking.files import holds_secrets

EXCLUDED = "excluded"
"""The reason for skipping a file that the user or the project's policy excluded."""


class Skipped(Frozen):
    """A file, or some of one, that no seat read."""

    file: str
    reason: str
    harmless: bool = False
    """True for binary, generated and excluded files, which do not make a case incomplete."""

    @property
    def is_excluded(self) -> bool:
        return self.reason == EXCLUDED


class Document(Frozen):
    path: str
    text: str


class Snapshot(Frozen):
    """The repository as it stood, as git trees that later work cannot change."""

    root: str
    tree: str
    """With the change applied."""
    base: str | None = None
    """The commit or tree before the change."""
    commit: str | None = None
    """HEAD at the time, or the commit under review."""
    branch: str | None = None
    merged: str | None = None
    """The tree that git merged by itself, if the diff starts there. The base still sets the rules."""
    branch_start: str | None = None
    """The commit where the branch's work starts, if the change is only a later part of that work."""
    excluded_globs: tuple[str, ...] = ()
    excluded_files: tuple[str, ...] = ()
    """These, and whatever matches `excluded_globs`, stay in the tree for checks and are shown to no seat."""
    own_files: tuple[str, ...] = ()
    """The reports and channel files that demur wrote. They are hidden from seats as excluded files are."""
    moved_secrets: tuple[tuple[str, str], ...] = ()
    """Each file to which the change moves or copies a file of secrets, and the path of that file."""

    def secret_name(self, path: str) -> str | None:
        """The path of the file of secrets that this file came from or else is. None for any other file."""
        stored = path.encode(errors="surrogateescape").decode(errors="replace")
        return dict(self.moved_secrets).get(stored) or (path if holds_secrets(path) else None)

    @property
    def rules_base(self) -> str | None:
        """Where rules, policy and what counts as generated are read. No commit of the branch can set them."""
        return self.branch_start or self.base

    def excluded_among(self, paths: Iterable[str]) -> set[str]:
        if not (self.excluded_globs or self.excluded_files or self.own_files):
            return set()
        named, matches = {*self.excluded_files, *self.own_files}, compile_globs(self.excluded_globs)
        return {path for path in paths if path in named or matches(path)}


class Subject(Frozen):
    kind: Literal["diff", "documents"]
    title: str
    """One line for people, such as `fix-refunds against origin/main (merge base 1a2b3c4)`.

    It can hold the author's words, so seats never see it.
    """
    diff: str = ""
    """In git's format, with no commit message and nothing of the skipped files."""
    generated: str = ""
    """The diff of the generated files that were skipped. It is never sent; quotes are looked up in it."""
    documents: tuple[Document, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    snapshot: Snapshot | None = None
    masked: int = 0
    """How many secrets were masked."""
    unmasked_digest: str = ""
    """A keyed digest of the text before masking, for cache keys. Empty if nothing was masked."""

    def excludes(self, path: str) -> bool:
        """Whether the file, changed or not, may be shown to no seat."""
        is_listed = any(skip.is_excluded and skip.file == path for skip in self.skipped)
        return is_listed or bool(self.snapshot and self.snapshot.excluded_among([path]))


class Origin(Frozen):
    """Where a subject was taken from, so that it can be taken again."""

    cwd: str
    paths: tuple[str, ...] = ()
    base: str | None = None
    commit: str | None = None
    staged: bool = False
    uncommitted: bool = False
    piped: bool = False
    """It came from standard input or a pipe, which can be read only once."""
