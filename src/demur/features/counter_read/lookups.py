"""Answers to a counter-read's queries: what an account or a plan names, and what the work is now.

Looking up names opens no file and stays inside the project. A word that may be ordinary prose is listed only
if it is found, so that `missing` is reliable.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from demur.cases.sizing import cut
from demur.errors import DemurError
from demur.features.counter_read.protocol.queries import Mention, Mentions, NamedFiles, Refrozen
from demur.subjects.repo.freeze import NoChange, Selection, freeze
from demur.subjects.repo.lookup import FrozenTree
from demur.subjects.text.masking.api import mask
from demur.subjects.text.subject import Document, Origin
from demur.system.disk_space import stop_if_disk_is_full
from demur.system.files import is_pipe
from demur.system.git import GitError, git, git_or_none, printable, repository_root

MOST_MENTIONS = 40
MOST_FILES_SHOWN = 10
MOST_WORDS = 1000
MOST_CHARACTERS = 200_000

_ADDRESS = re.compile(r"(?<!\S)\S*(?:://|@|[*{}<>$])\S*")
_WORD = re.compile(r"`((?:[\w-]+/)+[\w-]+(?: [\w-]+)+\.\w+)`|[\w~./\\][\w./\\+-]*")
_SUFFIXES = """c cc cfg conf cpp cs css csv db go h hpp html ini ipynb java js json jsonl jsx kt lock log md
pdf php plist png proto py rb rs rst service sh sql sqlite svg swift tf toml ts tsx txt vue xml yaml yml"""
_FILE_SUFFIXES = frozenset(_SUFFIXES.split())
_PRODUCT = re.compile(r"[A-Z]\w*\.js|(?:node|next|vue|three|d3)\.js")
_HASH = re.compile(r"[0-9a-f]{7,64}")


class _Word(NamedTuple):
    text: str
    marked: bool
    """Set off by backticks or quotation marks."""
    before: str
    after: str


@dataclass(frozen=True)
class _Project:
    root: Path
    cwd: Path
    files: tuple[str, ...]
    branches: frozenset[str]
    commits: dict[str, bool] | None
    """None where git cannot say."""
    head: str | None = None


def look_up(account: str, cwd: Path | None) -> Mentions:
    """With no `cwd`, nothing is looked up."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    if cwd is None:
        return Mentions(time=time)
    words = list(dict.fromkeys(_words(account[:MOST_CHARACTERS])))[:MOST_WORDS]
    project = _survey(cwd.resolve(), [word.text for word in words if _HASH.fullmatch(word.text)])
    found: dict[str, Mention] = {}
    for word in words:
        if word.text not in found and (mention := _mention(word, project)):
            found[word.text] = mention
    # What is missing matters most, so it is the last to be left out.
    mentions = sorted(found.values(), key=lambda mention: mention.result != "missing")
    left_out = max(0, len(mentions) - MOST_MENTIONS)
    return Mentions(
        mentions=tuple(mentions[:MOST_MENTIONS]), left_out=left_out, time=time, commit=project.head
    )


def read_named_files(
    plan: Sequence[Document], cwd: Path | None, tree: FrozenTree | None, room: int
) -> NamedFiles:
    """Texts come from the snapshot, so they are masked, and a file that git ignores is never among them."""
    own = {document.path for document in plan}
    named = look_up("\n".join(document.text for document in plan), cwd).mentions
    mentions = tuple(mention for mention in named if mention.kind == "file" and mention.name not in own)
    if tree is None:
        return NamedFiles(mentions=mentions)
    names = (f"/{mention.name.removeprefix('./')}" for mention in mentions if mention.result == "found")
    nearest = (
        min((path for path in tree.files if f"/{path}".endswith(name)), key=len, default="") for name in names
    )
    paths = [path for path in dict.fromkeys(nearest) if path not in own][:MOST_FILES_SHOWN]
    texts = sorted(((path, tree.read(path) or "") for path in paths), key=lambda item: len(item[1]))
    documents: list[Document] = []
    for number, (path, text) in enumerate(texts):
        if shown := cut(text, room // (len(texts) - number)):
            documents.append(Document(path=printable(path), text=shown))
            room -= len(shown)
    return NamedFiles(mentions=mentions, documents=tuple(documents))


def _words(account: str) -> Iterator[_Word]:
    prose = _ADDRESS.sub(" ", account.replace("**", " "))
    matches = list(_WORD.finditer(prose))
    texts = ["", *((match[1] or match[0]).rstrip(".").replace("\\", "/") for match in matches), ""]
    for at, match in enumerate(matches):
        before, text, after = texts[at : at + 3]
        marked = bool(match[1]) or prose[match.start() - 1 : match.start()] in ("`", '"')
        before, after = (
            word.lower() if word.lower() in ("branch", "commit") else "" for word in (before, after)
        )
        if 1 < len(text) <= 200 and (marked or before or after or re.search(r"[./-]|^[0-9a-f]{7,}$", text)):
            yield _Word(text, marked, before, after)


def _survey(cwd: Path, hashes: list[str]) -> _Project:
    root = repository_root(cwd)
    if root is None:
        return _Project(cwd, cwd, (), frozenset(), None)
    files = git_or_none("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=root) or ""
    refs = git_or_none("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes", cwd=root) or ""
    branches = {ref.split("/", 2)[2] for ref in refs.splitlines()}
    branches |= {ref.split("/", 3)[-1] for ref in refs.splitlines() if ref.startswith("refs/remotes/")}
    asked = "".join(f"{name}\n" for name in ("HEAD", *hashes)).encode()
    try:
        head, *rows = git("cat-file", "--batch-check", cwd=root, stdin=asked).splitlines()
    except GitError:
        return _Project(root.resolve(), cwd, (), frozenset(), None)
    commits = {name: " commit " in row or "ambiguous" in row for name, row in zip(hashes, rows, strict=True)}
    at = head.split()[0] if " commit " in head else None
    return _Project(root.resolve(), cwd, tuple(files.split("\0")[:-1]), frozenset(branches), commits, at)


def _mention(word: _Word, project: _Project) -> Mention | None:
    text = word.text
    if _HASH.fullmatch(text):
        mixed = not (text.isdigit() or text.isalpha()) and len(text) not in (32, 64)
        there = bool(project.commits and project.commits[text])
        return _in_git("commit", text, there, project) if there or mixed or word.before == "commit" else None
    called_branch = "branch" in (word.before, word.after)
    if text in project.branches and (called_branch or word.marked or re.search("[/-]", text)):
        return _in_git("branch", text, True, project)
    suffix = text.rpartition(".")[2].lower() if "." in text else ""
    plainly_a_file = suffix in _FILE_SUFFIXES and not _PRODUCT.fullmatch(text) and text != f".{suffix}"
    branch_like = word.marked or "/" in text or (word.before == "branch" and re.search("[-_]", text))
    if called_branch and branch_like and not plainly_a_file:
        return _in_git("branch", text, False, project)
    if not (word.marked or "/" in text or suffix):
        return None
    mention = _file(text, project)
    return mention if mention.result == "found" or plainly_a_file or _in_a_folder(word, project) else None


def _in_a_folder(word: _Word, project: _Project) -> bool:
    """Whether it starts with one of the project's folders, as `scripts/deploy` may and `and/or` does not."""
    top, slash, _ = word.text.removeprefix("./").partition("/")
    return bool(word.marked and slash and any(path.startswith(f"{top}/") for path in project.files))


def _in_git(kind: Literal["commit", "branch"], name: str, there: bool, project: _Project) -> Mention:
    if project.commits is None:
        return Mention(kind=kind, name=name, result="not_looked_up", detail="no git repository here")
    return Mention(kind=kind, name=name, result="found" if there else "missing")


def _describe_path(path: Path) -> str:
    if path.is_dir():
        return "a folder"
    return "" if path.stat().st_size else "empty"


def _file(name: str, project: _Project) -> Mention:
    outside = Mention(kind="file", name=name, result="not_looked_up", detail="outside the project")
    named = (Path(os.path.normpath(folder / name)) for folder in (project.cwd, project.root))
    paths = [path for path in named if path.is_relative_to(project.root)]
    if not paths or name.startswith("~"):
        return outside
    elsewhere = [project.root / path for path in project.files if path.endswith(f"/{name}")][:5]
    for path in (*paths, *elsewhere):
        try:
            if not path.resolve().is_relative_to(project.root):
                return outside
            if path.exists():
                where = "" if path in paths else f"at {path.relative_to(project.root).as_posix()}"
                state = _describe_path(path)
                detail = ", ".join(filter(None, (where, state))).encode(errors="replace").decode()
                return Mention(kind="file", name=name, result="found", detail=detail)
        except (OSError, RuntimeError):
            return Mention(kind="file", name=name, result="not_looked_up", detail="cannot be reached")
    return Mention(kind="file", name=name, result="missing")


def refreeze(
    origin: Origin | None, since: str | None, snapshot_dir: Path, secrets: Sequence[str]
) -> Refrozen:
    if origin is None:
        return Refrozen(problem="the case was not opened on this machine, so the paths it names are not read")
    cwd = Path(origin.cwd)
    if origin.piped or any(is_pipe(cwd / path) for path in origin.paths):
        return Refrozen(problem="standard input or a pipe can be read only once", piped=True)
    selections = [Selection.model_validate(origin.model_dump())]
    if since and not (origin.paths or origin.commit):
        # Work that was committed in the meantime is still the work.
        selections.append(Selection(base=since))
    for selection in selections:
        try:
            return Refrozen(
                subject=freeze(selection, cwd=cwd, snapshot_dir=snapshot_dir, known_secrets=secrets)
            )
        except NoChange:
            continue
        except DemurError as error:
            stop_if_disk_is_full(error, "read the work again")
            cause = printable(str(error)).partition(". ")[0].rstrip(".")
            return Refrozen(problem=mask(cause, secrets)[0])
    return Refrozen(problem="nothing is left of the change", empty=True)
