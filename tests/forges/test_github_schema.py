"""demur's requests and the local server's answers, checked against GitHub's published API descriptions.

The descriptions are installed from npm, once, into the project's ignored cache.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft4Validator
from support.forges import acting_as, connect, serving
from support.vendors import CACHE, REGISTRY_SETTINGS

from demur.forges.forge import Anchor, Line

pytestmark = pytest.mark.integration

PACKAGES = ("@octokit/openapi@24.0.0", "@octokit/graphql-schema@16.0.0", "graphql@16.16.0")
CHECK_GRAPHQL = """
import { readFileSync } from "node:fs";
import { buildClientSchema, graphqlSync } from "graphql";
const text = readFileSync("node_modules/@octokit/graphql-schema/schema.json", "utf8");
const schema = buildClientSchema(JSON.parse(text).data ?? JSON.parse(text));
// Running a query on the server's own answer gives that answer back only if both fit the schema.
const results = JSON.parse(readFileSync(0, "utf8")).map(([request, answer]) => graphqlSync({
  schema, source: request.query, variableValues: request.variables, rootValue: answer.data,
  typeResolver: (value) => value.__typename ?? "PullRequestReviewThread",
}));
console.log(JSON.stringify(results));
"""


@pytest.fixture
def descriptions(real_environment):
    """The folder in which the packages are installed, and the path of `node`."""
    folder = CACHE / "-".join(["github-api", *(package.rpartition("@")[2] for package in PACKAGES)])
    node, npm = (shutil.which(name, path=real_environment["PATH"]) for name in ("node", "npm"))
    assert all([node, npm]), "GitHub's API descriptions need Node.js and npm. Install them."
    if not (folder / "package-lock.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        settings = {
            name: value
            for name, value in real_environment.items()
            if name.lower().startswith(REGISTRY_SETTINGS)
        }
        environment = {
            "NPM_CONFIG_USERCONFIG": str(Path(real_environment.get("HOME", folder), ".npmrc")),
            **settings,
            "HOME": os.environ["HOME"],
            "PATH": str(Path(node).parent),
        }
        command = [
            npm,
            "install",
            "--prefix",
            folder,
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            *PACKAGES,
        ]
        subprocess.run(command, env=environment, capture_output=True, check=True)
    return folder, node


@pytest.fixture
def requests(repo, monkeypatch):
    """Every kind of request that the forge makes, each with its answer."""
    base = repo.commit({"pay.py": "one = 1\ntwo = 2\n", "old.py": "same = 1\n" * 9})
    repo.git("mv", "old.py", "new.py")
    head = repo.commit({"pay.py": "one = 1\nthree = 3\n"})
    with serving("github", repo, base, head, monkeypatch) as server:
        forge, server.page_size = connect(server), 1
        change = forge.fetch_change()
        for lines in [(Line(1, "new", 1), Line(2, "new")), (Line(2, "old"), Line(2, "old")), (None, None)]:
            forge.start_thread(change, Anchor("pay.py", "pay.py", *lines), "First")
        forge.reply(forge.list_threads()[0], "Second")
        with acting_as(server, "github-actions[bot]") as app:
            comment = app.create_comment("One")
        forge.update_comment(comment, "Two")
        forge.list_comments()
        forge.delete_comment(comment)
        server.commits.append(repo.commit({"pay.py": "one = 1\nfour = 4\n"}))
        thread = forge.list_threads()[0]
        for resolved in (True, False):
            forge.set_resolved(thread, resolved=resolved)
        forge.delete_from_thread(thread, thread.comments[1])
        forge.can_write(forge.own_account())
        forge.fetch_diff(*server.commits)
        server.most_diff_lines = 1
        forge.fetch_change()
    return [request for request in server.requests if request.answer[0] < 300]


def strict(schema, api, *, is_answer):
    """JSON Schema that allows no unknown field. The local server may leave out what demur does not read."""
    if isinstance(schema, list):
        return [strict(item, api, is_answer=is_answer) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("$ref"), str):
        return strict(
            api["components"]["schemas"][schema["$ref"].rpartition("/")[2]], api, is_answer=is_answer
        )
    made = {name: schema[name] for name in ("type", "enum", "required") if name in schema}
    if is_answer:
        made.pop("required", None)
    if "properties" in schema:
        fields = {
            name: strict(field, api, is_answer=is_answer) for name, field in schema["properties"].items()
        }
        made |= {"properties": fields, "additionalProperties": False}
    for name, alike in {"items": "items", "oneOf": "anyOf", "anyOf": "anyOf", "allOf": "allOf"}.items():
        if name in schema:
            made[alike] = strict(schema[name], api, is_answer=is_answer)
    return {"anyOf": [made, {"type": "null"}]} if schema.get("nullable") else made


def find_operation(api, request):
    """The operation whose path matches with the fewest variables."""
    matching = [
        path
        for path, methods in api["paths"].items()
        if request.method.lower() in methods
        and re.fullmatch(re.sub(r"\{[\w-]+\}", "[^/]+", path), request.path)
    ]
    return api["paths"][min(matching, key=lambda path: path.count("{"))][request.method.lower()]


def test_rest_requests_and_answers_fit_the_openapi_description(descriptions, requests):
    file = descriptions[0] / "node_modules/@octokit/openapi/generated/api.github.com.json"
    api, seen = json.loads(file.read_bytes()), set()
    for request in (request for request in requests if request.path != "/graphql"):
        operation, (status, answer, _) = find_operation(api, request), request.answer
        seen.add(operation["operationId"])
        names = {
            parameter.get("name") or parameter["$ref"].rpartition("/")[2]
            for parameter in operation.get("parameters", ())
        }
        assert {name.replace("_", "-") for name in request.query} <= names
        if request.body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            Draft4Validator(strict(schema, api, is_answer=False)).validate(request.body)
        response = operation["responses"][str(status)]
        if not isinstance(answer, bytes):
            schema = response["content"]["application/json"]["schema"]
            Draft4Validator(strict(schema, api, is_answer=True)).validate(answer)
    assert len(seen) == 11


def test_graphql_requests_and_answers_fit_the_schema(descriptions, requests):
    folder, node = descriptions
    pairs = [(request.body, request.answer[1]) for request in requests if request.path == "/graphql"]
    names = {re.match(r"\w+ (\w+)", request["query"])[1] for request, _ in pairs}
    assert names == {"Viewer", "Comments", "Threads", "Replies", "Resolve", "Unresolve"}
    command = [node, "--input-type=module", "--eval", CHECK_GRAPHQL]
    done = subprocess.run(
        command, cwd=folder, input=json.dumps(pairs), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [answer for _, answer in pairs]
