"""Builds eval cases from the user's git history.

A rerun only adds rows to the file. It changes none, and does not bring back one that the user deleted.
"""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from demur.cases.project import PathLike, Project
from demur.cases.replies import readable
from demur.errors import DemurError
from demur.features.evals.cases import FOLDER, BadRow, CaseFile, EvalCase
from demur.features.evals.mining.bugs import OLD_DAYS, Bug, Lead, find_bugs, find_controls, find_leads
from demur.features.evals.mining.history import Commit, History, describe_fix, subject_of
from demur.model import Frozen
from demur.subjects.text.masking.api import mask
from demur.system.dates import first_day
from demur.system.environment import secret_values
from demur.system.git import printable

MINED = "Mined from the fix's message; edit it to say what is wrong:"
UNSHALLOW = "This clone is shallow, so older commits are out of reach. Run: git fetch --unshallow"


class Mined(Frozen):
    """A summary of what `demur eval mine` found and wrote."""

    file: str
    commits: int
    """In the history."""
    bugs: dict[str, dict[str, int]]
    """By how each was found, then by how sure that is."""
    clean: int
    added: int
    kept: int
    """Rows that were in the file before."""
    left_out: dict[str, int]
    """The fixes that were read and gave no case, by reason."""
    warnings: tuple[str, ...]


def mine(
    *,
    since: str | None = None,
    most: int = 30,
    clean: int = 10,
    output: PathLike | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
    on_found: Callable[[int], None] = lambda count: None,
) -> Mined:
    """Find bugs and clean commits in the history, and append them to a file of eval cases."""
    if min(most, clean) < 0 or most == clean == 0:
        raise DemurError("--most and --clean are counts of cases. Give 0 or more, and not 0 for both.")
    day = None if since is None else first_day(since).isoformat()
    project = Project(cwd, store=store)
    history = History(project.cwd)
    if output is None:
        project.store.create()
    file = CaseFile(project.store.root / FOLDER / "mined.jsonl" if output is None else project.cwd / output)
    before = file.rows()

    leads = find_leads(history)
    recent = [lead for lead in leads if day is None or _day(lead.fix) >= day]
    left_out = Counter[str]()
    bugs = find_bugs(history, recent, most, left_out, on_found) if most else []
    controls = list(islice(find_controls(history, leads, [group[0].cause for group in bugs]), clean))

    repo = _path_to(history.root, file.path)
    rows = [*(_bug_row(group, repo) for group in bugs), *(_clean_row(commit, repo) for commit in controls)]
    added = file.add(rows, deleted_stay_out=True)
    ways: dict[str, Counter[str]] = {}
    for first, *_ in bugs:
        ways.setdefault(first.how, Counter())[first.sureness] += 1
    warnings = []
    if history.shallow:
        warnings.append(UNSHALLOW)
    if most and not bugs:
        warnings.append(_warn_no_bugs(recent, day))
    if len(controls) < clean:
        warnings.append(_warn_few_controls(len(controls), clean))
    warnings += [_warn_unreadable(count) for reason, count in left_out.items() if reason.startswith("git ")]
    warnings += _warn_outdated_controls(before, {first.cause.id: first.fix for first, *_ in bugs})
    return Mined(
        file=printable(str(file.path)),
        commits=len(history.commits),
        bugs={how: dict(counts) for how, counts in ways.items()},
        clean=len(controls),
        added=added,
        kept=len(before),
        left_out=dict(left_out.most_common()),
        warnings=tuple(warnings),
    )


def _bug_row(bugs: Sequence[Bug], repo: str) -> dict[str, Any]:
    first = bugs[0]
    lines: dict[str, set[int]] = {}
    for bug in bugs:
        for path, line in sorted(bug.places):
            lines.setdefault(printable(path), set()).add(line)
    main, *others = ({"file": path, "lines": sorted(numbers)} for path, numbers in lines.items())
    return {
        "id": f"bug-{first.cause.id[:10]}",
        "kind": "bug",
        "found_by": first.how,
        "sureness": first.sureness,
        "description": f"{MINED} " + " Another fix: ".join(_mask(describe_fix(b.fix.message)) for b in bugs),
        **main,
        **({"also": others} if others else {}),
        "lines_are": "beside the fix" if first.beside else "changed by the fix",
        **_origin(first.cause, repo),
        "fixed_by": [bug.fix.id for bug in bugs],
    }


def _clean_row(commit: Commit, repo: str) -> dict[str, Any]:
    return {
        "id": f"clean-{commit.id[:10]}",
        "kind": "clean",
        "found_by": "untouched",
        "sureness": "low",
        "description": "No known bug: no later fix touched its lines. It may hold one that nobody has found.",
        **_origin(commit, repo),
    }


def _origin(commit: Commit, repo: str) -> dict[str, str]:
    subject = _mask(subject_of(commit.message))[:200]
    return {"repo": repo, "commit": commit.id, "date": _day(commit), "commit_subject": subject}


def _path_to(root: Path, file: Path) -> str:
    """The repository's path, as a file of cases should give it.

    Relative for a file inside the repository, so that the two can move together.
    """
    root, folder = root.resolve(), file.parent.resolve()
    return Path(os.path.relpath(root, folder) if folder.is_relative_to(root) else root).as_posix()


def _day(commit: Commit) -> str:
    return datetime.fromtimestamp(min(commit.time, 2**37), UTC).date().isoformat()


def _mask(text: str) -> str:
    return mask(readable(text), secret_values(()))[0]


def _warn_no_bugs(leads: Sequence[Lead], day: str | None) -> str:
    if leads:
        return "No fix leads to a commit that can be a case."
    return (
        f"No commit{f' since {day}' if day else ''} is a revert, names the commit that it fixes, or has a "
        "subject such as 'Fix ...'. To record a bug yourself, see: demur mark --help"
    )


def _warn_few_controls(found: int, wanted: int) -> str:
    return (
        f"Found {found} of {wanted} controls. One must be {OLD_DAYS} days older than the newest commit, "
        "with all its lines still standing."
    )


def _warn_unreadable(count: int) -> str:
    return f"Git could not read the files of {count} of the fixes. If this clone is partial, use a full one."


def _warn_outdated_controls(rows: Sequence[EvalCase | BadRow], fixes: dict[str, Commit]) -> list[str]:
    return [
        f"{row.id} is a control, but the fix {fix.id[:10]} now points to it. Delete that row."
        for row in rows
        if isinstance(row, EvalCase) and row.kind == "clean" and (fix := fixes.get(row.commit or ""))
    ]
