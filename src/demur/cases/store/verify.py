"""Whether a record is whole and unedited, and its seal held. Damage is reported, never raised.

The hashes have no key: they show accidents and edits, not a forger who recomputes every one of them.
"""

from demur.cases.store.chain import Scan, scan
from demur.cases.store.entries import Closed
from demur.cases.store.head import HEAD
from demur.cases.store.leaks import seal_problems
from demur.cases.store.store import Store
from demur.model import Frozen

MOST_PROBLEMS = 50


class Verification(Frozen):
    case: str
    ok: bool
    entries: int
    closed: bool
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader should know, though it is no damage."""


def verify(store: Store, case: str) -> Verification:
    found = scan(store.folder(case))
    if found.newer:
        return Verification(case=case, ok=False, entries=0, closed=False, problems=(found.newer,))
    closed = any(isinstance(entry, Closed) for entry in found.entries.values())
    doubts, notes = _ending(found, case, closed=closed)
    problems = [*found.problems, *doubts, *seal_problems(found.entries)]
    if len(problems) > MOST_PROBLEMS:
        problems[MOST_PROBLEMS:] = [f"{len(problems) - MOST_PROBLEMS:,} more problems follow these."]
    return Verification(
        case=case,
        ok=not problems,
        entries=len(found.hashes),
        closed=closed,
        problems=tuple(problems),
        notes=tuple(notes),
    )


def _ending(found: Scan, case: str, *, closed: bool) -> tuple[list[str], list[str]]:
    """Problems and notes about where the record stops."""
    problems, notes, count = [], [], len(found.hashes)
    if not count:
        problems.append("entry 1 is missing: the record is empty.")
    elif found.head is None and closed:
        notes.append(f"{HEAD} is missing or torn, so nothing shows that entry {count} was the last.")
    elif found.head is None:
        problems.append(
            f"the record stops at entry {count} without closing, and {HEAD} is missing or torn. Either its "
            "tail was cut off or the machine went down while it ran; the files cannot tell which. "
            f"To go on from there, run: demur resume {case}"
        )
    # A power cut can leave zeros where the bytes were to go.
    torn, start = found.torn.rstrip(b"\0"), b'{"n": %d,' % (count + 1)
    if not start.startswith(torn[: len(start)]):
        problems.append(f"after entry {count} comes text that is not a line of a record.")
    elif found.torn and not found.problems:
        notes.append(f"entry {count + 1} is half written, as after a crash, and does not count.")
    return problems, notes
