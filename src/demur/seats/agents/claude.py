"""Claude Code as a seat, with three tools that read and none that writes or runs.

Its result says `subtype: success` on most failures too, so only `is_error` is believed.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from demur.seats.agents.agent import AgentSeat, Launch, Login, cause_in, events
from demur.seats.agents.variables import AWS_LOGIN, AZURE_LOGIN, GOOGLE_LOGIN
from demur.seats.seat import Answer, Cause, Request, SeatError, SeatSettings
from demur.system.processes import Finished

# Safe mode alone still applies a project's `env`, and `--bare` would drop the login.
NO_SETTINGS = ("--setting-sources", "")
LOCKDOWN = (
    *NO_SETTINGS, "--safe-mode", "--restricted", "--strict-mcp-config", "--disable-slash-commands",
    "--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk", "--no-session-persistence",
)  # fmt: skip
_API_ERRORS: dict[str | None, Cause] = {
    "no_credential": "not_logged_in",
    "usage_limit_reached": "usage_limit",
}
_WORDS: dict[Cause, str] = {
    "usage_limit": r"credit balance is too low",
    "too_large": r"prompt is too long",
    "bad_model": r"issue with the selected model",
    "timeout": r"request timed out",
    "unreachable": r"unable to connect|connection (error|refused)|can.t reach|ECONN|ENOTFOUND",
    "not_logged_in": r"run /login|could not load .{0,20}credentials",
}
_CLOUDS = {
    "BEDROCK": AWS_LOGIN,
    # The second is an administrator's list of token services. Only its name looks like a secret.
    "VERTEX": (*GOOGLE_LOGIN, "CLAUDE_CODE_GOOGLE_CREDENTIAL_HOSTS"),
    "FOUNDRY": (*AZURE_LOGIN, "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
}
_OWN_ENDINGS = ("api_error", "prompt_too_long", "blocking_limit")
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeSeat(AgentSeat):
    program = "claude"
    package = "@anthropic-ai/claude-code"
    tested_version = "2.1.358"
    login_command = "claude auth login"
    maker = "anthropic"
    reports_cost = True
    prefixes = ("CLAUDE", "ANTHROPIC_")
    login_variables = (
        "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "MAX_THINKING_TOKENS",
    )  # fmt: skip
    withheld_keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    key_variable = "ANTHROPIC_API_KEY"
    url_variable = "ANTHROPIC_BASE_URL"
    own_files = (".claude", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")

    def __init__(self, name: str, settings: SeatSettings, key_names: Sequence[str] = ()) -> None:
        super().__init__(name, settings, key_names)
        # The user's own gateway comes with its token. Without it, the subscription's would be sent there.
        own_gateway = "ANTHROPIC_BASE_URL" in os.environ and not (settings.base_url or settings.api_key_env)
        if own_gateway and (token := os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            self.environment["ANTHROPIC_AUTH_TOKEN"] = token
        # Seven retries take about a minute. Its own ten take three.
        self.environment.setdefault("CLAUDE_CODE_MAX_RETRIES", "7")
        # The user's settings are ignored, and they may hold an opt-out.
        self.environment.setdefault("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        # This keeps `@path` as text, so decorators need no joiner.
        self.environment["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
        if settings.max_output_tokens:
            self.environment["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(settings.max_output_tokens)
        if settings.effort:
            # The variable would win over the flag.
            self.environment.pop("CLAUDE_CODE_EFFORT_LEVEL", None)

    def cloud_variables(self) -> Sequence[str]:
        names: list[str] = []
        for cloud, login in _CLOUDS.items():
            if _is_on(f"CLAUDE_CODE_USE_{cloud}"):
                # With this switch, a gateway logs in to the cloud, and takes a token of its own.
                skip = f"CLAUDE_CODE_SKIP_{cloud}_AUTH"
                names += [skip, "ANTHROPIC_AUTH_TOKEN"] if _is_on(skip) else login
        return names

    def launch(self, request: Request, copy: Path, scratch: Path) -> Launch:
        (scratch / "system.md").write_bytes(request.system.encode(errors="replace"))
        arguments = [
            # Only the stream names the model that really answered.
            *("-p", "--output-format", "stream-json", "--verbose"),
            *LOCKDOWN,
            *("--append-system-prompt-file", str(scratch / "system.md")),
            *("--json-schema", json.dumps(request.schema, separators=(",", ":"))),
            *(("--model", self.chosen_model) if self.chosen_model else ()),
            *(("--effort", self.settings.effort) if self.settings.effort else ()),
        ]
        return Launch(arguments, self.as_text(request.prompt))

    def answer(self, finished: Finished) -> Answer:
        stream = events(finished.stdout)
        result = next((event for event in reversed(stream) if event.get("type") == "result"), None)
        if result is None:
            raise self.crash(finished)
        if result.get("is_error") or finished.returncode:
            raise self._refusal(result, finished)
        reply, usage = result.get("structured_output"), result.get("usage") or {}
        served = [
            event.get("message", {}).get("model") for event in stream if event.get("type") == "assistant"
        ]
        # It prints a list price on a subscription too, which nobody pays.
        by_key = any(event.get("apiKeySource", "none") != "none" for event in stream)
        return Answer(
            text=(result.get("result") or "") if reply is None else json.dumps(reply, ensure_ascii=False),
            model=next(filter(None, [*reversed(served), *(result.get("modelUsage") or {})]), None),
            input_tokens=sum(usage.get(count) or 0 for count in _INPUT_COUNTS) or None,
            output_tokens=usage.get("output_tokens"),
            cost=result.get("total_cost_usd") if by_key and not self.settings.price else None,
            cut_off=result.get("stop_reason") == "max_tokens",
        )

    def has_worked(self, finished: Finished) -> bool:
        messages = (
            event.get("message") for event in events(finished.stdout) if event.get("type") == "assistant"
        )
        # It writes its own errors as messages too.
        return any(message.get("model") != "<synthetic>" for message in messages if message)

    async def find_login(self) -> Login:
        finished = await self.probe(*NO_SETTINGS, "auth", "status")
        try:
            status = json.loads(finished.stdout[finished.stdout.index(b"{") :])
        except ValueError:
            return Login(state="unknown", fix=str(self.crash(finished)))
        if not status.get("loggedIn"):
            return Login(state="no")
        return Login(state="yes", billed=self._billed(status))

    def _billed(self, status: dict[str, Any]) -> str:
        provider = status.get("apiProvider", "firstParty")
        if provider != "firstParty":
            return f"your {provider} account"
        if self.environment.get("ANTHROPIC_AUTH_TOKEN"):
            return "the token in ANTHROPIC_AUTH_TOKEN"
        if self.environment.get("ANTHROPIC_API_KEY"):
            return f"the API key in {self.settings.api_key_env or 'ANTHROPIC_API_KEY'}"
        on_a_plan = status.get("authMethod") in ("claude.ai", "oauth_token") and "apiKeySource" not in status
        return "your Claude subscription" if on_a_plan else "your Anthropic API account"

    def _refusal(self, result: dict[str, Any], finished: Finished) -> SeatError:
        """`result` is the model's last message, unless Claude Code put an error in its place."""
        status, ended = result.get("api_error_status"), result.get("terminal_reason")
        replaced = status or result.get("api_error") or ended in _OWN_ENDINGS
        if result.get("result") and not (result.get("is_error") and replaced):
            return self.failure("error", finished.ending, sealed=result["result"])
        said = result.get("result") or " ".join(map(str, result.get("errors") or []))
        if not said:
            return self.failure("error", finished.ending)
        if cause := _API_ERRORS.get(result.get("api_error")):
            return self.failure(cause, said.removeprefix("Not logged in · Please run /login"))
        return self.refusal(said, cause_in(said, _WORDS, status), status)


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")
