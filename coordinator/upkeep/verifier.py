"""Checks a board in both directions: every ledger row is in Redis, and Redis holds nothing else."""

from functools import partial

from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.projection.board import Projection
from shardboard.errors import UnavailableError
from shardboard.operations import OnProgress
from shardboard.types import Progress, Verification
from sharding.audit import Difference, Place, compare, places_of, stored_places
from sharding.layout import Layout

_CHUNK = 10_000
_RECHECKS = 3
EXAMPLES = 10


class Verifier:
    def __init__(self, context: Context, projection: Projection) -> None:
        self._ledger = context.ledger
        self._projection = projection
        self._state = projection.state
        self._differences = 0
        self._examples: list[str] = []

    async def run(self, on_progress: OnProgress) -> Verification:
        state = self._state = await self._projection.refresh()
        checked, walked, last = 0, 0, ""

        def report() -> None:
            if on_progress:
                done = min((checked + walked) // 2, state.players)
                on_progress(Progress(job="verify", done=done, total=state.players))

        while True:
            keys, last = await self._ledger.read(partial(self._next_rows, after=last))
            if not keys:
                break
            await self._check(places_of(self._projection.layout, keys), keys, strays=False)
            checked += len(keys)
            report()
        layout = self._projection.layout
        for shard in layout.indexes:
            async for places in stored_places(layout, shard):
                await self._check(places, await self._keys(places), strays=True)
                walked += sum(place.packed == layout.packs for place in places)
                report()
        return Verification(checked=checked, differences=self._differences, examples=tuple(self._examples))

    def _next_rows(self, session: Session, after: str) -> tuple[dict[str, int], str]:
        players, keys = session.keys_after(self._state.id, after, _CHUNK)
        return dict(zip(players, keys, strict=True)), max(players, default=after)

    async def _keys(self, places: list[Place]) -> dict[str, int]:
        players = sorted({place.player for place in places})
        return await self._ledger.read(lambda session: session.keys(self._state.id, players))

    async def _check(self, places: list[Place], keys: dict[str, int], *, strays: bool) -> None:
        """A write in flight looks like a difference, so a difference counts only if it survives rechecks."""
        suspects = await self._compare(places, keys)
        # The pass over Redis reports only strays, and the pass over the ledger the rest, so none counts
        # twice.
        suspects = {suspect for suspect in suspects if (suspect.expected is None) == strays}
        for _ in range(_RECHECKS):
            if not suspects:
                return
            places = [suspect.place for suspect in suspects]
            keys = await self._keys(places)
            await self._projection.refresh()
            suspects &= await self._compare(places, keys)
        self._differences += len(suspects)
        self._examples += map(self._describe, list(suspects)[: EXAMPLES - len(self._examples)])

    async def _compare(self, places: list[Place], keys: dict[str, int]) -> set[Difference]:
        async def ask(layout: Layout) -> list[Difference] | None:
            same = layout.generation.id == self._state.active.id
            return await compare(layout, places, keys) if same else None

        differences = await self._projection.read(ask)
        if differences is None:
            raise UnavailableError("the board got new shards while it was being verified: run it again")
        return set(differences)

    def _describe(self, difference: Difference) -> str:
        rules, place = self._state.rules, difference.place
        where = f"{place.player!r} in shard {place.shard}"
        if view := self._state.view:
            where += f" of {view.label}"
        if place.misfiled:
            return f"{where}: found in the wrong bucket"
        expected, stored = (
            "nothing" if key is None else f"score {rules.score(rules.codec.unpack(key)[0])} (key {key})"
            for key in (difference.expected, difference.stored)
        )
        return f"{where}: expected {expected}, found {stored}"
