"""A checked fix as a suggested change, which the author can commit from the pull request's page."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from demur.features.review.pulls.anchors import anchor_on_lines
from demur.forges.forge import Anchor, Forge
from demur.reports.text import plain
from demur.subjects.text.diff import FileChange
from demur.subjects.text.edits import Edit, TextFile, rows
from demur.subjects.text.masking.markers import MARKER
from demur.subjects.text.queries import Place

_BREAKS_OUT = re.compile(r"```|~~~|^\s*/[a-z_]+(\s|$)", re.IGNORECASE | re.MULTILINE)
"""What could end the block, or be taken for a command. A suggested change cannot be escaped."""


class SuggestedChange(NamedTuple):
    """The edits that fixed one finding in a copy, as the other seats confirmed."""

    finding: str
    """Its key."""
    edits: Sequence[Edit]
    files: Sequence[TextFile]
    was_checked_alone: bool

    def find_anchor(self, changes: Sequence[FileChange]) -> Anchor | None:
        """The lines that the edits replace, or None unless they are all in one hunk."""
        file = self._file
        if file is None:
            return None
        first, last = min(edit.start for edit in self.edits) + 1, max(edit.end for edit in self.edits)
        # An edit that only adds lines goes with the line above it.
        last = max(last, 1)
        return anchor_on_lines(
            Place(file=file.path, line=min(first, last), end_line=last, excerpt=""), changes
        )

    def write_block(self, anchor: Anchor, forge: Forge) -> str | None:
        """The block for a thread on these lines. None if committing it would not give the checked file."""
        file, start, end = self._file, anchor.start, anchor.end
        if not (file and start and end and anchor.path == file.path and start.side == end.side == "new"):
            return None
        after = [row.text for row in rows(file, self.edits)]
        above, below = file.lines[: start.number - 1], file.lines[end.number :]
        lines = after[len(above) : len(after) - len(below)]
        text = "".join(f"{line}\n" for line in lines)
        if [*above, *lines, *below] != after or MARKER in text or plain(text) != text:
            return None
        if _BREAKS_OUT.search(text) or (file.bom and start.number == 1):
            return None
        return f"```{forge.suggestion_language(end.number - start.number + 1)}\n{text}```\n"

    @property
    def _file(self) -> TextFile | None:
        """The one file that is edited, if it is in UTF-8 and no file is created."""
        paths = {edit.path for edit in self.edits}
        if any(edit.creates for edit in self.edits):
            return None
        return next((file for file in self.files if paths == {file.path} and file.encoding == "utf-8"), None)
