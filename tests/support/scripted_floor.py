"""A floor in memory, for testing any protocol's rules. Only what seats say and facts are scripted."""

import asyncio

from demur.cases.outcome import Failure
from demur.cases.protocol import Piece


class ScriptedFloor:
    """`script` maps a turn's key, or else its kind, to a reply, a function of the turn, or None to fail it.

    `facts` is a function of a query. A turn that the script lacks is an error, as is a key used twice.
    """

    def __init__(self, script, facts=None):
        self._script, self._facts = script, facts
        self._sealing = False
        self.turns = {}
        self.queries = {}
        self.sealed_keys = []
        self.partials = []
        self.failures = []

    async def ask(self, turn):
        assert self.partials, "so_far comes before the first turn"
        assert turn.key not in self.turns, f"{turn.key} was asked twice"
        self.turns[turn.key] = turn
        if self._sealing:
            self.sealed_keys.append(turn.key)
        await asyncio.sleep(0)
        reply = self._script[turn.key if turn.key in self._script else turn.kind]
        reply = reply(turn) if callable(reply) else reply
        if reply is None:
            self.failures.append(Failure(turn=turn.key, seat=turn.seat, cause="error", reason="scripted"))
            return None
        return turn.reply.model_validate(reply)

    async def ask_in_pieces(self, turn):
        return [Piece(turn, await self.ask(turn))]

    async def query(self, key, query):
        assert key not in self.queries, f"{key} was asked twice"
        self.queries[key] = query
        return self._facts(query)

    async def together(self, work):
        return list(await asyncio.gather(*work))

    async def sealed(self, work, kinds=()):
        self._sealing = True
        results = await self.together(work)
        self._sealing = False
        return results

    def so_far(self, outcome):
        self.partials.append(outcome)

    def run(self, rules, brief):
        """The brief goes through JSON first, as it does in a record."""
        return asyncio.run(rules.run(self, rules.brief.model_validate_json(brief.model_dump_json())))
