"""How likely it is that a reference means a given definition, judged by its receiver and its file's imports.

No types are inferred, so this ranks what to show. It never shows that a use or a definition does not exist.
"""

import posixpath

from demur.subjects.text.names import is_compound, is_prose
from demur.subjects.text.syntax import Definition, Reference, SourceFile

UNRELATED, POSSIBLE, LIKELY, LINKED, CERTAIN = range(5)
"""In order: ruled out; only the name agrees; the file knows the module or class; the receiver or an import
points to it; nothing else can be meant."""
_SELF = frozenset({"self", "this", "cls", "Self", "static"})
_PARENT = frozenset({"super", "base", "parent"})
_MODULE_SCOPED = frozenset({"python", "javascript", "typescript", "tsx"})
"""Languages in which a file sees only what it imports."""
_EXPLICIT_SELF = _MODULE_SCOPED | {"go", "rust", "php"}
"""Languages in which a bare name is never a member."""


def module_name(path: str) -> str:
    """The word by which other files import this one."""
    folder, file = posixpath.split(path)
    stem = file.partition(".")[0]
    by_folder = stem in ("__init__", "index", "mod") or file.endswith(".go")
    return (posixpath.basename(folder) if by_folder else stem).replace("-", "_")


def likelihood(user: SourceFile, reference: Reference, home: SourceFile, definition: Definition) -> int:
    if user.grammar is None or is_prose(user.path):
        if user.path == home.path:
            return CERTAIN
        return LINKED if user.has_line_with(module_name(home.path)) else POSSIBLE
    if definition.local and user.path != home.path:
        return UNRELATED
    # A constructor is called by the name of its class.
    owner = "" if definition.owner == definition.name else definition.owner
    if owner and (reference.receiver in _SELF | _PARENT or not reference.receiver):
        if reference.receiver or user.grammar not in _EXPLICIT_SELF:
            return _of_own_member(user, reference, owner, same_file=user.path == home.path)
        return UNRELATED
    if reference.receiver:
        return _of_qualified(user, reference, home, owner)
    return _of_bare(user, reference.name, home)


def _of_own_member(user: SourceFile, reference: Reference, owner: str, *, same_file: bool) -> int:
    around = user.around(reference.line)
    own_classes = {definition.owner for definition in around}
    if owner in own_classes and reference.receiver not in _PARENT:
        return CERTAIN if same_file else LINKED
    if any(definition.kind == "type" and owner in definition.signature for definition in around):
        return LINKED
    if any(definition.owner in own_classes for definition in user.named(reference.name)):
        return UNRELATED
    return POSSIBLE


def _of_bare(user: SourceFile, name: str, home: SourceFile) -> int:
    if user.path == home.path:
        return CERTAIN
    if any(not definition.owner for definition in user.named(name)):
        return UNRELATED
    if (imported := _of_import(user, name, home)) is not None:
        return imported
    if user.grammar not in _MODULE_SCOPED and posixpath.dirname(user.path) == posixpath.dirname(home.path):
        return LINKED
    if user.grammar == "go":
        return UNRELATED
    if _imports_module(user, home):
        return LINKED
    # A script without imports may share its global names with others.
    return UNRELATED if user.grammar in _MODULE_SCOPED and user.imports else POSSIBLE


def _of_qualified(user: SourceFile, reference: Reference, home: SourceFile, owner: str) -> int:
    receiver = reference.receiver
    if not owner:
        if receiver == module_name(home.path):
            return CERTAIN
        imported = _of_import(user, receiver, home)
        # C++, Rust and PHP reach a free function through a namespace that needs no import.
        through_namespace = f"::{reference.name}" in user.code[reference.line]
        return imported or (POSSIBLE if through_namespace else UNRELATED)
    if receiver.strip("_").replace("_", "").lower() == owner.lower():
        return CERTAIN
    if _of_import(user, receiver, home) == UNRELATED:
        # A class from another module may inherit the member.
        return POSSIBLE if receiver[0].isupper() else UNRELATED
    if user.has_line_with(owner, receiver) and receiver != ")":
        return LINKED
    if user.has_line_with(owner) or _imports_module(user, home):
        hinted = len(receiver) > 2 and receiver.strip("_").lower() in owner.lower()
        return LINKED if hinted or is_compound(reference.name) else LIKELY
    return POSSIBLE


def _of_import(user: SourceFile, word: str, home: SourceFile) -> int | None:
    """Whether the import that brings in `word` leads to `home`. None if no import does."""
    statements = [words for words in user.imported_words if word in words]
    if not statements:
        return None
    if any(module_name(home.path) in words for words in statements):
        return CERTAIN
    # A package may pass on what its modules define.
    folders = set(home.path.replace("-", "_").split("/")[:-1]) - {"src", "lib"}
    return LINKED if any(folders & words for words in statements) else UNRELATED


def _imports_module(user: SourceFile, home: SourceFile) -> bool:
    return any(module_name(home.path) in words for words in user.imported_words)
