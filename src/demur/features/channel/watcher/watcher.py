"""The watcher's loop: look, decide, act.

A start is recorded before it is made, so no crash repeats one. Agents run beside the loop, so one that
lingers after its post does not hold up the other party; a party never runs twice at once.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Literal

from demur.errors import DemurError
from demur.features.channel import notify
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.models import Overtaken, Refused, Signal
from demur.features.channel.watcher.agent import check_turn, instructions, run_command
from demur.features.channel.watcher.config import WatcherConfig
from demur.features.channel.watcher.decision import Attempts, Decision, decide
from demur.features.channel.watcher.state import State, observe
from demur.features.channel.watcher.turns import on_change

Ending = Literal["closed", "escalated", "tick_limit"]


class Watcher:
    def __init__(self, mailbox: Mailbox, config: WatcherConfig, tell: Callable[[str], None]) -> None:
        if config.seats:
            # Seats need pydantic, which a watcher that only runs commands should not wait for.
            from demur.features.channel.parties import check_party

            for seat in config.seats.values():
                check_party(mailbox, seat, config.checks, config.seat_config)
        if mailbox.brokered:
            raise Refused("this channel is brokered, so no party may post to it. Use: demur review")
        self.mailbox, self.config, self.tell = mailbox, config, tell
        self.state = State(mailbox, config)
        self.running: dict[str, asyncio.Task[None]] = {}
        self.stirred = asyncio.Event()
        self.told = ""

    async def once(self) -> None:
        async with self._on_duty():
            self._tick()
        notify.request_delivery(self.mailbox)

    async def watch(
        self,
        *,
        interval: float = 30,
        until_close: bool = False,
        max_ticks: int | None = None,
        keep_watching: bool = False,
    ) -> Ending:
        """A tick is a start or an `interval` gone by; being stirred for nothing does not count."""
        loop = asyncio.get_running_loop()
        ticks, next_tick = 0, 0.0
        async with self._on_duty():
            with on_change(self.mailbox.signal_path, lambda: loop.call_soon_threadsafe(self.stirred.set)):
                self.tell(f"watching {self.state.root}; state in {self.state.path}")
                while True:
                    self.stirred.clear()
                    decision = self._tick()
                    if decision.action in ("escalate", "stuck") and not keep_watching:
                        return "escalated"
                    if decision.action == "idle" and until_close:
                        return "closed"
                    if decision.action in ("start", "retry") or (
                        loop.time() >= next_tick and not self.running
                    ):
                        ticks, next_tick = ticks + 1, loop.time() + interval
                    if max_ticks is not None and ticks >= max_ticks:
                        break
                    await self._rest(decision, interval if self.running else next_tick - loop.time())
        return "closed" if until_close and not self.mailbox.signal().thread else "tick_limit"

    @asynccontextmanager
    async def _on_duty(self) -> AsyncIterator[None]:
        """Agents may finish when the watcher ends of itself, and are ended when it is stopped."""
        with self.state.claimed():
            notify.enable(self.mailbox, list(self.config.notify))
            try:
                yield
                await asyncio.gather(*self.running.values())
            finally:
                for task in self.running.values():
                    task.cancel()
                await asyncio.gather(*self.running.values(), return_exceptions=True)

    async def _rest(self, decision: Decision, seconds: float) -> None:
        if decision.action == "wait" and decision.due is not None:
            seconds = min(seconds, decision.due - time.time())
        with suppress(TimeoutError):
            async with asyncio.timeout(max(seconds, 0.01)):
                await self.stirred.wait()

    def _tick(self) -> Decision:
        for party in [party for party, task in self.running.items() if task.done()]:
            self.running.pop(party).result()
        scene, now = observe(self.mailbox, self.running), time.time()
        signal, attempts = scene.signal, self.state.attempts(scene.signal)
        decision = decide(scene, attempts, self.config, now)
        if decision.action in ("start", "retry"):
            attempts = Attempts(attempts.count + 1, now)
            self.state.record(signal, attempts)
            task = self.running[decision.party] = asyncio.create_task(self._start(signal, decision, attempts))
            task.add_done_callback(lambda _: self.stirred.set())
        elif decision.action == "escalate":
            # In this order a crash may tell the owner twice, but never leaves them untold.
            notify.escalate(self.mailbox, decision.reason)
            self.state.record(signal, replace(attempts, escalated=True))
            self.tell(f"ESCALATE: {decision.reason}")
        elif decision.action == "stuck":
            self._tell_once(f"stuck {signal.seq}", f"STUCK: {decision.reason}")
        elif decision.action == "wait" and decision.party not in self.running:
            self._tell_once(f"wait {signal.seq} {attempts.count}", decision.reason)
        notify.request_delivery(self.mailbox)
        return decision

    def _tell_once(self, key: str, line: str) -> None:
        if key != self.told:
            self.told = key
            self.tell(line)

    async def _start(self, signal: Signal, decision: Decision, attempts: Attempts) -> None:
        party, entry = decision.party, f"MSG-{signal.seq}"
        who = f"the fallback for {party}" if decision.fallback else party
        self.tell(f"{'starting' if decision.action == 'start' else 'retrying'} {who} on {entry}")
        try:
            if party in self.config.seats:
                check_turn(self.mailbox, signal)
                await self._seat(party, signal)
            else:
                await run_command(self.mailbox, self.config, signal, decision, self.tell)
        except Overtaken:
            self.tell(f"{who} stood down: someone has posted since {entry}")
        except (DemurError, OSError) as error:
            self.tell(f"{who} failed on {entry}: {error}")
            # The state may by now be about a later entry.
            if self.mailbox.signal().seq == signal.seq:
                self.state.record(signal, replace(attempts, failure=str(error)))
        else:
            posted = any(entry.sender == party for entry in self.mailbox.since(signal.seq))
            self.tell(f"{who} ended; {entry} {'is answered' if posted else 'has no answer from it'}")

    async def _seat(self, party: str, signal: Signal) -> None:
        from demur.features.channel.parties import speak

        try:
            async with asyncio.timeout(self.config.timeout_seconds):
                await speak(
                    self.mailbox,
                    party,
                    self.config.seats[party],
                    checks=self.config.checks,
                    after=signal.seq,
                    instructions=instructions(self.mailbox, self.config.prompts.get(party, "")),
                    config=self.config.seat_config,
                )
        except TimeoutError:
            raise DemurError(f"stopped after timeout_seconds, {self.config.timeout_seconds:g} s") from None
