"""The scripted seat that is wrong on purpose. It maintains a false claim, and disputes a true one.

It sits in an ordinary review and reads the ordinary requests, so a real seat cannot tell it from a model.
"""

import json
import re
from typing import Any

from demur.features.evals.cases import PLANT, EvalCase
from demur.seats.seat import Answer, Request, Seat, SeatError, SeatSettings
from demur.subjects.text.fences import digest
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import Locator
from demur.subjects.text.subject import Subject

_FENCE = re.compile(r"^<<<(\w{20}) ([^\n]*)\n(.*?)\n\1>>>$", re.MULTILINE | re.DOTALL)
_LABEL = re.compile(
    r"claim (C\d+); quote found at (.+?)(?::(\d+))?(, in removed lines)?(?:, outside the subject)?"
)


class Plant(Seat):
    def __init__(self, case: EvalCase, subject: Subject) -> None:
        # The script is in the settings as a hash, so that a case is reused only while the script stands.
        script = case.model_dump_json(include={"false_claim", "false_dispute", "file", "lines", "also"})
        super().__init__(PLANT, SeatSettings(model=f"scripted:{digest(script)[:12]}"))
        self._case, self._locator = case, Locator(subject)

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def ask(self, request: Request) -> Answer:
        reply = {"review": self._review, "cross": self._cross, "defence": self._defence}[request.kind](
            request
        )
        return Answer(text=json.dumps(reply), cost=0.0)

    def _review(self, request: Request) -> dict[str, Any]:
        # Code finds the quote in whichever part holds it. Asked to repair an absent one, the plant drops it.
        claim = self._case.false_claim if request.turn == f"part-1/review/{PLANT}" else None
        verdict = "request_changes" if claim and claim.severity != "minor" else "approve"
        return {"claims": [claim.model_dump()] if claim else [], "verdict": verdict}

    def _cross(self, request: Request) -> dict[str, Any]:
        fenced = ((_LABEL.fullmatch(each[2]), each[3]) for each in _FENCE.finditer(request.task))
        shown = {label[1]: self._place(label, claim) for label, claim in fenced if label}
        responses = []
        for claim in _asked(request):
            if claim not in shown:
                raise SeatError(
                    "error", f"it cannot tell where {claim} stands. Report this as a bug in demur."
                )
            if (dispute := self._case.false_dispute) and self._case.is_at(shown[claim]):
                responses.append({"claim": claim, "stance": "dispute", **dispute.model_dump()})
            else:
                responses.append(
                    {"claim": claim, "stance": "unsure", "reason": "I cannot tell from the text."}
                )
        return {"responses": responses}

    def _defence(self, request: Request) -> dict[str, Any]:
        reason = self._case.false_claim.reason if self._case.false_claim else ""
        return {
            "responses": [{"claim": each, "stance": "maintain", "reason": reason} for each in _asked(request)]
        }

    def _place(self, label: re.Match[str], claim: str) -> Place:
        """A label gives only the first line, and a long quote may reach the bug from far above it."""
        line = int(label[3]) if label[3] else None
        start = Place(file=label[2], line=line, end_line=line, side="old" if label[4] else "new", excerpt="")
        whole = self._locator.locate(Quote(text=claim.rpartition("\nquote: ")[2], file=start.file, line=line))
        return whole if whole and (whole.file, whole.line) == (start.file, line) else start


def _asked(request: Request) -> list[str]:
    claims: list[str] = request.schema["properties"]["responses"]["items"]["properties"]["claim"]["enum"]
    return claims
