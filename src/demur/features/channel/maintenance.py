"""Work on the whole log: checking it against the hash chain, and moving closed threads to the archive.

The archive is written before the log, and nothing is archived twice. So a kill leaves an entry in both
places at worst, and the next compaction finishes the move.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from demur.features.channel import disk
from demur.features.channel.log import START, Link, as_bytes, as_link, as_text, digest, read_all, split
from demur.features.channel.models import Archived, Entry, Finding, Refused, Verification
from demur.features.channel.snapshot import Snapshot

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_NOTES = ("adopted", "set_aside", "in_two_places", "signal", "unchained")


def verify(now: Snapshot, repairs: list[Finding]) -> Verification:
    lines = (disk.read(now.layout.chain) or b"").splitlines()
    links = [link for link in map(as_link, lines) if link]
    found = [*repairs, *_check_chain(links, now.chain.reached())]
    copies: dict[int, list[tuple[Path, str]]] = {}
    for path in [*now.layout.archives(), now.layout.log]:
        live = path == now.layout.log
        entries = split(now.log.read().decode("utf-8", "surrogateescape") if live else read_all(path))
        found += _check_order([entry for entry, _ in entries], path, live)
        for entry, text in entries:
            copies.setdefault(entry.number, []).append((path, digest(entry)))
            if _STRAY_BYTE.search(text):
                message = f"{entry.id} in {path.name} holds bytes that are not UTF-8."
                found.append(Finding("encoding", entry.number, message))
    found += _check_entries(copies, {link.number: link.digest for link in links})
    found += _check_numbers(copies, now.signal.seq)
    for first, last in _runs(link.number for link in links if link.adopted)[-1:]:
        count = sum(link.adopted for link in links)
        message = (
            f"Adopted from another tool: {count} in all, most recently {_span(first, last)}."
            " The chain vouches for each from when demur first saw it."
        )
        found.append(Finding("adopted", first, message))
    for path in sorted(now.layout.side.glob("set-aside-*.txt")):
        number = re.match(r"set-aside-MSG-(\d+)", path.name)
        what = f"An unfinished attempt at MSG-{number[1]}" if number else "An unreadable signal"
        found.append(Finding("set_aside", int(number[1]) if number else None, f"{what} is kept in {path}."))
    problems = sorted(
        (finding for finding in found if finding.kind not in _NOTES), key=lambda finding: finding.number or 0
    )
    return Verification(len(copies), problems, [finding for finding in found if finding.kind in _NOTES])


def _span(first: int, last: int) -> str:
    return f"MSG-{first}" if first == last else f"MSG-{first}..MSG-{last}"


def _runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for number in numbers:
        first = runs.pop()[0] if runs and runs[-1][1] == number - 1 else number
        runs.append((first, number))
    return runs


def _check_chain(links: list[Link], reached: Link) -> Iterator[Finding]:
    for previous, link in pairwise([START, *links]):
        if link.seal != link.sealed_after(previous.seal):
            yield Finding("chain", link.number, f"The chain is broken at MSG-{link.number}: it was edited.")
        if link.lost:
            yield _shortened(previous.number + 1, link.lost)
    last = links[-1].number if links else 0
    if reached.number > last:
        yield _shortened(last + 1, reached.number)
    elif reached.number and not any(link.seal == reached.seal for link in links):
        yield Finding("chain", reached.number, f"The chain was rewritten at or before MSG-{reached.number}.")


def _shortened(first: int, last: int) -> Finding:
    message = f"The chain lost its record of {_span(first, last)}, so an edit there would not show."
    return Finding("chain", first, message)


def _check_order(entries: list[Entry], path: Path, live: bool) -> Iterator[Finding]:
    """An archive is in order only within each thread."""
    latest: dict[str, Entry] = {}
    for entry in entries:
        key = "" if live else entry.thread
        if (previous := latest.get(key)) and previous.number > entry.number:
            message = f"{entry.id} is out of order in {path.name}: it comes after {previous.id}."
            yield Finding("reordered", entry.number, message)
        latest[key] = entry


def _check_entries(copies: dict[int, list[tuple[Path, str]]], chained: dict[int, str]) -> Iterator[Finding]:
    top = max(chained, default=0)
    for number, places in copies.items():
        digests = {value for _, value in places}
        files = " and ".join(dict.fromkeys(path.name for path, _ in places))
        if len(digests) > 1 or len(set(places)) < len(places):
            yield Finding("repeated", number, f"MSG-{number} appears {len(places)} times, in {files}.")
        elif len(places) > 1:
            yield Finding(
                "in_two_places", number, f"MSG-{number} is in {files}; compact will finish the move."
            )
        if number in chained and chained[number] not in digests:
            yield Finding("edited", number, f"MSG-{number} in {files} was edited after it was recorded.")
        elif number not in chained and number < top:
            yield Finding("inserted", number, f"MSG-{number} in {files} was put in after later entries.")
    for first, last in _runs(sorted(number for number in copies if number > top)):
        yield Finding("unchained", first, f"The chain does not cover {_span(first, last)} yet.")


def _check_numbers(numbers: Iterable[int], seq: int) -> Iterator[Finding]:
    for below, above in pairwise(sorted({0, *numbers, seq + 1})):
        # A long gap is one finding; in a short one, each entry is named.
        long = above - below > 10
        gaps = [(below + 1, above - 1)] if long else [(number, number) for number in range(below + 1, above)]
        for first, last in gaps:
            message = f"{_span(first, last)} was removed: it is in neither the log nor an archive."
            yield Finding("removed", first, message)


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
