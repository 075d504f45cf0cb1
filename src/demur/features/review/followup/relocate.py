"""What has become of an earlier finding's code. It is called gone only when this subject shows that it is."""

import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from demur.cases.project import Project
from demur.features.review.followup.tracing import Lines, Span, trace
from demur.features.review.protocol.earlier import Code
from demur.subjects.repo.freeze import Selection
from demur.subjects.repo.lookup import FrozenTree
from demur.subjects.text.diff import FileChange, parse_diff
from demur.subjects.text.intake import paths_of
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import Locator
from demur.subjects.text.subject import Subject
from demur.system.git import GitError

WORKING_TREE = "working tree"


class Files:
    """One subject's files: whole where they were frozen, and else as far as its diff shows them."""

    def __init__(self, project: Project, subject: Subject, scope: str) -> None:
        self.subject, self.scope, self._project = subject, scope, project
        self.documents = {each.path: each.text for each in subject.documents}
        self._lines: dict[str, Lines | None] = {}

    @cached_property
    def changes(self) -> dict[str, FileChange]:
        return {change.path: change for change in parse_diff(self.subject.diff)}

    @cached_property
    def tree(self) -> FrozenTree | None:
        snapshot, project = self.subject.snapshot, self._project
        return FrozenTree(project.store.vault, snapshot, project.config.key_names) if snapshot else None

    def read_ahead(self, files: Collection[str]) -> None:
        """Two calls to git for them all, where each alone takes one."""
        if self.tree and len(files) > 2:
            with suppress(GitError):
                self.tree.read_ahead(files, sys.maxsize)

    def whole(self, file: str) -> Lines | None:
        if file not in self._lines:
            text = self.documents.get(file, self.tree.read(file) if self.tree else None)
            self._lines[file] = None if text is None else Lines(dict(enumerate(text.split("\n"), 1)))
        return self._lines[file]

    def shown(self, file: str, markers: str) -> Lines:
        hunks = self.changes[file].hunks if file in self.changes else ()
        lines = (line for hunk in hunks for line in hunk.lines if line.marker in markers)
        return Lines({line.old if "-" in markers else line.new: line.text for line in lines})

    def side(self, file: str, side: str) -> Lines:
        return self.shown(file, " -") if side == "old" else self.whole(file) or self.shown(file, " +")

    def lacks(self, file: str) -> bool:
        """Whether the file is known not to exist. One that was left out of the snapshot may."""
        if file in self.documents or any(each.file == file for each in self.subject.skipped):
            return False
        if file in self.changes:
            return self.changes[file].status == "deleted"
        return bool(self.tree and self.tree.files and file not in self.tree.files)


def scope_of(subject: Subject, selection: Selection) -> str:
    if subject.kind == "diff" and (selection.paths or selection.text is not None):
        return f"diff {subject.title}"
    if selection.commit is not None and subject.snapshot:
        return f"commit on {subject.snapshot.base}"
    return "index" if selection.staged else WORKING_TREE


def traced(quote: str, was: Place, old: Files, new: Files) -> tuple[Code, Place | None]:
    if was.line is None or was.end_line is None:
        place = Locator(new.subject).locate(Quote(text=quote, file=was.file))
        return ("same", place) if place and place == was else ("unseen", None)
    span, before = (was.line, was.end_line), old.side(was.file, was.side)
    if not before.text(span).strip():
        # Git no longer has that version of the file.
        before = Lines(dict(enumerate(was.excerpt.split("\n"), was.line)))
    text = before.text(span)
    renamed = list(filter(old.lacks, paths_of(new.subject))) if new.lacks(was.file) else []
    for file in (was.file, *renamed):
        after = new.side(file, was.side)
        if found := trace(before, span, text, after) or trace(before, span, quote, after):
            same = "".join(after.text(found).split()) == "".join(text.split())
            return "same" if same else "edited", _place(file, found, was, new)
    return "gone" if _shows_gone(text, was, old, new) else "unseen", None


def _place(file: str, span: Span, was: Place, new: Files) -> Place:
    shown = new.shown(file, " -" if was.side == "old" else " +").numbered
    within = "subject" if file in new.documents or span[0] in shown or span[1] in shown else "repository"
    return was.model_copy(update={"file": file, "line": span[0], "end_line": span[1], "within": within})


def _shows_gone(text: str, was: Place, old: Files, new: Files) -> bool:
    """The index, a commit or a diff may lack code that the working tree still has."""
    file, whole = was.file, new.whole(was.file)
    comparable = new.scope == WORKING_TREE or (new.scope == old.scope and file in new.changes)
    if was.side == "old":
        # The fault was a removal, which is undone when the lines are back.
        return comparable and bool(new.side(file, "new").copies(text))
    if new.shown(file, "-").copies(text):
        return True
    return comparable and (bool(whole) or new.lacks(file) or was.line in new.shown(file, " +").numbered)
