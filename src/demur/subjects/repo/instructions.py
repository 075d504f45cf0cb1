"""Reading instruction files as the agents do, imports and links between them included.

Only the file that the user names may be ignored by git. Nothing outside the project is ever opened, and
whatever is left out is noted.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from demur.errors import DemurError
from demur.subjects.text.edits import read_text_file
from demur.subjects.text.instructions import COMMAND_FOLDERS, Agent, InstructionFile, Instructions
from demur.subjects.text.markdown import without_code
from demur.system.files import inside, read_bytes, read_text
from demur.system.git import git_or_none, printable, repository_root
from demur.text import listed

NAMES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md", ".claude/CLAUDE.md")
DEEPEST = 5
MOST_FILES = 40
LARGEST_IMPORT = 500_000

_AGENTS: dict[str, Agent] = {"claude": "claude", "agents": "codex", "gemini": "gemini"}
_PROSE = ("", ".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst")
_SECRET = re.compile(
    r"(?:^|/)(?:\.(?:git|ssh|aws|gnupg|demur)/|\.env|id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|(?:\.?(?:netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)|\.?(?:secret|credential|password|token)s?)"
    r"(?:\.txt)?$)",
    re.I,
)
_IMPORT = re.compile(r"(?<!\S)[*_]{0,2}@((?:\\ |\S)+)")
_LINK = re.compile(r"\]\(\s*(?:<([^>\n]+)>|([^\s)]+))|^ {0,3}\[[^\]\n]+\]:[ \t]*(\S+)", re.M)
_LINKED = re.compile(r"(?:claude|agents|gemini)(?:\.\w+)?\.md|copilot-instructions\.md", re.I)
# Where git cannot make a symbolic link, it writes a file that holds only the target's path.
_FLAT_LINK = re.compile(r"[\w./-]{1,250}\.(?:md|mdc|markdown|txt)", re.I)


def read_instructions(
    cwd: Path, file: str | os.PathLike[str] | None = None, known_secrets: Sequence[str] = ()
) -> Instructions:
    root = project_root(cwd)
    start = _find_default(cwd.resolve(), root) if file is None else cwd / file
    name = inside(root, start)
    if name is None:
        raise DemurError(f"{start} is outside the project at {root}, or links out of it. Run demur there.")
    if _SECRET.search(name):
        raise DemurError(f"{start} is a kind of file that holds secrets. Name an instruction file.")
    if file is None and start.is_symlink() and git_or_none("check-ignore", "--", f"./{name}", cwd=root):
        raise DemurError(f"{start} links to {name}, which git ignores. To send that file to seats, name it.")
    if start.exists() and not (start.is_file() or start.is_dir()):
        raise DemurError(f"{start} is not a regular file. Name an instruction file.")
    files = [_read(start, name, None, known_secrets)]
    depths, notes = {name: 0}, []
    for source in files:
        for written, target in _references(source.text, (root / source.path).parent):
            found = inside(root, target)
            if found in depths:
                continue
            why = _reason_to_skip(root, found, depths[source.path], len(files))
            if found and not why:
                try:
                    files.append(_read(root / found, found, source.path, known_secrets))
                    depths[found] = depths[source.path] + 1
                except DemurError:
                    why = "it cannot be read as text"
            if why:
                notes.append(f"{source.path} names {written}, which was left out: {why}.")
    if file is None:
        notes += _note_unread_siblings(root, start, set(depths))
    main = next((source for source in files if not _only_points(source.text)), files[-1])
    agent = _AGENTS.get(start.name.lower().partition(".")[0], "claude")
    folder = root / COMMAND_FOLDERS[agent]
    return Instructions(
        root=printable(str(root)),
        files=(main, *(source for source in files if source is not main)),
        notes=tuple(dict.fromkeys(notes)),
        agent=agent,
        command_folder=None if folder.is_file() or folder.parent.is_file() else inside(root, folder),
        commands=_commands(folder, folder.with_name("skills")),
    )


def project_root(cwd: Path) -> Path:
    return (repository_root(cwd) or cwd).resolve()


def _find_default(cwd: Path, root: Path) -> Path:
    for folder in (parent for parent in (cwd, *cwd.parents) if parent.is_relative_to(root)):
        for name in NAMES:
            if found := _find_in_any_case(folder / name):
                return found
    raise DemurError(f"{root} has no {listed(NAMES, 'or')}. Name the instruction file.")


def _note_unread_siblings(root: Path, start: Path, read: set[str]) -> Iterator[str]:
    """A note for each other usual file beside `start` that has rules of its own."""
    folder = start.parent.parent if start.parent.name == ".claude" else start.parent
    for path in (found for usual in NAMES if (found := _find_in_any_case(folder / usual))):
        if (name := inside(root, path)) and name not in read:
            read.add(name)
            with suppress(DemurError):
                text = read_text(path, "instruction file")
                if text.strip() and not _only_points(text):
                    yield f"{name} is a separate instruction file, and was not read. To trim it, name it."


def _find_in_any_case(wanted: Path) -> Path | None:
    """The file of that name, in any case."""
    alike = [entry for entry in _entries(wanted.parent) if entry.name.lower() == wanted.name.lower()]
    files = [entry for entry in alike if entry.is_file()]
    return wanted if wanted in files else next(iter(files), None)


def _is_file(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file()
    return False


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _commands(*folders: Path) -> tuple[str, ...]:
    return tuple(sorted({printable(entry.stem.lower()) for folder in folders for entry in _entries(folder)}))


def _read(path: Path, name: str, via: str | None, secrets: Sequence[str]) -> InstructionFile:
    file = read_text_file(name, read_bytes(path, "instruction file"), secrets)
    if file is None:
        raise DemurError(f"instruction file {path} is binary. Save it as plain text.")
    return InstructionFile(**dict(file), via=via)


def _references(text: str, folder: Path) -> Iterator[tuple[str, Path]]:
    if link := _FLAT_LINK.fullmatch(text.strip()):
        yield link[0], folder / link[0]
    prose = without_code(text)
    for match in _IMPORT.finditer(prose):
        written = match[1].partition("#")[0].rstrip(".,;:!?)*_\"'")
        path = written.replace("\\ ", " ")
        if path.startswith("~"):
            # The user's own file, even where the project is their home folder.
            yield f"@{written}", Path(folder.anchor)
        # Anything else is a person or a package, such as @types/node.
        elif _is_file(folder / path) or re.search(r"\A\.{0,2}/|\.(?:md|txt)\Z", path, re.I):
            yield f"@{written}", folder / path
    for match in _LINK.finditer(prose):
        path = unquote((match[1] or match[2] or match[3]).partition("#")[0])
        if ":" not in path and _LINKED.fullmatch(path.rpartition("/")[2]):
            yield path, folder / path


def _reason_to_skip(root: Path, name: str | None, depth: int, count: int) -> str | None:
    if name is None:
        return "it is outside the project"
    if _SECRET.search(name):
        return "it may hold secrets"
    if not _is_file(root / name):
        return "there is no such file"
    if git_or_none("check-ignore", "--", f"./{name}", cwd=root):
        return "git ignores it"
    if Path(name).suffix.lower() not in _PROSE:
        return "it is code or data, not instructions"
    if (root / name).stat().st_size > LARGEST_IMPORT:
        return f"it is over {LARGEST_IMPORT // 1000} kB"
    if depth >= DEEPEST:
        return f"it is more than {DEEPEST} imports deep"
    return f"{MOST_FILES} files were read already" if count >= MOST_FILES else None


def _only_points(text: str) -> bool:
    if _FLAT_LINK.fullmatch(text.strip()):
        return True
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    return (
        bool(lines)
        and len(text) < 300
        and all(_IMPORT.search(line) or _LINKED.search(line) for line in lines)
    )
