"""Whether a file is text, a document, an asset or generated. This decides whether it may go unread.

The base decides what is generated, never the change. A file is generated if the base's `.gitattributes` gives
it `linguist-generated`. Where that is not specified, it is generated if the base already had it with a
generated name or a generated header.
"""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from demur.subjects.text.diff import FileChange

_DOCUMENTS = """
    doc docm docx dotm dotx epub key msg numbers odg odp ods odt ott one pages pdf potx ppsx ppt pptm pptx
    vsd vsdx xls xlsb xlsm xlsx xltx xps
"""
_ASSETS = """
    png apng jpg jpeg gif webp avif heic bmp ico icns cur tif tiff tga dds exr psd xcf ai svgz
    mp3 wav ogg oga opus flac aac m4a mid mp4 m4v mov avi mkv webm ttf ttc otf woff woff2 eot
    zip gz tgz bz2 xz zst br lz4 7z rar tar jar aar war whl egg gem nupkg apk deb rpm dmg iso
    exe dll so dylib a o lib class pyc wasm node bin dat pb binpb mo lockb ds_store
    db sqlite sqlite3 parquet avro arrow npy npz pkl pickle h5 pt onnx safetensors gguf glb fbx blend
    der p12 pfx jks keystore pcap
"""
_TEXT = """
    sh bash zsh fish ps1 psm1 bat cmd py pyi pyw pth rb pl pm php lua r jl tcl awk vbs
    js mjs cjs jsx ts mts cts tsx vue svelte html htm css scss less svg
    c h cc cpp cxx hpp m mm cs fs vb go rs zig swift java kt kts scala groovy gradle clj dart ex exs erl hs ml
    sql graphql proto tf hcl nix cmake mk json yaml yml toml ini cfg conf properties xml env
    md markdown rst adoc tex txt csv tsv dockerfile makefile gemfile rakefile jenkinsfile
"""
_KINDS = {
    suffix: kind
    for kind, suffixes in {"document": _DOCUMENTS, "asset": _ASSETS, "text": _TEXT}.items()
    for suffix in suffixes.split()
}
UNREAD_DOCUMENT = "a document in a format that demur cannot read; export it as text"
UNKNOWN_BINARY = "binary, and not a known kind of asset such as an image; make it text, or leave it out"
_COMMAND_LINE = re.compile(rb"\s*+(#!|[!-~]++[\t ][\t -~]*+\r?\n)")
NOT_TEXT = "should be text, but holds binary data; remove the control bytes"


def is_document(path: str) -> bool:
    """Whether the name is that of a person's writing in a binary format, such as a PDF."""
    return _kind(path) == "document"


def is_binary_format(path: str) -> bool:
    """Whether the name is that of an image, a font, an archive, a document or the like."""
    return _kind(path) in ("asset", "document")


def is_text_format(path: str) -> bool:
    """Whether the name is that of source code, configuration or prose."""
    return _kind(path) == "text"


def why_unread(path: str, start: bytes) -> str | None:
    """Why a binary file leaves a gap in a review. None for one that is recognisably an asset or a document.

    A shell runs a file whose first line is text, whatever its name and whatever follows.
    """
    if is_text_format(path) or (_COMMAND_LINE.match(start) and not start.startswith(b"%PDF-")):
        return NOT_TEXT
    return None if is_binary_format(path) else UNKNOWN_BINARY


def _kind(path: str) -> str | None:
    return _KINDS.get(posixpath.basename(path).rpartition(".")[2].lower())


_LOCK_FILES = re.compile(
    r"(bun|cargo|composer|deno|flake|gemfile|mix|pdm|pipfile|pixi|podfile|poetry|pubspec|uv|yarn)\.lock"
    r"|go(\.work)?\.sum|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json"
    r"|gradle\.lockfile|package\.resolved|\.terraform\.lock\.hcl|pylock\.toml"
)
_MINIFIED = (".min.js", ".min.mjs", ".min.css", ".js.map", ".css.map")
_GENERATED = (".pb.go", ".pb.gw.go", ".pb.cc", ".pb.h", "_pb2.py", "_pb2.pyi", "_pb2_grpc.py", ".g.dart")
_OPENING_COMMENTS = re.compile(r"(?:\s+|/\*.*?\*/|<!--.*?-->|(?://|#|--|;|<\?)[^\n]*)*+", re.DOTALL)
_MARK = re.compile(
    r"^[ \t]*(?://+|#|/\*+|\*|--|;|<!--)[ \t]*(?:Code generated .*DO NOT EDIT|@generated(?![\w-]))",
    re.MULTILINE,
)
_EDITED_BY_HAND = re.compile(r"@generated[ \t]+not\b", re.IGNORECASE)
_LINK_OR_NEW_MODE = re.compile(r"^new mode | 120000$", re.MULTILINE)
_HEADER_CHARACTERS = 8000
LOCK_FILE = "generated lock file"


class Base(NamedTuple):
    """What the tree before the change says about the changed files."""

    linguist_generated: Mapping[str, bool]
    """By path, where the attribute is specified."""
    with_header: Collection[str]
    """The paths of the files that have a generated header."""


def find_generated(changes: Sequence[FileChange], base: Base | None) -> dict[str, str]:
    """The reason for each generated file, by path. Without a base, the diff's old side stands in for it.

    A series of patches can touch a file several times. If one of them is to be read, all of them are.
    """
    reasons: dict[str, str] = {}
    to_read: set[str] = set()
    for change in changes:
        if change.old_path not in to_read and (reason := _why_generated(change, base)):
            reasons[change.path] = reason
        else:
            to_read.add(change.path)
    return {path: reason for path, reason in reasons.items() if path not in to_read}


def has_generated_header(text: str) -> bool:
    """Whether the comments that open a file call it generated, and no part of it says `@generated NOT`."""
    comments = _OPENING_COMMENTS.match(text[:_HEADER_CHARACTERS])
    return bool(comments and _MARK.search(comments[0])) and not _EDITED_BY_HAND.search(text)


def why_named(path: str) -> str | None:
    """The kind of generated file that this name suggests, if any."""
    name = posixpath.basename(path).lower()
    if _LOCK_FILES.fullmatch(name):
        return LOCK_FILE
    if name.endswith(_MINIFIED):
        return "generated (minified) file"
    return "generated file" if name.endswith(_GENERATED) or name.startswith("zz_generated") else None


def _why_generated(change: FileChange, base: Base | None) -> str | None:
    reason = _why_in_base(change, base)
    return None if not reason or _stops_being_generated(change) else reason


def _why_in_base(change: FileChange, base: Base | None) -> str | None:
    attribute = base.linguist_generated if base else {}
    if change.path in attribute:
        is_generated = attribute[change.path] and attribute.get(change.old_path)
        return "linguist-generated in the base" if is_generated else None
    if change.old_path != change.path or not any(hunk.old for hunk in change.hunks):
        return None
    if reason := why_named(change.path):
        return reason
    has_header = change.path in base.with_header if base else _shows_generated_header(change)
    return "marked as generated" if has_header else None


def _shows_generated_header(change: FileChange) -> bool:
    first = change.hunks[0]
    old_text = "\n".join(line.text for line in first.lines if line.marker != "+")
    return first.old.start == 1 and has_generated_header(old_text)


def _stops_being_generated(change: FileChange) -> bool:
    """Whether the change removes the header, claims a part for a person, or does what no generator does."""
    if posixpath.basename(change.path) == ".gitattributes" or _LINK_OR_NEW_MODE.search(change.header):
        return True
    if change.status == "deleted":
        return False
    lines = [line for hunk in change.hunks for line in hunk.lines if "generated" in line.text]
    markers = [line.marker for line in lines if _MARK.match(line.text)]
    return markers.count("-") > markers.count("+") or any(_EDITED_BY_HAND.search(line.text) for line in lines)


_RULES_FILE = re.compile(
    r"(.*/)?((agents|agents\.override|claude|claude\.local|gemini|review|bugbot)\.md|\.(cursor|windsurf|cline)rules"
    r"|\.github/(copilot-instructions\.md|instructions/.+\.md)|\.(cursor|claude|windsurf)/rules/.+\.mdc?"
    r"|\.gemini/styleguide\.md)",
    re.IGNORECASE,
)


def is_rules_file(path: str) -> bool:
    """Whether it is one of the usual files in which a project instructs coding agents and reviewers."""
    return bool(_RULES_FILE.fullmatch(path))
