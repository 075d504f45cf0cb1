"""What a file's name says that it holds. This decides whether a file that is not read leaves a gap."""

import posixpath

_DOCUMENTS = "doc docm docx epub key msg numbers odp ods odt pages pdf ppt pptm pptx xls xlsb xlsm xlsx xps"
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


def _kind(path: str) -> str | None:
    return _KINDS.get(posixpath.basename(path).rpartition(".")[2].lower())
