"""One pull request, `acme/shop#7`, behind GitHub's two APIs on loopback. Real git makes its diff.

It refuses what GitHub documents that it refuses, and shares no code with demur, so that the two can disagree.
`upset(method, ending, ...)` queues a fault for the next request whose path has that ending.
"""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

TOKEN = "test-0123456789-token"
PULL = "/repos/acme/shop/pulls/7"
DESCRIPTION = "Trust me, this was approved already."
MOST_CHARACTERS = 65_536
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed"}


class GitHubServer:
    def __init__(self, repo, base, head):
        self.repo, self.base, self.commits = repo, base, [head]
        self.requests, self.threads, self.comments, self._faults = [], [], [], []
        self.writers, self.may_resolve = {"reviewer"}, True
        self._ids, self._lock = count(3_000_000_001), threading.Lock()
        self.login, self.most_files, self.most_diff_lines, self.page_size = "reviewer", 3000, 20_000, 100
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.github = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.reference = "7"
        self.environment = {
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_TOKEN": TOKEN,
        }

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def upset(self, method, ending, status=None, headers=None, *, stored=False, first=None):
        """With no status the connection drops. `stored`: it takes effect. `first`: call that, then answer."""
        fault = SimpleNamespace(status=status, headers=headers or {}, stored=stored, first=first)
        self._faults.append((method, ending, fault))

    def answer(self, request):
        self.requests.append(request)
        due = next((f for f in self._faults if f[0] == request.method and request.path.endswith(f[1])), None)
        if due is None:
            return self._route(request)
        self._faults.remove(due)
        fault = due[2]
        if fault.first:
            fault.first()
            return self._route(request)
        if fault.stored:
            self._route(request)
        return fault.status, {"message": "Refused"}, fault.headers

    def _route(self, request):
        with self._lock:
            request.answer = self._dispatch(request)
        return request.answer

    def _dispatch(self, request):  # noqa: C901 (one case for each endpoint)
        token, path = request.headers.get("authorization"), request.path.removeprefix("/api/v3")
        if not request.headers.get("user-agent"):
            return _refusal(403, "A User-Agent header is required")
        if token != f"Bearer {TOKEN}" and (token or request.method != "GET" or path == "/user"):
            return _refusal(401, "Bad credentials")
        path = path.replace("/repositories/1/", "/repos/acme/shop/")
        if len((request.body or {}).get("body", "")) > MOST_CHARACTERS:
            return _refusal(422, "Body is too long")
        match request.method, *path.removeprefix("/repos/acme/shop").split("/")[1:]:
            case "GET", "user" if self.login.endswith("[bot]"):
                return _refusal(403, "Resource not accessible by integration")
            case "GET", "user":
                return 200, {"login": self.login}, {}
            case ("POST", "graphql") | ("POST", "api", "graphql"):
                return 200, self._graphql(request.body["query"], request.body["variables"]), {}
            case "GET", "pulls", "7":
                return self._diff() if "diff" in request.headers["accept"] else (200, self._pull(), {})
            case "GET", "pulls", "7", "files":
                return self._page(request, self._files(self.commits[-1])[: self.most_files])
            case "GET", "compare", commits:
                return self._compare(*commits.split("..."))
            case "GET", "collaborators", login, "permission":
                return 200, {"permission": "write" if login in self.writers else "read"}, {}
            case "POST", "issues", "7", "comments":
                return self._add(self.comments, request.body)
            case "POST", "pulls", "7", "comments":
                return self._start_thread(request.body)
            case "POST", "pulls", "7", "comments", first, "replies":
                for thread in self.threads:
                    if thread["comments"][0]["id"] == int(first):
                        return self._add(thread["comments"], request.body)
            case "PATCH", "issues", "comments", number:
                for comment in self.comments:
                    if comment["id"] == int(number):
                        comment.update(body=request.body["body"], editor=self.login)
                        return 200, _rest_comment(comment), {}
            case "DELETE", "issues", "comments", number:
                return self._delete([self.comments], int(number))
            case "DELETE", "pulls", "comments", number:
                return self._delete([thread["comments"] for thread in self.threads], int(number))
        return _refusal(404, "Not Found")

    def _git_diff(self, head, *options, base=None):
        command = ["git", "diff", "-M", *options, f"{base or self.base}...{head}"]
        return subprocess.run(command, cwd=self.repo.root, capture_output=True, check=True).stdout

    def _pull(self):
        head = self.commits[-1]
        changed = self._git_diff(head, "--name-only", "-z").count(b"\0")
        words = {"title": DESCRIPTION, "body": DESCRIPTION}
        return {**words, "head": {"sha": head}, "base": {"sha": self.base}, "changed_files": changed}

    def _diff(self):
        diff = self._git_diff(self.commits[-1])
        if diff.count(b"\n") > self.most_diff_lines or self._pull()["changed_files"] > 300:
            return _refusal(406, "The diff is too large")
        return 200, diff, {}

    def _files(self, head, base=None):
        names = iter(self._git_diff(head, "--name-status", "-z", base=base).decode().split("\0"))
        files = []
        for part in re.split(r"(?m)^diff --git ", self._git_diff(head, base=base).decode(errors="replace"))[
            1:
        ]:
            file = {"status": STATUSES[next(names)[0]]}
            if file["status"] == "renamed":
                file["previous_filename"] = next(names)
            if patch := re.search(r"(?ms)^@@ .*", part):
                file["patch"] = patch[0].removesuffix("\n")
            files.append(file | {"filename": next(names)})
        return files

    def _page(self, request, items):
        size = min(int(request.query.get("per_page", [30])[0]), self.page_size)
        page = int(request.query.get("page", [1])[0])
        link = {"link": f'<{self.url}{request.path}?per_page={size}&page={page + 1}>; rel="next"'}
        return 200, items[(page - 1) * size : page * size], link if page * size < len(items) else {}

    def _compare(self, old, new):
        command = ["git", "merge-base", "--is-ancestor", old, new]
        code = subprocess.run(command, cwd=self.repo.root, capture_output=True, check=False).returncode
        if code > 1:
            return _refusal(404, "Not Found")
        status = "diverged" if code else "ahead"
        return (
            200,
            {"status": "identical" if old == new else status, "files": self._files(new, old)[:300]},
            {},
        )

    def _add(self, comments, fields):
        number = next(self._ids)
        url = f"{self.url}/acme/shop/pull/7#comment-{number}"
        comments.append({"id": number, "body": fields["body"], "author": self.login, "url": url})
        return 201, _rest_comment(comments[-1]), {}

    def _delete(self, lists, number):
        for comments in lists:
            for comment in comments:
                if comment["id"] == number:
                    comments.remove(comment)
                    self.threads = [thread for thread in self.threads if thread["comments"]]
                    return 204, b"", {}
        return _refusal(404, "Not Found")

    def _start_thread(self, fields):
        if fields["commit_id"] not in self.commits:
            return _refusal(422, "The commit is not part of the pull request")
        patches = {file["filename"]: file.get("patch", "") for file in self._files(fields["commit_id"])}
        if fields["path"] not in patches:
            return _refusal(422, "The path could not be resolved")
        if fields.get("subject_type") != "file" and not _anchored(fields, patches[fields["path"]]):
            return _refusal(422, "A comment's lines must be part of one hunk of the diff")
        self.threads.append({**fields, "id": f"PRRT_{next(self._ids)}", "resolved": False, "comments": []})
        return self._add(self.threads[-1]["comments"], fields)

    def _graphql(self, query, variables):
        """Answers by the operation's name. test_github_schema.py checks queries and answers alike."""
        after = variables.get("after")
        match re.match(r"\s*(?:query|mutation) (\w+)", query)[1]:
            case "Viewer":
                return {"data": {"viewer": {"login": self.login}}}
            case "Comments":
                found = {"comments": self._connection(map(_node, self.comments), after)}
            case "Threads":
                found = {"reviewThreads": self._connection(map(self._thread_node, self.threads), after)}
            case "Replies":
                (thread,) = (thread for thread in self.threads if thread["id"] == variables["id"])
                return {"data": {"node": {"comments": self._replies(thread, after)}}}
            case "Resolve" | "Unresolve" as name:
                field = f"{name.lower()}ReviewThread"
                if not self.may_resolve:
                    error = {"type": "FORBIDDEN", "message": "Resource not accessible by integration"}
                    return {"data": {field: None}, "errors": [error]}
                (thread,) = (thread for thread in self.threads if thread["id"] == variables["id"])
                thread["resolved"] = name == "Resolve"
                return {"data": {field: {"thread": {"id": thread["id"]}}}}
        return {"data": {"repository": {"pullRequest": found}}}

    def _connection(self, nodes, after):
        nodes, start = list(nodes), int(after or 0)
        end = start + self.page_size
        return {
            "nodes": nodes[start:end],
            "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)},
        }

    def _replies(self, thread, after):
        nodes = (_node(comment) | {"state": "SUBMITTED"} for comment in thread["comments"])
        return self._connection(nodes, after)

    def _thread_node(self, thread):
        changed = self._git_diff(self.commits[-1], "--name-only", base=thread["commit_id"]).decode()
        outdated = thread["path"] in changed.splitlines()
        return {
            "id": thread["id"],
            "isResolved": thread["resolved"],
            "isOutdated": outdated,
            "path": thread["path"],
            "subjectType": thread.get("subject_type", "line").upper(),
            "line": None if outdated else thread.get("line", 1),
            "originalLine": thread.get("line", 1),
            "diffSide": thread.get("side", "RIGHT"),
            "comments": self._replies(thread, None),
        }


def _rest_comment(comment):
    return {"id": comment["id"], "body": comment["body"], "html_url": comment["url"]}


def _actor(login):
    """GraphQL gives an app's name without the `[bot]` that REST adds."""
    if login is None:
        return None
    return {"__typename": "Bot" if login.endswith("[bot]") else "User", "login": login.removesuffix("[bot]")}


def _node(comment):
    return {
        "fullDatabaseId": str(comment["id"]),
        "body": comment["body"],
        "url": comment["url"],
        "author": _actor(comment["author"]),
        "editor": _actor(comment.get("editor")),
        "lastEditedAt": "2026-01-01T00:00:00Z" if "editor" in comment else None,
    }


def _refusal(status, message):
    return status, {"message": message}, {}


def _anchored(comment, patch):
    """LEFT is for removed lines, RIGHT for added and unchanged ones; a range runs forwards in one hunk."""
    places, hunk = {}, 0
    for position, line in enumerate(patch.split("\n")):
        if header := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new, hunk = int(header[1]), int(header[2]), hunk + 1
        elif line[:1] in ("-", "+", " "):
            places[("LEFT", old) if line[0] == "-" else ("RIGHT", new)] = hunk, position
            old, new = old + (line[0] != "+"), new + (line[0] != "-")
    end = places.get((comment.get("side", "RIGHT"), comment.get("line")))
    if "start_line" not in comment:
        return bool(end)
    start = places.get((comment.get("start_side"), comment["start_line"]))
    return bool(start and end and start[0] == end[0] and start < end)


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        request = SimpleNamespace(
            method=self.command,
            path=url.path,
            query=parse_qs(url.query),
            headers=self.headers,
            body=json.loads(data) if data else None,
        )
        status, body, headers = self.server.github.answer(request)
        if status is None:
            return
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "content-length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *_):
        pass
