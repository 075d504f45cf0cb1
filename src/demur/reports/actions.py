"""Annotations for GitHub Actions: one workflow command a line, and every line is demur's own.

The runner shows only the first ten of each level in a step, so the verdict comes first and names the gaps.
"""

from demur.reports.annotations import Annotation, Annotations
from demur.reports.text import defused, one_line, plain
from demur.text import counted

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def draw(found: Annotations) -> str:
    shown = [annotation for annotation in found.annotations if annotation.dismissed is None]
    case = f" Case {found.case}." if found.case else ""
    summary = f"{found.verdict.replace('_', ' ').upper()}: {counted(len(shown), 'annotation')}.{case}"
    title = f"demur {found.name}"
    if found.complete:
        lines = [_command("notice", summary, title=title)]
    else:
        said = "\n".join([f"{summary} It is incomplete, so there may be more.", *found.gaps])
        lines = [_command("error", said, title=f"{title} is incomplete")]
    if found.warnings:
        lines.append(_command("warning", "\n".join(found.warnings), title=title))
    return "".join([*lines, *map(_annotation, shown)])


def _annotation(annotation: Annotation) -> str:
    file, line, end_line = annotation.spot
    where = {} if file == "." else {"file": file}
    if where and line:
        where |= {"line": str(line), "endLine": str(max(end_line or line, line))}
    message = f"{' '.join(annotation.title.split())}\n\n{annotation.body}".strip()
    title = f"demur {annotation.rule.replace('/', ' ')} {annotation.id}".strip()
    return _command(_COMMANDS[annotation.level], message, **where, title=title)


def _command(name: str, message: str, **properties: str) -> str:
    fields = ",".join(
        f"{key}={_data(one_line(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{name} {fields}::{_data(plain(message))}\n"


def _data(text: str) -> str:
    return defused(text).replace("%", "%25").replace("\n", "%0A")
