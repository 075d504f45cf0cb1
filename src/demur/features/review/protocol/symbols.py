"""The code behind the names that claims mention: what a review asks, and what it is told."""

from typing import Literal

from demur.model import Frozen
from demur.subjects.text.queries import Query
from demur.subjects.text.subject import Snapshot

NAMES_KEY = "names"
"""Under which a case records its `SymbolMatches`."""


class Lines(Frozen):
    file: str
    first: int
    last: int


class Wanted(Frozen):
    """The names that one claim mentions."""

    claim: str
    file: str
    part: int
    """An index into `shown`."""
    argued: tuple[str, ...]
    """Those of its reason and title."""
    quoted: tuple[str, ...] = ()
    in_subject: tuple[str, ...] = ()
    """Those of either kind whose uses are wanted too."""
    imports: tuple[str, ...] | None = None
    """None unless the claim is about imports; then the modules that it names before a dot."""


class Excerpt(Lines):
    text: str
    cut: bool = False
    """Whether the definition goes on."""


class SymbolMatch(Frozen):
    """One thing that code found out about a name, beyond what the seats were shown."""

    name: str
    kind: Literal[
        "definition", "uses", "source_uses", "no_use", "many_uses", "many_definitions", "imports", "some_uses"
    ]
    """`uses` are all that there are; `source_uses` leave out those in tests and documentation."""
    excerpts: tuple[Excerpt, ...] = ()


class NameSearch(Frozen):
    wanted: tuple[Wanted, ...]
    shown: tuple[tuple[Lines, ...], ...]
    """For each part of the subject, the lines that seats have already."""


class SymbolMatches(Frozen):
    search: NameSearch
    """Kept so that it can be made again in a later tree, to tell whether the case still holds there."""
    by_claim: dict[str, tuple[SymbolMatch, ...]]
    """The most telling come first."""


class LookUpNames(Query[SymbolMatches]):
    """Where the frozen repository defines and uses the names that claims mention."""

    fact = SymbolMatches
    snapshot: Snapshot
    search: NameSearch
