"""demur's side of the Agent Client Protocol: one session with one prompt, in which the agent may only read.

The library is slow to import, so this module is loaded only when an ACP seat starts.
"""

import asyncio
import json
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Client, RequestError, connect_to_agent, schema
from acp.client.connection import ClientSideConnection
from pydantic import ValidationError

from demur.seats.agents.acp_usage import UsageReports
from demur.seats.agents.agent import cause_in, events, retryable_if_passing
from demur.seats.seat import IT_SAID, Answer, Cause, Effort, SeatError

LOGIN_REQUIRED = RequestError.auth_required().code
_WORDS: dict[Cause, str] = {
    "usage_limit": r"(?<!check )\bquota|usage.?limit|credit balance|insufficient.(balance|credits)",
    "too_large": r"prompt is too long|input token count|context.(window|length)",
}
_ADVICE: dict[Cause, str] = {
    "not_logged_in": (
        "the agent is not logged in. Name its key in api_key_env, or its login folder in pass_files."
    ),
    "usage_limit": "the agent has used up its plan. Try again when it resets.",
    "bad_model": "the agent cannot use its model. Name another in its command or its own settings.",
    "too_large": "the agent found the request too large.",
    "unreachable": "the agent cannot reach its server.",
    "error": "the agent failed. Try again.",
}


class Pipes:
    """The library's `Transport`, over a process that `system.processes.run` starts and ends."""

    def __init__(self) -> None:
        self.stdin: asyncio.Future[asyncio.WriteTransport] = asyncio.Future()
        self._received: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        self._read = 0
        self.turn_result: dict[str, Any] = {}
        """The answer to the prompt, with the fields that the library drops."""

    def feed(self, stdout: bytearray) -> None:
        """Take the new whole lines from all that the agent has printed."""
        end = stdout.rfind(b"\n") + 1
        for message in events(bytes(stdout[self._read : end])):
            if isinstance(result := message.get("result"), dict) and "stopReason" in result:
                self.turn_result = result
            self._received.put_nowait(message)
        self._read = end

    def end(self) -> None:
        self.stdin.cancel()
        self._received.put_nowait(None)

    async def send(self, message: dict[str, Any]) -> None:
        await asyncio.wait([self.stdin])
        if self.stdin.cancelled() or self.stdin.result().is_closing():
            raise ConnectionError("the agent has ended")
        self.stdin.result().write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        return await self._received.get()

    async def close(self) -> None:
        self.end()


class ReadOnlyClient:
    """Serves the files of the copy, refuses everything else, and collects the reply."""

    def __init__(self, copy: Path) -> None:
        self.copy = copy
        self.reply: list[str] = []
        self.usage = UsageReports()
        self.has_worked = False
        """Whether a model has written anything or used a tool, which may have been billed."""

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if isinstance(update, schema.ToolCallStart):
            # What it said before it used a tool is not the reply.
            self.reply.clear()
            self.has_worked = self.usage.used_tools = True
        elif isinstance(update, schema.AgentMessageChunk):
            if (update.field_meta or {}).get("reset"):
                # Gemini CLI starts its reply again after a stream broke off.
                self.reply.clear()
            self.reply.append(getattr(update.content, "text", ""))
            self.has_worked = True
        elif isinstance(update, schema.TokenUsage | schema.UsageUpdate):
            self.usage.add(update)
            self.has_worked |= isinstance(update, schema.TokenUsage)

    async def read_text_file(
        self, session_id: str, path: str, line: int | None = None, limit: int | None = None, **_: Any
    ) -> schema.ReadTextFileResponse:
        try:
            file = (self.copy / path).resolve()
            file.relative_to(self.copy)
            lines = file.read_bytes().splitlines(keepends=True)
        except (OSError, ValueError, RuntimeError):
            raise RequestError.resource_not_found(path) from None
        wanted = lines[max(line or 1, 1) - 1 :][:limit]
        return schema.ReadTextFileResponse(content=b"".join(wanted).decode(errors="replace"))

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        # "Always" could be saved in the user's settings.
        for option in options:
            if option.kind == "reject_once":
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def write_text_file(self, **_: Any) -> None:
        raise RequestError.method_not_found("fs/write_text_file")

    async def create_terminal(self, **_: Any) -> None:
        raise RequestError.method_not_found("terminal/create")


async def converse(pipes: Pipes, client: ReadOnlyClient, prompt: str | None, effort: Effort | None) -> Answer:
    """Open a session and send the prompt, if there is one. Raises `ConnectionError` if the agent ends."""
    agent = connect_to_agent(cast(Client, client), pipes)
    try:
        session = await _open_session(agent, client.copy, effort)
        if prompt is None:
            return Answer(text="")
        text = schema.TextContentBlock(type="text", text=prompt)
        try:
            result = await agent.prompt(session_id=session, prompt=[text])
        except asyncio.CancelledError:
            await asyncio.gather(agent.cancel(session_id=session), return_exceptions=True)
            raise
    except RequestError as error:
        raise _explain(error) from None
    except ValidationError:
        raise SeatError("error", "the agent's reply does not follow ACP. Update the agent.") from None
    finally:
        await agent.close()
    if result.stop_reason not in ("end_turn", "max_tokens"):
        message = f"the agent stopped early ({result.stop_reason}). Try again."
        raise SeatError("error", message, billed=True)
    usage = client.usage.as_fields(pipes.turn_result)
    return Answer(text="".join(client.reply), cut_off=result.stop_reason == "max_tokens", **usage)


def _explain(error: RequestError) -> SeatError:
    """The protocol has a code only for a missing login. Agents pass on an HTTP status, or its message."""
    said = f"{error} {error.data or ''}"
    cause = "not_logged_in" if error.code == LOGIN_REQUIRED else cause_in(said, _WORDS, error.code)
    return retryable_if_passing(SeatError(cause, f"{_ADVICE[cause]}{IT_SAID}{said}"), said, error.code)


async def _open_session(agent: ClientSideConnection, copy: Path, effort: Effort | None) -> str:
    files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=False)
    counts = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
    offered = schema.ClientCapabilities(fs=files, terminal=False, session=counts)
    greeting = await agent.initialize(protocol_version=PROTOCOL_VERSION, client_capabilities=offered)
    if greeting.protocol_version != PROTOCOL_VERSION:
        problem = f"the agent speaks ACP {greeting.protocol_version}, and demur speaks {PROTOCOL_VERSION}"
        raise SeatError("error", f"{problem}. Update the older one.")
    session = await agent.new_session(cwd=str(copy), mcp_servers=[])
    if effort:
        levels = [option for option in session.config_options or () if option.category == "thought_level"]
        if not levels:
            raise SeatError("error", "the agent offers no effort setting. Remove effort from the seat.")
        await agent.set_config_option(config_id=levels[0].id, session_id=session.session_id, value=effort)
    return session.session_id
