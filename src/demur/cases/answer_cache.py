"""Answers that one case takes from others, so that no request is paid for twice.

The seat must have the same name and settings, since two seats on one model are two opinions. It must have
been sent the same words and schema, and if it explores, the same files. A sealed answer is never lent.
"""

import json
from collections.abc import Sequence

from demur.cases.store.entries import Answered, Opened
from demur.cases.store.history import History
from demur.seats.seat import Request


class AnswerCache:
    def __init__(self, borrower: Opened, lenders: Sequence[History]) -> None:
        self.seats: set[str] = set()
        """Those with an answer on offer, which is therefore on the disk already."""
        self._offers: dict[tuple[str, ...], list[tuple[str | None, Answered]]] = {}
        for lender in lenders:
            opened = lender.opened
            for asked, answered in lender.lendable():
                if not asked.free and opened.seats.get(asked.seat) == borrower.seats.get(asked.seat):
                    loan = answered.model_copy(
                        update={"borrowed_from": answered.borrowed_from or opened.case}
                    )
                    sent = (asked.system, asked.material, asked.task, json.dumps(asked.reply_schema))
                    self._offers.setdefault((asked.seat, asked.kind, *sent), []).append((opened.tree, loan))
                    self.seats.add(asked.seat)

    def answer_to(self, request: Request, *, explores: bool) -> Answered | None:
        if request.seat not in self.seats:
            return None
        sent = (request.system, request.material, request.task, json.dumps(request.schema))
        for tree, loan in self._offers.get((request.seat, request.kind, *sent), ()):
            if not (explores and request.view) or request.view.snapshot.tree == tree:
                return loan.model_copy(update={"turn": request.turn})
        return None
