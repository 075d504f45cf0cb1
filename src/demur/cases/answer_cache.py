"""Reusing single answers of earlier cases, as a retry of a case with failed turns does."""

import json
from collections.abc import Sequence

from demur.cases.store.entries import Answered, Opened
from demur.cases.store.history import History
from demur.seats.seat import Request


class AnswerCache:
    """Answers that a case takes from earlier cases, so that no request is paid for twice.

    The seat must have the same name and settings, since two seats on one model are two opinions. It must have
    been sent the same words and schema, and if it explores, the same files. An answer that is still sealed is
    never used.
    """

    def __init__(self, current: Opened, earlier_cases: Sequence[History]) -> None:
        self.seats: set[str] = set()
        """The seats with a cached answer, which is therefore on the disk already."""
        self._answers: dict[tuple[str, ...], list[tuple[str | None, Answered]]] = {}
        for earlier in earlier_cases:
            opened = earlier.opened
            for asked, answered in earlier.reusable_answers():
                if not asked.free and opened.seats.get(asked.seat) == current.seats.get(asked.seat):
                    cached = answered.model_copy(
                        update={"borrowed_from": answered.borrowed_from or opened.case}
                    )
                    sent = (asked.system, asked.material, asked.task, json.dumps(asked.reply_schema))
                    self._answers.setdefault((asked.seat, asked.kind, *sent), []).append(
                        (opened.tree, cached)
                    )
                    self.seats.add(asked.seat)

    def answer_to(self, request: Request, *, explores: bool) -> Answered | None:
        if request.seat not in self.seats:
            return None
        sent = (request.system, request.material, request.task, json.dumps(request.schema))
        for tree, cached in self._answers.get((request.seat, request.kind, *sent), ()):
            if not (explores and request.view) or request.view.snapshot.tree == tree:
                return cached.model_copy(update={"turn": request.turn})
        return None
