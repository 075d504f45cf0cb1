"""A channel's watcher, joined to the seats. A seat that could never serve is refused before any turn."""

from collections.abc import Callable

from demur.features.channel.mailbox import Mailbox
from demur.features.channel.watcher.config import WatcherConfig
from demur.features.channel.watcher.prompt import instructions
from demur.features.channel.watcher.watcher import Watcher


def watcher_for(mailbox: Mailbox, config: WatcherConfig, tell: Callable[[str], None]) -> Watcher:
    for seat in config.seats.values():
        from demur.features.channel.parties import check_party

        check_party(mailbox, seat, config.checks, config.seat_config)

    async def seat_turn(party: str, after: int) -> object:
        from demur.features.channel.parties import speak

        return await speak(
            mailbox,
            party,
            config.seats[party],
            checks=config.checks,
            after=after,
            instructions=instructions(mailbox, config.prompts.get(party, "")),
            config=config.seat_config,
        )

    return Watcher(mailbox, config, seat_turn, tell)
