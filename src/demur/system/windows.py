"""Finding and starting programs on Windows. Nothing here calls Windows, so it is tested everywhere.

The working folder is never searched: it may hold the branch under review. No argument reaches cmd.exe if that
would cut it short, expand it or run part of it.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

_SUFFIXES = (".com", ".exe", ".bat", ".cmd")
_SPECIAL_TO_CMD = re.compile(r'[\r\n"%!^&|<>]')
# The line with which a shim from npm, pnpm or Yarn starts its target.
_SHIM_TARGET = re.compile(r'"%(?:dp0%|~dp0)\\?([^"%\r\n]+)"[ \t]+%\*')
_NODE_SHEBANG = re.compile(rb"#!(?:\S*/env +)?(?:\S*/)?node\s*")


def runnable(path: Path) -> str | None:
    """With a suffix that Windows can start. npm leaves a shell script under the bare name."""
    names = [path.name] if path.suffix.lower() in _SUFFIXES else [path.name + suffix for suffix in _SUFFIXES]
    return next((str(path.parent / name) for name in names if (path.parent / name).is_file()), None)


def on_path(name: str, env: Mapping[str, str]) -> str | None:
    folders = (Path(entry.strip('"')) for entry in env.get("PATH", "").split(os.pathsep))
    return next(filter(None, (runnable(folder / name) for folder in folders if folder.is_absolute())), None)


def command_line(program: str, arguments: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Raises `ValueError` for an argument that a batch file cannot be given whole."""
    if not program.lower().endswith((".bat", ".cmd")):
        return [program, *arguments]
    if not any(map(_SPECIAL_TO_CMD.search, [program, *arguments])):
        return [program, *arguments]
    if behind := _behind_shim(Path(program), env):
        return [*behind, *arguments]
    raise ValueError(
        'a batch file cannot take a line break or any of "%!^&|<>, so name the program that it starts'
    )


def _behind_shim(shim: Path, env: Mapping[str, str]) -> list[str] | None:
    if not (found := _SHIM_TARGET.search(shim.read_text(encoding="utf-8", errors="replace"))):
        return None
    target = shim.parent.joinpath(*found[1].split("\\"))
    if target.suffix.lower() == ".exe":
        return [str(target)]
    with target.open("rb") as file:
        for_node = _NODE_SHEBANG.fullmatch(file.readline(256))
    node = runnable(shim.parent / "node.exe") or on_path("node.exe", env)
    return [node, str(target)] if for_node and node else None
