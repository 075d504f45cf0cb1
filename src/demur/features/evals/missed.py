"""Records a bug that a review missed, and writes the eval case that replays it."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from demur.cases.api import naming_a_better_case
from demur.cases.marks import clean_reason
from demur.cases.project import PathLike, Project
from demur.cases.prompts import listing
from demur.cases.run import load_outcome
from demur.cases.store.entries import Marked
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.errors import DemurError
from demur.features.evals.cases import FOLDER, CaseFile
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import MISSED, Missed, Review
from demur.features.review.protocol.rubrics import BUILT_IN
from demur.subjects.text.diff import parse_diff
from demur.subjects.text.subject import Subject
from demur.system.files import write_atomically

_PLACE = re.compile(r"(.+?):([0-9]{1,9})(?::[0-9]+)?")


def missed_file(cases: Store) -> Path:
    return cases.root / FOLDER / "missed.jsonl"


def add_miss(cases: Store, case: str, place: str, reason: str, cwd: Path) -> tuple[Review, Missed]:
    """Record a missed bug at `FILE:LINE`. A new reason for the same place replaces the earlier one."""
    if not (given := _PLACE.fullmatch(place.strip())):
        raise DemurError(f"{place[:80]!r} is no place. Give FILE:LINE, such as src/pay.py:42")
    if not reason:
        raise DemurError('a missed bug needs its description. Say what is wrong: --missed FILE:LINE "..."')
    with cases.open(case) as record:
        history = History(record.entries)
        review = load_outcome(history)
        if review is None:
            raise DemurError(
                f"case {case} is still open, so it has missed nothing yet. Run: demur show {case}"
            )
        if not isinstance(review, Review):
            raise DemurError(
                f"case {case} is a {review.protocol}, and only a review can miss a bug. Run: demur list"
            )
        brief = Brief.model_validate(history.opened.brief)
        diff = brief.subject.diff or "".join(_as_new_files(brief.subject))
        file, line = _check_place(given[1], int(given[2]), diff, brief.subject, cwd)
        miss = Missed(file=file, line=line, reason=reason)

        # The case comes first: a rerun completes whichever half a failure left undone.
        rows = CaseFile(missed_file(cases))
        write_atomically(rows.path.parent / _diff_name(case), diff.encode(errors="replace"))
        for earlier in review.missed:
            if (earlier.file, earlier.line) == (file, line) and earlier != miss:
                rows.replace(_build_row(case, earlier, brief), _build_row(case, miss, brief))
        rows.add([_build_row(case, miss, brief)])
        if miss not in review.missed:
            entry = Marked(id=f"{file}:{line}", mark=MISSED, reason=reason, verdict=review.verdict)
            record.append(entry)
            history.add([entry])
        marked = load_outcome(history)
        assert isinstance(marked, Review)
        return marked, miss


def _check_place(name: str, line: int, diff: str, subject: Subject, cwd: Path) -> tuple[str, int]:
    """The file and line, if the review showed them to its seats. Raises otherwise."""
    spans: dict[str, list[tuple[int, int]]] = {}
    for change in parse_diff(diff):
        for hunk in change.hunks:
            shown = [row.new for row in hunk.lines if row.marker != "-"] or [hunk.lines[0].new]
            spans.setdefault(change.path, []).append((shown[0], shown[-1]))
    skipped = {skip.file: skip.reason for skip in subject.skipped}
    file = _find_file(name, [*spans, *skipped], Path(subject.snapshot.root) if subject.snapshot else cwd, cwd)
    if file is not None and file not in spans:
        raise DemurError(f"no seat read {file} ({skipped[file]}), so none missed it. Review it by name.")
    if file is None:
        raise DemurError(
            f"{name[:200]} is not one file of what was reviewed. Name the changed line that causes the bug, "
            f"in {listing(list(spans)) or 'a review that read something'}."
        )
    if not any(first <= line <= last for first, last in spans[file]):
        shown_lines = listing([f"{first}-{last}" for first, last in spans[file]])
        raise DemurError(
            f"line {line} of {file} is not in what was reviewed, which shows lines {shown_lines}. "
            "Give the line as it was numbered then; demur show --format html has the diff."
        )
    return file, line


def _find_file(name: str, files: list[str], root: Path, cwd: Path) -> str | None:
    """The one file that `name` means: from the current folder, from the project, or by its ending."""
    tidy = posixpath.normpath(name.replace("\\", "/"))
    full = posixpath.normpath((cwd.resolve() / tidy).as_posix())
    for fits in (
        [file for file in files if (root / file).as_posix() == full],
        [file for file in files if file in (name, tidy)],
        [file for file in files if f"/{file}".casefold().endswith(f"/{tidy}".casefold())],
    ):
        if len(set(fits)) == 1:
            return fits[0]
    return None


def _as_new_files(subject: Subject) -> Iterator[str]:
    """Documents as the diff that adds them, which keeps their names and line numbers."""
    for document in subject.documents:
        lines = document.text.removesuffix("\n").split("\n")
        yield f"--- /dev/null\n+++ b/{document.path}\t\n@@ -0,0 +1,{len(lines)} @@\n"
        yield from (f"+{line}\n" for line in lines)


def _diff_name(case: str) -> str:
    return f"missed/{case}.diff"


def _commit(subject: Subject) -> dict[str, str]:
    """The `repo` and `commit` fields of a row, if one commit was reviewed.

    A review of one commit replays with its tree, and falls back on the diff once the commit is gone.
    """
    snapshot = subject.snapshot
    if snapshot and snapshot.commit and subject.title.startswith(f"commit {snapshot.commit[:7]}"):
        return {"repo": snapshot.root, "commit": snapshot.commit}
    return {}


def _build_row(case: str, miss: Missed, brief: Brief) -> dict[str, Any]:
    place = hashlib.sha256(f"{miss.file}:{miss.line}".encode(errors="replace")).hexdigest()[:6]
    return {
        "id": f"missed-{case}-{place}",
        "kind": "bug",
        "found_by": "mark",
        "description": miss.reason,
        "file": miss.file,
        "lines": [miss.line],
        **_commit(brief.subject),
        "diff": _diff_name(case),
        **({"rubric": brief.rubric.name} if brief.rubric.name in BUILT_IN else {}),
    }


def mark_missed(
    project: Project, case: str, place: str, reason: str | None, store: PathLike | None = None
) -> tuple[Review, Missed]:
    """Record a bug that a review missed. `store` is the project's, if the user named it."""
    found = project.store.find(case)
    said = clean_reason(reason, project, found)
    command = ["mark", "--missed", place, said]
    with naming_a_better_case(
        project.store, case, lambda outcome: isinstance(outcome, Review), command, store
    ):
        return add_miss(project.store, found, place, said, project.cwd)
