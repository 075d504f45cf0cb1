"""A seat that is any agent which speaks the Agent Client Protocol (ACP).

The protocol cannot make an agent read-only, since the agent may use tools of its own without asking. So
each turn starts it in a sandbox that holds the masked copy and not the user's tree.
"""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from demur.errors import DemurError
from demur.seats.agents.agent import (
    MAX_OUTPUT_BYTES,
    count_failed_work,
    require_network,
    shorten,
    with_retries,
)
from demur.seats.agents.copies import Copies
from demur.seats.agents.variables import CA_FILES, advise_on_network, build_environment, bypass_proxy
from demur.seats.seat import IT_SAID, Answer, Request, Seat, SeatError, SeatSettings, View
from demur.system.disk_space import stop_if_disk_is_full
from demur.system.environment import secret_values
from demur.system.processes import Finished, find_program, run
from demur.system.sandbox.agent import confine
from demur.system.sandbox.run import require_sandbox

AGENT_FILES = (
    ".agents", ".claude", ".codex", ".cursor", ".gemini", ".goose", ".kiro", ".opencode", ".qwen",
    ".cursorrules", ".geminiignore", ".goosehints", ".mcp.json", "opencode.json", "opencode.jsonc",
    "AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "CONTEXT.md", "GEMINI.md", "QWEN.md",
    ".env",
)  # fmt: skip
"""Where well-known agents look for settings and instructions. The copy has them renamed."""
NO_SANDBOX = "To run the agent with full access to your files, set sandbox = false on the seat"


class AcpSeat(Seat):
    reads_disk = True
    explores = True
    reports_cost = True

    def __init__(self, name: str, settings: SeatSettings, key_names: Sequence[str] = ()) -> None:
        super().__init__(name, settings)
        self.timeout = settings.timeout or 1200.0
        self.concurrency = settings.concurrency or 4
        self.environment = build_environment([*settings.key_names, *settings.pass_env], key_names)
        # OpenCode, for one, talks to a server of its own on loopback.
        bypass_proxy(self.environment, "127.0.0.1,localhost")
        self._secrets = secret_values([*key_names, *settings.key_names])
        self._copies = Copies(AGENT_FILES, self._secrets)
        self._files = [Path(os.path.expanduser(path)) for path in settings.pass_files]  # noqa: PTH111
        for path in self._files:
            if not (path.is_absolute() and path.exists()):
                raise DemurError(f"pass_files names {path}. Name a path that exists and starts with / or ~.")
        program, *arguments = settings.command or ()
        self._argv = [find_program(program, cwd=Path.cwd(), env=self.environment), *arguments]

    async def ask(self, request: Request) -> Answer:
        rules = "The repository is in your working folder. You may read it, but not write or run anything."
        prompt = f"{rules}\n\n{request.system}\n\n{request.prompt}{request.schema_instruction}"
        answer = await with_retries(lambda: self._run_session(request, prompt), request, self.timeout)
        return answer.model_copy(update={"cost": None}) if self.settings.price else answer

    async def check(self) -> None:
        """Open a session as a turn would, but send no prompt. Raises `SeatError` if that fails."""
        await self._run_session(None, None)

    async def close(self) -> None:
        await self._copies.close()

    async def _run_session(self, request: Request | None, prompt: str | None) -> Answer:
        require_network()
        view = request.view if request else None
        try:
            copy = await self._copies.get(view)
            argv = await asyncio.to_thread(self._build_command, copy, view)
            return await self._converse(argv, copy, request, prompt)
        except (DemurError, OSError) as error:
            stop_if_disk_is_full(error, f"start seat {self.name}")
            raise SeatError("error", str(error)) from None
        except SeatError as error:
            shown, mark, said = str(error).partition(IT_SAID)
            error.args = (shown + mark + shorten(said, self._secrets),)
            if error.cause == "unreachable":
                raise error.with_fix(advise_on_network(self.environment)) from None
            raise

    def _build_command(self, copy: Path, view: View | None) -> list[str]:
        if not self.settings.sandbox:
            return self._argv
        try:
            require_sandbox("an ACP seat")
        except DemurError as error:
            raise DemurError(f"{str(error).rstrip('.')}. {NO_SANDBOX}.") from None
        projects = [Path(view.snapshot.root), view.snapshot_dir] if view else []
        if not (view or Path.home().is_relative_to(Path.cwd())):
            projects = [Path.cwd()]
        authorities = [Path(self.environment[name]) for name in CA_FILES if self.environment.get(name)]
        return confine(
            self._argv,
            self.environment,
            copy=copy,
            projects=projects,
            readable=authorities,
            writable=self._files,
        )

    async def _converse(
        self, argv: Sequence[str], copy: Path, request: Request | None, prompt: str | None
    ) -> Answer:
        from demur.seats.agents.acp_client import Pipes, ReadOnlyClient, converse

        pipes, client = Pipes(), ReadOnlyClient(copy)
        process = asyncio.ensure_future(
            run(
                argv,
                cwd=copy,
                env=self.environment,
                stdin=pipes.stdin.set_result,
                max_output=MAX_OUTPUT_BYTES,
                printed=pipes.feed,
            )
        )
        process.add_done_callback(lambda _: pipes.end())
        try:
            return await converse(pipes, client, prompt, self.settings.effort)
        except (ConnectionError, SeatError) as caught:
            error = caught if isinstance(caught, SeatError) else self._explain_exit(await process)
            if request and client.has_worked:
                count_failed_work(error, request)
            raise error from None
        finally:
            process.cancel()
            await asyncio.gather(process, return_exceptions=True)

    def _explain_exit(self, finished: Finished) -> SeatError:
        if finished.overflowed:
            message = f"the agent printed over {MAX_OUTPUT_BYTES // 10**6} MB. Review less at a time."
            return SeatError("too_large", message, billed=True)
        fix = "Check that the command starts the agent in ACP mode"
        if self.settings.sandbox:
            fix += ", and that pass_files names the files that it needs"
        said = finished.stderr.decode(errors="replace").strip()
        message = f"the agent ended with no reply ({finished.ending}). {fix}."
        return SeatError("error", message + (said and IT_SAID + said))
