"""Codex as a seat, in its own sandbox, where it can read only the copy and the system's files.

It reports retries and warnings as errors too, so only `turn.failed` is a failure, and only the last message
of a completed turn is the reply.
"""

import json
import re
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from demur.errors import DemurError
from demur.seats.agents.agent import AgentSeat, Launch, Login, cause_in, events, shorten
from demur.seats.agents.variables import find_ca_file
from demur.seats.seat import Answer, Cause, Request, SeatError, SeatSettings
from demur.subjects.text.masking.api import mask
from demur.system.files import read_text
from demur.system.processes import Finished
from demur.system.sandbox.run import advise_on_bubblewrap
from demur.system.temp_folders import empty_folder

# `--sandbox read-only` must not be among these: it would replace the profile, and allow every read.
LOCKDOWN = ("--skip-git-repo-check", "--ephemeral", "--ignore-user-config", "--ignore-rules")
PROFILE = "demur"
DISABLED = ("hooks", "apps", "plugins", "unbounded_connection_retries")
SETTINGS = {
    "approval_policy": "never",
    "default_permissions": PROFILE,
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "web_search": "disabled",
    "agents.enabled": False,
    # The model's commands see neither the key nor what the user's shell profile exports.
    "shell_environment_policy.inherit": "core",
    "allow_login_shell": False,
    # The user's config is ignored, and it may hold an opt-out.
    "analytics.enabled": False,
    "check_for_update_on_startup": False,
}
_WORDS: dict[Cause, str] = {
    "usage_limit": r"usage limit|quota exceeded|out of credits",
    "too_large": r"context window|context_length_exceeded|exceeds the maximum length",
    "bad_model": r"model_not_found|model.{0,80}(not supported|not found|does not exist)",
    "not_logged_in": r"(log|sign) in again|token could not be refreshed",
    "unreachable": r"error sending request|connection (refused|failed)|os error \d",
}


class CodexSeat(AgentSeat):
    program = "codex"
    package = "@openai/codex"
    tested_version = "0.177.3"
    login_command = "codex login"
    maker = "openai"
    prefixes = ("CODEX_", "OPENAI_")
    login_variables = ("CODEX_ACCESS_TOKEN",)
    withheld_keys = ("CODEX_API_KEY", "OPENAI_API_KEY")
    key_variable = "CODEX_API_KEY"
    url_variable = "OPENAI_BASE_URL"
    own_files = (".codex", ".agents", "AGENTS.md", "AGENTS.override.md")
    mention = re.compile(r"\$(?=[\w:-])")

    _logged_in = False
    _installation: list[Path] | None = None

    def __init__(self, name: str, settings: SeatSettings, key_names: Sequence[str] = ()) -> None:
        super().__init__(name, settings, key_names)
        if "SSL_CERT_FILE" not in self.environment and (authorities := find_ca_file(self.environment)):
            self.environment.setdefault("CODEX_CA_CERTIFICATE", authorities)

    async def check(self) -> str | None:
        await self._find_installation()
        instructions = self._check_instructions()
        return instructions and f"Codex also sends {instructions}, and has no setting against that"

    def _check_instructions(self) -> str | None:
        """Return the path of the user's instructions, which Codex sends unmasked. Refuse a secret there."""
        for file in (self._home() / "AGENTS.override.md", self._home() / "AGENTS.md"):
            with suppress(OSError):
                if text := file.read_text("utf-8", errors="replace").strip():
                    if mask(text, self._secrets)[0] != text:
                        problem = f"{file} seems to hold a secret, and Codex would send it unmasked"
                        raise SeatError("error", f"{problem}. Move the secret out of that file.")
                    return str(file)
        return None

    def _home(self) -> Path:
        return Path(self.environment.get("CODEX_HOME") or Path.home() / ".codex")

    async def ask(self, request: Request) -> Answer:
        # Without a login it sends the subject all the same, six times. A gateway may need none.
        if not (self._logged_in or self.environment.get("OPENAI_BASE_URL")):
            if (await self.find_login()).state == "no":
                raise self.failure("not_logged_in")
            self._logged_in = True
        self._check_instructions()
        if self._installation is None:
            self._installation = await self._find_installation()
        return await super().ask(request)

    async def _find_installation(self) -> list[Path]:
        """Codex's own files. On Linux it starts each command through its binary, from inside the sandbox.

        The program on PATH may be only a launcher, so Codex is asked: it adds a folder of its own to PATH.
        """
        if sys.platform != "linux":
            return []
        async with empty_folder() as home:
            finished = await self.probe(
                "sandbox", "--", "/bin/sh", "-c", 'echo ":$PATH:"', CODEX_HOME=str(home)
            )
        if finished.returncode:
            # Codex would still answer, without having been able to read any file.
            said = shorten(
                finished.stderr.decode(errors="replace").strip().rpartition("\n")[2], self._secrets
            )
            problem = f"Codex's sandbox cannot start ({said or finished.ending}), so it could read no file"
            raise SeatError("error", f"{problem}. {advise_on_bubblewrap()}")
        folders = map(Path, finished.stdout.decode(errors="replace").split(":"))
        return [
            Path(self._path).resolve(),
            *(folder.parent for folder in folders if folder.name == "codex-path"),
        ]

    def _file_rules(self, request: Request, copy: Path) -> str:
        """A TOML table of what Codex's commands may read. The most specific path wins."""
        # `:minimal` is what a shell needs. It includes /usr, where containers often keep the project.
        rules = {":minimal": "read"}
        if request.view:
            rules[request.view.snapshot.root] = "deny"
        rules |= {str(path): "read" for path in [copy, *(self._installation or ())]}
        pairs = (f'{json.dumps(path, ensure_ascii=False)} = "{access}"' for path, access in rules.items())
        return f"{{{', '.join(pairs)}}}"

    def launch(self, request: Request, copy: Path, scratch: Path) -> Launch:
        (scratch / "schema.json").write_bytes(json.dumps(request.schema).encode())
        url = self.environment.get("OPENAI_BASE_URL")
        settings = SETTINGS | self._login_store() | ({"openai_base_url": url} if url else {})
        settings["model_reasoning_effort"] = self.settings.effort or "high"
        arguments = [
            *("exec", "--json", *LOCKDOWN),
            *(word for feature in DISABLED for word in ("--disable", feature)),
            *(word for key, value in settings.items() for word in ("-c", f"{key}={json.dumps(value)}")),
            *("-c", f"permissions.{PROFILE}.filesystem={self._file_rules(request, copy)}"),
            *(("--model", self.chosen_model) if self.chosen_model else ()),
            *("--output-schema", str(scratch / "schema.json"), "-"),
        ]
        return Launch(arguments, self.as_text(f"{request.system}\n\n{request.prompt}"))

    def answer(self, finished: Finished) -> Answer:
        stream = events(finished.stdout)
        last = {event.get("type"): event for event in stream}
        if failed := last.get("turn.failed"):
            said = (failed.get("error") or {}).get("message") or finished.ending
            found = re.match(r"(?:unexpected|exceeded retry limit, last) status:? (\d{3})\b", said)
            status = int(found[1]) if found else None
            raise self.refusal(said, cause_in(said, _WORDS, status), status)
        if finished.returncode or "turn.completed" not in last:
            raise self.crash(finished)
        items = [event.get("item") or {} for event in stream if event.get("type") == "item.completed"]
        messages = [item.get("text") or "" for item in items if item.get("type") == "agent_message"]
        usage = last["turn.completed"].get("usage") or {}
        return Answer(
            text=messages[-1] if messages else "",
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
        )

    def has_worked(self, finished: Finished) -> bool:
        items = (event.get("item") for event in events(finished.stdout))
        return any(item.get("type") != "error" for item in items if item)

    async def find_login(self) -> Login:
        # The key wins over a login, and `login status` does not know of it.
        if self.environment.get("CODEX_API_KEY"):
            return Login(state="yes", billed=f"the API key in {self.settings.api_key_env or 'CODEX_API_KEY'}")
        finished = await self.probe("login", "status")
        said = (finished.stdout + finished.stderr).decode(errors="replace")
        if finished.returncode == 0:
            by_key = "API key" in said
            return Login(state="yes", billed="your OpenAI API account" if by_key else "your ChatGPT plan")
        if "Not logged in" not in said:
            return Login(state="unknown", fix=str(self.crash(finished)))
        return Login(state="unknown" if self.settings.base_url else "no")

    def _login_store(self) -> dict[str, str]:
        """The one setting of the user's that is passed on: whether the login is in a file or a keyring."""
        key = "cli_auth_credentials_store"
        with suppress(DemurError, RuntimeError, tomllib.TOMLDecodeError):
            store = tomllib.loads(read_text(self._home() / "config.toml", "config")).get(key)
            if isinstance(store, str):
                return {key: store}
        return {}
