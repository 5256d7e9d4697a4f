"""What the three layouts have in common: one interface, key lookups, and applying the log."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from copy import copy
from itertools import compress
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from shardboard.coalesce import Coalescer
from sharding import scripts
from sharding.buckets import bucket_indexes, buckets_for, split_pairs
from sharding.generation import Generation, home_shards
from sharding.keys import END, KEY_LIMIT, START, Point
from sharding.merge import Listing, Span, Window
from sharding.routing import Edits, Routes
from sharding.shards import Condition, Outcome, Reply, Request, ShardRefusedError, Shards, is_ok

Item = TypeVar("Item")
Result = TypeVar("Result")

# Keeps any one script to a few milliseconds, and far below what Lua's unpack() can take.
ITEMS_PER_CALL = 1_000
_RESIZE_ATTEMPTS = 8
_NO_EDITS = Edits()


Guess: TypeAlias = Callable[[int], int | None]
"""Guesses the key at a position. A poor guess only makes a search slower, never wrong."""


class Counts(NamedTuple):
    better: list[int]
    """For each key asked about, how many players have a smaller one."""
    total: int
    proven_to: int = KEY_LIMIT
    """Counts for larger keys than this are only lower bounds."""


class Standings(Protocol):
    """What a reader asks of a layout, or of anything else that holds players in order."""

    is_tiered: ClassVar[bool]

    async def lookup(self, players: list[str]) -> list[int | None]: ...

    async def key_of(self, player: str) -> int | None: ...

    async def count_better(self, keys: list[int]) -> Counts: ...

    async def window(self, anchor: Point, before: int, after: int, reach: int | None = None) -> Window: ...

    async def locate(self, position: int, guess: Guess) -> tuple[Point, int]: ...

    def shared(self) -> AbstractAsyncContextManager["Standings"]:
        """The same standings, for many questions at once, which then share their visits to the shards."""


class Layout(ABC):
    """A generation as of one state of the ledger. `heads` is the least cursor each shard must show."""

    is_tiered: ClassVar[bool] = False
    packs: ClassVar[bool]
    """Whether a player's key is looked up in packed buckets, not in a sorted set."""

    def __init__(
        self, shards: Shards, generation: Generation, heads: Sequence[int], builder: str | None = None
    ) -> None:
        self.shards = shards
        self.generation = generation
        self.heads = heads
        self.builder = builder
        self.indexes = range(generation.shards)
        self._batches: dict[object, Coalescer[Any, Any]] | None = None

    @asynccontextmanager
    async def shared(self) -> AsyncIterator[Self]:
        sharing = copy(self)
        sharing._batches = {}
        try:
            yield sharing
        finally:
            for batches in sharing._batches.values():
                await batches.aclose()

    async def _together(
        self, run: Callable[[list[Item]], Awaitable[Sequence[Result]]], item: Item, weight: int = 1
    ) -> Result:
        """Runs one item. Inside `shared`, items that are waiting for the same `run` go with it."""
        if self._batches is None:
            return (await run([item]))[0]
        if run not in self._batches:
            self._batches[run] = Coalescer(run, max_batch=ITEMS_PER_CALL, max_queued=2**53, max_in_flight=2)
        result: Result = await self._batches[run].submit(item, weight)
        return result

    @abstractmethod
    async def count_better(self, keys: list[int]) -> Counts:
        """`keys` must be ascending."""

    @abstractmethod
    async def window(self, anchor: Point, before: int, after: int, reach: int | None = None) -> Window:
        """Up to `before` players ahead of the anchor, and `after` from the anchor on.

        `reach` guesses how far their keys lie from the anchor's. A poor guess is only slower, never wrong.
        """

    @abstractmethod
    async def locate(self, position: int, guess: Guess) -> tuple[Point, int]:
        """Returns an anchor near the player who has `position` players ahead, and their offset from it."""

    @abstractmethod
    def sorted_shard(self, point: Point) -> int:
        """The shard whose sorted set a player at this point belongs in."""

    def size(self, reply: Reply) -> int:
        """How many players a shard ranks."""
        return reply.sorted

    def fields(self, shard: int, **fields: Any) -> dict[str, Any]:
        versions = self.generation.versions
        fields.setdefault("need", self.heads[shard])
        fields["version"] = versions[shard] if versions else 0
        if self.builder:
            fields["builder"] = self.builder
        return fields

    def count_request(self, shard: int, keys: Sequence[int] = ()) -> Request:
        return Request(shard, scripts.COUNT, self.fields(shard, keys=keys))

    def window_request(self, shard: int, *spans: Span) -> Request:
        return Request(shard, scripts.WINDOW, self.fields(shard, spans=spans))

    async def points_at(self, shard: int, index: int, count: int) -> list[Point]:
        return await self._points(shard, Span(index, 0, count))

    async def edge(self, shard: int, count: int, *, last: bool) -> list[Point]:
        """The first or last players of a shard, read at one instant."""
        return await self._points(shard, Span(END, count, 0) if last else Span(START, 0, count))

    async def _points(self, shard: int, span: Span) -> list[Point]:
        (reply,) = await self.shards.call([self.window_request(shard, span)])
        return Listing(*reply.payload[0]).points

    async def probe(self) -> list[Outcome]:
        return await self.shards.attempt([self.count_request(shard) for shard in self.indexes])

    async def ready_states(self) -> list[Reply]:
        return await self.shards.call([self.count_request(shard) for shard in self.indexes])

    async def lookup(self, players: list[str]) -> list[int | None]:
        """Each player's key, or None."""
        homes = home_shards(players, self.generation.shards)
        groups = defaultdict(list)
        for player, home in zip(players, homes, strict=True):
            groups[home].append(player)
        found = await self.fetch(groups, self.packs)
        takers = {shard: iter(keys).__next__ for shard, keys in found.items()}
        return [takers[home]() for home in homes]

    async def key_of(self, player: str) -> int | None:
        return await self._together(self.lookup, player)

    async def fetch(self, groups: Mapping[int, list[str]], packed: bool) -> dict[int, list[int | None]]:
        """The keys that given shards hold for given players, in their buckets or their sorted sets."""
        for attempts_left in reversed(range(_RESIZE_ATTEMPTS)):
            requests = [
                self._lookup_request(shard, players[at : at + ITEMS_PER_CALL], packed)
                for shard, players in groups.items()
                for at in range(0, len(players), ITEMS_PER_CALL)
            ]
            try:
                replies = await self.shards.call(requests)
                break
            except ShardRefusedError as refusal:
                if refusal.condition is not Condition.RESIZED or not attempts_left:
                    raise
        found: dict[int, list[int | None]] = defaultdict(list)
        for request, reply in zip(requests, replies, strict=True):
            found[request.shard] += [None if key is False else key for key in reply.payload]
        return found

    def _lookup_request(self, shard: int, players: list[str], packed: bool) -> Request:
        fields = self.fields(shard, players=players)
        return Request(shard, scripts.LOOKUP, fields, self._buckets(shard, players, fields) if packed else ())

    def _buckets(self, shard: int, players: Iterable[str], fields: dict[str, Any]) -> list[int]:
        fields["buckets"] = self.shards.buckets[shard]
        return bucket_indexes(players, fields["buckets"])

    async def apply(self, routes: Routes, cursors: Mapping[int, int], through: int) -> dict[int, Outcome]:
        """Applies the edits to each shard in `cursors`, up to `through`. Returns the shards that failed."""
        failures: dict[int, Outcome] = {}
        for _ in range(_RESIZE_ATTEMPTS):
            if self.packs:
                expected = {s: self.shards.packed[s] + sum(routes.get(s, _NO_EDITS).packed) for s in cursors}
                await self.reserve(expected, cursors)
            requests = [
                request
                for shard, cursor in cursors.items()
                for request in self._apply_requests(shard, routes.get(shard, _NO_EDITS), cursor, through)
            ]
            failures = {shard: outcome for shard, outcome in failures.items() if shard not in cursors}
            for request, outcome in zip(requests, await self.shards.attempt(requests), strict=True):
                if not is_ok(outcome):
                    failures.setdefault(request.shard, outcome)
            cursors = {
                shard: cursors[shard]
                for shard, outcome in failures.items()
                if isinstance(outcome, Reply) and outcome.condition is Condition.RESIZED
            }
            if not cursors:
                break
        return failures

    def _apply_requests(self, shard: int, edits: Edits, cursor: int, through: int) -> Iterable[Request]:
        """Each request requires the cursor that the one before leaves, so they are safe in one pipeline."""
        positions = edits.positions
        first = bisect_right(positions, cursor)
        for at in range(first, max(len(positions), first + 1), ITEMS_PER_CALL):
            end = at + ITEMS_PER_CALL
            reached = positions[end] - 1 if end < len(positions) else through
            players, keys, packed = edits.players[at:end], edits.keys[at:end], edits.packed[at:end]
            if None in keys:  # A nil would end the list in Lua.
                keys = [False if key is None else key for key in keys]
            fields = self.fields(
                shard, need=cursor, through=reached, players=players, keys=keys, packed=packed
            )
            in_buckets = self.packs and list(compress(players, packed))
            buckets = self._buckets(shard, in_buckets, fields) if in_buckets else ()
            yield Request(shard, scripts.APPLY, fields, buckets)
            cursor = reached

    async def reserve(self, players: Mapping[int, int], cursors: Mapping[int, int]) -> None:
        """Splits buckets until each shard has room for its number of players. A failing shard is skipped."""
        wanted = {shard: buckets_for(count) for shard, count in players.items()}
        while wanted := {s: want for s, want in wanted.items() if want > self.shards.buckets[s]}:
            requests = []
            for shard, want in wanted.items():
                have = self.shards.buckets[shard]
                cost = self.shards.packed[shard] // have + 4
                pairs = split_pairs(have, min(want - have, max(1, ITEMS_PER_CALL // cost)))
                fields = self.fields(shard, need=cursors[shard], buckets=have)
                requests.append(Request(shard, scripts.SPLIT, fields, pairs))
            for request, outcome in zip(requests, await self.shards.attempt(requests), strict=True):
                if not isinstance(outcome, Reply) or outcome.condition not in _GROWING:
                    del wanted[request.shard]


_GROWING = (Condition.OK, Condition.RESIZED)
