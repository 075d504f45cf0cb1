"""The snapshot store: a private git directory for frozen trees. Also copies of them, and their cleanup.

It reads the user's objects and never writes to them. Git runs here with none of the user's or the system's
config, and the store's attributes outrank a tree's, so nothing can change or hide a diff, and no hook or
filter runs. It has no refs and no shared index, so any number of processes can use it at once.

Cleanup keeps a recent object even if nothing names it, because a subject is frozen before its case opens.
"""

import io
import os
import re
import tempfile
import time
from collections.abc import AsyncIterator, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from demur.errors import DemurError
from demur.subjects.repo.partial_clones import fetch_objects, list_outside_checkout
from demur.subjects.text.edits import ChangeSet, digest, edit_bytes
from demur.subjects.text.parts import fill
from demur.subjects.text.subject import Snapshot
from demur.system.decoding import decode
from demur.system.environment import inherited_environment
from demur.system.files import MAX_FILE_BYTES, write_atomically
from demur.system.git import GitError, git, run_git, start_of, stream_lines
from demur.system.locks import locked
from demur.system.temp_folders import empty_folder, run_to_end

DRIVERS = {
    "bash": "sh bash", "cpp": "c h cc cpp cxx hpp", "csharp": "cs", "css": "css scss", "elixir": "ex exs",
    "fortran": "f90", "golang": "go", "java": "java", "kotlin": "kt kts", "markdown": "md", "objc": "m mm",
    "perl": "pl pm", "php": "php", "python": "py pyi", "ruby": "rb", "rust": "rs", "tex": "tex",
}  # fmt: skip
ATTRIBUTES = "* !diff -text -filter -ident !eol !working-tree-encoding\n" + "".join(
    f"*.{suffix} diff={driver}\n" for driver, suffixes in DRIVERS.items() for suffix in suffixes.split()
)
CONFIG = """\
[core]
repositoryformatversion = {version}
bare = true
attributesFile = {nothing}
{extensions}"""
FILE_MODES = ("100644", "100755")
NO_BLOB_MODES = ("000000", "160000")
"""The modes of an absent file and of a submodule."""
BATCH_BYTES = 16_000_000


class Entry(NamedTuple):
    mode: str
    id: str
    path: str


class SnapshotStore(NamedTuple):
    directory: Path
    origin: Path | None = None
    """The user's repository. If it is a partial clone, what it lacks is fetched when it is needed."""

    @classmethod
    def of_format(cls, path: Path, object_format: str) -> "SnapshotStore":
        """One git directory cannot mix hash functions, so SHA-256 gets its own inside the first."""
        return cls(path.absolute() if object_format == "sha1" else path.absolute() / object_format)

    @classmethod
    def holding(cls, path: Path, snapshot: Snapshot) -> "SnapshotStore":
        store = cls.of_format(path, "sha256" if len(snapshot.tree) == 64 else "sha1")
        return store._replace(origin=Path(snapshot.root))

    def may_lack_objects(self) -> bool:
        """Whether the store borrows from a partial clone."""
        with suppress(OSError):
            borrowed = os.fsdecode((self.directory / "objects" / "info" / "alternates").read_bytes())
            return any(any(Path(folder, "pack").glob("*.promisor")) for folder in borrowed.splitlines())
        return False

    def missing(self, ids: Iterable[str]) -> set[str]:
        """Those of the objects that a partial clone has not fetched."""
        if not self.may_lack_objects():
            return set()
        listing = self.git("cat-file", "--batch-check", stdin="".join(f"{name}\n" for name in ids).encode())
        return set(re.findall(r"(?m)^(\w+) missing$", listing))

    def fetch(self, ids: Iterable[str]) -> set[str]:
        """Fetch those of the objects that are missing, and return the ones that still are."""
        if (missing := self.missing(ids)) and self.origin:
            fetch_objects(self.origin, missing)
            return self.missing(missing)
        return missing

    def fetch_change(self, old: str, new: str) -> None:
        """Fetch what is needed to compare two trees or commits."""
        if not self.may_lack_objects():
            return
        for side in (old, new):
            if self.git("cat-file", "-t", side) == "commit":
                self.fetch([self.git("cat-file", "commit", side).split(maxsplit=2)[1]])
        rows = re.findall(r"(?m)^:(\d+) (\d+) (\w+) (\w+) ", self.git("diff-tree", "-r", "--raw", old, new))
        sides = [side for row in rows for side in (row[::2], row[1::2])]
        if missing := self.fetch(blob for mode, blob in sides if mode not in NO_BLOB_MODES):
            raise GitError(_describe_missing(len(missing)))

    def _without_missing(self, tree: str) -> tuple[str, list[Entry]]:
        """The tree of the files that are at hand, and the entries of the others."""
        if not self.may_lack_objects():
            return tree, []
        entries = [entry for entry in self.entries(tree) if entry.mode not in NO_BLOB_MODES]
        missing = self.missing(entry.id for entry in entries)
        absent = [entry for entry in entries if entry.id in missing]
        return self.replacing(tree, [entry._replace(mode="0") for entry in absent]), absent

    def borrow(self, objects: Path, object_format: str) -> None:
        """Create the store if need be, and let it read a repository's objects."""
        alternates = self.directory / "objects" / "info" / "alternates"
        line = os.fsencode(objects.as_posix()) + b"\n"
        if alternates.exists() and line in alternates.read_bytes().splitlines(keepends=True):
            return

        for folder in ("refs", "info", "objects/info"):
            (self.directory / folder).mkdir(parents=True, exist_ok=True)
        with locked(self.directory / "setup.lock"):
            if not alternates.exists():
                self._create(object_format)
            known = alternates.read_bytes().splitlines(keepends=True) if alternates.exists() else []
            write_atomically(alternates, b"".join(dict.fromkeys([*known, line])))

    def _create(self, object_format: str) -> None:
        extensions = "" if object_format == "sha1" else f"[extensions]\nobjectformat = {object_format}\n"
        config = CONFIG.format(version=int(bool(extensions)), nothing=os.devnull, extensions=extensions)
        files = {"HEAD": "ref: refs/heads/none\n", "config": config, "info/attributes": ATTRIBUTES}
        for name, text in files.items():
            (self.directory / name).write_bytes(text.encode())

    def environment(self, index: Path | None = None) -> dict[str, str]:
        return {
            name: value for name, value in inherited_environment().items() if not name.startswith("GIT_")
        } | {
            "GIT_DIR": str(self.directory),
            "GIT_INDEX_FILE": str(index or self.directory / "no-index"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            "HOME": str(self.directory),
            "XDG_CONFIG_HOME": str(self.directory),
        }

    def git(self, *arguments: str, index: Path | None = None, stdin: bytes = b"") -> str:
        return git(*arguments, cwd=self.directory, env=self.environment(index), stdin=stdin)

    def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return run_git(*arguments, cwd=self.directory, env=self.environment(), stdin=stdin).stdout

    def start_of(self, *arguments: str, most: int) -> bytes:
        return start_of(*arguments, cwd=self.directory, env=self.environment(), most=most)

    @contextmanager
    def own_index(self, tree: str | None = None) -> Iterator[Path]:
        """An index file of the caller's own, holding `tree` if one is given."""
        with tempfile.TemporaryDirectory(prefix="index-", dir=self.directory) as folder:
            index = Path(folder, "index")
            if tree:
                self.git("read-tree", tree, index=index)
            yield index

    def store(self, data: bytes, kind: str = "blob") -> str:
        return self.git("hash-object", "-w", "--no-filters", "-t", kind, "--stdin", stdin=data)

    def replacing(self, tree: str, entries: Sequence[Entry]) -> str:
        """The tree with these entries put in. Mode 0 takes one out."""
        if not entries:
            return tree
        listing = os.fsencode("".join(f"{entry.mode} {entry.id}\t{entry.path}\0" for entry in entries))
        with self.own_index(tree) as index:
            self.git("update-index", "-z", "--index-info", index=index, stdin=listing)
            return self.git("write-tree", "--missing-ok", index=index)

    def with_changes(self, snapshot: Snapshot, change_set: ChangeSet, ids: Collection[str]) -> Snapshot:
        """The snapshot with these changes made. Their edits must not overlap. The project is not touched."""
        edits = change_set.edits_of(ids)
        present = {entry.path: entry for entry in self.entries(snapshot.tree)}
        changed = []
        for path in dict.fromkeys(edit.path for edit in edits if edit.path):
            file = next(file for file in change_set.files if file.path == path)
            entry = present.get(path)
            data = self.read(entry.id) if entry and entry.mode in FILE_MODES else None
            if entry is None or data is None or digest(data) != file.digest:
                raise DemurError(f"{path} is not the file that the edits were placed in. Start a new case.")
            changed.append(entry._replace(id=self.store(edit_bytes(file, data, edits))))
        for new in (edit.creates for edit in edits if edit.creates):
            # git would silently replace a file with a folder, or a folder with a file.
            if any(_collide(new.path, path) for path in present):
                raise DemurError(f"{new.path} cannot be created, since a file is in the way.")
            present[new.path] = Entry(FILE_MODES[0], self.store(new.text.encode()), new.path)
            changed.append(present[new.path])
        tree = self.replacing(snapshot.tree, changed)
        # git skips a path that it does not allow, such as one with `..`, and reports no error.
        refused = set(changed).difference(self.entries(tree))
        if refused:
            raise DemurError(f"{min(refused).path} cannot be created, since it is not a path in the project.")
        return snapshot.model_copy(update={"tree": tree})

    def entries(self, tree: str) -> list[Entry]:
        """A tree's files, links and submodules, at every depth."""
        rows = re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", self.git("ls-tree", "-r", "-z", tree))
        return [Entry(*row) for row in rows]

    def files(self, tree: str) -> dict[str, str]:
        """The ids of a tree's regular files by path. Links and submodules are left out."""
        return {entry.path: entry.id for entry in self.entries(tree) if entry.mode in FILE_MODES}

    def attributes(self, tree: str, paths: Iterable[str], *names: str) -> dict[tuple[str, str], str]:
        """What the tree's own `.gitattributes` files specify, by path and attribute, in git's words."""
        inside = [path for path in paths if not path.startswith("/") and ".." not in path.split("/")]
        if self.may_lack_objects():
            folders = {folder for path in inside for folder in Path(path).parents}
            wanted = {(folder / ".gitattributes").as_posix() for folder in folders}
            self.fetch(blob for path, blob in self.files(tree).items() if path in wanted)
        with self.own_index(tree) as index:
            # This store's attributes outrank the tree's, so a git directory without them is asked.
            plain = SnapshotStore(index.parent)
            plain.borrow(self.directory / "objects", "sha256" if len(tree) == 64 else "sha1")
            (plain.directory / "info" / "attributes").unlink()
            listing = os.fsencode("".join(f"{path}\0" for path in inside))
            answer = plain.git("check-attr", "--cached", "-z", "--stdin", *names, index=index, stdin=listing)
        rows = re.findall(r"([^\0]*)\0([^\0]*)\0([^\0]*)\0", answer)
        return {(path, name): value for path, name, value in rows if value != "unspecified"}

    def read(self, blob: str) -> bytes:
        if self.fetch([blob]):
            raise GitError(_describe_missing(1))
        return self.output("cat-file", "blob", blob)

    def sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        listing = self.git("cat-file", "--batch-check", stdin="".join(f"{b}\n" for b in blobs).encode())
        return {blob: int(size) for blob, size in re.findall(r"(\w+) blob (\d+)", listing)}

    def read_each(self, blobs: Iterable[str], max_bytes: int) -> Iterator[tuple[str, bytes]]:
        """The blobs of at most this size."""
        return self.read_sized({blob: size for blob, size in self.sizes(blobs).items() if size <= max_bytes})

    def read_sized(self, sizes: Mapping[str, int]) -> Iterator[tuple[str, bytes]]:
        """In batches that bound the memory in use."""
        wanted = list(sizes)
        for group in fill([sizes[blob] for blob in wanted], BATCH_BYTES):
            batch = wanted[group]
            stream = io.BytesIO(self.output("cat-file", "--batch", stdin="\n".join(batch).encode() + b"\n"))
            for blob in batch:
                stream.readline()
                yield blob, stream.read(sizes[blob] + 1)[:-1]

    def read_texts(self, tree: str, paths: Sequence[str]) -> dict[str, str]:
        """The text of those of these files that the tree has. It is empty for a binary or a huge one."""
        files = self.files(tree) if paths else {}
        blobs = {path: files[path] for path in paths if path in files}
        self.fetch(blobs.values())
        contents = dict(self.read_each(blobs.values(), MAX_FILE_BYTES)) if blobs else {}
        return {path: decode(contents.get(blob, b"")) or "" for path, blob in blobs.items()}

    def applying(self, tree: str, diff: bytes, *options: str) -> str | None:
        """The tree with the diff applied, or None when it does not apply."""
        with self.own_index(tree) as index, suppress(GitError):
            if self.may_lack_objects():
                self.fetch(blob for path, blob in self.files(tree).items() if os.fsencode(path) in diff)
            self.git("apply", "--cached", "--ignore-whitespace", *options, index=index, stdin=diff)
            return self.git("write-tree", "--missing-ok", index=index)
        return None

    def files_with(self, tree: str, words: Iterable[str]) -> list[str]:
        """The text files that hold every one of these words."""
        tree, _ = self._without_missing(tree)
        patterns = [argument for word in words for argument in ("-e", word)]
        arguments = ("grep", "-l", "-z", "-I", "-F", "--all-match", *patterns, tree)
        found = run_git(*arguments, cwd=self.directory, env=self.environment(), check=False).stdout
        return [name.removeprefix(f"{tree}:") for name in os.fsdecode(found).split("\0") if name]

    def lines_with(self, tree: str, names: Iterable[str]) -> Generator[tuple[str, int, bytes], None, None]:
        """The path, number and unmasked text of each line that holds one of these identifiers.

        Lines come as git finds them, and closing the generator stops git.
        """
        tree, _ = self._without_missing(tree)
        either = "|".join(names)
        # Perl's patterns are many times quicker, but git can be built without them.
        perl = ("-P", "-e", rf"\b(?:{either})\b")
        probe = ("grep", *perl, tree, "--", "no such file")
        has_perl = run_git(*probe, cwd=self.directory, env=self.environment(), check=False).returncode < 2
        arguments = ("grep", "-n", "-z", "-I", *(perl if has_perl else ("-E", "-w", "-e", either)), tree)
        row = b""
        with closing(stream_lines(*arguments, cwd=self.directory, env=self.environment())) as lines:
            for line in lines:
                # A path may hold a line end.
                row += line
                if b"\0" in row:
                    path, number, text = row.split(b"\0", 2)
                    yield os.fsdecode(path[len(tree) + 1 :]), int(number), text.removesuffix(b"\n")
                    row = b""

    def check_out(self, tree: str, folder: Path, stand_in: bytes | None = None) -> None:
        """Write a tree's files. Those outside a sparse checkout are written only if they are at hand.

        With `stand_in`, each missing file holds that text, and none is an error.
        """
        at_hand, absent = self._without_missing(tree)
        if absent:
            outside = list_outside_checkout(self.origin) if self.origin else set()
            lacking = self.fetch(entry.id for entry in absent if entry.path not in outside)
            if lacking and stand_in is None:
                raise GitError(_describe_missing(len(lacking)))
            at_hand, absent = self._without_missing(tree)
        if absent and stand_in is not None:
            note = self.store(stand_in)
            at_hand = self.replacing(at_hand, [Entry(FILE_MODES[0], note, entry.path) for entry in absent])
        try:
            with self.own_index() as index:
                env = self.environment(index) | {"GIT_WORK_TREE": str(folder)}
                git("read-tree", "--reset", "-u", at_hand, cwd=folder, env=env)
        except (GitError, OSError) as error:
            raise GitError(f"the snapshot cannot be restored ({error}). Start a new case.") from None


def _describe_missing(count: int) -> str:
    return (
        f"this partial clone lacks {count} of the files that are needed, and they could not be fetched. "
        "Check that `git fetch` works without a prompt, and try again."
    )


GRACE = 24 * 3600
"""Seconds."""


def sweep(path: Path, named: Iterable[str]) -> int:
    """Gives the bytes freed. `named` are the ids still in use, and are read only if something could go."""
    stores = {
        snapshots: _own_objects(snapshots)
        for snapshots in (SnapshotStore.of_format(path, algorithm) for algorithm in ("sha1", "sha256"))
    }
    before = time.time() - GRACE
    if not any(file.stat().st_mtime < before for own in stores.values() for file in own.values()):
        return 0
    roots, freed = set(named), 0
    for snapshots, own in stores.items():
        # If git cannot say what a tree holds, everything stays.
        with suppress(GitError):
            for name in own.keys() - _held(snapshots, roots & own.keys()):
                freed += _free(own[name], before)
    return freed


def _own_objects(snapshots: SnapshotStore) -> dict[str, Path]:
    """None in a repository of the user's that merely lies where a snapshots would."""
    if not (snapshots.directory / "setup.lock").exists():
        return {}
    files = (snapshots.directory / "objects").glob("[0-9a-f][0-9a-f]/[0-9a-f]*")
    return {file.parent.name + file.name: file for file in files}


def _held(snapshots: SnapshotStore, roots: set[str]) -> set[str]:
    """What was borrowed may be missing by now, since the user's git knows nothing of these trees."""
    if not roots:
        return set()
    flags = ("--objects", "--no-walk", "--missing=allow-any", "--stdin")
    listing = snapshots.git("rev-list", *flags, stdin="".join(f"{root}\n" for root in roots).encode())
    return {line.partition(" ")[0] for line in listing.split("\n")}


def _free(file: Path, before: float) -> int:
    with suppress(OSError):
        if (facts := file.stat()).st_mtime < before:
            if os.name == "nt":
                # Git makes its objects read-only, and Windows deletes no such file.
                file.chmod(0o600)
            file.unlink()
            return facts.st_size
    return 0


@asynccontextmanager
async def disposable_copy(
    snapshot_dir: Path, snapshot: Snapshot, *, tree: str | None = None, stand_in: bytes | None = None
) -> AsyncIterator[Path]:
    """The snapshot's files, or those of `tree`, with no `.git`. Raises `GitError` if they are gone."""
    async with empty_folder() as folder:
        await run_to_end(
            lambda: SnapshotStore.holding(snapshot_dir, snapshot).check_out(
                tree or snapshot.tree, folder, stand_in
            )
        )
        yield folder


def _collide(one: str, other: str) -> bool:
    """Whether two paths are the same, or one needs a folder where the other is a file."""
    return f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")
