"""What a case's page shows beside its outcome. It comes from the record, never from the files on disk."""

from demur.cases.project import PathLike, Project
from demur.cases.store.history import History
from demur.reports.render import PageData
from demur.subjects.text.subject import Subject

_WITH_SUBJECT = ("review", "counter-read")


def background(case: str | None, *, store: PathLike | None = None, cwd: PathLike | None = None) -> PageData:
    """The frozen subject, and every request and reply but for those still sealed."""
    cases = Project(cwd, store=store).store
    history = History(cases.read(cases.find(case)))
    opened = history.opened
    subject = Subject.model_validate(opened.brief["subject"]) if opened.protocol in _WITH_SUBJECT else None
    return PageData(subject, history.transcript())
