"""References, in a document, to paths and scripts that the project no longer has.

Pure: the project is a list of paths, what history knows of them, and a way to read a manifest.
A false alarm costs more than a miss, so a reference is reported only on evidence that it meant this project.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from demur.features.audit.references.mentions import scan
from demur.features.audit.references.paths import Listing, Missing, missing_paths
from demur.features.audit.references.scripts import Scripts

__all__ = ["References", "Stale"]

# These describe the past, so what they name is meant to be gone.
_CHRONICLE = re.compile(
    r"(?:^|/)(?:change-?logs?|changes|history|news|release[-_ ]?notes|\.changeset)(?:[./]|$)", re.I
)


@dataclass(frozen=True)
class Stale:
    """`reference` is the path as written, or the command. `moved_to` is set only where history knows it."""

    line: int
    reference: str
    message: str
    moved_to: str | None = None


class References:
    """Built once for a project, from its relative POSIX paths. `renames` maps an old path to the next."""

    def __init__(
        self,
        files: Collection[str],
        *,
        read: Callable[[str], str | None],
        renames: Mapping[str, str] = MappingProxyType({}),
        deleted: Collection[str] = (),
        ignored: Callable[[Collection[str]], Collection[str]] = lambda paths: (),
    ) -> None:
        self._listing = Listing(files, renames, deleted)
        self._scripts = Scripts(self._listing, read)
        self._ignored = ignored

    def stale(self, path: str, text: str) -> list[Stale]:
        """The stale references of one document, in order of line. Asks `ignored` at most once."""
        if _CHRONICLE.search(path):
            return []
        home = posixpath.dirname(path)
        mentions, commands = scan(text)
        missing = self._not_ignored(missing_paths(mentions, home, self._listing))
        found = [Stale(m.mention.line, m.mention.text, self._explain(m), m.moved_to) for m in missing]
        for command in commands:
            found += [Stale(command.line, *lost) for lost in self._scripts.missing(command, home)]
        return sorted(dict.fromkeys(found), key=lambda stale: stale.line)

    def _not_ignored(self, missing: list[Missing]) -> list[Missing]:
        if not missing:
            return []
        # A rule such as `cache/` matches an absent folder only when it is asked about with its slash.
        forms = {m.path: (m.path, m.path + "/") for m in missing}
        ignored = set(self._ignored([form for both in forms.values() for form in both]))
        return [m for m in missing if ignored.isdisjoint(forms[m.path])]

    def _explain(self, missing: Missing) -> str:
        written = missing.mention.text
        where = "" if written.removeprefix("./").strip("/") == missing.path else f" ({missing.path})"
        if missing.moved_to:
            return f"{written}{where} has moved to {missing.moved_to}"
        if self._listing.once_had(missing.path):
            return f"{written}{where} was deleted"
        guess = self._listing.lookalike(missing.path)
        return f"{written}{where} does not exist" + (f"; perhaps {guess}" if guess else "")
