"""Keeping sealed replies off the disk while another seat that can read the disk is at work.

A seat is at work from its first request until the strand of the round that asked it has ended, since that
strand may yet give it a repair turn.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeVar

from demur.cases.store.entries import Entry

T = TypeVar("T")


class _Strand:
    def __init__(self) -> None:
        self.seats: set[str] = set()
        self.readers: set[str] = set()


_STRAND: ContextVar[_Strand | None] = ContextVar("strand", default=None)


class Seal:
    def __init__(self, write: Callable[..., None]) -> None:
        self._write = write
        self._strands: set[_Strand] = set()
        self._held: list[tuple[_Strand, Entry]] = []

    async def strand(self, work: Awaitable[T]) -> T:
        """Run one piece of a sealed round. It must be a task of its own."""
        strand = _Strand()
        _STRAND.set(strand)
        self._strands.add(strand)
        try:
            return await work
        finally:
            self._strands.remove(strand)
            self._release()

    def asking(self, seat: str, *, reads_disk: bool) -> None:
        if strand := _STRAND.get():
            strand.seats.add(seat)
            if reads_disk:
                strand.readers.add(seat)

    def keep(self, entry: Entry, *, telling: bool) -> None:
        """Write the entry as soon as that is safe. `telling` is whether it shows what a seat said."""
        strand = _STRAND.get()
        if strand and (telling or any(strand is holder for holder, _ in self._held)):
            self._held.append((strand, entry))
            self._release()
        else:
            self._write(entry)

    def _release(self) -> None:
        readers = {seat for strand in self._strands for seat in strand.readers}
        safe = {strand for strand, _ in self._held if not readers or len(readers | strand.seats) == 1}
        ready = [entry for strand, entry in self._held if strand in safe]
        self._held = [each for each in self._held if each[0] not in safe]
        if ready:
            self._write(*ready)
