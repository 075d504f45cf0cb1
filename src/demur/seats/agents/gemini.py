"""Gemini CLI as a seat, with four tools that read and none that writes or runs.

It starts in a folder of demur's, whose settings switch off the user's hooks and skills. The copy is only a
second folder that it may read, so none of the branch's settings apply. Its own plan mode is not read-only.
"""

import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from demur.seats.agents.agent import AgentSeat, Launch, Login, cause_in, link_settings
from demur.seats.agents.variables import GOOGLE_LOGIN
from demur.seats.seat import Answer, Cause, Request, SeatError, SeatSettings
from demur.system.processes import WINDOWS, Finished
from demur.system.temp_folders import PREFIX

KEY = "GEMINI_API_KEY"
POLICY = """\
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950
"""
SETTINGS = {
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
    # Five attempts take about a minute. Its own ten take nearly four.
    "general": {"maxAttempts": 5, "enableAutoUpdate": False},
    "advanced": {"ignoreLocalEnv": True},
    # The user's settings may add names, such as AGENTS.md, which the copy does not rename.
    "context": {"fileName": "GEMINI.md", "fileFiltering": {"respectGeminiIgnore": True}},
}
LOCKDOWN = ("--approval-mode", "default", "--extensions", "none", "--allowed-mcp-server-names", "none")
THINKING_BUDGETS = {"low": 1024, "medium": 8192, "high": 24_576}
"""In tokens, for Gemini 2.5. Later models take a level."""
NO_LOGIN = 41
BAD_ARGUMENTS = 1
_WORDS: dict[Cause, str] = {
    "not_logged_in": r"api.key.(not.valid|invalid|expired)|IneligibleTier",
    "usage_limit": r"(?<!check )\bquota|TerminalQuota|exhausted your|spending cap",
    "too_large": r"input token count|context window",
    "bad_model": r"ModelNotFoundError",
    "unreachable": r"fetch failed|ECONN|ENOTFOUND",
}


class GeminiSeat(AgentSeat):
    program = "gemini"
    package = "@google/gemini-cli"
    tested_version = "0.72.0"
    login_command = f"export {KEY}=YOUR_KEY"
    maker = "google"
    prefixes = ("GEMINI_",)
    login_variables = (KEY,)
    key_variable = KEY
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    own_files = (".gemini", ".geminiignore", "GEMINI.md")
    # `launch` has it ignore every `@path` below its own folder. These are the ones that could lead elsewhere.
    mention = re.compile(r'@(?=["./]|\w:|\S{0,255}?(?:\.\.|\\))')

    def __init__(self, name: str, settings: SeatSettings, key_names: Sequence[str] = ()) -> None:
        super().__init__(name, settings, key_names)
        if settings.base_url and not settings.api_key_env and KEY not in settings.pass_env:
            # Google's key is for Google.
            self.environment.pop(KEY, None)

    def cloud_variables(self) -> Sequence[str]:
        if self.settings.api_key_env or self.settings.base_url or self._method() != "vertex-ai":
            return ()
        return (*GOOGLE_LOGIN, "GOOGLE_API_KEY")

    async def ask(self, request: Request) -> Answer:
        try:
            return await super().ask(request)
        finally:
            self._remove_transcripts()

    def _remove_transcripts(self) -> None:
        """Remove what Gemini CLI saved of demur's finished turns, since it has no setting against saving.

        It keeps folders for each working directory. Ours are known by that directory's name, and a turn has
        finished once the directory is gone. That also covers what a killed run left.
        """
        for kind in ("tmp", "history"):
            for marker in list((self._home() / ".gemini" / kind).glob("*/.project_root")):
                with suppress(OSError):
                    directory = Path(marker.read_text("utf-8", errors="replace").strip())
                    if (
                        directory.name == "work"
                        and directory.parent.name.startswith(PREFIX)
                        and not directory.exists()
                    ):
                        shutil.rmtree(marker.parent)

    def launch(self, request: Request, copy: Path, scratch: Path) -> Launch:
        settings: dict[str, Any] = dict(SETTINGS)
        if self.settings.api_key_env or (self.environment.get(KEY) and not self._method()):
            settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
        if effort := self.settings.effort:
            thinking = {
                "chat-base-3": {"thinkingLevel": effort.upper()},
                "chat-base-2.5": {"thinkingBudget": THINKING_BUDGETS[effort]},
            }
            overrides = [
                {
                    "match": {"model": family},
                    "modelConfig": {"generateContentConfig": {"thinkingConfig": value}},
                }
                for family, value in thinking.items()
            ]
            settings["modelConfigs"] = {"customOverrides": overrides}
        place = (
            f"The repository's files are in {copy}. Give your tools absolute paths below that folder. "
            "In your reply, name files relative to it."
        )
        files = {
            ".gemini/settings.json": json.dumps(settings),
            ".gemini/policy.toml": POLICY,
            ".gemini/system.md": f"{request.system}\n\n{place}\n",
            ".geminiignore": "*\n",
        }
        (scratch / ".gemini").mkdir()
        for name, text in files.items():
            (scratch / name).write_bytes(text.encode(errors="replace"))
        arguments = [
            *("--output-format", "json", *LOCKDOWN),
            *("--policy", str(scratch / ".gemini/policy.toml"), "--include-directories", str(copy)),
            *(("--model", self.chosen_model) if self.chosen_model else ()),
        ]
        # With `--skip-trust` instead, the folder's settings would not be read.
        environment = {
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_SYSTEM_MD": str(scratch / ".gemini/system.md"),
            # A failed request leaves a report, with the prompt in it, in the temporary folder.
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch)),
        }
        # No setting stops it from loading the user's GEMINI.md. On Windows, links need a privilege.
        if not WINDOWS:
            # Not inside `scratch`, which the model may read.
            home = scratch.parent / "home"
            link_settings(self._home() / ".gemini", home / ".gemini")
            (home / ".env").symlink_to(self._home() / ".env")
            environment["GEMINI_CLI_HOME"] = str(home)
        return Launch(
            arguments, self.as_text(request.prompt + request.schema_instruction), environment, cwd=scratch
        )

    def answer(self, finished: Finished) -> Answer:
        result = _last_object(finished.stdout)
        if finished.returncode or result.get("error") or not isinstance(result.get("response"), str):
            raise self._refusal(finished, result.get("error") or _last_object(finished.stderr).get("error"))
        models = (result.get("stats") or {}).get("models") or {}
        counts = [stats.get("tokens") or {} for stats in models.values()]
        # Without a chosen model, a small one is asked first which should answer.
        main = [name for name, stats in models.items() if "main" in stats.get("roles", ["main"])]
        return Answer(
            text=result["response"],
            model=main[-1] if main else None,
            input_tokens=sum(count.get("prompt", 0) for count in counts) or None,
            output_tokens=sum(count.get("candidates", 0) + count.get("thoughts", 0) for count in counts)
            or None,
        )

    def has_worked(self, finished: Finished) -> bool:
        """It prints its steps only in a result, so a run that fails without one is assumed to have."""
        result = _last_object(finished.stdout) or _last_object(finished.stderr)
        if not result:
            return finished.returncode not in (NO_LOGIN, BAD_ARGUMENTS)
        models = (result.get("stats") or {}).get("models") or {}
        return any((stats.get("tokens") or {}).get("prompt") for stats in models.values())

    async def find_login(self) -> Login:
        """It has no command for this, so the choice that it would make is worked out here."""
        method = self._method()
        if self.settings.api_key_env or (self.environment.get(KEY) and method in (None, "gemini-api-key")):
            name = self.settings.api_key_env or KEY
            return Login(state="yes", billed=f"the API key in {name}, by the token")
        if method is None and not any((self._home() / name).is_file() for name in (".gemini/.env", ".env")):
            return Login(state="no")
        billed = {
            None: "the API key in Gemini CLI's .env file",
            "gemini-api-key": "the API key that Gemini CLI has saved",
            "oauth-personal": "your Gemini Code Assist licence",
        }.get(method, "your Google Cloud project")
        return Login(state="unknown", billed=billed, fix="Check it with: gemini -p hello")

    def _home(self) -> Path:
        return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())

    def _method(self) -> str | None:
        """The way of logging in that the user chose. The file may have comments, so it is not parsed."""
        try:
            text = (self._home() / ".gemini/settings.json").read_text("utf-8", errors="replace")
        except OSError:
            text = ""
        if chosen := re.search(r'^(?!\s*//).*?"selectedType"\s*:\s*"([\w-]+)"', text, re.MULTILINE):
            return chosen[1]
        switches = {"GOOGLE_GENAI_USE_GCA": "oauth-personal", "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai"}
        return next((method for name, method in switches.items() if os.environ.get(name) == "true"), None)

    def _refusal(self, finished: Finished, error: object) -> SeatError:
        stderr = finished.stderr.decode(errors="replace")
        if not isinstance(error, dict):
            no_login = finished.returncode == NO_LOGIN
            return self.failure("not_logged_in", stderr) if no_login else self.crash(finished)
        said, code = str(error.get("message", "")), error.get("code")
        if code == NO_LOGIN:
            return self.failure("not_logged_in", "" if "Please set an Auth method" in said else said)
        # The kind of error is named only in the log above the result.
        logged = re.findall(r"^Error when talking to Gemini API.*\.json (\w+):", stderr, re.MULTILINE)
        status = code if isinstance(code, int) else None
        return self.refusal(said, cause_in(" ".join([*logged, said]), _WORDS, status), status)


def _last_object(output: bytes) -> dict[str, Any]:
    """Its result spans several lines, and follows whatever it logged."""
    text = output.decode(errors="replace")
    for start in reversed([found.start() for found in re.finditer(r"^\{", text, re.MULTILINE)]):
        try:
            return dict(json.JSONDecoder().raw_decode(text, start)[0])
        except (ValueError, RecursionError):
            continue
    return {}
