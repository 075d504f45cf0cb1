"""demur's requests and the local server's answers, checked against GitLab's published API descriptions.

No package holds them, so these tests run only if DEMUR_GITLAB_API names a folder that has them:
`openapi_v3.yaml`, from doc/api/openapi/ in GitLab's repository, and `gitlab_schema.graphql`, your GitLab's
GraphQL schema in the schema language. They also need the package graphql-core, and `-m integration`.

They check paths, methods, parameters, and the names and types of fields. They cannot check whether a reply is
a list, fields that the OpenAPI file calls strings, a member's user fields, or behaviour: paging, error codes,
permissions, limits, quick actions, and which positions GitLab accepts.
"""

import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft4Validator
from support.forges import connect, serving

from demur.forges.forge import Anchor, Line

pytestmark = pytest.mark.integration


@pytest.fixture
def descriptions(real_environment):
    if not real_environment.get("DEMUR_GITLAB_API"):
        pytest.skip("DEMUR_GITLAB_API does not name a folder with GitLab's API descriptions")
    return Path(real_environment["DEMUR_GITLAB_API"])


@pytest.fixture
def requests(descriptions, repo, monkeypatch):
    """Every kind of request that the forge makes, each with its answer."""
    base = repo.commit({"pay.py": "one = 1\ntwo = 2\n"})
    head = repo.commit({"pay.py": "one = 1\nthree = 3\n"})
    with serving("gitlab", repo, base, head, monkeypatch) as server:
        forge, server.page_size = connect(server), 2
        server.members["reviewer"] = {"membership_state": "active"}
        change = forge.fetch_change()
        for lines in [(Line(1, "new", 1), Line(2, "new")), (Line(2, "old"), Line(2, "old")), (None, None)]:
            forge.start_thread(change, Anchor("pay.py", "pay.py", *lines), "First")
        forge.reply(forge.list_threads()[0], "Second")
        comment = forge.create_comment("One")
        forge.update_comment(comment, "Two")
        thread = forge.list_threads()[0]
        forge.delete_comment(comment)
        forge.set_resolved(thread, resolved=True)
        forge.delete_from_thread(thread, thread.comments[1])
        forge.can_write(forge.own_account())
        forge.fetch_diff(base, head)
    return server.requests


def resolve(schema, api):
    return api["components"]["schemas"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def strict(schema, api):
    """JSON Schema that allows no unknown field."""
    schema = resolve(schema, api)
    made = {name: schema[name] for name in ("type", "enum", "required") if name in schema}
    if "properties" in schema:
        fields = {name: strict(field, api) for name, field in schema["properties"].items()}
        made |= {"properties": fields, "additionalProperties": False}
    return made


def check_answer(value, schema, api):
    """The description has no lists of answers, and says `string` wherever GitLab's source gives no type."""
    schema = resolve(schema, api)
    if isinstance(value, list):
        for item in value:
            check_answer(item, schema.get("items", schema), api)
    elif isinstance(value, dict):
        fields = schema["properties"]
        if "access_level" in fields and "user" in fields:
            # A member has the user's fields at its top level, which the description shows as nested.
            fields = resolve(fields["user"], api)["properties"] | fields
        for name, field in value.items():
            check_answer(field, fields[name], api)
    elif schema["type"] != "string":
        Draft4Validator({"type": schema["type"]}).validate(value)


def find_operation(api, request):
    """The operation whose path matches with the fewest variables."""
    method = request.method.lower()
    matching = [
        path
        for path, methods in api["paths"].items()
        if method in methods and re.fullmatch(re.sub(r"\\\{\w+\\\}", "[^/]+", re.escape(path)), request.path)
    ]
    return api["paths"][min(matching, key=lambda path: path.count("{"))][method]


def test_rest_requests_and_answers_fit_the_openapi_description(descriptions, requests):
    api, seen = yaml.load((descriptions / "openapi_v3.yaml").read_bytes(), yaml.CSafeLoader), set()
    for request in (request for request in requests if request.path != "/api/graphql"):
        operation, (status, answer, _) = find_operation(api, request), request.answer
        seen.add(operation["operationId"])
        parameters = [found for found in operation.get("parameters", ()) if found["in"] == "query"]
        sent = {name.removesuffix("[]") for name in request.query}
        assert {found["name"] for found in parameters if found.get("required")} <= sent
        assert sent <= {found["name"] for found in parameters}
        if request.body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            Draft4Validator(strict(schema, api)).validate(request.body)
        response = operation["responses"][str(status)]
        if answer != b"":
            check_answer(answer, response["content"]["application/json"]["schema"], api)
    assert len(seen) == 15


def test_the_graphql_query_and_its_answers_fit_the_schema(descriptions, requests):
    graphql = pytest.importorskip("graphql", reason="this check needs the package graphql-core")
    text = (descriptions / "gitlab_schema.graphql").read_text(encoding="utf-8")
    schema = graphql.build_schema(text, assume_valid=True)
    queries = [request for request in requests if request.path == "/api/graphql"]
    assert any("after" in request.body["variables"] for request in queries)
    for request in queries:
        # Running a query on the server's own answer gives that answer back only if both fit the schema.
        answer = request.answer[1]
        result = graphql.graphql_sync(
            schema, request.body["query"], answer["data"], variable_values=request.body["variables"]
        )
        assert result.formatted == answer
