"""The `[review]` table."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from demur.model import Frozen
from demur.subjects.text.globs import compile_globs


def check_glob(written: str) -> str:
    """The pattern without a leading `./`. Raises `ValueError` for one that is malformed."""
    glob = written.strip()
    glob = glob[1:] if glob.startswith("./") else glob
    if not glob or glob.startswith(("#", "../")) or not glob.isprintable() or {"{", ",", "}"} <= set(glob):
        raise ValueError("write one pattern as in .gitignore, such as vendor/** or *.snap, with no {a,b}")
    try:
        compile_globs((glob,))
    except ValueError:
        raise ValueError("write the pattern as in .gitignore, with / between folders") from None
    return glob


def _one_or_more(value: object) -> object:
    return (value,) if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


class ReviewSettings(Frozen):
    """A team's or a user's policy for reviews. Each key is the default for the option of the same name."""

    model_config = ConfigDict(extra="forbid")

    exclude: tuple[Annotated[str, AfterValidator(check_glob)], ...] = ()
    focus: Annotated[tuple[str, ...], BeforeValidator(_one_or_more)] = ()
    fail_on: Annotated[Literal["blocker", "major", "minor", "never"] | None, BeforeValidator(_lower)] = None
    rubric: str | None = Field(default=None, min_length=1)
    max_cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    language: str | None = Field(default=None, max_length=40)
