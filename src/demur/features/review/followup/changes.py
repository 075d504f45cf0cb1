"""What has changed since a finding was raised or dismissed, in the form that a recheck shows it."""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from demur.features.review.followup.relocate import FileLines, Files, relocate
from demur.features.review.protocol.brief import Dismissal, OpenFinding, Site
from demur.features.review.protocol.outcome import Claim
from demur.features.review.protocol.queries import Excerpt
from demur.subjects.repo.compare import diff_between, subject_from_change
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.diff import FileChange, parse_diff
from demur.subjects.text.masking.files import holds_secrets
from demur.subjects.text.names import names_in
from demur.subjects.text.parts import trim_context
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Skipped, Subject
from demur.system.git import GitError

_CHANGE_CONTEXT = 8
_AROUND_SITE = 6
_MOST_SITES = 12
_LONGEST_LINE = 300
_MOST_DIFF = 60_000
"""Characters of what changed since one review."""
_FILE_AND_LINE = re.compile(r"([\w./-]+\.\w+)(?::|,? line )(\d{1,7})")
_GUARD = re.compile(
    r"^\s*@|\b(if|unless|assert|raise|throw|try)\b|check|valid|require|sanit|escap|lock", re.I
)


def read_changes(old: Files, new: Files, leave_out: Collection[str] = ()) -> Subject | None:
    """The difference between two frozen trees, masked, or None if either is missing."""
    before, now = old.subject.snapshot, new.subject.snapshot
    if before is None or now is None:
        return None
    snapshots = SnapshotStore.holding(new.snapshots, now)
    try:
        diff, unread = diff_between(snapshots, before.tree, now.tree)
        if not diff and not unread:
            return Subject(kind="diff", title=new.subject.title)
        moved = tuple(dict(before.moved_secrets + now.moved_secrets).items())
        between = now.model_copy(update={"base": before.tree, "merged": None, "moved_secrets": moved})
        subject = subject_from_change(
            diff, snapshots, between, title=new.subject.title, skipped=unread, known_secrets=new.secrets
        )
    except GitError:
        return None
    changes = parse_diff(subject.diff)
    leave_out = {*leave_out, *now.excluded_among(change.path for change in changes)}
    changes = [change for change in changes if change.path not in leave_out]
    withheld = [change.path for change in changes if _was_hidden(change, old, new)]
    changes = [_without_ignored_text(change, new) for change in changes if change.path not in withheld]
    skipped = [*subject.skipped, *(Skipped(file=path, reason="its old text is hidden") for path in withheld)]
    update = {
        "diff": "".join(
            change._replace(hunks=tuple(trim_context(change, _CHANGE_CONTEXT))).text for change in changes
        ),
        "generated": "",
        "skipped": tuple(skip for skip in skipped if skip.file not in leave_out),
    }
    return subject.model_copy(update=update)


def _was_hidden(change: FileChange, old: Files, new: Files) -> bool:
    """Whether the file's earlier text was excluded, or was masked only for a name that it had in the base."""
    then = old.changes.get(change.old_path)
    is_renamed_secret = bool(then and holds_secrets(then.old_path) and not holds_secrets(then.path))
    return is_renamed_secret or any(files.subject.excludes(change.old_path) for files in (old, new))


def _without_ignored_text(change: FileChange, new: Files) -> FileChange:
    """A file that has left the work but is still on disk, as when it is now ignored, is only named."""
    snapshot = new.subject.snapshot
    has_left = change.status == "deleted" and change.path not in new.changes
    is_on_disk = has_left and snapshot and Path(snapshot.root, change.path).exists()
    return change.without_text() if is_on_disk else change


def describe_findings(
    findings: Sequence[tuple[Claim, Claim, Files | None, bool]],
    now: Files,
    *,
    may_show_others: bool,
    foreign: Collection[Files] = (),
) -> tuple[list[OpenFinding], dict[str, str]]:
    """The open findings at their present places, and the diffs that those which are due refer to.

    Each is given as it is listed, as it was first raised, with the files of that time, and whether it is due.
    `foreign` files are another branch's. Of them, only a finding's own quote is shown.
    """
    described = []
    named: dict[Files | None, set[str]] = {}
    removals: dict[Files | None, str] = {}
    for claim, original, old, due in findings:
        place = relocate(original, old, now)
        claim = _moved(claim, place)
        excluded = quotes_excluded_file(claim, now.subject)
        due = due and not excluded
        sites = tuple(_sites(claim, place, now, may_show_others=may_show_others)) if due else ()
        if old in foreign:
            if due and place is None:
                removals[old] = removals.get(old, "") + _as_removed(original)
            sites = tuple(
                site if site.still_there or number == 0 else site.model_copy(update={"quote": ""})
                for number, site in enumerate(sites)
            )
        if due:
            named.setdefault(old, set()).update(site.file for site in sites)
        key = str(list(named).index(old)) if due else ""
        described.append(OpenFinding(claim=claim, due=due, sites=sites, changes=key, excluded=excluded))
    diffs = {
        str(number): removals.get(old, "") + _diff_since(old, now, files, is_foreign=old in foreign)
        for number, (old, files) in enumerate(named.items())
    }
    return described, diffs


def _as_removed(claim: Claim) -> str:
    """A diff that removes only the quoted lines, so that a seat can quote their removal as evidence."""
    place = claim.place
    if not (place and place.line and place.side == "new"):
        return ""
    lines = place.excerpt.split("\n")
    header = f"--- a/{place.file}\n+++ b/{place.file}\n@@ -{place.line},{len(lines)} +{place.line - 1},0 @@\n"
    return header + "".join(f"-{line}\n" for line in lines)


def quotes_excluded_file(claim: Claim, subject: Subject) -> bool:
    """Whether the finding, or any evidence for it, lies in a file that no seat may be shown."""
    files = {claim.file, *(position.place.file for position in claim.positions if position.place)}
    return any(map(subject.excludes, files))


def describe_dismissal(claim: Claim, then: tuple[Claim, Files] | None, now: Files) -> Dismissal:
    """A dismissed finding at its present place. `then` is the finding and its files when it was dismissed."""
    original, old = then or (claim, None)
    place = relocate(original, old, now)
    unchanged = bool(old and place and _has_same_surroundings(original, old, place, now))
    return Dismissal(claim=_moved(claim, place), unchanged=unchanged)


def _moved(claim: Claim, place: Place | None) -> Claim:
    return (
        claim.model_copy(update={"file": place.file, "line": place.line, "place": place}) if place else claim
    )


def _sites(claim: Claim, place: Place | None, now: Files, *, may_show_others: bool) -> Iterator[Site]:
    """The finding's own place, then each that a seat quoted, then each that a seat named by file and line."""
    spots: list[tuple[str, str, int | None]] = []
    quoted = [
        position.place for position in claim.positions if position.place and position.place != claim.place
    ]
    for index, spot in enumerate(filter(None, [claim.place, *quoted])):
        if spot.side == "old":
            spots.append((spot.file, "", spot.line))
        elif index == 0:
            spots.append((spot.file, spot.excerpt, place.line if place else None))
        else:
            spots.append(
                (spot.file, spot.excerpt, now.side(spot.file, "new").nearest(spot.excerpt, spot.line))
            )
    said = " ".join(f"{position.reason} {position.fix or ''}" for position in claim.positions)
    spots += [(file, "", int(line)) for file, line in _FILE_AND_LINE.findall(said) if now.is_tracked(file)]

    shown: list[Excerpt] = []
    for file, quote, line in list(dict.fromkeys(spots))[:_MOST_SITES]:
        code = None
        if line and (may_show_others or now.is_in_subject(file)):
            near = (
                excerpt for excerpt in shown if excerpt.file == file and excerpt.first <= line <= excerpt.last
            )
            code = next(near, None) or _excerpt(file, now.side(file, "new"), line, quote.count("\n"))
            shown += [code] if code else []
        yield Site(file=file, quote=quote, still_there=bool(quote and line), code=code)


def _excerpt(file: str, lines: FileLines, line: int, height: int) -> Excerpt | None:
    wanted = range(line - _AROUND_SITE, line + height + _AROUND_SITE + 1)
    numbers = [number for number in wanted if number in lines.numbered]
    if not numbers:
        return None
    text = "\n".join(lines.numbered[number][:_LONGEST_LINE] for number in numbers)
    return Excerpt(file=file, first=numbers[0], last=numbers[-1], text=text)


def _diff_since(old: Files | None, now: Files, named: Collection[str], *, is_foreign: bool) -> str:
    """The changes to the work's own files, those that the findings name first."""
    # A diff from another branch's files would show, as removed, all of its code that never came here.
    between = now.changes.values() if is_foreign else _changes_between(old, now, named)
    changes = sorted(between, key=lambda change: change.path not in named)
    texts, room = [], _MOST_DIFF
    for change in changes:
        if room > 0:
            texts.append(change.text)
            room -= len(change.text)
    return "".join(texts)


def _changes_between(old: Files | None, now: Files, named: Collection[str]) -> list[FileChange]:
    if old and now.subject.kind == "documents":
        return parse_diff("".join(_document_diffs(old, now)))
    subject = read_changes(old, now, {skip.file for skip in now.subject.skipped}) if old else None
    if old and subject:
        # After a rebase the two trees also differ by what others did.
        own = {*named, *old.changes, *now.changes}
        changes = parse_diff(subject.diff)
        return [
            *(change for change in changes if own.intersection((change.path, change.old_path))),
            *(now.changes[skip.file] for skip in subject.skipped if skip.file in now.changes),
        ]
    if old and old.subject.diff == now.subject.diff:
        return []
    return [change for path, change in now.changes.items() if path in named]


def _document_diffs(old: Files, now: Files) -> Iterator[str]:
    for path in dict.fromkeys((*old.documents, *now.documents)):
        before, after = (files.documents.get(path, "").splitlines() for files in (old, now))
        lines = difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", lineterm="")
        yield from (f"{line}\n" for line in lines)


def _has_same_surroundings(claim: Claim, old: Files, place: Place, now: Files) -> bool:
    """Whether nothing has changed that the user's reason for dismissing the finding could have rested on.

    Its function must be the same, and no line may have gone that guards it or that the reason names. In doubt
    this is false, which only means that an examiner is asked.
    """
    was = claim.place
    if not (was and was.line and place.line):
        return was == place
    before, after = old.side(was.file, was.side), now.side(place.file, place.side)
    function = before.function_at(was.line)
    if function != after.function_at(place.line):
        return False
    names = {
        *names_in(function[0] if function else ""),
        *names_in(claim.mark.reason or "" if claim.mark else ""),
    }
    for change in _changes_between(old, now, {was.file}):
        for hunk in change.hunks:
            removed = [line for line in hunk.lines if line.marker == "-" and line.text.strip()]
            related = change.old_path == was.file or any(name in hunk.text for name in names)
            for line in removed:
                near = (
                    change.old_path == was.file and not function and abs(line.old - was.line) <= _AROUND_SITE
                )
                if near or (related and _GUARD.search(line.text)) or any(name in line.text for name in names):
                    return False
    return True
