"""What a name in an entry stood for when it was posted, and how it stands now.

Only what git showed is said. An entry of the other tool has no reading from the time of its post, so a
change is claimed only where it cites `name@sha`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from demur.features.channel.branches import Branches, short
from demur.features.channel.mentions import Mention, mentions
from demur.features.channel.model import Entry

MOST_FROM_A_BODY = 50


class Named(NamedTuple):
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


class Standing(NamedTuple):
    entry: int
    named: Named
    commit: str | None
    """The present tip; for a commit or a deleted branch, the commit itself while git has it."""
    is_default: bool
    changed: bool
    sentence: str


def identify(branches: Branches, found: Sequence[Mention], commits: dict[str, str]) -> list[Named]:
    """The mentions that git knows, and citations in the refs even if it does not."""
    named: dict[tuple[str, str], Named] = {}
    for name, sha, in_refs in found:
        ref, commit = branches.ref(name), commits.get(sha or name)
        if ref and (commit or not sha):
            kind = "tag" if ref.startswith("refs/tags/") else "branch"
            tip = branches.tips[ref]
            item = Named(short(ref), kind, commit if sha and commit else tip, in_refs, ref, tip)
        elif commit or (sha and in_refs):
            item = Named(name if sha else "", "commit", commit or sha, in_refs)
        else:
            continue
        if in_refs or len(named) < MOST_FROM_A_BODY:
            named.setdefault((item.ref, item.commit), item)
    return list(named.values())


def standings(branches: Branches, entries: Sequence[Entry]) -> list[Standing]:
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
    return [_standing(branches, number, item, commits, merges) for number, item in pairs]


def _recorded(resolved: Sequence[dict[str, Any]]) -> list[Named]:
    try:
        return [Named(**{key: item[key] for key in Named._fields if key in item}) for item in resolved]
    except TypeError:
        return []


def _reconstructed(
    branches: Branches, found: list[Mention], commits: dict[str, str], files: set[tuple[str, str]]
) -> list[Named]:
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


def _standing(
    branches: Branches, entry: int, item: Named, commits: dict[str, str], merges: dict[str, str]
) -> Standing:
    tip = branches.tips.get(item.ref)
    commit = commits.get(tip or item.commit)
    is_default = item.ref in branches.defaults
    moved = bool(tip and item.tip and tip != item.tip)
    deleted = bool(item.ref) and not tip
    merge = None if is_default or item.kind == "tag" else merges.get(commit or "")
    facts = [_place(branches, item, tip)] if item.ref else []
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
    return Standing(entry, item, commit, is_default, changed, f"{subject} {'; '.join(facts)}")


def _place(branches: Branches, item: Named, tip: str | None) -> str:
    if not tip:
        other = branches.ref(item.name.removeprefix("origin/"))
        remains = f" ({short(other)} remains)" if other else ""
        return f"has been deleted{remains}" if item.tip else "has been deleted, or never existed here"
    if item.tip and tip != item.tip:
        return f"has moved from {item.tip[:8]} to {tip[:8]}"
    return f"is at {tip[:8]}" + ("" if tip == item.commit else f", not at the cited {item.commit[:8]}")
