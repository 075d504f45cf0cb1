"""The definitions, references and imports of one source file.

ast-grep parses the languages in `LANGUAGES`. In any other, definitions are guessed from the shape of a line
and every whole word is a reference. Line numbers here are indexes, which start at 0.
"""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Literal, NamedTuple

from demur.subjects.text.names import defines, extent, import_lines

_HAS_PARSER = sys.version_info < (3, 15)
"""ast-grep has no wheel for later Pythons. There, every language is searched by words."""
if _HAS_PARSER:
    from ast_grep_py import SgNode, SgRoot

LANGUAGES = {
    "python": "py pyi", "javascript": "js jsx mjs cjs", "typescript": "ts mts cts", "tsx": "tsx", "go": "go",
    "java": "java", "c": "c", "cpp": "h cc cpp cxx hh hpp", "csharp": "cs", "rust": "rs", "php": "php",
    "ruby": "rb", "kotlin": "kt kts", "swift": "swift", "scala": "scala",
}  # fmt: skip
_NODE_KINDS = {
    "function": """function_definition function_declaration generator_function_declaration function_item
        method_definition method_declaration constructor_declaration method singleton_method
        preproc_function_def macro_definition""",
    "type": """class_definition class_declaration abstract_class_declaration class_specifier class module
        interface_declaration struct_specifier struct_declaration struct_item enum_specifier enum_declaration
        enum_item record_declaration trait_item trait_declaration trait_definition type_spec impl_item
        type_alias_declaration object_declaration object_definition protocol_declaration""",
    "value": """variable_declarator assignment const_spec var_spec const_item static_item preproc_def
        public_field_definition field_definition property_declaration""",
    "text": """comment line_comment block_comment multiline_comment string_content string_fragment
        interpreted_string_literal string_literal_content""",
}
"""The grammars mostly agree on these names, so each language uses those that it has."""
_GRAMMARS = {suffix: name for name, suffixes in LANGUAGES.items() for suffix in suffixes.split()}
_LONGEST_LINE = 500
_RECEIVER = re.compile(r"(\w+|[)\]])?[?!]?(?:\.|->|::)\s*$")
_CALL = re.compile(r"\b([A-Za-z_]\w*)(?:<[\w ,.<>\[\]]*>|!)?\s?\(", re.ASCII)
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Definition(NamedTuple):
    name: str
    kind: Literal["function", "type", "value"]
    lines: range
    head: int
    """The line that has the name."""
    signature: str
    """The text before the body, without white space."""
    owner: str = ""
    """The class or type that it is a member of."""
    local: bool = False
    """Whether it is inside a function."""


class Reference(NamedTuple):
    name: str
    line: int
    receiver: str
    """The word before the dot, `)` for any other expression, or nothing for a bare name."""
    is_call: bool


class SourceFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self._text = path, text
        self.lines = text.removesuffix("\n").split("\n")
        self.grammar = _GRAMMARS.get(posixpath.splitext(path)[1][1:].lower()) if _HAS_PARSER else None
        self._lines_with: dict[tuple[str, ...], bool] = {}

    @cached_property
    def _parsed(self) -> tuple[list[Definition], list[str]]:
        """The syntax tree is many times the size of the text, so it is not kept."""
        if self.grammar is None:
            return list(_guess_definitions(self.lines)), self.lines
        root = SgRoot(self._text, self.grammar).root()
        return list(_read_definitions(root, self.grammar)), _blank_text(root, self.grammar, self._text)

    @property
    def definitions(self) -> list[Definition]:
        """In order, so that an outer one comes before those inside it."""
        return self._parsed[0]

    @property
    def code(self) -> list[str]:
        """The lines, with spaces in place of comments and the text of strings."""
        return self._parsed[1]

    @cached_property
    def imports(self) -> list[range]:
        return import_lines(self.lines)

    @cached_property
    def imported_words(self) -> list[set[str]]:
        """For each import, its words. Go lists many in one statement, so there each line counts alone."""
        if self.grammar == "go":
            texts = [self.lines[at] for span in self.imports for at in span]
        else:
            texts = [" ".join(self.lines[span.start : span.stop]) for span in self.imports]
        return [set(_WORD.findall(text.replace("-", "_"))) for text in texts]

    def has_line_with(self, *words: str) -> bool:
        """Whether one line of code has all these words, as a variable's declaration has its type."""
        if words not in self._lines_with:
            lines = (line[:_LONGEST_LINE] for line in self.code if words[0] in line)
            self._lines_with[words] = any(set(_WORD.findall(line)).issuperset(words) for line in lines)
        return self._lines_with[words]

    def named(self, name: str) -> list[Definition]:
        return [found for found in self.definitions if found.name == name] if name in self._text else []

    def around(self, line: int) -> list[Definition]:
        """The definitions that hold this line, the outermost first."""
        return [definition for definition in self.definitions if line in definition.lines]

    def references(self, name: str) -> Iterator[Reference]:
        """The first use of the name on each line, leaving out its definitions and imports."""
        word = re.compile(rf"\b{re.escape(name)}\b")
        skipped = {found.head for found in self.named(name)}.union(*self.imports)
        for at, line in enumerate(self.code if name in self._text else ()):
            if name in line and at not in skipped and (match := word.search(line, 0, _LONGEST_LINE)):
                yield Reference(
                    name, at, _receiver(line, match.start()), bool(_CALL.match(line, match.start()))
                )

    def is_prototype(self, reference: Reference) -> bool:
        """Whether it is a C or C++ declaration, which looks like a call but stands in no function."""
        outside = all(definition.kind == "type" for definition in self.around(reference.line))
        return self.grammar in ("c", "cpp") and reference.is_call and outside

    def calls(self, at: int) -> Iterator[Reference]:
        line = self.code[at][:_LONGEST_LINE]
        for match in _CALL.finditer(line):
            yield Reference(match[1], at, _receiver(line, match.start()), is_call=True)


def _receiver(line: str, column: int) -> str:
    match = _RECEIVER.search(line, max(0, column - 60), column)
    if match is None or line.endswith("...", 0, column):
        return ""
    return match[1] if match[1] and match[1] != "]" else ")"


@cache
def _node_kinds(grammar: str) -> dict[str, str]:
    """The role of each kind of node that this grammar has."""
    empty, roles = SgRoot("", grammar).root(), {}
    for role, kinds in _NODE_KINDS.items():
        for kind in kinds.split():
            try:
                empty.find(kind=kind)
            except RuntimeError:
                continue
            roles[kind] = role
    return roles


def _find_nodes(root: SgNode, grammar: str, *roles: str) -> list[SgNode]:
    return root.find_all(any=[{"kind": kind} for kind, role in _node_kinds(grammar).items() if role in roles])


def _blank_text(root: SgNode, grammar: str, text: str) -> list[str]:
    pieces, done = [], 0
    for node in _find_nodes(root, grammar, "text"):
        span = node.range()
        if span.start.index >= done:
            blank = "\n".join(" " * len(line) for line in text[span.start.index : span.end.index].split("\n"))
            pieces += [text[done : span.start.index], blank]
            done = span.end.index
    return "".join([*pieces, text[done:]]).removesuffix("\n").split("\n")


def _read_definitions(root: SgNode, grammar: str) -> Iterator[Definition]:
    outer: list[Definition] = []
    for node in _find_nodes(root, grammar, "function", "type", "value"):
        span = node.range()
        lines = range(span.start.line, span.end.line + (span.end.column > 0))
        outer = [definition for definition in outer if lines.start in definition.lines]
        local = any(definition.kind == "function" for definition in outer)
        kind, name = _kind_of(node, grammar), _name_of(node)
        if kind is None or name is None or (kind == "value" and local):
            continue
        qualified = _WORD.findall(name.text().partition("<")[0])
        if not qualified:
            continue
        owners = [definition.name for definition in outer if definition.kind == "type"] + qualified[:-1]
        if grammar == "go" and (receiver := node.field("receiver")):
            owners += _WORD.findall(receiver.text().partition("[")[0])
        owner = owners[-1] if owners else ""
        found = Definition(
            qualified[-1], kind, lines, name.range().start.line, _signature(node), owner, local
        )
        outer.append(found)
        yield found


def _kind_of(node: SgNode, grammar: str) -> Literal["function", "type", "value"] | None:
    role = _node_kinds(grammar)[node.kind()]
    if role == "type":
        # In C, `struct point` without a body is a use.
        return None if node.kind().endswith("_specifier") and not node.field("body") else "type"
    value = node.field("value")
    return "function" if role == "function" or (value and "function" in value.kind()) else "value"


def _name_of(node: SgNode) -> SgNode | None:
    if declarator := node.field("declarator"):
        while inner := declarator.field("declarator") or _referenced(declarator):
            declarator = inner
        return declarator
    for field in ("name", "left", "property", "type"):
        if name := node.field(field):
            return None if "pattern" in name.kind() else name
    return next((child for child in node.children() if child.kind().endswith("identifier")), None)


def _referenced(declarator: SgNode) -> SgNode | None:
    return declarator.children()[-1] if declarator.kind() == "reference_declarator" else None


def _signature(node: SgNode) -> str:
    body, text = (node.field("value") or node).field("body"), node.text()
    # A comment that opens a body can stand before the body's node.
    last = body and next((before for before in body.prev_all() if "comment" not in before.kind()), None)
    head = text[: last.range().end.index - node.range().start.index] if last else text.partition("\n")[0]
    return "".join(head.split())


def _guess_definitions(lines: list[str]) -> Iterator[Definition]:
    for at, line in enumerate(lines):
        names = _WORD.findall(line[:_LONGEST_LINE])[:4]
        if name := next((name for name in names if defines(line, name)), None):
            span = range(at, extent(lines, at).stop)
            yield Definition(name, "function" if len(span) > 1 else "value", span, at, "".join(line.split()))
