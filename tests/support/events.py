"""The ledger's memory of events, used as the write path uses it."""

from coordinator.ledger.event_records import decode_chunk, decode_recent

FOR_EVER_S = 1e9


def _memory(session, board, events, retention_s):
    claim = session.claim(board, {player for _, player in events}, wait=True, with_events=True)
    return session.event_memory(board, retention_s, claim)


def seen(session, board, events, retention_s=FOR_EVER_S):
    return _memory(session, board, events, retention_s).seen(events)


def remember(session, board, events, keys=None, retention_s=FOR_EVER_S):
    """Stores the events, with the players' `keys`, or 0 for everyone. Returns those that were known."""
    memory = _memory(session, board, events, retention_s)
    known = memory.seen(events)
    memory.store(events, (lambda _: 0) if keys is None else keys.get)
    return known


def stored_events(session):
    """How many are on disk, expired or not."""
    beside = session._sql.rows("SELECT events FROM scores WHERE events IS NOT NULL")
    chunks = session._sql.rows("SELECT events FROM event_chunks")
    return sum(len(decode_recent(b).events) for (b,) in beside) + sum(len(decode_chunk(c)) for (c,) in chunks)
