"""The words of an entry that may name a branch, a tag or a commit. Only git can say which of them do.

Every word of the refs may. In a body, a word must look like a name (`fix/login`, `retry-3`, a hash), stand in
backticks or stand beside a word such as "branch": otherwise a branch called `docs` would claim plain English,
and every post would pay for a git process.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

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
