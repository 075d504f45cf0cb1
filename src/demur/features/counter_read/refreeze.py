"""Taking a case's subject again, as it is now. Whatever prevents that is a fact, but for a full disk."""

from collections.abc import Sequence
from pathlib import Path

from demur.errors import DemurError
from demur.features.counter_read.protocol.queries import Origin, Refrozen
from demur.subjects.repo.freeze import NoChange, Selection, freeze
from demur.subjects.text.masking import mask
from demur.system.files import stop_if_disk_is_full
from demur.system.git import printable


def is_pipe(path: Path) -> bool:
    """Also `/dev/stdin` redirected from a file, which names something else in the next process."""
    try:
        special = path.exists() and not (path.is_file() or path.is_dir())
    except (OSError, ValueError):
        return False
    return special or path.as_posix().startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))


def refreeze(origin: Origin | None, since: str | None, vault: Path, secrets: Sequence[str]) -> Refrozen:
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
            return Refrozen(subject=freeze(selection, cwd=cwd, vault=vault, known_secrets=secrets))
        except NoChange:
            continue
        except DemurError as error:
            stop_if_disk_is_full(error, "read the work again")
            cause = printable(str(error)).partition(". ")[0].rstrip(".")
            return Refrozen(problem=mask(cause, secrets)[0])
    return Refrozen(problem="nothing is left of the change", empty=True)
