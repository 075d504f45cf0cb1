"""What a name or its sentence gives away: an example, something generated, or something known to be gone."""

import re

_PLACEHOLDER = re.compile(
    r"(?:^|/)path/|(?:^|[/_.-])(?:foo|bar|baz|qux|xxx+|xyz|yyyy|nnn+|your|my|some|specific)(?:$|[/_.-])"
    r"|(?:^|/)(?:test_)?(?:file|filename|name|dir|folder|something|example|[a-cxyz])\d?\.[\w.]+$"
    r"|(?:^|/)new[-_]|[-_]name(?:$|[/.])",
    re.I,
)
_CASED_PLACEHOLDER = re.compile(
    r"(?:^|/)(?:[Mm]y|[Yy]our|[Ff]oo|[Ss]ome|New)[A-Z]|[a-z](?:Name|Here)(?:$|[/.])"
    r"|(?:^|/)[A-Z_]+/|(?:^|/)[A-Z_]+\.(?:py|ts|js|go|rs|json|toml|ya?ml)$|(?:^|[/_-])NAME\b"
)
_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|_build|out|target|coverage|htmlcov|tmp|temp|logs?|vendor|generated"
    r"|__pycache__|site-packages|[\w.-]*venv|\.git|\.tox|\.next|\.?[\w-]*cache|\.env(?:\.\w+)?)(?:/|$)"
    r"|\.(?:log|pyc|o|so|exe|db|sqlite3?|pid|egg-info)$|\.local(?:\.|$)"
)
_GONE = re.compile(
    r"\b(?:formerly|previously|used to|no longer|(?:was|were|been|now|since) "
    r"(?:removed|deleted|moved|renamed|replaced|dropped)|(?:moved|renamed|migrated) from"
    r"|there is no|does(?: not|n't) exist)\b",
    re.I,
)
_DENIED = re.compile(r"\b(?:not|no|never|don't|instead of|rather than|old)(?: use| run| in)?\W*$", re.I)
_SUPPOSED = re.compile(
    r"\be\.g\b|\b(?:for (?:example|instance)|examples?:|such as|like\W*$|say\W*$|would"
    r"|your (?:own|project|repo|app)"
    r"|creat(?:e|es|ed|ing)|generat(?:e|es|ed|ing)|"
    r"(?:writes?|written|saved?|saves|outputs?|stored)(?: \w+){0,3}"
    r" (?:to|in|at|under)|writes|produces|emits|add(?:ing)? an?|new (?:file|folder|directory)|defaults? to"
    r"|branch(?:es)?\W*$|upstream)",
    re.I,
)
_OPTIONAL = re.compile(
    r"\b(?:if (?:it |they |one )?(?:exists?|present|any)|optional|(?:git-?)?ignored|untracked"
    r"|not (?:committed|tracked)"
    r"|(?:auto-?)?generated|created|planned|in your)\b|^\W*(?:branch|exists)\b",
    re.I,
)


def is_placeholder(path: str) -> bool:
    return bool(_PLACEHOLDER.search(path) or _CASED_PLACEHOLDER.search(path))


def is_generated(path: str) -> bool:
    return bool(_GENERATED.search(path))


def says_gone(before: str, after: str = "") -> bool:
    """The writer knows that it is not there."""
    return bool(_GONE.search(before) or _GONE.search(after) or _DENIED.search(before))


def says_supposed(before: str, after: str = "") -> bool:
    """The sentence does not claim that it is there now."""
    return bool(_SUPPOSED.search(before) or _OPTIONAL.search(after))
