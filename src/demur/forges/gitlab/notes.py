"""A merge request's comments, which GitLab calls notes.

They are read with GraphQL, since the REST API does not say who last edited one.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from pydantic import AliasPath, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from demur.forges.forge import Comment, ForgeError, Line, ReviewThread
from demur.forges.gitlab.address import Address
from demur.forges.gitlab.client import Client
from demur.forges.http import MOST_PAGES

_NOTES = """query Notes($project: ID!, $number: String!, $after: String) {
  project(fullPath: $project) { mergeRequest(iid: $number) {
    diffHeadSha
    notes(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes {
      id body system internal resolvable resolved
      author { username } lastEditedBy { username } discussion { id }
      position { filePath oldLine newLine diffRefs { headSha } }
    } }
  } }
}"""
_QUICK_ACTION = re.compile(r"^(?=/(?!demur(?:\s|$))[a-z_]+(?:\s|$))", re.IGNORECASE | re.MULTILINE)


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _User(_Model):
    username: str


class _Position(_Model):
    file_path: str
    old_line: int | None
    new_line: int | None
    head: str = Field(validation_alias=AliasPath("diffRefs", "headSha"))

    @property
    def line(self) -> Line | None:
        if self.new_line:
            return Line(self.new_line, "new")
        return Line(self.old_line, "old") if self.old_line else None


class _Note(_Model):
    id: str
    body: str
    system: bool
    internal: bool | None
    resolvable: bool
    resolved: bool
    author: _User | None
    last_edited_by: _User | None
    discussion: str = Field("", validation_alias=AliasPath("discussion", "id"))
    position: _Position | None


class _MergeRequest(_Model):
    diff_head_sha: str | None
    notes: list[_Note | None] = Field(validation_alias=AliasPath("notes", "nodes"))
    has_more: bool = Field(validation_alias=AliasPath("notes", "pageInfo", "hasNextPage"))
    cursor: str | None = Field(validation_alias=AliasPath("notes", "pageInfo", "endCursor"))


class _Answer(BaseModel):
    found: _MergeRequest | None = Field(None, validation_alias=AliasPath("data", "project", "mergeRequest"))


class Discussion(NamedTuple):
    """A note with its replies. One that cannot be resolved is a plain comment."""

    thread: ReviewThread
    resolvable: bool


def list_discussions(client: Client, address: Address) -> list[Discussion]:
    """The oldest first. Internal notes are left out, since what demur reads may end up in a public one."""
    head, notes = _read_notes(client, address)
    written = [note for note in notes if not (note.system or note.internal)]
    grouped = defaultdict(list)
    # The ids are numbers, so a shorter one is older.
    for note in sorted(written, key=lambda note: (len(_short_id(note.id)), _short_id(note.id))):
        grouped[_short_id(note.discussion or note.id)].append(note)
    discussions = []
    for name, members in grouped.items():
        comments = [_as_comment(note, address) for note in members]
        thread = ReviewThread(name, comments, all(note.resolved for note in members))
        if position := members[0].position:
            # GitLab moves a position to each new head for as long as it can follow the line.
            outdated = position.head != head
            thread = thread._replace(path=position.file_path, line=position.line, outdated=outdated)
        discussions.append(Discussion(thread, members[0].resolvable))
    return discussions


def link_to_note(address: Address, note: str) -> str:
    return f"{address.page}#note_{note}"


def escape_quick_actions(body: str) -> str:
    """The text with a backslash before each line that GitLab could run as a command, such as `/merge`.

    Code blocks are no exception, since GitLab's versions differ on where one ends. GitLab drops carriage
    returns before it looks for commands.
    """
    return _QUICK_ACTION.sub(r"\\", body.replace("\r", ""))


def _read_notes(client: Client, address: Address) -> tuple[str | None, list[_Note]]:
    """The head commit, and every note that the token may see."""
    notes: list[_Note] = []
    variables: dict[str, str | None] = {"project": address.project, "number": str(address.number)}
    for _ in range(MOST_PAGES):
        page = client.query(_NOTES, _Answer, **variables).found
        if page is None:
            raise ForgeError(
                f"GitLab shows no merge request {address}. Check that GITLAB_TOKEN may read it. If the "
                "project has moved, use its new path."
            )
        notes += filter(None, page.notes)
        if not page.has_more:
            return page.diff_head_sha, notes
        variables["after"] = page.cursor
    raise ForgeError(f"the comments fill more than {MOST_PAGES} pages, which is more than demur reads.")


def _as_comment(note: _Note, address: Address) -> Comment:
    number, author = _short_id(note.id), note.author.username if note.author else ""
    edited_by_other = note.last_edited_by not in (None, note.author)
    return Comment(number, author, note.body, link_to_note(address, number), edited_by_other)


def _short_id(global_id: str) -> str:
    """The id that the REST API takes: `7` for `gid://gitlab/DiffNote/7`."""
    return global_id.rpartition("/")[2]
