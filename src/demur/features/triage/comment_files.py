"""Reading comments from a file: SARIF 2.1.0, or a JSON list of objects with `file`, `line` and `text`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from demur.errors import DemurError
from demur.features.triage.protocol.models import Comment
from demur.system.files import read_text

_FORMS = 'Give SARIF 2.1.0, or a JSON list such as [{"file": "pay.py", "line": 7, "text": "..."}].'
_LineNumber = Annotated[int, Field(gt=-(10**9), lt=10**9)]


class _Entry(BaseModel):
    file: str | None
    line: _LineNumber | None = None
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    author: str | None = None
    url: str | None = None


class _SarifObject(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Message(_SarifObject):
    text: str = ""
    markdown: str = ""
    id: str = ""
    arguments: tuple[str, ...] = ()


class _Rule(_SarifObject):
    id: str = ""
    help_uri: str | None = None
    message_strings: dict[str, _Message] = {}


class _Driver(_SarifObject):
    name: str = ""
    rules: tuple[_Rule, ...] = ()
    global_message_strings: dict[str, _Message] = {}


class _Tool(_SarifObject):
    driver: _Driver = _Driver()


class _Address(_SarifObject):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class _Artifact(_SarifObject):
    location: _Address = _Address()


class _Region(_SarifObject):
    start_line: _LineNumber | None = None
    end_line: _LineNumber | None = None


class _PhysicalLocation(_SarifObject):
    artifact_location: _Address = _Address()
    region: _Region = _Region()


class _Location(_SarifObject):
    physical_location: _PhysicalLocation = _PhysicalLocation()


class _Suppression(_SarifObject):
    status: str = "accepted"


class _Result(_SarifObject):
    message: _Message
    rule_id: str | None = None
    rule_index: int = -1
    kind: str = "fail"
    baseline_state: str = ""
    locations: tuple[_Location, ...] = ()
    suppressions: tuple[_Suppression, ...] | None = None
    hosted_viewer_uri: str = ""

    @property
    def reports_problem(self) -> bool:
        is_suppressed = {suppression.status for suppression in self.suppressions or ()} == {"accepted"}
        is_gone = self.baseline_state == "absent"
        return not (is_suppressed or is_gone or self.kind in ("pass", "notApplicable"))


class _Invocation(_SarifObject):
    execution_successful: bool = True


class _Run(_SarifObject):
    tool: _Tool = _Tool()
    results: list[_Result] = Field(fail_fast=True)
    """SARIF leaves this out when the tool could not run, so it has no default."""
    artifacts: tuple[_Artifact, ...] = ()
    invocations: tuple[_Invocation, ...] = ()
    original_uri_base_ids: dict[str, _Address] = {}


class _Log(_SarifObject):
    runs: list[_Run] = Field(min_length=1)


_ENTRIES: TypeAdapter[list[_Entry]] = TypeAdapter(Annotated[list[_Entry], Field(fail_fast=True)])


def read_comments(path: Path) -> list[Comment]:
    """The file's comments, in its order. Bad input raises `DemurError`."""
    try:
        data: Any = json.loads(read_text(path, "comments file"))
    except (ValueError, RecursionError) as error:
        raise DemurError(f"comments file {path} is not JSON: {error}. {_FORMS}") from None
    try:
        if isinstance(data, dict):
            return [comment for run in _Log.model_validate(data).runs for comment in _read_run(run, path)]
        entries = _ENTRIES.validate_python(data)
    except ValidationError as error:
        fault = error.errors()[0]
        steps = (f"item {step + 1}" if isinstance(step, int) else step[:40] for step in fault["loc"])
        problem = "should be an object" if fault["type"] == "model_type" else fault["msg"].lower()
        raise DemurError(
            f"comments file {path} is wrong at {', '.join(steps) or 'the top'}: {problem}. {_FORMS}"
        ) from None
    return [Comment(**entry.model_dump(exclude_none=True)) for entry in entries]


def _read_run(run: _Run, path: Path) -> Iterator[Comment]:
    driver = run.tool.driver
    if not run.results and not all(invocation.execution_successful for invocation in run.invocations):
        raise DemurError(
            f"comments file {path} has no results, and says that its tool failed. Run that again."
        )
    by_id, by_index = {rule.id: rule for rule in driver.rules}, dict(enumerate(driver.rules))
    artifacts = dict(enumerate(artifact.location for artifact in run.artifacts))
    for result in run.results:
        if not result.reports_problem:
            continue
        rule = by_id.get(result.rule_id or "") or by_index.get(result.rule_index, _Rule())
        location = (result.locations or [_Location()])[0].physical_location
        address = location.artifact_location
        if not address.uri:
            address = artifacts.get(address.index, address)
        words = (result.rule_id or rule.id, _read_message(result.message, rule, driver))
        yield Comment(
            text=": ".join(filter(None, words)) or "(no message)",
            file=_read_path(address, run),
            line=location.region.start_line,
            end_line=location.region.end_line,
            author=driver.name,
            url=result.hosted_viewer_uri or rule.help_uri or "",
        )


def _read_message(message: _Message, rule: _Rule, driver: _Driver) -> str:
    """A message has its own text or names one of the tool's. `{0}` stands for its first argument."""
    named = rule.message_strings.get(message.id) or driver.global_message_strings.get(message.id, _Message())
    text = message.text or message.markdown or named.text or message.id
    arguments = {str(number): argument for number, argument in enumerate(message.arguments)}
    return re.sub(r"\{(\d+)\}", lambda blank: arguments.pop(blank[1], blank[0]), text)


def _read_path(address: _Address, run: _Run) -> str:
    base = run.original_uri_base_ids.get(address.uri_base_id, _Address()).uri
    uri = address.uri
    if base and uri and not uri.startswith(("/", "file:")):
        uri = f"{base.removesuffix('/')}/{uri}"
    return unquote(re.sub(r"^file:(//[^/]*)?", "", uri))
