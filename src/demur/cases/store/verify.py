"""Whether a record is whole and unedited, and its seal was kept. Damage is reported, never raised.

A seat's words are the substantial strings of its replies that it did not take from what it was shown.
They have leaked when a sealed request to another seat holds them, unless that seat had said them too.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from demur.cases.store.entries import Answered, Asked, Closed, Entry, Failed, Sealed, Unsealed
from demur.cases.store.head import HEAD
from demur.cases.store.record import Scan, scan
from demur.cases.store.store import Store
from demur.model import Frozen
from demur.text import squeezed

SUBSTANTIAL = 20
"""Characters. Anything shorter, such as a verdict, turns up in requests by chance."""


def seal_problems(entries: Mapping[int, Entry]) -> Iterator[str]:
    """`entries` is keyed by line number."""
    inside: dict[int, Entry] | None = None
    kinds: tuple[str, ...] = ()
    for number, entry in entries.items():
        if isinstance(entry, Unsealed):
            if inside is None:
                yield f"entry {number} closes a sealed round that was never opened."
            else:
                yield from _Round(inside).problems(kinds)
                yield from _unanswered(inside, number)
            inside = None
        elif inside is not None:
            inside[number] = entry
            if isinstance(entry, Closed):
                yield f"entry {number} closes the case before its sealed round has closed."
        elif isinstance(entry, Sealed):
            inside, kinds = {}, entry.kinds
    yield from _Round(inside or {}).problems(kinds)


def _unanswered(entries: Mapping[int, Entry], closing: int) -> Iterator[str]:
    done = {entry.turn for entry in entries.values() if isinstance(entry, Answered | Failed)}
    for number, entry in entries.items():
        if isinstance(entry, Asked) and entry.turn not in done:
            yield f"entry {closing} closes the sealed round while entry {number} awaits its answer."


class _Round:
    def __init__(self, entries: Mapping[int, Entry]) -> None:
        self._asked = {n: entry for n, entry in entries.items() if isinstance(entry, Asked)}
        self._answered = {n: entry for n, entry in entries.items() if isinstance(entry, Answered)}
        self._first_reply = min(self._answered, default=float("inf"))
        self._early = [asked for n, asked in self._asked.items() if n < self._first_reply]
        self._words: dict[int, list[set[str]]] = {}
        self._innocent: dict[tuple[int, frozenset[str]], bool] = {}

    def problems(self, declared: Iterable[str]) -> Iterator[str]:
        kinds = set(declared) or {asked.kind for asked in self._early}
        for number, asked in self._asked.items():
            if number < self._first_reply:
                continue
            if kinds and asked.kind not in kinds:
                yield f"entry {number} breaks the seal: a {asked.kind!r} request came before it lifted."
            if source := self._leak_into(number, asked):
                yield (
                    f"entry {number} breaks the seal: the request to {asked.seat!r} holds words that "
                    f"{self._answered[source].seat!r} said in entry {source}."
                )

    @cached_property
    def _common(self) -> set[str]:
        """Texts that owe nothing to a reply: sent before any, or the same material for several seats."""
        readers = defaultdict(set)
        for asked in self._asked.values():
            readers[asked.system].add(asked.seat)
            readers[asked.material].add(asked.seat)
        shared = {text for text, seats in readers.items() if len(seats) > 1}
        return shared.union(*map(_texts, self._early))

    @cached_property
    def _common_text(self) -> str:
        return _joined(self._common)

    def _leak_into(self, number: int, asked: Asked) -> int | None:
        sent = _joined(text for text in _texts(asked) if text not in self._common)
        earlier = {n: answered for n, answered in self._answered.items() if n < number}
        own = [entry for entry in earlier.values() if entry.seat == asked.seat]
        said = _joined(text for entry in own for text in (entry.answer.text, *_strings(entry.reply)))
        for source, answered in earlier.items():
            if answered.seat != asked.seat:
                for forms in self._words_of(source):
                    if _holds(sent, forms) and not (
                        _holds(said, forms) or self._was_shown(source, frozenset(forms))
                    ):
                        return source
        return None

    def _was_shown(self, source: int, forms: frozenset[str]) -> bool:
        """Remembered, since the material is long and every later request may ask again."""
        if (source, forms) not in self._innocent:
            shown = _holds(self._common_text, forms) or _holds(self._shown(source), forms)
            self._innocent[source, forms] = shown
        return self._innocent[source, forms]

    def _shown(self, source: int) -> str:
        """The material of the request that this reply answers, from which it may have quoted."""
        turn = self._answered[source].turn
        requests = (asked for n, asked in self._asked.items() if n < source and asked.turn == turn)
        return _joined(text for asked in requests for text in (asked.system, asked.material))

    def _words_of(self, source: int) -> list[set[str]]:
        """Each string as it reads, and as it would be written inside JSON."""
        if source not in self._words:
            answered = self._answered[source]
            strings = [answered.answer.text] if answered.reply is None else _strings(answered.reply)
            self._words[source] = [
                {
                    squeezed(text),
                    *(squeezed(json.dumps(text, ensure_ascii=flag)[1:-1]) for flag in (True, False)),
                }
                for text in strings
                if len(squeezed(text)) >= SUBSTANTIAL
            ]
        return self._words[source]


def _texts(asked: Asked) -> tuple[str, ...]:
    return (asked.system, asked.material, asked.task, *_strings(asked.reply_schema))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(map(squeezed, texts))


def _holds(text: str, forms: Iterable[str]) -> bool:
    return any(form in text for form in forms)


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
