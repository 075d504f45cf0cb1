"""The debate's screen over scripted command seats."""

import asyncio

from demur.features.debate.api import debate_async
from demur.features.debate.tui.screen import DebateScreen, StoredCase
from support.seats import CommandSeat, write_config

SYNTHESIS = {"answer": "Buy two servers.", "what_would_change_it": "A timed restore."}


def says(text, **fields):
    return {"text": text, **fields}


def rules(speaker, move, target):
    return {"speaker": speaker, "move": move, "target": target}


class Chamber:
    """`speeches` holds each seat's steps, or else its settings."""

    def __init__(self, folder, speeches, rulings):
        scripts = {name: {"speech": steps} for name, steps in speeches.items() if isinstance(steps, list)}
        scripts |= {"ref": {"referee": rulings}, "writer": {"synthesis": SYNTHESIS}}
        self.names = list(speeches)
        self.seats = {name: CommandSeat(folder, name, script) for name, script in scripts.items()}
        config = write_config(folder, speeches | {name: seat.settings for name, seat in self.seats.items()})
        self.where = {"config": config, "store": folder / "store", "cwd": folder}

    def start(self, question="One server or two?", **options):
        seats = {"seats": self.names, "referee": "ref", "synthesizer": "writer"}
        return lambda tell: debate_async(question, progress=tell, **seats, **self.where, **options)

    def screen(self, *question, **options):
        return DebateScreen(self.start(*question, **options), StoredCase(**self.where))


async def until(pilot, holds):
    async with asyncio.timeout(60):
        while not holds():
            await asyncio.sleep(0.02)
    await pilot.pause()


async def settled(pilot):
    await until(pilot, lambda: not pilot.app.busy)


def shown(pilot):
    """The characters on the screen."""
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())
