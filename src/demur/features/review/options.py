"""The options of a review. The command, MCP, Python, the gate, batches and evals all use this one model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, ConfigDict, ValidationError, ValidationInfo, field_validator

from demur.cases.project import select
from demur.errors import DemurError
from demur.features.review.protocol.outcome import FailOn
from demur.features.review.protocol.rubrics import BUILT_IN, Rubric, built_in, parse_rubric
from demur.features.review.settings import check_glob
from demur.model import Frozen
from demur.subjects.repo.freeze import Selection
from demur.subjects.text.masking.api import mask
from demur.subjects.text.masking.keys import mask_keys
from demur.system.files import read_text
from demur.text import nearest

MOST_ROUNDS = 6


def _as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_list(value: object) -> object:
    """One text where a list is expected is that text, not its letters."""
    if isinstance(value, str):
        return (value,)
    return () if value is None else value


PathText = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[Sequence[str], BeforeValidator(_as_list)]


class ReviewOptions(Frozen):
    """What to review and how. The names are those of `review()`'s keywords and of the command's flags."""

    model_config = ConfigDict(extra="forbid")

    paths: Sequence[PathText] = ()
    text: str | bytes | None = None
    base: str | None = None
    commit: str | None = None
    staged: bool = False
    uncommitted: bool = False
    pr: int | str | None = None
    post: bool = False
    github_url: str | None = None
    only: Texts = ()
    exclude: Texts = ()
    seats: Texts = ()
    rubric: PathText | None = None
    focus: Texts = ()
    task: str | None = None
    language: str | None = None
    rounds: int = 2
    checks: Texts = ()
    prove: bool = False
    diff_only: bool = False
    fail_on: FailOn | None = None
    """Without it, that of `[review]` in the config, or else `major`."""
    max_cost: float | None = None
    fresh: bool = False
    config: PathText | None = None
    store: PathText | None = None
    cwd: PathText | None = None

    @field_validator("rounds")
    @classmethod
    def _check_rounds(cls, rounds: int) -> int:
        if not 0 <= rounds <= MOST_ROUNDS:
            raise DemurError(f"--rounds {rounds} is out of range. Give 0 to {MOST_ROUNDS}.")
        return rounds

    @field_validator("only", "exclude")
    @classmethod
    def _check_globs(cls, globs: Sequence[str], info: ValidationInfo) -> Sequence[str]:
        try:
            return tuple(map(check_glob, globs))
        except ValueError as error:
            raise DemurError(f"--{info.field_name} has a value that is no pattern: {error}.") from None

    @field_validator("fail_on", mode="before")
    @classmethod
    def _check_fail_on(cls, level: object) -> object:
        if level is not None and level not in get_args(FailOn):
            raise DemurError(f"--fail-on {level} is no severity. Give one of {', '.join(get_args(FailOn))}.")
        return level

    @classmethod
    def from_keywords(cls, caller: str, **keywords: Any) -> Self:
        """Raises `TypeError` for an unknown keyword, and `DemurError` for a bad value."""
        if unknown := sorted(keywords.keys() - cls.model_fields.keys()):
            raise TypeError(f"{caller}() got an unexpected keyword argument {unknown[0]!r}")
        try:
            return cls(**keywords)
        except ValidationError as error:
            fault = error.errors()[0]
            raise DemurError(f"{fault['loc'][0]} has a wrong value: {fault['msg'].lower()}.") from None

    def selection(self) -> Selection:
        choice = self.model_dump(include={"base", "commit", "staged", "uncommitted"})
        return select(self.paths, self.text, **choice)

    def fix_arguments(self, secrets: Sequence[str]) -> tuple[str, ...] | None:
        """The arguments that give `demur fix` this review's subject and settings. None for piped text."""
        if self.text is not None or self.pr is not None:
            return None
        arguments = list(self.paths)
        flags = {"seats": "--seat", "checks": "--check"}
        left_out = {"paths", "fresh", "max_cost", "config", "store", "cwd", "post", "github_url"}
        for name, field in ReviewOptions.model_fields.items():
            value = getattr(self, name)
            if name in left_out or value == field.default or value in ((), [], ""):
                continue
            flag = flags.get(name, f"--{name.replace('_', '-')}")
            if value is True:
                arguments.append(flag)
            else:
                for item in value if isinstance(value, tuple | list) else [value]:
                    arguments += [flag, mask(str(item), secrets)[0]]
        return tuple(arguments)

    def check_panel_size(self, seats: int) -> None:
        if seats < 2 and self.rounds:
            raise DemurError(
                "a review needs two seats, to check each other. "
                "Add a --seat, or pass --rounds 0 for one opinion."
            )


def rubric_path(name: str | None, folder: Path) -> str | None:
    """A rubric's name as `ReviewOptions` takes it, for one that was named in a file in this folder."""
    if name is None or name.strip().lower() in BUILT_IN:
        return name
    read_rubric(name, folder)
    return str((folder / name).absolute())


def read_rubric(
    name: str | os.PathLike[str] | None, folder: Path, secrets: Sequence[str] = ()
) -> Rubric | None:
    """The built-in rubric of this name, or the one in this file."""
    if name is None:
        return None
    word = str(name).strip().lower()
    if word in BUILT_IN:
        return built_in(word)
    path = folder / name
    if not path.suffix and not path.is_file():
        near = nearest(word, BUILT_IN)
        raise DemurError(f"there is no rubric {word!r}.{near} Give a file, or one of {', '.join(BUILT_IN)}.")
    return parse_rubric(mask_keys(read_text(path, "rubric file"), secrets), path.stem)
