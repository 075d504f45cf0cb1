"""What git says about branches, tags and commits at one moment.

Each question costs a fixed number of git processes, however many names it covers. No text of an entry is ever
an argument: names are looked up in git's own list, and questions go on its standard input, each opening with
a hash. Nothing is written.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from demur.features.channel.mentions import HASH
from demur.system.git import git, user_environment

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
