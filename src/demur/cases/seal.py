"""The order in which a sealed round's entries are written to the record."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from demur.cases.protocol import T
from demur.cases.store.entries import Entry


class _Task:
    def __init__(self) -> None:
        self.seats: set[str] = set()
        self.readers: set[str] = set()


_TASK: ContextVar[_Task | None] = ContextVar("task", default=None)


class Seal:
    """Keeps sealed replies off the disk while another seat that can read the disk is at work.

    A seat is at work from its first request until the task of the round that asked it has ended, since that
    task may yet give it a repair turn.
    """

    def __init__(self, write: Callable[..., None]) -> None:
        self._write = write
        self._tasks: set[_Task] = set()
        self._pending: list[tuple[_Task, Entry]] = []

    async def run_task(self, work: Awaitable[T]) -> T:
        """Run one piece of a sealed round. It must be a task of its own."""
        task = _Task()
        _TASK.set(task)
        self._tasks.add(task)
        try:
            return await work
        finally:
            self._tasks.remove(task)
            self._release()

    def asking(self, seat: str, *, reads_disk: bool) -> None:
        if task := _TASK.get():
            task.seats.add(seat)
            if reads_disk:
                task.readers.add(seat)

    def write(self, entry: Entry, *, reveals_reply: bool) -> None:
        """Write the entry as soon as that is safe."""
        task = _TASK.get()
        if task and (reveals_reply or any(task is holder for holder, _ in self._pending)):
            self._pending.append((task, entry))
            self._release()
        else:
            self._write(entry)

    def _release(self) -> None:
        readers = {seat for task in self._tasks for seat in task.readers}
        safe = {task for task, _ in self._pending if not readers or len(readers | task.seats) == 1}
        ready = [entry for task, entry in self._pending if task in safe]
        self._pending = [(task, entry) for task, entry in self._pending if task not in safe]
        if ready:
            self._write(*ready)
