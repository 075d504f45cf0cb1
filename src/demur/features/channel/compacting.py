"""Move old closed threads to the archive, as they stand, where PyPI `debate` would put them.

The archive is written before the log is, and nothing is archived twice. So a kill leaves an entry in
both places at worst, and the next compaction finishes the move.
"""

from collections import Counter
from datetime import UTC, datetime

from demur.features.channel import disk
from demur.features.channel.log import as_bytes, as_text, digest, read_all, split
from demur.features.channel.model import Archived, Entry, Refused
from demur.features.channel.snapshot import Snapshot


def compact(now: Snapshot, keep_days: float, dry_run: bool) -> list[Archived]:
    if not keep_days >= 0:
        raise Refused(f"cannot keep {keep_days} days. Use 0 or more.")
    layout, text = now.layout, as_text(now.log.read())
    entries = split(text)
    threads: dict[str, list[tuple[Entry, str]]] = {}
    for entry, raw in entries:
        threads.setdefault(entry.thread, []).append((entry, raw))
    moves = []
    for slug, members in threads.items():
        first, last = members[0][0], members[-1][0]
        closed = _closed_at(last) if slug != now.signal.thread else None
        if closed and (datetime.now(UTC) - closed).total_seconds() >= keep_days * 86400:
            file = f"{layout.stem}-{closed.year:04}-{closed.month:02}.md"
            moves.append(Archived(slug, first.number, last.number, len(members), last.time, file))
    if dry_run or not moves:
        return moves
    _check_nothing_is_hidden([entry.number for entry, _ in entries])

    layout.archive.mkdir(exist_ok=True)
    for file in {move.file for move in moves}:
        old = read_all(layout.archive / file)
        there = {digest(entry) for entry, _ in split(old)}
        moving = (member for move in moves if move.file == file for member in threads[move.thread])
        new = "".join(f"\n{raw.rstrip()}\n" for entry, raw in moving if digest(entry) not in there)
        disk.replace(layout.archive / file, as_bytes(old + new))
    index = read_all(layout.index)
    listed = set(index.splitlines())
    index += "\n" if index and not index.endswith("\n") else ""
    index += "".join(f"{line}\n" for line in map(_index_line, moves) if line not in listed)
    disk.replace(layout.index, as_bytes(index))

    preamble = text[: len(text) - sum(len(raw) for _, raw in entries)].removeprefix("\ufeff").strip()
    if "INDEX.md" not in preamble:
        notice = f"> Closed threads are moved, unedited, to archive/. See archive/{layout.index.name}."
        preamble = f"{notice}\n\n{preamble}".strip()
    moved = {move.thread for move in moves}
    kept = "".join(f"\n{raw.rstrip()}\n" for entry, raw in entries if entry.thread not in moved)
    disk.replace(layout.log, as_bytes(f"{preamble}\n{kept}"))
    return moves


def _check_nothing_is_hidden(numbers: list[int]) -> None:
    """Sorting entries into threads would erase the evidence of a reordering or a repeat."""
    if numbers != sorted(set(numbers)):
        repeated = [number for number, count in Counter(numbers).items() if count > 1]
        misplaced = (number for number, due in zip(numbers, sorted(numbers), strict=True) if number != due)
        fault = f"MSG-{repeated[0]} is repeated" if repeated else f"MSG-{next(misplaced)} is out of order"
        raise Refused(f"{fault}, and compacting would hide that. Run: demur channel verify")


def _closed_at(entry: Entry) -> datetime | None:
    if entry.type != "close":
        return None
    try:
        time = datetime.fromisoformat(entry.time)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _index_line(move: Archived) -> str:
    span = f"MSG-{move.first}..MSG-{move.last}"
    return f"- {move.thread}: {span} ({move.count} entries, closed {move.closed}) -> {move.file}"
