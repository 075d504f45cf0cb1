"""What `--output` may not replace: the project's config, and whatever git tracks.

A script may still write over an empty file, or over an earlier report of any command in any format. A report
is known by how it opens or ends, so a document that only quotes one is spared.
"""

import os
import re
from pathlib import Path

from demur.errors import DemurError

_END_BYTES = 4096
_CASE = r"\d{8}-\d{6}-\w+"
_VERDICT = "PASS|FAIL|CONTESTED|INCOMPLETE|WAITING|DONE"
_OPENINGS = (
    rf"(?:{_VERDICT}): \d[\d,]* (?:of [\d,]+ )?rows?\b|DRY RUN: no seat was called",
    rf"Case {_CASE}: |(?:OK|[A-Z]+): the record of case |Recorded \d[\d,]* repl",
    r"case protocol result subject |No cases yet\. |(?:From [\d,]+|No) closed review",
    r"Streak: \d|(?:Goal: .{0,2000})?No streak yet\. |(?:Green|Red|Could not run)\b.* The streak is ",
    r"::(?:notice|warning|error) title=demur ",
    r'<!doctype html> .{0,200}content="default-src \'none\'; style-src \'sha256-',
    r"(?:diff --git|---) a/\S*(?:CLAUDE|AGENTS|GEMINI)\S*\.md ",
    r'\[\]$|(?:\[ )?\{ "case": "|\{ "findings": \[|\{ "rows": \[|\{ "recorded": \d',
    r'\{ "title": .{0,500}"rubric": |\{ "complete": \w+, "judge": |\{ "since": .{0,20}"cases": ',
    r'\{ "goal": .{0,2000}"count": \d+, "best": |\{ .{0,200}sarif.{0,400}"name": "demur"',
)
_ENDINGS = (
    rf"Case {_CASE}: (?:no calls|.{{0,200}}, cost [^:]{{0,40}})\.(?: To see what is only counted here: .*)?$",
    r"(?:No findings|\d findings?) in [\d,]+ projects?\.(?: [^.]{0,60}(?:audited|unread)\.)*$",
)


def spare_the_project(output: Path) -> None:
    path = Path(os.path.realpath(output))
    if not path.is_file() or _is_report_or_empty(path):
        return
    from demur.workspace.trees.git import git_or_none

    if "demur.toml" in (output.name.lower(), path.name.lower()):
        what = "demur's config"
    elif git_or_none("--literal-pathspecs", "ls-files", "--", path.name, cwd=path.parent):
        what = "a file that git tracks, and that is no earlier report"
    else:
        return
    raise DemurError(f"--output {output} would overwrite {what}. Name another file, or delete it first.")


def _is_report_or_empty(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = _words(file.read(_END_BYTES))
            file.seek(max(file.seek(0, os.SEEK_END) - _END_BYTES, 0))
            end = _words(file.read())
    except OSError:
        return False
    return not (start or end) or bool(
        re.match("|".join(_OPENINGS), start) or re.search("|".join(_ENDINGS), end)
    )


def _words(data: bytes) -> str:
    """The same for text and Markdown, however the lines were wrapped."""
    from demur.evidence.decoding import decode

    text = decode(data)
    return "binary" if text is None else " ".join(re.sub(r"```\w*|[`*|#]", "", text).split())
