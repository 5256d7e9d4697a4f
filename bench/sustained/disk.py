"""How much disk a retained event takes, with the ids that the client makes."""

from contextlib import aclosing, closing
from functools import partial

import psycopg

from bench.population import Population
from bench.subject import DELTA
from coordinator.ledger import POSTGRES_SCHEMES, Session, open_ledger
from coordinator.ledger.sqlite.schema import connect
from shardboard.events import new_event_id

_PLAYERS = Population(2_000)
# A week of 20,000 writes a second gives each of 200 million players this many.
_EVENTS_EACH = 60
_GROUP_EVENTS = 500
_GROUPS_PER_VACUUM = 10
_RETENTION_S = 3_600


async def bytes_per_event(url: str) -> float:
    """`url` must name an empty ledger. The figure includes the players' own rows, and every index."""

    def write(session: Session, players: list[str]) -> None:
        claim = session.claim(1, set(players), wait=True, with_events=True)
        memory = session.event_memory(1, _RETENTION_S, claim)
        events = {(new_event_id(), player): (1, DELTA, None, None, None, None, False) for player in players}
        memory.seen(events)
        memory.store(events, lambda _: DELTA)

    events = _PLAYERS.size * _EVENTS_EACH
    async with aclosing(await open_ledger(url)) as ledger:
        empty = _size(url)
        for group in range(events // _GROUP_EVENTS):
            await ledger.write(partial(write, players=_PLAYERS.sample_ids(_GROUP_EVENTS, seed=group)))
            if group % _GROUPS_PER_VACUUM == 0:
                _size(url)
        return (_size(url) - empty) / events


def _size(url: str) -> int:
    """On PostgreSQL it runs a plain vacuum first, as autovacuum would, which frees room but packs nothing."""
    if url.startswith(POSTGRES_SCHEMES):
        with psycopg.connect(url, autocommit=True, options="-c search_path=shardboard") as server:
            server.execute("VACUUM scores, event_chunks")
            sizes = "SELECT pg_total_relation_size('scores') + pg_total_relation_size('event_chunks')"
            return int(next(server.execute(sizes))[0])
    with closing(connect(url.removeprefix("sqlite:///"))) as file:
        return int(file.pragma("page_count") * file.pragma("page_size"))
