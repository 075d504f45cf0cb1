"""Names in a claim, and their definitions in a file, told by shape alone and in any language.

These are guesses. A wrong one shows a seat some lines that it did not need, so nothing here may be used to
say that a definition does not exist.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

_CHAIN = re.compile(r"(?<!\w)[A-Za-z_]\w*(?:(?:\.|->|::)[A-Za-z_]\w*)*(\()?", re.ASCII)
_COMPOUND = re.compile(r"_|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
_FILE = re.compile(r".*\.(?:py|pyi|go|rs|cc|cpp|[ch]|[jt]sx?|java|rb|md|rst|txt|toml|ya?ml|html)")
_KEYWORDS = """
and assert async await bool break case catch char class cls const continue def defer elif else enum err except
false float for from func function import int len let new nil none not null raise range return self sizeof
static str string struct super switch this throw true try var void while with yield
"""
_RESERVED = frozenset(_KEYWORDS.split())
_STATEMENT = r"(?!\s*(?:if|else|elif|for|while|switch|case|match|return|new|await|throw|go|defer|assert)\b)"
_SHAPES = (
    r"\s*(?:[a-z]+(?:\(\w+\))? +)*(?:def|class|func|fn|fun|function|module|trait|interface|type|sub|macro)"
    r"\*? +(?:\([^()]*\) *|self\.)?NAME\b",
    r"\s*(?:[a-z]+(?:\(\w+\))? +)*(?:struct|enum|union|record|object) +NAME\s*(?:[{:<(]|$)",
    r"\s*# *define +NAME\b",
    # At the margin: the head of a function in the manner of C, and an assignment.
    _STATEMENT + r"\w[\w *&:<>,]*[ *&:]NAME *\([^;]*$",
    r"NAME *\((?:[^;=]*\{|[^;=()]*,|[^;=()]*\w[ *]+\w+\))$",
    _STATEMENT + r"(?:\w[\w *&<>,]*[ *&])?NAME(?:\[\w*\])* *(?::[^=]+)?:?=(?!=)",
    r"(?:var|const) +NAME\b",
    # Indented: a method with braces, and a constant.
    _STATEMENT + r"\s+(?:\w[\w *&:<>,\[\]]*[ *&])?NAME *\([^;()]*\)[\w :<>,\[\]|]*\{$",
    r"\s+(?:[a-z]+ +)*(?:\w+ +)?CONSTANT *(?::[^=]+)?=(?!=)",
)
_OPENS = re.compile(r"\s*+(?:#|[a-z]++(?:\(\w+\)|\*)? ++[^=])")
_NAME, _CONSTANT = "\u02ad", "\u02ac"
"""Letters that no code uses, which stand in for the name that is sought."""
_LEADS_IN = ("@", "//", "/*", "*", "# ", "#[")
_LONGEST_LEAD = 4
_LONGEST_HEAD = 300
_MOST_PATHS = 20_000
_IMPORT = re.compile(
    r"\s*(?:import[ {]|(?:pub )?use [\w\\:]+(?:[;{*]| as )"
    r"|using (?:static |namespace )?[\w.:]+(?:;| = [\w.]+;)"
    r"|require(?:_relative|_once)?[ (]+['\"]|# *(?:include|import)\b|from \S+ import\b)|.*= *require\("
)
_BEFORE_HEAD = re.compile(_STATEMENT + r"\s*+(?:[\w<>\[\],*&:?~ ]*[ *&:])?")
_AFTER_HEAD = re.compile(
    r"(?:<[^()]*>)? ?\((?:$|.*[{,]\s*$|\)\s*$|.*\w[ *&]+\w|.*\)\s*(?:const|:))| = (?:async )?\("
)
_DATA = re.compile(
    r"\.(?:json\w?|ya?ml|toml|ini|cfg|xml|csv|lock|html?|s?css|svg|snap|resx)$|(?:^|/)\.?[^./]*$"
)
_OF_IMPORTS = re.compile(r"\b(?:un)?import(?:s|ed|ing|error)?\b|#include|\bNameError\b", re.IGNORECASE)
_IMPORTS_WITHIN = 200
_FAMILIES = (
    "c h cc cpp cxx hh hpp m mm",
    "py pyi",
    "js jsx mjs cjs ts mts cts tsx vue svelte",
    "java kt kts scala",
)
_PROSE = re.compile(r"\.(?:mdx?|markdown|rst|txt|adoc|org|tex|scd|po)$|(?:^|/)docs?/", re.IGNORECASE)
_LICENCE = re.compile(r"copyright|licen[cs]e", re.IGNORECASE)
_PACKAGE = re.compile(r"(?:package|namespace) [\w.\\]+;?$|<\?php$")
_VENDORED = re.compile(r"(?:^|/)(?:_?vendor|third_party|node_modules)/")
_TEST = re.compile(r"(?:^|[/_.-])(?:(?:unit)?tests?|specs?|testdata|fixtures?)(?:[/_. -])|[a-z]Tests?\.")


def names_in(text: str) -> Iterator[str]:
    """The words that look like code: in backticks, compound, dotted, or before a bracket."""
    for chain in _CHAIN.finditer(text):
        if _FILE.fullmatch(chain[0]):
            continue
        words = re.findall(r"\w+", chain[0])
        # Several plain words in backticks are more often a command or an input than names.
        ticked = text[chain.start() - 1 : chain.start()] == text[chain.end() : chain.end() + 1] == "`"
        marked = chain[1] or words[1:] or ticked
        for word in reversed(words):
            # What stands before a dot is mostly a local variable, unless it is written as a type.
            wanted = _COMPOUND.search(word) or (marked and (word == words[-1] or word[0].isupper()))
            if wanted and 2 < len(word) <= 100 and word.lower() not in _RESERVED:
                yield word


def modules_in(text: str) -> tuple[str, ...] | None:
    """If the text speaks of imports, the words that it puts before a dot."""
    if not _OF_IMPORTS.search(text):
        return None
    chains = (chain[0] for chain in _CHAIN.finditer(text) if not _FILE.fullmatch(chain[0]))
    return tuple(dict.fromkeys(chain.partition(".")[0] for chain in chains if "." in chain))


def import_lines(lines: Sequence[str]) -> list[range]:
    """The indexes of each import statement, which may run over several lines."""
    spans = []
    for at, line in enumerate(lines):
        if _IMPORT.match(line[:_LONGEST_HEAD]):
            opens = line.count("(") + line.count("{") > line.count(")") + line.count("}")
            following = range(at + 1, min(len(lines), at + _IMPORTS_WITHIN)) if opens else ()
            spans.append(range(at, next((end for end in following if re.search("[)}]", lines[end])), at) + 1))
    return spans


def preamble_length(lines: Sequence[str]) -> int:
    """How many of a file's first lines are its licence, its imports and the comments between them."""
    imports, length, in_licence = set().union(*import_lines(lines)), 0, False
    for at, line in enumerate(lines):
        is_comment = (
            at not in imports and line.lstrip().startswith(("//", "/*", "*", "# ", "#!"))
        ) or line == "#"
        in_licence = is_comment and (in_licence or bool(_LICENCE.search(line)))
        if in_licence or at in imports or _PACKAGE.match(line):
            length = at + 1
        elif line.strip() and not is_comment:
            break
    return length


def is_name(word: str) -> bool:
    """Whether it is worth a search: no keyword, and not so short that it is everywhere."""
    return 2 < len(word) <= 100 and word not in _RESERVED


def may_define(line: str, name: str) -> bool:
    """A wider guess than `defines`, for choosing the files to parse."""
    before, _, after = line.partition(name)
    is_head = _BEFORE_HEAD.fullmatch(before) and _AFTER_HEAD.match(after) and not after.rstrip().endswith(";")
    return bool(is_head) or defines(line, name)


def is_compound(name: str) -> bool:
    """Whether it is unlikely to be an ordinary word too."""
    return bool(_COMPOUND.search(name))


@lru_cache(maxsize=20_000)
def defines(line: str, name: str) -> bool:
    if len(line) > _LONGEST_HEAD:
        return False
    if line[:1].isspace() and not (name.isupper() or _may_define(line)):
        return False
    # One pattern serves every name, since compiling one for each would take longer than the search.
    marked = line.rstrip().replace(name, _CONSTANT if name.isupper() else _NAME)
    return bool(_definition().match(marked))


def _may_define(indented: str) -> bool:
    """Most lines are statements in a body, and every indented shape has a keyword, a brace or a constant."""
    return bool(_OPENS.match(indented)) or "{" in indented or _CONSTANT in indented


@cache
def _definition() -> re.Pattern[str]:
    shapes = "|".join(f"(?:{shape})" for shape in _SHAPES)
    return re.compile(shapes.replace("NAME", f"[{_NAME}{_CONSTANT}]").replace("CONSTANT", _CONSTANT))


def extent(lines: Sequence[str], head: int) -> range:
    """The indexes of the definition that starts at `head`, by indentation, with the comment above it."""
    depth, first, last = _depth(lines[head]), head, head
    while first > max(0, head - _LONGEST_LEAD) and lines[first - 1].lstrip().startswith(_LEADS_IN):
        first -= 1
    for at in range(head + 1, len(lines)):
        text = lines[at].strip()
        if not text or re.match(r"#|\w+:$", lines[at]):
            continue
        if _depth(lines[at]) <= depth:
            if _depth(lines[at]) < depth or not re.match(r"[\])}{]|end\b", text):
                break
            if not text.endswith(("{", ":", "(")):
                return range(first, at + 1)
        last = at
    return range(first, last + 1)


@lru_cache(maxsize=_MOST_PATHS)
def is_aside(path: str) -> bool:
    """Whether it is a test or documentation."""
    return bool(_TEST.search(path) or _PROSE.search(path))


def is_code(path: str) -> bool:
    """Whether the name is that of a program, and not of prose, data or settings."""
    return not (is_prose(path) or _DATA.search(path))


def is_vendored(path: str) -> bool:
    """Whether it is in the project's copy of a library."""
    return bool(_VENDORED.search(path))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


@lru_cache(maxsize=_MOST_PATHS)
def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


@lru_cache(maxsize=_MOST_PATHS)
def language(path: str) -> str:
    suffix = posixpath.splitext(path)[1][1:].lower()
    return next((family for family in _FAMILIES if suffix in family.split()), suffix)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
