"""The case on the screen, and where it is kept. All that the screen does to it goes through the API."""

from dataclasses import dataclass

from demur.cases import api
from demur.cases.outcome import Outcome
from demur.cases.progress import Listener
from demur.cases.project import PathLike
from demur.features.debate.protocol.outcome import CHAIR
from demur.features.debate.tui.steers import Reply


@dataclass
class StoredCase:
    config: PathLike | None
    store: PathLike | None
    cwd: PathLike | None
    id: str = ""
    """Empty until the case has opened."""

    @property
    def flags(self) -> list[str]:
        """What a command needs in order to find the case."""
        given = {"--config": self.config, "--store": self.store}
        return [word for flag, path in given.items() if path for word in (flag, str(path))]

    async def steer(self, reply: Reply, progress: Listener) -> Outcome:
        return await api.answer_async(
            self.id, CHAIR, reply, config=self.config, store=self.store, cwd=self.cwd, progress=progress
        )

    async def resume(self, progress: Listener) -> Outcome:
        return await api.resume_async(
            self.id, config=self.config, store=self.store, cwd=self.cwd, progress=progress
        )

    def show(self) -> Outcome | None:
        return api.show(self.id, store=self.store, cwd=self.cwd) if self.id else None
