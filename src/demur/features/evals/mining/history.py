"""Reads a repository's history: what commit messages say of bugs, which lines of code changed, and blame.

Git fetches nothing here and runs no diff driver. Changes of whitespace alone are ignored.
"""

import os
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from demur.errors import DemurError
from demur.subjects.text.diff import name_in, unquote
from demur.system.git import GitError, git, git_or_none, rev_parse, run_git, user_environment

_NOT_CODE = re.compile(
    r"(?:^|/)(?:(?:unit|e2e|integration)?[ _-]?tests?(?:[ _-]?(?:cases|data))?|__tests__|testing|specs?"
    r"|fixtures|docs?|documentation|man|examples?|vendor|third[_-]party|node_modules|typeshed|\.github"
    r"|\.circleci|\.?ci)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|go\.(?:mod|sum)|\.[^/]*)$"
    r"|(?:^|/)(?:readme|changelog|changes|news|license|copying|authors)$"
    r"|[._-](?:tests?|spec)\.\w+$|(?-i:[a-z]Tests?)\.\w+$|(?:-lock\.\w+|\.min\.\w+|\.pb\.go|_pb2\.py)$"
    r"|(?<!cmakelists)\.txt$|\.(?:md|mdx|markdown|rst|adoc|scd|[1-8]|po|pot|svg|lock|snap|test|bats)$",
    re.I,
)
_NO_STATEMENT = re.compile(r"[\s{}()\[\];,]*$|\s*(?://|/\*|\*/|\*(?:\s|$)|#(?:[\s#]|$)|--\s|<!--)")


def is_code_file(path: str) -> bool:
    """Whether a file can hold a bug that a review should find: not a test, a document or generated code."""
    return not _NOT_CODE.search(path)


def is_code_line(text: str) -> bool:
    return not _NO_STATEMENT.match(text)


Method = Literal["trailer", "phrase", "revert", "mention", "blame"]

LONGEST_DESCRIPTION = 700

_SHA = r"(?<![\w#-])([0-9a-f]{7,64})(?![\w-])"
_NAME = rf"(?:{_SHA}|(?<![\w/])(#\d+)\b|/pull(/\d+)\b)"
_CAUSE = (
    r"\b(?:regress\w+|introduced|broke|broken|breakage|caused|bug|fallout|oversight|mistake|typo)"
    r"(?:\s+(?:was|is|that|which|added|introduced|caused)){0,3}\s+(?:in|by|from|since|with|after|of)"
)
_FILLER = r"[\s:`'\"(]+(?:(?:the|commit|PR|pull request)[\s:`'\"(]+){0,2}(?:https?://\S+?(?:/commit/)?)?"
_NAMINGS: dict[Method, re.Pattern[str]] = {
    "revert": re.compile(rf"\bThis reverts commit\s+{_SHA}", re.I),
    "trailer": re.compile(
        rf"^[ \t]*(?:Fixes|Regressed-by|Introduced-by|Caused-by){_FILLER}{_SHA}", re.I | re.M
    ),
    "phrase": re.compile(
        rf"{_CAUSE}{_FILLER}{_NAME}"
        rf"|{_NAME}\s+(?:\([^\n]{{0,200}}?\)\s+)?(?:broke|introduced a (?:bug|regression))",
        re.I,
    ),
    "mention": re.compile(_NAME),
}
_FIX = re.compile(
    r"\b(?:(?:bug|hot)?fix(?:e[sd])?|bug|regression|crash(?:es)?|segfault|panic|leak|reinstate|broken)\b",
    re.I,
)
_SINCE = re.compile(rf"\bsince{_FILLER}{_SHA}", re.I)
_FIXES_COMMIT = re.compile(rf"\bfix(?:es)?\b[^.]{{0,80}}\bcommit\s+{_SHA}", re.I)
_MAY_NAME = re.compile(r"[0-9a-fA-F]{7}|#\d|/pull/")
"""Most messages fail this, at a fraction of the cost of the patterns above."""
_BROKE = re.compile(r"\b(?:regress\w+|broke|broken)\b", re.I)
_CHORE = re.compile(
    r"\b(?:typos?|spelling|grammar|wording|docs?|docstrings?|documentation|comments?|readme|changelog|tests?"
    r"|testing|ci|lint\w*|flake8|pylint|style|whitespace|indent\w*|formatting|warnings?|annotations?|typing"
    r"|nits?|clean ?up|refactor\w*|chore|bump|merge conflicts?)\b",
    re.I,
)
_SIGNATURE = re.compile(
    r"^(?:[\w.-]+-by|Cc|Change-Id):.*$|^\(cherry picked from .*$|<!--[\s\S]*?-->", re.I | re.M
)
_PULL = re.compile(r"\((#\d+)\)$")


def subject_of(message: str) -> str:
    return message.strip().partition("\n")[0].strip()


def find_named_causes(message: str) -> Iterator[tuple[Method, str]]:
    """Each commit id or `#NUMBER` that may be the cause, the plainest way of naming it first."""
    if not _MAY_NAME.search(message):
        return
    repairs = is_repair(message) or _SINCE.search(message) or _FIXES_COMMIT.search(message)
    for how, pattern in _NAMINGS.items():
        if how != "mention" or repairs:
            for found in pattern.finditer(message):
                yield how, next(filter(None, found.groups())).lower().replace("/", "#")


def pull_of(message: str) -> str | None:
    """The `#NUMBER` of the pull request that was squashed into this commit."""
    found = _PULL.search(subject_of(message))
    return found[1] if found else None


def is_repair(message: str) -> bool:
    """Whether a commit might be a fix. This broad test rules commits out as clean controls."""
    return bool(_FIX.search(subject_of(message)) or _BROKE.search(message)) or is_revert(message)


def is_bug_fix(message: str) -> bool:
    """Whether a commit's subject clearly says that it fixes a bug."""
    subject = subject_of(message)
    return bool(_FIX.search(subject)) and not _CHORE.search(subject) and not is_revert(message)


def is_revert(message: str) -> bool:
    return "this reverts commit" in message.lower()


def describe_fix(message: str) -> str:
    """The message on one line, without its signatures."""
    subject, _, body = _SIGNATURE.sub("", message).strip().partition("\n")
    text = " ".join((f"{subject.strip().rstrip('.')}. {body}").split())
    return text if len(text) <= LONGEST_DESCRIPTION else text[:LONGEST_DESCRIPTION].rsplit(" ", 1)[0] + " ..."


HUGE_LINES = 3000
HUGE_FILES = 100
MOST_REWRITTEN = 10
"""Lines. In a longer run that was rewritten, no line can be told from the rest."""

_PATCH = ("-r", "-p", "-M", "-w", "-U0", "--no-ext-diff", "--no-textconv", "--ignore-submodules")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?", re.MULTILINE)
_BLAMED = re.compile(r"([0-9a-f]{40,64}) (\d+) (\d+)")


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    time: int
    message: str


class Edit(NamedTuple):
    """One run of changed lines that holds code."""

    old_path: str
    path: str
    start: int
    end: int
    """The old lines from `start` to before `end` went. With none, the new ones came in before `start`."""
    removed: tuple[int, ...]
    added: tuple[int, ...]


@dataclass(frozen=True)
class Change:
    edits: tuple[Edit, ...]
    huge: bool

    @property
    def size(self) -> int:
        return sum(len(edit.removed) + len(edit.added) for edit in self.edits)

    def added(self) -> set[tuple[str, int]]:
        return {(edit.path, line) for edit in self.edits for line in edit.added}


class Source(NamedTuple):
    """The commit that wrote a line, and where it left it."""

    commit: str
    path: str
    line: int


class History:
    """The commits that lead to HEAD."""

    def __init__(self, cwd: Path) -> None:
        asked = rev_parse("--absolute-git-dir", "--is-shallow-repository", cwd=cwd)
        if asked.returncode:
            raise GitError(
                f"no git repository can be read at {cwd}. Run demur eval mine inside one. "
                f"Git said: {asked.stderr.decode(errors='replace').strip()}"
            )
        git_dir, shallow = os.fsdecode(asked.stdout).split("\n")[:2]
        self.root = Path(git_or_none("rev-parse", "--show-toplevel", cwd=cwd) or git_dir)
        self.shallow = shallow == "true"
        if not git_or_none("rev-parse", "--verify", "--quiet", "HEAD", cwd=cwd):
            raise DemurError(f"{self.root} has no commits on this branch yet. Mine one that has a history.")
        # A partial clone would otherwise fetch each old file, one request at a time.
        self._env = user_environment() | {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
        self._env.pop("GIT_DIFF_OPTS", None)
        self.commits = {commit.id: commit for commit in self._log()}
        """The newest first."""
        self.head = next(iter(self.commits.values()))
        self._ids = sorted(self.commits)
        self._pulls = {pull: commit for commit in self.commits.values() if (pull := pull_of(commit.message))}
        self.change = cache(self._change)

    def named(self, name: str) -> Commit | None:
        """The commit with this unique id prefix, or the one squashed from the pull request `#NUMBER`."""
        if name.startswith("#"):
            return self._pulls.get(name)
        at = bisect_left(self._ids, name)
        fits = [commit_id for commit_id in self._ids[at : at + 2] if commit_id.startswith(name)]
        return self.commits[fits[0]] if len(fits) == 1 else None

    def blame(
        self, at: str, path: str, lines: Collection[int] = (), *, back_to: Commit | None = None
    ) -> dict[int, Source]:
        """The source of each line of `path` in the commit `at`. History before `back_to` is not read."""
        spans = [f"-L{first},{last}" for first, last in _spans(lines)]
        bounds = [f"^{parent}" for parent in back_to.parents] if back_to else []
        options = ("--line-porcelain", "-w", "--no-textconv", "--no-ignore-revs-file")
        text = git("blame", *options, *spans, at, *bounds, "--", path, cwd=self.root, env=self._env)
        sources, head = {}, None
        for row in text.split("\n"):
            if row.startswith("filename ") and head:
                sources[int(head[3])] = Source(head[1], unquote(row.removeprefix("filename ")), int(head[2]))
            else:
                head = _BLAMED.match(row) or head
        return sources

    def lines_then(self, then: str, now: str, path: str, lines: Collection[int]) -> set[int]:
        """Where lines of the commit `now` stood in `then`. A rewritten one gives what it replaced."""
        env = self._env | {"GIT_LITERAL_PATHSPECS": "1"}
        text = git("diff-tree", *_PATCH, then, now, "--", path, cwd=self.root, env=env)
        hunks = [(_span(match[1], match[2]), _span(match[3], match[4])) for match in _HUNK.finditer(text)]
        found: set[int] = set()
        for line in lines:
            old, new = next((hunk for hunk in reversed(hunks) if hunk[1].start <= line), (range(0), range(0)))
            if line not in new:
                found.add(line - new.stop + old.stop)
            elif len(old) <= MOST_REWRITTEN:
                found.update(old)
        return found

    def files(self) -> set[str]:
        return set(
            git("ls-tree", "-r", "-z", "--name-only", "HEAD", cwd=self.root, env=self._env).split("\0")
        )

    def _log(self) -> Iterator[Commit]:
        options = ("-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H %ct %P%n%B")
        data = run_git("log", *options, "HEAD", "--", cwd=self.root, env=self._env).stdout
        for entry in filter(None, data.decode(errors="replace").split("\0")):
            head, _, message = entry.partition("\n")
            name, time, *parents = head.split()
            yield Commit(name, tuple(parents), int(time), message)

    def _change(self, commit: Commit) -> Change:
        text = git("diff-tree", *_PATCH, commit.parents[0], commit.id, cwd=self.root, env=self._env)
        files = f"\n{text}".split("\ndiff --git ")[1:]
        lines = text.count("\n+") + text.count("\n-") - 2 * text.count("\n+++ ")
        edits = tuple(edit for patch in files for edit in _edits(patch))
        return Change(edits, huge=lines > HUGE_LINES or len(files) > HUGE_FILES)


def _edits(patch: str) -> Iterator[Edit]:
    header, *hunks = re.split(r"\n(?=@@ -)", patch)
    if not hunks:
        return
    old, new = (name_in(row) for row in header.split("\n")[-2:])
    old_path, path = (name[2:] if name.startswith(("a/", "b/")) else "" for name in (old, new))
    if not is_code_file(path or old_path):
        return
    for hunk in hunks:
        found, rows = _HUNK.match(hunk), hunk.split("\n")[1:]
        assert found
        gone = _span(found[1], found[2])
        removed = _code_lines(rows, "-", gone.start)
        added = _code_lines(rows, "+", int(found[3]))
        if removed or added:
            yield Edit(old_path, path, gone.start, gone.stop, removed, added)


def _code_lines(rows: list[str], sign: str, first: int) -> tuple[int, ...]:
    """The numbers of the lines of code on one side of a hunk, which starts at line `first`."""
    texts = [row[1:] for row in rows if row.startswith(sign)]
    return tuple(number for number, text in enumerate(texts, first) if is_code_line(text))


def _span(first: str, count: str | None) -> range:
    """Git numbers an empty side of a hunk by the line before it."""
    start = int(first) + (count == "0")
    return range(start, start + int(count or 1))


def _spans(lines: Collection[int]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for line in sorted(lines):
        if spans and line <= spans[-1][1] + 1:
            spans[-1] = spans[-1][0], line
        else:
            spans.append((line, line))
    return spans
