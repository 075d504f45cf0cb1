"""From files of rows, diffs and ranges of commits to jobs.

Every line that is not blank becomes a job or a failed row, and no two of them have the same id.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic_core import ValidationError

from demur.api.batch.jobs import Done
from demur.api.batch.reviews import ReviewJob
from demur.config.wording import did_you_mean
from demur.errors import DemurError
from demur.evidence.decoding import decode
from demur.evidence.frozen import ConfigDict, Frozen, field_validator
from demur.evidence.masking import mask_keys
from demur.wording import squeezed
from demur.workspace.subjects.freeze import Selection
from demur.workspace.trees.git import GitError, git, printable

SUFFIXES = (".jsonl", ".ndjson")
EXAMPLE = '{"id": "a", "commit": "HEAD"}'
LONGEST_SUBJECT = 72
_FIRST_ROW_BYTES = 16_384

Line = ReviewJob | Done


class Row(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, str_min_length=1)

    id: str | None = None
    repo: str | None = None
    commit: str | None = None
    base: str | None = None
    paths: tuple[str, ...] | None = None
    seats: tuple[str, ...] | None = None
    rubric: str | None = None
    focus: str | None = None
    rounds: int | None = None

    @field_validator("paths", "seats", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


def from_rows(text: str, name: str, folder: Path, usual: ReviewJob) -> Iterator[Line]:
    """`usual` holds what a row leaves out. `folder` is where the rows' relative paths start."""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        where = label = f"{printable(name)}:{number}"
        try:
            fields = _fields(line)
            if isinstance(fields.get("id"), str | int):
                label = str(fields["id"]).strip().encode(errors="replace").decode() or where
            yield _job(_row(fields), label, folder, usual)
        except DemurError as error:
            yield Done(id=label, state="failed", reason=str(error) if label == where else f"{where}: {error}")


def from_file(path: str, usual: ReviewJob) -> ReviewJob:
    return usual.model_copy(update={"id": printable(path), "selection": Selection(paths=(path,))})


def refuse_misnamed_rows(path: Path) -> None:
    """They would be reviewed as one document, and could pass with no row read."""
    try:
        # A pipe can be read only once.
        if not path.is_file():
            return
        with path.open("rb") as file:
            start = (decode(file.read(_FIRST_ROW_BYTES)) or "").lstrip("[ \t\r\n")
        first = json.JSONDecoder().raw_decode(start)[0]
    except (OSError, ValueError, RecursionError):
        return
    fields = {key.strip().lower(): value for key, value in first.items()} if isinstance(first, dict) else {}
    chooses = any(isinstance(fields.get(key), str | list) for key in ("repo", "commit", "base", "paths"))
    if chooses and fields.keys() <= Row.model_fields.keys():
        raise DemurError(
            f"{printable(str(path))} looks like rows. End its name in .jsonl, and write each row on one "
            f"line, like {EXAMPLE}. If it is a document, name it in a row's paths."
        )


def from_range(commits: str, usual: ReviewJob) -> list[ReviewJob]:
    """The oldest first. Merges are left out, since their work is in the commits that they join."""
    if ".." not in commits:
        raise DemurError(f"--commits {commits} is no range. Write it like main..HEAD or HEAD~20..")
    try:
        listing = ("rev-list", "--reverse", "--no-merges", "--encoding=UTF-8", "--format=%H %s")
        # Each commit has a header line before ours.
        found = git(*listing, "--end-of-options", commits, "--", cwd=usual.repo).split("\n")[1::2]
    except GitError as error:
        raise DemurError(f"--commits {commits}: {error}. Check the range with git log.") from None
    jobs = []
    for commit, _, said in (each.partition(" ") for each in found):
        subject = squeezed(mask_keys(printable(said)), LONGEST_SUBJECT)
        own = {"id": commit[:10], "selection": Selection(commit=commit), "commit_subject": subject}
        jobs.append(usual.model_copy(update=own))
    return jobs


def distinct(lines: Iterable[Line]) -> list[Line]:
    """A repeated id gets a number."""
    named: dict[str, Line] = {}
    last: dict[str, int] = {}
    for line in lines:
        name = line.id
        while name in named:
            last[line.id] = last.get(line.id, 1) + 1
            name = f"{line.id} ({last[line.id]})"
        named[name] = line.model_copy(update={"id": name})
    return list(named.values())


def _fields(line: str) -> dict[str, Any]:
    try:
        # Files that were joined have a byte order mark where each began.
        fields = json.loads(line.strip().lstrip("\ufeff"))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise DemurError(f"the line is not a JSON object. Write each row on one line, like {EXAMPLE}")
    return {key.strip().lower(): value for key, value in fields.items() if value != ""}


def _row(fields: dict[str, Any]) -> Row:
    if unknown := sorted(fields.keys() - Row.model_fields.keys()):
        hint = did_you_mean(unknown[0], Row.model_fields)
        raise DemurError(f"a row has no field {unknown[0]!r}. {hint}Use {', '.join(Row.model_fields)}.")
    try:
        row = Row.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise DemurError(f"{first['loc'][0]}: {first['msg'].lower()}. Correct the row.") from None
    if sum(map(bool, (row.commit, row.base, row.paths))) != 1:
        raise DemurError(f"a row needs exactly one of commit, base and paths, like {EXAMPLE}")
    return row


def _job(row: Row, label: str, folder: Path, usual: ReviewJob) -> ReviewJob:
    repo = _from(folder, row.repo) if row.repo else usual.repo
    paths = tuple(str(_from(repo if row.repo else folder, each)) for each in row.paths or ())
    own = row.model_dump(include={"seats", "rubric", "focus", "rounds"}, exclude_none=True)
    if row.rubric:
        own["rubric_folder"] = folder
    selection = Selection(paths=paths, commit=row.commit, base=row.base)
    return usual.model_copy(update={"id": label, "repo": repo, "selection": selection, **own})


def _from(folder: Path, path: str) -> Path:
    if "\0" in path:
        raise DemurError("a path holds a null character. Correct the row.")
    return folder / (Path.home() / path[2:] if path.startswith("~/") else path)
