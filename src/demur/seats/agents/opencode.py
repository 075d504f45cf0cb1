"""OpenCode as a seat, as an agent of demur's with three tools that read and none that writes or runs.

Its own agents write without asking, even `plan`, and an unknown one falls back to them, so the same rules
are also set for every agent. It gets one key at most: that of the provider in the seat's model.
"""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from demur.errors import DemurError
from demur.seats.agents.agent import (
    AgentSeat,
    Launch,
    Login,
    cause_in,
    count_failed_work,
    events,
    link_settings,
)
from demur.seats.agents.variables import AWS_LOGIN, AZURE_LOGIN, GOOGLE_LOGIN
from demur.seats.api.providers import PROVIDERS
from demur.seats.seat import Answer, Cause, Request, SeatError, SeatSettings
from demur.system.processes import Finished

CONFIG = "OPENCODE_CONFIG_CONTENT"
PERMISSION = {"*": "deny", "read": "allow", "grep": "allow", "glob": "allow"}
SETTINGS = {"snapshot": False, "share": "disabled", "autoupdate": False, "lsp": False, "formatter": False}
LOCKDOWN = {
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
    # A summary in place of the subject would pass as a reading of it.
    "OPENCODE_DISABLE_AUTOCOMPACT": "1",
    "OPENCODE_DB": ":memory:",
    "OPENCODE_PERMISSION": json.dumps(PERMISSION),
}
KEY_NAMES = {name: provider.key_names for name, provider in PROVIDERS.items()} | {
    "google": ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"),
    "opencode": ("OPENCODE_API_KEY",),
    "groq": ("GROQ_API_KEY",),
    "xai": ("XAI_API_KEY",),
}
CLOUD_LOGINS = {
    "amazon-bedrock": AWS_LOGIN,
    "google-vertex": GOOGLE_LOGIN,
    "google-vertex-anthropic": GOOGLE_LOGIN,
    "azure": (*AZURE_LOGIN, "AZURE_API_KEY"),
}
ATTEMPTS = 6
"""Its pauses between this many add up to about a minute."""
LONGEST_PAUSE = 60.0
POLL_SECONDS = 0.25
_WORDS: dict[Cause, str] = {
    "not_logged_in": r"ProviderAuthError|api.key.(is.missing|not.valid)|token refresh failed",
    "usage_limit": r"quota|usage.?limit|(?<!rate )limit reached|credit balance"
    r"|insufficient.(balance|credits)",
    "too_large": r"ContextOverflowError|prompt is too long",
    "bad_model": r"ModelNotFound|model.not.(found|exist)",
    "unreachable": r"(cannot|unable to) connect|connection ?refused|fetch failed|ECONN|ENOTFOUND",
}
_LOGGED_ERROR = re.compile(r'level=ERROR .*?\berror(?:\.error)?="((?:[^"\\\n]|\\.)*)"')
_LOGGED_MODEL = re.compile(r"message=stream providerID=(\S+) modelID=(\S+)")


class OpenCodeSeat(AgentSeat):
    program = "opencode"
    package = "opencode-ai"
    tested_version = "1.19.5"
    login_command = "opencode auth login"
    reports_cost = True
    prefixes = ("OPENCODE",)
    # It attaches the last three to any file that it reads beside them, whatever its settings say.
    own_files = (".opencode", "opencode.json", "opencode.jsonc", "AGENTS.md", "CLAUDE.md", "CONTEXT.md")

    def __init__(self, name: str, settings: SeatSettings, key_names: Sequence[str] = ()) -> None:
        super().__init__(name, settings, key_names)
        self._provider, _, model = (self.chosen_model or "").partition("/")
        if not (self._provider and model):
            problem = "with no model, OpenCode may send your code to a free hosted one"
            if self.chosen_model:
                problem = f"{self.chosen_model!r} is not a provider and a model"
            raise DemurError(f"{problem}. Write opencode:PROVIDER/MODEL, as listed by: opencode models")
        if self._provider in PROVIDERS:
            self.lab = self.lab or PROVIDERS[self._provider].lab
        self._key_name = settings.api_key_env
        if not (settings.api_key_env or settings.base_url):
            usual = KEY_NAMES.get(self._provider, ())
            self._key_name = next((key for key in usual if os.environ.get(key, "").strip()), None)
            if self._key_name:
                self.environment[self._key_name] = os.environ[self._key_name].strip()
        self._config = self._own_config()
        self.environment |= LOCKDOWN
        if settings.max_output_tokens:
            self.environment["OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"] = str(settings.max_output_tokens)

    def cloud_variables(self) -> Sequence[str]:
        if self.settings.api_key_env or self.settings.base_url:
            return ()
        return CLOUD_LOGINS.get((self.chosen_model or "").partition("/")[0], ())

    def launch(self, request: Request, copy: Path, scratch: Path) -> Launch:
        # In a file, since `{env:...}` and `{file:...}` are expanded anywhere in the config's own text.
        (scratch / "system.md").write_bytes(request.system.encode(errors="replace"))
        prompt = f"{{file:{(scratch / 'system.md').as_posix()}}}"
        # Unless it is denied by name, it may read the tool output that the user's own sessions saved.
        saved = {"external_directory": {str(self._data_folder() / "tool-output" / "*"): "deny"}}
        agent = {
            _agent_name(request): {"mode": "primary", "prompt": prompt, "permission": PERMISSION | saved}
        }
        arguments = [
            # Without a title it spends a call on making one. Only the log says what "unexpected" errors are.
            *("run", "--format", "json", "--pure", "--title", "demur", "--print-logs", "--log-level", "INFO"),
            *("--agent", _agent_name(request), "--model", str(self.chosen_model)),
            *(("--variant", self.settings.effort) if self.settings.effort else ()),
        ]
        config = json.dumps(_merged(self._config, {"agent": agent}), ensure_ascii=False)
        # It may read all of any git repository that the copy lies in, so git must not find one.
        environment = {CONFIG: config, "GIT_DIR": str(scratch / "no-repository")}
        # It looks for the user's AGENTS.md only in this folder, and still reads their usual config.
        environment["OPENCODE_CONFIG_DIR"] = str(scratch / "config")
        link_settings(
            Path(self.environment.get("OPENCODE_CONFIG_DIR") or scratch / "none"), scratch / "config"
        )
        return Launch(arguments, self.as_text(request.prompt + request.schema_instruction), environment)

    async def attempt(self, request: Request) -> Answer:
        """No setting limits its retries, and it obeys a `Retry-After` of days, so its log is watched."""
        watch = asyncio.ensure_future(self._watch(request))
        turn = asyncio.ensure_future(super().attempt(request))
        try:
            await asyncio.wait([watch, turn], return_when=asyncio.FIRST_COMPLETED)
            if turn.done():
                return turn.result()
            raise watch.result()
        finally:
            watch.cancel()
            turn.cancel()
            await asyncio.gather(watch, turn, return_exceptions=True)

    def answer(self, finished: Finished) -> Answer:
        stream, log = events(finished.stdout), finished.stderr.decode(errors="replace")
        if fallback := re.search(r"agent \S+ .*Falling back to default agent", log):
            raise self.failure("unknown_flag", fallback[0])
        if errors := [event.get("error") or {} for event in stream if event.get("type") == "error"]:
            raise self._refusal(errors[0], log)
        steps = [event.get("part") or {} for event in stream if event.get("type") == "step_finish"]
        if finished.returncode and not stream and "opencode run [message" in log:
            raise self.failure("unknown_flag", "it printed its usage")
        if finished.returncode or not steps:
            raise self.crash(finished)
        # What it said between tools is not the reply.
        parts = [event.get("part") or {} for event in stream if event.get("type") == "text"]
        last = [part.get("text", "") for part in parts if part.get("messageID") == steps[-1].get("messageID")]
        counts = [step.get("tokens") or {} for step in steps]
        sent = sum(count.get("input", 0) + sum(count.get("cache", {}).values()) for count in counts)
        asked = _LOGGED_MODEL.search(log)
        return Answer(
            text="\n".join(last),
            model=f"{asked[1]}/{asked[2]}" if asked else None,
            input_tokens=sent or None,
            output_tokens=sum(count.get("output", 0) + count.get("reasoning", 0) for count in counts) or None,
            # It reports 0 for a model whose price it does not know.
            cost=None if self.settings.price else sum(step.get("cost") or 0 for step in steps) or None,
            cut_off=steps[-1].get("reason") == "length",
        )

    def has_worked(self, finished: Finished) -> bool:
        return any(
            event.get("type") in ("text", "tool_use", "step_finish") for event in events(finished.stdout)
        )

    async def find_login(self) -> Login:
        if self.settings.api_key_env:
            return Login(state="yes", billed=f"the API key in {self._key_name}, by the token")
        listing = await self.probe("auth", "list")
        if listing.returncode:
            return Login(state="unknown", fix=str(self.crash(listing)))
        text = re.sub(r"\x1b\[[\d;]*m", "", listing.stdout.decode(errors="replace"))
        saved = re.findall(r"^\W+(\w.*) (?:api|oauth|wellknown)\s*$", text, re.MULTILINE)
        if own := next((account for account in saved if _letters(account) == _letters(self._provider)), None):
            return Login(state="yes", billed=f"the {own} account that OpenCode is logged in to")
        if self._key_name:
            return Login(state="yes", billed=f"the API key in {self._key_name}, by the token")
        # A provider in the user's config, or a free model, needs no login.
        fix = f"If `opencode models {self._provider}` lists nothing, run: {self.login_command}"
        return Login(state="unknown", billed=f"whoever OpenCode pays for {self._provider}", fix=fix)

    def _own_config(self) -> dict[str, Any]:
        try:
            config = _merged(dict(json.loads(self.environment.get(CONFIG) or "{}")), SETTINGS)
        except (ValueError, TypeError):
            raise DemurError(f"{CONFIG} is not a plain JSON object. Correct it, or unset it.") from None
        key = self.settings.api_key_env
        given = {"baseURL": self.settings.base_url, "apiKey": key and f"{{env:{key}}}"}
        options = {name: value for name, value in given.items() if value}
        return _merged(config, {"provider": {self._provider: {"options": options}}}) if options else config

    def _data_folder(self) -> Path:
        return Path(self.environment.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode")

    async def _watch(self, request: Request) -> SeatError:
        """Ends once a request has failed `ATTEMPTS` times in a row, or its retry is far off."""
        log = self._data_folder() / "log/opencode.log"
        offset = log.stat().st_size if os.access(log, os.R_OK) else 0
        said, failures, paused = None, 0, 0.0
        agent, unfailed = _agent_name(request), 0
        while failures < ATTEMPTS and paused < LONGEST_PAUSE:
            await asyncio.sleep(POLL_SECONDS)
            paused += POLL_SECONDS if said else 0
            added = b""
            with suppress(OSError), log.open("rb") as file:
                file.seek(offset)
                added = b"".join(file.read().rpartition(b"\n")[:2])
            offset += len(added)
            for line in added.decode(errors="replace").split("\n"):
                if f" agent={agent} " not in line:
                    continue
                if error := _LOGGED_ERROR.search(line):
                    said, failures, unfailed = error[1], failures + 1, unfailed - 1
                elif _LOGGED_MODEL.search(line):
                    # A request that follows no error means that the one before was answered.
                    said, failures, paused = None, failures if said else 0, 0.0
                    unfailed += 1
                if failures == ATTEMPTS:
                    break
        said = re.sub(r"^AI_\w+: ", "", said or "")
        cause = cause_in(said, _WORDS)
        refusal = self.refusal(said, "usage_limit" if cause == "error" and paused >= LONGEST_PAUSE else cause)
        if unfailed > 0:
            count_failed_work(refusal, request)
        return refusal

    def _refusal(self, error: dict[str, Any], log: str) -> SeatError:
        data = error.get("data") or {}
        said = str(data.get("message") or error.get("name"))
        if "Check server logs" in said and (logged := _LOGGED_ERROR.findall(log)):
            said = logged[-1]
        cause = cause_in(f"{error.get('name')} {said}", _WORDS, data.get("statusCode"))
        if "ProviderModelNotFoundError" in said:
            # It says the same of a provider that has no login.
            fix = f"Choose one from `opencode models`. If its provider is missing, run: {self.login_command}"
            return SeatError("bad_model", f"opencode has no {self.chosen_model}. {fix}")
        return self.refusal(said, cause, data.get("statusCode"))


def _agent_name(request: Request) -> str:
    """One for each turn, since all runs write to the same log."""
    turn = json.dumps([os.getpid(), request.case, request.turn, request.seat])
    return "demur-" + hashlib.sha256(turn.encode()).hexdigest()[:12]


def _letters(name: str) -> str:
    """The list has "GitHub Copilot" for `github-copilot`, and "OpenCode Zen" for `opencode`."""
    return re.sub(r"\W", "", name.lower().removesuffix(" zen"))


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict)}
    return base | over | {key: _merged(base[key], over[key]) for key in both}
