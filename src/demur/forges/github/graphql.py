"""What only GitHub's GraphQL API offers: review threads, resolving them, and who last edited a comment."""

from collections.abc import Iterator
from typing import Any, Generic, Literal, TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from demur.forges.forge import Comment, ForgeError, Line, ReviewThread
from demur.forges.github.client import Client
from demur.forges.http import MOST_PAGES

Node = TypeVar("Node")

_COMMENT = "fullDatabaseId body url lastEditedAt author { __typename login } editor { __typename login }"
_PAGE = "pageInfo { hasNextPage endCursor }"
_COMMENTS = f"""query Comments($owner: String!, $name: String!, $number: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{
    comments(first: 100, after: $after) {{ {_PAGE} nodes {{ {_COMMENT} }} }}
  }} }}
}}"""
_THREADS = f"""query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{
    reviewThreads(first: 50, after: $after) {{ {_PAGE} nodes {{
      id isResolved isOutdated path subjectType line originalLine diffSide
      comments(first: 50) {{ {_PAGE} nodes {{ {_COMMENT} state }} }}
    }} }}
  }} }}
}}"""
_REPLIES = f"""query Replies($id: ID!, $after: String) {{
  node(id: $id) {{ ... on PullRequestReviewThread {{
    comments(first: 100, after: $after) {{ {_PAGE} nodes {{ {_COMMENT} state }} }}
  }} }}
}}"""
_RESOLVE = "mutation Resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
_UNRESOLVE = (
    "mutation Unresolve($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }"
)


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Actor(_Model):
    kind: str = Field(validation_alias="__typename")
    login: str

    @property
    def account(self) -> str:
        """The name as REST gives it. Without the suffix, an app could be taken for a user of that name."""
        return self.login.removesuffix("[bot]") + "[bot]" if self.kind == "Bot" else self.login


class _Comment(_Model):
    full_database_id: str
    body: str
    url: str
    last_edited_at: str | None
    author: _Actor | None
    editor: _Actor | None
    state: str = ""

    def as_comment(self) -> Comment:
        author = self.author.account if self.author else ""
        edited_by_other = self.last_edited_at is not None and not (self.editor and self.editor == self.author)
        return Comment(self.full_database_id, author, self.body, self.url, edited_by_other)


class _PageInfo(_Model):
    has_next_page: bool
    end_cursor: str | None


class _Page(_Model, Generic[Node]):
    page_info: _PageInfo
    nodes: list[Node]


class _Thread(_Model):
    id: str
    is_resolved: bool
    is_outdated: bool
    path: str
    subject_type: str
    line: int | None
    original_line: int | None
    diff_side: str
    comments: _Page[_Comment]


class _Answer(BaseModel):
    page: _Page[Any]


class _Comments(_Answer):
    page: _Page[_Comment] = Field(validation_alias=AliasPath("data", "repository", "pullRequest", "comments"))


class _Threads(_Answer):
    page: _Page[_Thread] = Field(
        validation_alias=AliasPath("data", "repository", "pullRequest", "reviewThreads")
    )


class _Replies(_Answer):
    page: _Page[_Comment] = Field(validation_alias=AliasPath("data", "node", "comments"))


def list_comments(client: Client, repository: str, number: int) -> list[Comment]:
    owner, name = repository.split("/")
    nodes = _read_pages(client, _COMMENTS, _Comments, None, owner=owner, name=name, number=number)
    return [node.as_comment() for node in nodes]


def list_threads(client: Client, repository: str, number: int) -> list[ReviewThread]:
    owner, name = repository.split("/")
    nodes = _read_pages(client, _THREADS, _Threads, None, owner=owner, name=name, number=number)
    threads = (_read_thread(client, node) for node in nodes)
    return [thread for thread in threads if thread.comments]


def set_resolved(client: Client, thread: str, *, resolved: bool) -> None:
    client.query(_RESOLVE if resolved else _UNRESOLVE, dict, id=thread)


def _read_thread(client: Client, thread: _Thread) -> ReviewThread:
    nodes, page = thread.comments.nodes, thread.comments.page_info
    if page.has_next_page:
        nodes = [*nodes, *_read_pages(client, _REPLIES, _Replies, page.end_cursor, id=thread.id)]
    comments = [node.as_comment() for node in nodes if node.state != "PENDING"]
    number = thread.line or thread.original_line
    side: Literal["old", "new"] = "old" if thread.diff_side == "LEFT" else "new"
    line = Line(number, side) if number and thread.subject_type == "LINE" else None
    return ReviewThread(thread.id, comments, thread.is_resolved, thread.path, line, thread.is_outdated)


def _read_pages(
    client: Client, query: str, shape: type[_Answer], after: str | None, **variables: object
) -> Iterator[Any]:
    for _ in range(MOST_PAGES):
        page = client.query(query, shape, after=after, **variables).page
        yield from page.nodes
        if not page.page_info.has_next_page:
            return
        after = page.page_info.end_cursor
    raise ForgeError(f"the comments fill more than {MOST_PAGES} pages, which is more than demur reads.")
