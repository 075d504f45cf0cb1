"""Stale references in the documents that describe the project as it is. History may name what is gone.

Git is asked once what it ignores: a first reading gathers the paths in doubt, and a second has the answer.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from demur.features.audit.history import ignored_among
from demur.features.audit.markup import Document
from demur.features.audit.references import References
from demur.features.audit.results import Finding
from demur.features.audit.survey import Survey


def reference_findings(documents: Sequence[Document], survey: Survey) -> Iterator[Finding]:
    doubted: set[str] = set()
    excused: set[str] = set()

    def ignored(paths: Collection[str]) -> set[str]:
        doubted.update(paths)
        return excused.intersection(paths)

    history = survey.history
    references = References(
        survey.files, read=survey.read, renames=history.renames, deleted=history.deleted, ignored=ignored
    )
    living = [each for each in documents if each.role in ("briefing", "living", "page")]
    suspects = [each for each in living if references.stale(each.path, each.text)]
    excused.update(path for path in doubted if _cannot_be_judged(path, survey))
    if survey.in_git and (rest := doubted - excused):
        excused.update(ignored_among(survey.root, sorted(rest)))
    for document in suspects:
        for stale in references.stale(document.path, document.text):
            yield Finding(
                kind="stale_reference",
                file=document.path,
                line=stale.line,
                message=f"{stale.message.removesuffix('.')}.",
                reference=stale.reference,
                moved_to=stale.moved_to,
            )


def _cannot_be_judged(path: str, survey: Survey) -> bool:
    """It is there but unlisted, or lies beyond a link, a submodule or the project's edge."""
    place = PurePosixPath(path)
    return (
        ".." in place.parts
        or any(str(parent) in survey.files for parent in place.parents)
        or os.path.lexists(f"{survey.root}/{place}")
    )
