"""Applying what a closed case offers. Only a case that this machine opened may write, and only here."""

from collections.abc import Callable, Sequence
from itertools import combinations, product
from pathlib import Path

from demur.cases.api import naming_a_better_case
from demur.cases.outcome import Outcome
from demur.cases.project import PathLike, Project
from demur.cases.prompts import listing
from demur.cases.protocol import find_protocol
from demur.cases.reuse import is_signed_locally
from demur.cases.run import load_outcome
from demur.cases.store.entries import Applied, Entry, Written
from demur.cases.store.history import History
from demur.errors import DemurError
from demur.model import Frozen
from demur.subjects.repo.apply import Write, plan, written
from demur.subjects.text.edits import ChangeSet, OfferedChange, as_read, digest, overlaps, patch
from demur.system.git import git_or_none, repository_root


class Application(Frozen):
    case: str
    applied: tuple[str, ...] = ()
    """In a dry run, those that would be."""
    already: tuple[str, ...] = ()
    declined: tuple[str, ...] = ()
    contested: tuple[str, ...] = ()
    """Left out, since they were not named."""
    files: tuple[str, ...] = ()
    diff: str = ""
    """For reading: masked, and against the files as the case read them."""
    dry_run: bool = False
    tests: bool = False
    """The files are tests that a model wrote. Once in the project, they run outside the sandbox."""


def apply(
    case: str,
    *ids: str,
    dry_run: bool = False,
    confirm: Callable[[str, str, str], bool] | None = None,
    store: PathLike | None = None,
    cwd: PathLike | None = None,
) -> Application:
    """Apply a trim's accepted proposals or add a review's reproduced tests: all, or those named.

    `confirm` is given each one's id, reason and diff.
    """
    project = Project(cwd, store=store)
    asked, case = case, project.store.find(case)
    command = ["apply", *ids, *(["--dry-run"] if dry_run else [])]
    with naming_a_better_case(project.store, asked, _has_changes, command, store):
        entries = project.store.read(case)
        history = History(entries)
        offer = _offer(history, case)
        root = _root(project.cwd, offer, case)
        _refuse_another_branch(history, root, case)
        chosen = _chosen(offer, ids, case)
    writes = _checked(root, offer, chosen, entries)
    due = wanted = _among(chosen, writes)
    if confirm and not dry_run:
        wanted = [change for change in due if confirm(change.id, change.reason, _diff(offer, [change]))]
    if not dry_run:
        with project.store.open(case) as record:
            # The files may have changed while a question waited.
            writes = _checked(root, offer, wanted, record.entries)
            if writes:
                left = tuple(Written(path=x.path, digest=digest(x.after), holds=x.holds) for x in writes)
                with written(root, writes):
                    record.append(Applied(ids=_ids(_among(wanted, writes)), files=left))
    applied = _among(wanted, writes)
    declined = [change for change in due if change not in wanted]
    return Application(
        case=case,
        applied=_ids(applied),
        already=_ids([change for change in chosen if change not in applied + declined]),
        declined=_ids(declined),
        contested=() if ids else _ids([change for change in offer.changes if change.status == "contested"]),
        files=tuple(write.path for write in writes),
        diff=_diff(offer, applied),
        dry_run=dry_run,
        tests=find_protocol(history.opened.protocol).offers_tests,
    )


def _has_changes(outcome: Outcome) -> bool:
    return bool((offer := outcome.offer()) and _usable(offer))


def _usable(offer: ChangeSet) -> list[OfferedChange]:
    offered = (change for change in offer.changes if change.status in ("accepted", "contested"))
    return [change for change in offered if change.edits or change.needs]


def _offer(history: History, case: str) -> ChangeSet:
    outcome = load_outcome(history)
    if outcome is None:
        raise DemurError(f"case {case} is still open, so it has nothing to apply. Run: demur show {case}")
    offer = outcome.offer()
    if offer is None:
        fix = find_protocol(outcome.protocol).nothing_to_apply
        raise DemurError(f"case {case} is a {outcome.protocol} with nothing to apply. {fix}")
    if not is_signed_locally(history.opened):
        raise DemurError(
            f"case {case} was not opened on this machine, or was changed elsewhere, so it may not write "
            f"files. Start a new case, or read its changes with: demur show {case}"
        )
    if offer.root:
        return offer
    # A review's outcome is passed around, so only its record says where the project is.
    root = history.opened.brief["subject"]["snapshot"]["root"]
    return offer.model_copy(update={"root": str(Path(root).resolve())})


def _root(cwd: Path, offer: ChangeSet, case: str) -> Path:
    """The project that we are in. It must be the case's own, unless that has moved."""
    home, here = Path(offer.root), cwd.resolve()
    root = (repository_root(cwd) or (home if here.is_relative_to(home) else here)).resolve()
    if root != home and home.exists():
        raise DemurError(f"case {case} is about the project at {home}. Run this there.")
    return root


def _refuse_another_branch(history: History, root: Path, case: str) -> None:
    """Raise if the case's branch still exists, and another that lacks its commits is checked out."""
    snapshot = (history.opened.brief.get("subject") or {}).get("snapshot") or {}
    branch, commit = snapshot.get("branch"), snapshot.get("commit")
    if not (branch and commit and git_or_none("show-ref", "--verify", f"refs/heads/{branch}", cwd=root)):
        return
    is_there = git_or_none("branch", "--show-current", cwd=root) == branch
    if not is_there and git_or_none("merge-base", "--is-ancestor", commit, "HEAD", cwd=root) is None:
        raise DemurError(
            f"case {case} is about the branch {branch}, so nothing was applied. Switch to that branch first."
        )


def _chosen(offer: ChangeSet, ids: Sequence[str], case: str) -> list[OfferedChange]:
    if not ids:
        return [change for change in offer.changes if change.status == "accepted"]
    known = {change.id.casefold(): change for change in offer.changes}
    usable = _usable(offer)
    fix = f"Choose from {listing(list(_ids(usable)))}." if usable else "The case has nothing to apply."
    names = [name.strip().casefold() for name in ids]
    for name, given in zip(names, ids, strict=True):
        if name not in known:
            raise DemurError(f"case {case} has no {given[:40]!r}. {fix}")
        if known[name] not in usable:
            raise DemurError(f"{known[name].id} is {known[name].status}, and cannot be applied. {fix}")
    return [change for name, change in known.items() if name in names]


def _checked(
    root: Path, offer: ChangeSet, chosen: list[OfferedChange], entries: Sequence[Entry]
) -> list[Write]:
    files = (file for entry in entries if isinstance(entry, Applied) for file in entry.files)
    states = {(file.path, file.digest): file.holds for file in files}
    present = {*_ids(chosen), *(name for holds in states.values() for name in holds)}
    for change in chosen:
        if missing := [name for name in change.needs if name not in present]:
            raise DemurError(
                f"{change.id} shares edits with {listing(missing)}, so nothing was applied. "
                "Apply them together."
            )
    _refuse_overlaps(chosen, "Apply only one of them.")
    writes = plan(root, offer, _ids(chosen), states)
    for write in writes:
        held = [change for change in offer.changes if change.id in write.holds]
        _refuse_overlaps(held, "One of them is applied already; make the other by hand.")
    return writes


def _refuse_overlaps(changes: list[OfferedChange], fix: str) -> None:
    for a, b in combinations(changes, 2):
        for one, other in product(a.edits, b.edits):
            if not overlaps(one, other):
                continue
            if one.creates and not (one.path or other.path):
                raise DemurError(
                    f"{a.id} and {b.id} would both create {one.creates.path}, so nothing was applied. "
                    "Apply one by its id, rename the file, and then apply the other."
                )
            raise DemurError(f"{a.id} and {b.id} change the same text, so nothing was applied. {fix}")


def _among(changes: list[OfferedChange], writes: list[Write]) -> list[OfferedChange]:
    return [change for change in changes if any(change.id in write.adds for write in writes)]


def _ids(changes: list[OfferedChange]) -> tuple[str, ...]:
    return tuple(change.id for change in changes)


def _diff(offer: ChangeSet, changes: list[OfferedChange]) -> str:
    return patch(map(as_read, offer.files), [edit for change in changes for edit in change.edits]).text
