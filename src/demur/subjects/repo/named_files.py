"""The files of a project that a command would run, and which of them a branch has edited.

A command names its program, its arguments, the words of a `sh -c` script and the module of `python -m`.
A named script names more: what it imports, and the paths that it builds from its own place. A path counts
whether or not it exists, since a change can add a file as well as edit one. Nothing is run to find out.

A seat starts in an empty folder, so it reaches other files of the project only once it has found its way
there. Where it goes then cannot be worked out from its text. So a script that looks for its own place covers
its whole folder, and from then on each file that any of the scripts mentions is covered, wherever it is.
"""

# Unlike those of `Path`, these functions of `os.path` do not raise on a long name or an unknown user.
# ruff: noqa: PTH111, PTH112, PTH113, PTH114

import ast
import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath

from demur.errors import DemurError
from demur.subjects.repo.repository import Repository, default_base
from demur.subjects.repo.snapshots import SnapshotStore
from demur.system.git import git, git_or_none
from demur.system.python_source import parse_python

LARGEST_SCRIPT = 1_000_000
MOST_LINKS = 40
ENTRY_FILES = ("__main__.py", "index.js", "package.json", "pyproject.toml", "Makefile", "justfile")
"""What a program runs when it is given the top folder of the project."""
SCRIPT_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", ".json", ".rb", "/index.js", "/index.ts")
SCRIPT_FLAG = re.compile(r"-[a-zA-Z]*[ceS]|--command|--eval")
PATH_IN_SCRIPT = re.compile(r"""(?:[)}]"?|\$\w+"?)/([\w./@+-]+)|(?<![\w./])(\.{0,2}/[\w./@+-]+)""")
OWN_PLACE = re.compile(r"__file__|__dirname|__dir__|import\.meta|require_relative|\bdirname\b")
FINDS_PROJECT = re.compile(
    r"\$\{?0|\b(argv?|args)\[0|bash_source|__(file|dir|spec|path)|dirname|import\.meta|sys\.(path|argv)|\bcd\s"
    r"|chdir|getfile|findbin|psscriptroot|%~dp0|import_module|__import__|runpy|require(_relative|\.|\([^'\"])"
    r"|process\.argv|module\.(path|filename)|['\"]\.\.?/",
    re.IGNORECASE,
)
LOADS_MODULE = re.compile(r"import|require|load|run_module|\buse\b|\s-m\b")
CODE_ENDINGS = (
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".rb",
    ".pl",
    ".pm",
    ".php",
    ".lua",
    ".sh",
    ".bash",
    ".zsh",
    ".ps1",
    ".bat",
    ".cmd",
)
VARIABLE = re.compile(r"\$\w+|\$?\{[^{}\s]*\}")
MODULE_FLAG = re.compile(r"(?:^|\s)-[A-Za-z]*m\s*([A-Za-z_][\w.]*)")


class NamedFiles:
    """What one command names under `root`. Its relative paths start at `folder`, if there is one.

    With `runs_there` it also runs in that folder, and not in an empty one.
    """

    def __init__(
        self, command: Sequence[str], folder: Path | None, root: Path, *, runs_there: bool = True
    ) -> None:
        self.command, self.root = tuple(command), root.resolve()
        self.paths: set[Path] = set()
        self._read: set[Path] = set()
        self._scripts: dict[Path, str] = {}
        self._mentions: set[str] = set()
        self._globs: list[str] = []
        self._in_project = bool(folder) and runs_there
        self._folders = [folder] if folder else []
        self._import_path = [self.root, self.root / "src"]
        self._import_path += map(
            Path, filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        )
        words = list(_split_command(command))
        for word in words:
            self._add_word(word)
        self._add_modules(" ".join(words))
        for flag, script in pairwise(command):
            if SCRIPT_FLAG.fullmatch(flag):
                self._add_imports(script, folder or self.root)
        if self._scripts and os.path.lexists(self.root / ".git"):
            self._add_mentioned_files(set(_visible_files(self.root)))

    def among(self, names: Iterable[str]) -> list[str]:
        """Those files that are named or lie in a named folder, and submodules that hold a named file."""
        own = {path.relative_to(self.root).as_posix() for path in self.paths}
        above = {parent.as_posix() for name in own for parent in Path(name).parents}
        prefixes = tuple(f"{name}/" for name in own)
        return sorted(
            name
            for name in names
            if name in own
            or name.startswith(prefixes)
            or (name in above and os.path.isdir(self.root / name))
            or self._is_mentioned(name)
        )

    def fingerprint(self, worktree: Path | None = None) -> str:
        """A hash of the command and the named files as they are now, or the same for another worktree."""
        root = str(worktree or self.root)
        command = [word.replace(f"{self.root}{os.sep}", f"{root}{os.sep}") for word in self.command]
        files = {name: _hash_file(self.root / name) for name in self.among(self._listing())}
        present = {name: digest for name, digest in files.items() if digest}
        return hashlib.sha256(json.dumps([root, command, present]).encode()).hexdigest()

    def existing(self) -> list[str]:
        return [name for name in self.among(self._listing()) if os.path.lexists(self.root / name)]

    def _listing(self) -> list[str]:
        if not self.paths:
            return []
        if os.path.lexists(self.root / ".git"):
            return _visible_files(self.root)
        # With no git to say what is ignored, a folder counts by the scripts at its top.
        files = [path for path in self.paths if os.path.isfile(path) or os.path.islink(path)]
        for folder in filter(os.path.isdir, self.paths):
            files += [*folder.glob("*.py"), *folder.glob("*.js"), *folder.glob("*.sh")]
        return [path.relative_to(self.root).as_posix() for path in files]

    def _add_mentioned_files(self, visible: set[str]) -> None:
        """Repeats until the files that were added bring in no more scripts."""
        done: set[Path] = set()
        while new := sorted(
            path for path in self._scripts.keys() - done if path.relative_to(self.root).as_posix() in visible
        ):
            done.update(new)
            for script in new:
                if FINDS_PROJECT.search(self._scripts[script]) or str(self.root) in self._scripts[script]:
                    self._in_project = True
                    self._note(script.parent)
            if not self._in_project:
                return
            self._mentions = _find_mentions("\n".join(self._scripts[script] for script in done))
            self._globs = [mention for mention in self._mentions if "*" in mention]
            for name in sorted(filter(self._is_mentioned, visible)):
                self._add_file(self.root / name, direct=False, imported=True)

    def _is_mentioned(self, name: str) -> bool:
        """Whether a script has the end of this path, or loads it as a module from a folder that it names."""
        if not self._mentions:
            return False
        path = PurePosixPath(name)
        if any("/".join(path.parts[start:]) in self._mentions for start in range(len(path.parts))):
            return True
        module = path.parent if path.stem in ("__init__", "__main__", "index") else path
        is_loaded = path.suffix in (*CODE_ENDINGS, ".pyc") and f"module {module.stem}" in self._mentions
        if is_loaded and (not module.parent.name or f"word {module.parent.name}" in self._mentions):
            return True
        return any(map(path.match, self._globs))

    def _add_word(self, word: str) -> None:
        if Path(word).name == word and (program := shutil.which(word)):
            self._add_file(Path(program).absolute())
        written = Path(os.path.expanduser(word))
        for path in [written] if written.is_absolute() else [folder / written for folder in self._folders]:
            if not os.path.isdir(path):
                self._add_file(path)
            elif "/" in word or os.sep in word:
                self._add_folder(path)

    def _add_folder(self, folder: Path) -> None:
        self._folders.append(folder)
        self._import_path.append(folder)
        self._note(folder)
        for name in ENTRY_FILES:
            self._add_file(folder / name)
        real = Path(os.path.realpath(folder))
        self._in_project |= real.is_relative_to(self.root)
        if real != self.root and real.is_relative_to(self.root):
            for link in filter(os.path.islink, real.rglob("*")):
                self._note(link)

    def _note(self, path: Path) -> None:
        steps = links_and_target(path)
        self.paths.update(step for step in steps if step.is_relative_to(self.root) and step != self.root)

    def _add_file(self, path: Path, *, direct: bool = True, imported: bool = False) -> None:
        """A script outside the project is read only when the command itself names it."""
        self._note(path)
        real = Path(os.path.realpath(path))
        if real in self._read or not os.path.isfile(real) or not (direct or real.is_relative_to(self.root)):
            return
        self._read.add(real)
        with suppress(OSError):
            if real.stat().st_size <= LARGEST_SCRIPT and b"\0" not in (data := real.read_bytes()):
                self._add_references(data.decode("utf-8-sig", "replace"), real, imported)

    def _add_references(self, text: str, script: Path, imported: bool) -> None:
        first_line = text.partition("\n")[0]
        if script.is_relative_to(self.root) and (
            script.suffix in ("", *CODE_ENDINGS) or text.startswith("#!")
        ):
            self._scripts[script] = re.sub(r"(?m)^[ \t]*(#|//).*", "", text)
        names = [built or written for built, written in PATH_IN_SCRIPT.findall(text)]
        for line in filter(OWN_PLACE.search, text.splitlines()):
            quoted = re.findall(r"""['"]([\w./-]+)['"]""", line)
            names += [*quoted, "/".join(quoted)]
        for name in sorted(set(filter(None, names))):
            for path in (script.parent / f"{name}{ending}" for ending in SCRIPT_ENDINGS):
                if not os.path.isdir(path):
                    self._add_file(path, direct=False)
        if script.suffix == ".py" or (first_line.startswith("#!") and "python" in first_line):
            self._add_imports(text, script.parent)
            # The script's folder comes first on Python's path, so a file there replaces a standard module.
            if script.is_relative_to(self.root) and not imported:
                for name in sys.stdlib_module_names:
                    self.paths |= {script.parent / f"{name}{end}" for end in (".py", ".pyc", "/__init__.py")}
        elif script.is_relative_to(self.root):
            self._add_modules(text)

    def _add_modules(self, text: str) -> None:
        """An editable install can put any folder of the project on Python's path."""
        for module in set(MODULE_FLAG.findall(text)):
            top = module.partition(".")[0]
            wanted = (f":(glob)**/{top}.py", f":(glob)**/{top}/**/*.py")
            found = git_or_none("ls-files", "-zco", "--exclude-standard", "--", *wanted, cwd=self.root) or ""
            places = {
                (self.root / part).parent
                for file in map(Path, filter(None, found.split("\0")))
                for part in (file, *file.parents)
                if part.stem == top
            }
            tops = [place for place in sorted(places) if not os.path.isfile(place / "__init__.py")]
            self._import_path += tops
            self._add_module(f"{module}.__main__", self._import_path)
            for place in tops:
                self._note(place.joinpath(*module.split(".")))

    def _add_imports(self, text: str, folder: Path) -> None:
        if (tree := parse_python(text)) is None:
            return
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                modules, level = [alias.name for alias in node.names], 0
            elif isinstance(node, ast.ImportFrom):
                modules = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
                level = node.level
            else:
                continue
            for module in modules:
                if level:
                    self._add_module(module, [folder.joinpath(*[".."] * (level - 1))])
                elif module.partition(".")[0] in sys.stdlib_module_names:
                    self._add_module(module, [folder])
                else:
                    self._add_module(module, [folder, *self._import_path])

    def _add_module(self, module: str, places: Sequence[Path]) -> None:
        for place in dict.fromkeys(places):
            for part in module.split("."):
                for file in (place / f"{part}.py", place / f"{part}.pyc", place / part / "__init__.py"):
                    self._add_file(file, direct=False, imported=True)
                for compiled in place.glob(f"__pycache__/{part}.*.pyc"):
                    self._note(compiled)
                place = place / part


def _find_mentions(text: str) -> set[str]:
    """The paths in the text, with `*` for a variable, and its words as `word NAME` and `module NAME`."""
    mentions = {f"word {word}" for word in re.findall(r"[\w-]+", text)}
    for line in filter(LOADS_MODULE.search, text.splitlines()):
        mentions |= {f"module {word}" for word in re.findall(r"[\w-]+", line)}
    for word in re.findall(r"[\w./@+*-]+", VARIABLE.sub("*", text)):
        path = re.sub(r"^([.*]*/)+", "", word.rpartition("../")[2])
        # A pattern must name a folder, or `*.py` would cover the whole project.
        mentions.add(path if "/" in path else path.replace("*", ""))
    return mentions


def links_and_target(path: Path) -> Iterator[Path]:
    """Every symbolic link on the way to an absolute path, and then the place where it ends."""
    here, ahead, followed = Path(path.anchor), list(path.parts), 0
    while ahead and followed < MOST_LINKS:
        step = Path(os.path.normpath(here / ahead.pop(0)))
        if os.path.islink(step):
            followed += 1
            yield step
            ahead[:0] = step.readlink().parts
        else:
            here = step
    yield here


def find_branch_start(root: Path) -> str | None:
    """The merge base with the default branch, else HEAD. None outside a repository or before a commit."""
    if (head := git_or_none("rev-parse", "--verify", "HEAD", cwd=root)) is None:
        return None
    git_dir = Path(git("rev-parse", "--absolute-git-dir", cwd=root))
    branch = git_or_none("branch", "--show-current", cwd=root) or None
    with suppress(DemurError):
        # Only the repository is asked, so the snapshot store is never created.
        if base := default_base(
            Repository(root, git_dir, SnapshotStore.of_format(git_dir, "sha1"), head, branch)
        ):
            return base.merge_base
    return head


def list_edits(root: Path, base: str | None = None) -> set[str]:
    """The tracked files that differ from `base`, or else from the commit where the branch's work starts."""
    if (base := base or find_branch_start(root)) is None:
        return set()
    flags = ("--name-only", "-z", "--no-renames", "--ignore-submodules=untracked")
    names = git_or_none("-c", "core.fsmonitor=false", "diff", *flags, base, "--", cwd=root)
    return set(filter(None, (names or "").split("\0")))


def _split_command(command: Sequence[str]) -> Iterator[str]:
    """Each argument, each word of an inline script, and the values in `--flag=VALUE` and `NAME=A:B`."""
    for flag, argument in pairwise(("", *command)):
        words = [argument]
        if SCRIPT_FLAG.fullmatch(flag):
            script = os.path.expandvars(argument)
            words += re.findall(r"""[^\s;&|()<>'"`,]+""", script)
            with suppress(ValueError):
                words += shlex.split(script)
        for word in filter(None, words):
            if "\0" not in word:
                yield word
                yield from filter(None, word.partition("=")[2].split(os.pathsep))


def _visible_files(root: Path) -> list[str]:
    """Tracked files, and untracked ones that are neither ignored nor Python's bytecode."""
    flags = ("-z", "--cached", "--others", "--exclude-standard", "--exclude=__pycache__")
    names = git("-c", "core.fsmonitor=false", "ls-files", *flags, cwd=root)
    return [name.rstrip("/") for name in names.split("\0") if name]


def _hash_file(path: Path) -> str | None:
    """None for a file that is absent. A folder here is a submodule."""
    with suppress(OSError):
        if path.is_symlink():
            return f"link {path.readlink()}"
        if (path / ".git").exists():
            return json.dumps({name: _hash_file(path / name) for name in _visible_files(path)})
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
