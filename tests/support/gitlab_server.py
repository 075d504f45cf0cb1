"""One merge request, `acme/web/shop!7`, behind GitLab's two APIs on loopback. Real git makes its diff.

It refuses what GitLab refuses, and shares no code with demur, so that the two can disagree.
`upset(method, ending, ...)` queues a fault for the next request whose path has that ending.
`quick_actions` lists every command that a note would have run, in any version of GitLab.
"""

import json
import re
import subprocess
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

TOKEN = "test-9876543210-token"
PROJECT = "acme/web/shop"
MOST_CHARACTERS = 1_000_000
QUICK_ACTION = re.compile(r"(?im)^/(merge|approve|close|label|assign|rebase|shrug)(?: .*|\s*)$\n?")
GUEST, DEVELOPER = 10, 30


class GitLabServer:
    def __init__(self, repo, base, head):
        self.repo, self.base, self.commits = repo, base, [head]
        self.requests, self.notes, self.quick_actions, self._faults = [], [], [], []
        self.login, self.writers, self.page_size = "reviewer", {"reviewer"}, 100
        self.users = {"reviewer": {}}
        """For each account, the fields in which it differs from an active person's."""
        self.members = {}
        """The same for the memberships. Those of `writers` need no entry."""
        self.most_files, self.most_patch_bytes, self.says_what_is_cut = 1000, 200_000, True
        self.is_prepared = True
        self._ids, self._lock = count(98), threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.gitlab = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.reference = f"{self.url}/{PROJECT}/-/merge_requests/7"
        self.environment = {"GITLAB_HOST": self.url, "GITLAB_TOKEN": TOKEN}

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

    def add_note(self, body, **fields):
        """Store a note by the present account, as a plain comment unless `fields` say otherwise."""
        number = next(self._ids)
        self.users.setdefault(self.login, {})
        note = {
            "id": number,
            "type": None,
            "discussion": sha1(b"%d" % number).hexdigest(),
            "body": self._run_quick_actions(body),
            "author": self.login,
            "editor": None,
            "system": False,
            "internal": False,
            "resolved": False,
            "position": None,
        }
        self.notes.append(note | fields)
        return self.notes[-1]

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

    def _dispatch(self, request):
        token, query = request.headers.get("authorization"), request.query
        is_public = request.path == "/api/graphql" or (
            request.method == "GET" and not re.search("/user|/members", request.path)
        )
        if token != f"Bearer {TOKEN}" and (token or not is_public):
            return _refusal(401, "401 Unauthorized")
        if len((request.body or {}).get("body", "")) > MOST_CHARACTERS:
            return _refusal(400, '400 Bad request - Note {:note=>["is too long"]}')
        if (request.method, request.path) == ("POST", "/api/graphql"):
            return 200, self._graphql(request.body["variables"]), {}
        path = request.path.replace(f"/api/v4/projects/{PROJECT.replace('/', '%2F')}/", "/api/v4/project/")
        accounts = self._accounts()
        match request.method, *path.removeprefix("/api/v4/").split("/"):
            case "GET", "user":
                return 200, accounts[self.login], {}
            case "GET", "users":
                found = [user for name, user in accounts.items() if name == query["username"][0].lower()]
                return 200, [_without(user, "bot") for user in found], {}
            case "GET", "users", number:
                return 200, next(user for user in accounts.values() if user["id"] == int(number)), {}
            case "GET", "project", "members", "all", number:
                return self._member(next(user for user in accounts.values() if user["id"] == int(number)))
            case "GET", "project", "repository", "merge_base":
                found = self._git("merge-base", *query["refs[]"]).decode().strip()
                return (200, {"id": found}, {}) if found else _refusal(400, "Could not find ref")
            case "GET", "project", "repository", "compare":
                files = self._files(query["from"][0], query["to"][0])
                cut = len(files) > self.most_files
                return 200, {"diffs": files[: self.most_files], "compare_timeout": cut}, {}
            case _, "project", "merge_requests", "7", *rest:
                return self._on_merge_request(request, rest)
        return _refusal(404, "404 Project Not Found")

    def _on_merge_request(self, request, path):
        fields = request.body
        match request.method, *path:
            case ("GET",):
                return 200, self._merge_request(), {}
            case "GET", "diffs":
                return self._page(request, self._files(self.base, self.commits[-1])[: self.most_files])
            case "POST", "notes":
                return 201, _rest_note(self.add_note(fields["body"])), {}
            case "POST", "discussions":
                return self._start_thread(fields)
            case "POST", "discussions", name, "notes" if thread := self._thread(name):
                # A reply turns a plain comment into a thread.
                thread[0]["type"] = thread[0]["type"] or "DiscussionNote"
                same = {field: thread[0][field] for field in ("type", "discussion", "position", "resolved")}
                return 201, _rest_note(self.add_note(fields["body"], **same)), {}
            case "PUT", "discussions", name if thread := self._thread(name):
                for note in thread:
                    note["resolved"] = fields["resolved"]
                return 200, {"id": name, "notes": [_rest_note(note) for note in thread]}, {}
            case "PUT", "notes", number if note := self._note(number):
                if note["author"] != self.login and self.login not in self.writers:
                    return _refusal(403, "403 Forbidden")
                note.update(body=self._run_quick_actions(fields["body"]), editor=self.login)
                return 200, _rest_note(note), {}
            case ("DELETE", "notes", number) | ("DELETE", "discussions", _, "notes", number):
                if note := self._note(number):
                    self.notes.remove(note)
                    return 204, b"", {}
        return _refusal(404, "404 Not found")

    def _run_quick_actions(self, body):
        body = body.replace("\r", "")
        self.quick_actions += QUICK_ACTION.findall(body)
        return QUICK_ACTION.sub("", body).rstrip()

    def _note(self, number):
        return next((note for note in self.notes if note["id"] == int(number)), None)

    def _thread(self, name):
        return [note for note in self.notes if note["discussion"] == name]

    def _accounts(self):
        for name in (self.login, *self.writers, *self.members):
            self.users.setdefault(name, {})
        return {
            name: {"id": number, "username": name, "state": "active", "bot": False} | fields
            for number, (name, fields) in enumerate(self.users.items(), 1)
        }

    def _member(self, user):
        name = user["username"]
        if name not in self.writers and name not in self.members:
            return _refusal(404, "404 Not found")
        level = DEVELOPER if name in self.writers else GUEST
        return 200, _without(user, "bot") | {"access_level": level} | self.members.get(name, {}), {}

    def _git(self, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.repo.root, capture_output=True, check=False
        ).stdout

    def _diff_refs(self, head):
        merge_base = self._git("merge-base", self.base, head).decode().strip()
        return {"base_sha": merge_base, "start_sha": self.base, "head_sha": head}

    def _merge_request(self):
        fields = {"iid": 7, "title": "Take the mean", "description": "It is needed for the report."}
        if not self.is_prepared:
            return fields | {"changes_count": None, "diff_refs": None}
        changed = len(self._files(self.base, self.commits[-1]))
        counted = f"{self.most_files}+" if changed > self.most_files else str(changed)
        return fields | {"changes_count": counted, "diff_refs": self._diff_refs(self.commits[-1])}

    def _files(self, old, new):
        entries = iter(self._git("diff", "-M", "--raw", "-z", f"{old}...{new}").decode().split("\0"))
        whole = self._git("diff", "-M", f"{old}...{new}").decode(errors="replace")
        files = []
        for part in re.split(r"(?m)^diff --git ", whole)[1:]:
            a_mode, b_mode, _, _, status = next(entries).removeprefix(":").split()
            old_path = next(entries)
            found = re.search(r"(?ms)^(?:@@ |Binary files ).*", part)
            patch = found[0] if found else ""
            too_large = len(patch) > self.most_patch_bytes
            file = {
                "old_path": old_path,
                "new_path": next(entries) if status[0] == "R" else old_path,
                "a_mode": str(int(a_mode)),
                "b_mode": str(int(b_mode)),
                "new_file": status == "A",
                "renamed_file": status[0] == "R",
                "deleted_file": status == "D",
                "diff": "" if too_large else patch,
            }
            files.append(
                file | {"too_large": too_large, "collapsed": False} if self.says_what_is_cut else file
            )
        return files

    def _page(self, request, items):
        size = min(int(request.query.get("per_page", [20])[0]), self.page_size)
        page = int(request.query.get("page", [1])[0])
        following = page + 1 if page * size < len(items) else ""
        return 200, items[(page - 1) * size : page * size], {"x-next-page": following}

    def _start_thread(self, fields):
        position = fields["position"]
        head = position["head_sha"]
        if head not in self.commits or not self._diff_refs(head).items() <= position.items():
            return _refusal(400, '400 Bad request - Note {:position=>["is incomplete"]}')
        paths = position["old_path"], position["new_path"]
        files = [
            file for file in self._files(self.base, head) if (file["old_path"], file["new_path"]) == paths
        ]
        if not files or (position["position_type"] == "text" and not _is_placed(position, files[0])):
            return _refusal(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')
        note = self.add_note(fields["body"], type="DiffNote", position=position)
        return 201, {"id": note["discussion"], "notes": [_rest_note(note)]}, {}

    def _graphql(self, variables):
        """Answers the one query that demur has. test_gitlab_schema.py checks both against the schema."""
        if variables["project"] != PROJECT:
            return {"data": {"project": None}}
        if variables["number"] != "7":
            return {"data": {"project": {"mergeRequest": None}}}
        start = int(variables.get("after") or 0)
        end = start + self.page_size
        notes = {
            "pageInfo": {"hasNextPage": end < len(self.notes), "endCursor": str(end)},
            "nodes": [self._node(note) for note in self.notes[start:end]],
        }
        return {"data": {"project": {"mergeRequest": {"diffHeadSha": self.commits[-1], "notes": notes}}}}

    def _node(self, note):
        return {
            "id": f"gid://gitlab/{note['type'] or 'Note'}/{note['id']}",
            **{field: note[field] for field in ("body", "system", "internal", "resolved")},
            "resolvable": bool(note["type"]) and not note["system"],
            "author": note["author"] and {"username": note["author"]},
            "lastEditedBy": note["editor"] and {"username": note["editor"]},
            "discussion": {"id": f"gid://gitlab/Discussion/{note['discussion']}"},
            "position": note["position"] and self._position_node(note["position"]),
        }

    def _position_node(self, position):
        """A position follows the head for as long as its file does not change."""
        head, path = self.commits[-1], position["new_path"]
        if head != position["head_sha"] and self._git("diff", position["head_sha"], head, "--", path):
            head = position["head_sha"]
        lines = {"oldLine": position.get("old_line"), "newLine": position.get("new_line")}
        return {"filePath": path, **lines, "diffRefs": {"headSha": head}}


def _rest_note(note):
    return {field: note[field] for field in ("id", "type", "body", "system")}


def _without(fields, name):
    return {field: value for field, value in fields.items() if field != name}


def _refusal(status, message):
    return status, {"message": message}, {}


def _is_placed(position, file):
    """An added line has only a new number, a removed one only an old number, and any other line both."""
    codes, name = {}, sha1(file["new_path"].encode()).hexdigest()
    for line in file["diff"].split("\n"):
        if header := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new = int(header[1]), int(header[2])
        elif line[:1] in ("-", "+", " "):
            codes[None if line[0] == "+" else old, None if line[0] == "-" else new] = f"{name}_{old}_{new}"
            old, new = old + (line[0] != "+"), new + (line[0] != "-")
    ends = position.get("line_range", {}).values()
    return (position.get("old_line"), position.get("new_line")) in codes and all(
        codes.get((end.get("old_line"), end.get("new_line"))) == end["line_code"] for end in ends
    )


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
        status, body, headers = self.server.gitlab.answer(request)
        if status is None:
            return
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "content-length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass
