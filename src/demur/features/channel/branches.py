"""The branches, tags and commits that entries name, and what git says of them now.

In a body, only a word that looks like a name, is in backticks or is next to a word such as "branch" is
looked up. Each question costs a fixed number of git processes, and an entry's text is never an argument.
For an entry of the other tool, a change is reported only where it cites `name@sha`.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from demur.features.channel.models import Entry
from demur.system.git import git, user_environment

CITED = re.compile(r"@([0-9a-fA-F]{7,40})\b")
"""What `debate` takes for a citation. The two tools must refuse the same refs."""
HASH = re.compile(r"[0-9a-fA-F]{7,64}")
WORD = re.compile(r"[\w@][\w@./+#-]*")
NAME_LIKE = re.compile(r"[/_.-]|[^\W\d]\d|\d[^\W\d]")
NEVER_A_NAME = re.compile(r"MSG-\d+|e\.g|i\.e")
BEFORE_A_NAME = frozenset({"branch", "tag", "merge", "merged", "merging", "rebase", "rebased"})


class Mention(NamedTuple):
    name: str
    sha: str
    """Both are set for `name@sha`."""
    in_refs: bool


def mentions(refs: str, body: str) -> list[Mention]:
    """In the order written, the refs first, each once."""
    found = [mention for word, _ in _words(refs) for mention in _parts(word, in_refs=True)]
    words = list(_words(body))
    around = ["", *(word.lower() for word, _ in words), ""]
    for index, (word, quoted) in enumerate(words):
        announced = around[index] in BEFORE_A_NAME or around[index + 2] == "branch"
        if announced or quoted or NAME_LIKE.search(word) or HASH.fullmatch(word) or CITED.search(word):
            found += _parts(word, in_refs=False)
    first: dict[tuple[str, str], Mention] = {}
    for mention in found:
        first.setdefault((mention.name, mention.sha), mention)
    return list(first.values())


def _words(text: str) -> Iterator[tuple[str, bool]]:
    """Each word, and whether a backtick follows it. A range such as `main..fix` is two words."""
    for match in WORD.finditer(text):
        for part in match[0].split(".."):
            if (word := part.strip("./-")) and not NEVER_A_NAME.fullmatch(word):
                yield word, text.startswith("`", match.end())


def _parts(word: str, *, in_refs: bool) -> list[Mention]:
    pieces = CITED.split(word)
    if len(pieces) == 1:
        return [Mention(word, "", in_refs)]
    pairs = zip(pieces[::2], pieces[1::2], strict=False)
    return [Mention(name.strip("./+-"), sha.lower(), in_refs) for name, sha in pairs]


PLACES = ("refs/heads/", "refs/tags/", "refs/remotes/", "refs/remotes/origin/")
USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
COMPARED_COMMITS = 500
"""How far back the default branch is searched for a squash or a rebase."""


class Branches:
    """Raises `GitError` when git is missing or `repository` is not one."""

    def __init__(self, repository: Path) -> None:
        self.repository = repository
        self.tips: dict[str, str] = {}
        candidates = list(USUAL_DEFAULTS)
        fields = "--format=%(refname) %(objectname) %(*objectname) %(symref)"
        for line in self._git("for-each-ref", fields, "refs/heads", "refs/tags", "refs/remotes"):
            ref, target, peeled, alias = line.split(" ")
            if not alias:
                self.tips[ref] = peeled or target
            elif ref == "refs/remotes/origin/HEAD":
                candidates.insert(0, alias.removeprefix("refs/remotes/origin/"))
        pairs = ([f"refs/heads/{name}", f"refs/remotes/origin/{name}"] for name in candidates)
        # A merge made on the forge reaches origin's copy of the default branch before the local one.
        self.defaults = next(
            (known for pair in pairs if (known := [ref for ref in pair if ref in self.tips])), []
        )

    def ref(self, name: str) -> str | None:
        return next((place + name for place in ("", *PLACES) if place + name in self.tips), None)

    def commits(self, hashes: Iterable[str]) -> dict[str, str]:
        """The full id for each of these that is a commit."""
        asked = [sha for sha in dict.fromkeys(hashes) if HASH.fullmatch(sha)]
        answers = zip(asked, self._objects([f"{sha}^{{commit}}" for sha in asked]), strict=True)
        return {sha: answer for sha, answer in answers if answer}

    def files(self, pairs: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        """Those (commit, path) pairs where the commit holds the path."""
        answers = self._objects([f"{commit}:{path}" for commit, path in pairs])
        return {pair for pair, answer in zip(pairs, answers, strict=True) if answer}

    def contained(self, commits: Collection[str]) -> set[str]:
        """Those that the default branch holds."""
        return set(commits) - set(self._outside(commits, self.defaults)) if self.defaults else set()

    def merges(self, commits: Iterable[str]) -> dict[str, str]:
        """For each commit that is merged, where and how: "into main", "into origin/main by squash"."""
        found: dict[str, str] = {}
        waiting = set(commits)
        searched = set()
        for default in self.defaults:
            if waiting and self.tips[default] not in searched:
                searched.add(self.tips[default])
                found |= {
                    commit: f"into {short(default)}{how}" for commit, how in self._merged(waiting, default)
                }
                waiting -= found.keys()
        return found

    def _merged(self, commits: set[str], default: str) -> list[tuple[str, str]]:
        parents = self._outside(commits, [default])
        merged = [(commit, "") for commit in commits if commit not in parents]
        histories = {commit: _history(commit, parents) for commit in commits if commit in parents}
        forks = {fork for _, starts in histories.values() for fork in starts}
        if not forks:
            return merged
        recent = self._git(
            "rev-list", f"--max-count={COMPARED_COMMITS}", "--stdin", lines=[self.tips[default]]
        )
        age = {commit: index for index, commit in enumerate(recent)}
        recent = recent[: max(age.get(fork, len(recent)) for fork in forks)]
        if not recent:
            return merged
        own = {step for steps, _ in histories.values() if len(steps) <= COMPARED_COMMITS for step in steps}
        patches = self._patches([*recent, *own])
        spans = self._patches(
            [f"{commit} {fork}" for commit, (_, starts) in histories.items() for fork in starts]
        )
        for commit, (steps, starts) in histories.items():
            # The same change made before the branch began, and since reverted, is no merge of it.
            since = recent[: max((age.get(fork, len(recent)) for fork in starts), default=0)]
            landed = {patch for step in since for patch in patches[step]}
            changes = {patch for step in steps for patch in patches[step]}
            if spans[commit] & landed:
                merged.append((commit, " by squash" if len(changes) > 1 else " by squash or rebase"))
            elif changes and changes <= landed and steps <= own:
                merged.append((commit, " by rebase"))
        return merged

    def _outside(self, commits: Collection[str], refs: list[str]) -> dict[str, list[str]]:
        """The parents of every commit that leads to `commits` and is in none of `refs`."""
        lines = [*commits, *(f"^{self.tips[ref]}" for ref in refs)]
        listed = self._git("rev-list", "--parents", "--stdin", lines=lines) if commits else []
        return {commit: parents for commit, *parents in map(str.split, listed)}

    def _patches(self, lines: list[str]) -> defaultdict[str, set[str]]:
        """Fingerprints of changes, by commit. They leave out the context, which a rebase alters."""
        diff = self._git("diff-tree", "--stdin", "-p", "-U0", "--full-index", "--no-renames", lines=lines)
        patches = defaultdict(set)
        for patch, commit in map(str.split, self._git("patch-id", "--stable", lines=diff)):
            patches[commit].add(patch)
        return patches

    def _objects(self, questions: list[str]) -> list[str]:
        answers = self._git("cat-file", "--batch-check=%(objectname)", lines=questions) if questions else []
        return [answer if HASH.fullmatch(answer) else "" for answer in answers]

    def _git(self, *arguments: str, lines: Iterable[str] = ()) -> list[str]:
        stdin = os.fsencode("".join(f"{line}\n" for line in lines))
        printed = git(
            *arguments, cwd=self.repository, env=user_environment() | {"GIT_NO_LAZY_FETCH": "1"}, stdin=stdin
        )
        return printed.split("\n") if printed else []


def short(ref: str) -> str:
    return ref.split("/", 2)[-1]


def _history(tip: str, parents: dict[str, list[str]]) -> tuple[set[str], set[str]]:
    """A branch's own commits, and the commits of the default branch that they rest on."""
    seen, waiting = {tip}, [tip]
    while waiting:
        fresh = set(parents.get(waiting.pop(), ())) - seen
        seen |= fresh
        waiting += fresh
    own = {commit for commit in seen if commit in parents}
    return own, seen - own


MOST_FROM_A_BODY = 50


class ResolvedRef(NamedTuple):
    """One item of an entry's `resolved`."""

    name: str
    kind: str
    """branch, tag or commit."""
    commit: str
    """The commit cited, else the tip."""
    in_refs: bool
    ref: str = ""
    tip: str = ""
    """Where the ref was at the post; empty if that is not known."""
    merged: bool = False
    """Whether the default branch already held the tip, or else the commit."""


class RefState(NamedTuple):
    entry: int
    named: ResolvedRef
    commit: str | None
    """The present tip; for a commit or a deleted branch, the commit itself while git has it."""
    is_default: bool
    changed: bool
    sentence: str


def identify(branches: Branches, found: Sequence[Mention], commits: dict[str, str]) -> list[ResolvedRef]:
    """The mentions that git knows, and citations in the refs even if it does not."""
    named: dict[tuple[str, str], ResolvedRef] = {}
    for name, sha, in_refs in found:
        ref, commit = branches.ref(name), commits.get(sha or name)
        if ref and (commit or not sha):
            kind = "tag" if ref.startswith("refs/tags/") else "branch"
            tip = branches.tips[ref]
            item = ResolvedRef(short(ref), kind, commit if sha and commit else tip, in_refs, ref, tip)
        elif commit or (sha and in_refs):
            item = ResolvedRef(name if sha else "", "commit", commit or sha, in_refs)
        else:
            continue
        if in_refs or len(named) < MOST_FROM_A_BODY:
            named.setdefault((item.ref, item.commit), item)
    return list(named.values())


def read_states(branches: Branches, entries: Sequence[Entry]) -> list[RefState]:
    """For every name in every entry, in order."""
    recorded = {entry.number: _recorded(entry.resolved) for entry in entries}
    unread = {
        entry.number: mentions(entry.refs, entry.body) for entry in entries if not recorded[entry.number]
    }
    hashes = [mention.sha or mention.name for found in unread.values() for mention in found]
    commits = branches.commits([*hashes, *(item.commit for items in recorded.values() for item in items)])
    cited = {
        (commits[sha], name) for found in unread.values() for name, sha, _ in found if name and sha in commits
    }
    files = branches.files({(commit, name) for commit, name in cited if not branches.ref(name)})
    for number, found in unread.items():
        recorded[number] = _reconstructed(branches, found, commits, files)
    pairs = [(number, item) for number, items in recorded.items() for item in items]
    # A tag may point at something that is no commit.
    commits |= branches.commits(filter(None, (branches.tips.get(item.ref) for _, item in pairs)))
    commits |= {commit: commit for commit in commits.values()}
    wanted = (commits.get(sha) for _, item in pairs for sha in (item.commit, branches.tips.get(item.ref, "")))
    merges = branches.merges(filter(None, wanted))
    return [_describe_state(branches, number, item, commits, merges) for number, item in pairs]


def _recorded(resolved: Sequence[dict[str, Any]]) -> list[ResolvedRef]:
    try:
        return [
            ResolvedRef(**{key: item[key] for key in ResolvedRef._fields if key in item}) for item in resolved
        ]
    except TypeError:
        return []


def _reconstructed(
    branches: Branches, found: list[Mention], commits: dict[str, str], files: set[tuple[str, str]]
) -> list[ResolvedRef]:
    cited = {(branches.ref(name), commits.get(sha)) for name, sha, _ in found if sha}
    named = []
    for item in identify(branches, found, commits):
        if item.ref:
            # Without a citation, nothing says where it was or whether it was merged.
            known = (item.ref, item.commit) in cited
            named.append(item._replace(tip=item.commit if known else "", merged=not known))
        elif (
            item.name not in ("", "HEAD")
            and item.commit in commits.values()
            and (item.commit, item.name) not in files
        ):
            named.append(item._replace(kind="branch", ref=f"refs/heads/{item.name}"))
        else:
            named.append(item._replace(merged=not item.in_refs))
    return named


def _describe_state(
    branches: Branches, entry: int, item: ResolvedRef, commits: dict[str, str], merges: dict[str, str]
) -> RefState:
    tip = branches.tips.get(item.ref)
    commit = commits.get(tip or item.commit)
    is_default = item.ref in branches.defaults
    moved = bool(tip and item.tip and tip != item.tip)
    deleted = bool(item.ref) and not tip
    merge = None if is_default or item.kind == "tag" else merges.get(commit or "")
    facts = [_describe_position(branches, item, tip)] if item.ref else []
    its = f"its commit {item.commit[:8]} " if deleted else ""
    if not commit:
        facts.append(f"{its}is not a commit in this repository" if not deleted else f"{its}is gone")
    elif merge:
        facts.append(f"{its}is merged {merge}")
    elif not branches.defaults:
        facts.append(f"{its}was not checked for a merge, as there is no default branch")
    elif not is_default and item.kind != "tag":
        facts.append(f"{its}is not merged into {short(branches.defaults[0])}")
    partly = None if merge or is_default or item.kind != "branch" or item.merged else merges.get(item.commit)
    if partly:
        facts.append(f"its earlier commit {item.commit[:8]} is merged {partly}")
    changed = moved or deleted or not commit or bool(merge and not item.merged)
    # The default branch moves all day. That matters only where an entry is about it.
    changed = changed and (item.in_refs or not is_default)
    subject = f"{item.kind} {item.name if item.ref else item.commit[:8]}"
    return RefState(entry, item, commit, is_default, changed, f"{subject} {'; '.join(facts)}")


def _describe_position(branches: Branches, item: ResolvedRef, tip: str | None) -> str:
    if not tip:
        other = branches.ref(item.name.removeprefix("origin/"))
        remains = f" ({short(other)} remains)" if other else ""
        return f"has been deleted{remains}" if item.tip else "has been deleted, or never existed here"
    if item.tip and tip != item.tip:
        return f"has moved from {item.tip[:8]} to {tip[:8]}"
    return f"is at {tip[:8]}" + ("" if tip == item.commit else f", not at the cited {item.commit[:8]}")
