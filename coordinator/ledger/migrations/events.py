"""Format 4: a player's events lie beside their score.

No row is rewritten, so the step takes the same time for any size of ledger. The rows of the table `events`
stay there until they expire.
"""

TABLES = ("event_chunks", "event_sweep")

_STEP = """
    ALTER TABLE scores ADD COLUMN events {bytes};  -- RecentEvents as MessagePack
    CREATE TABLE event_chunks (  -- the events that do not fit beside the score
        board integer NOT NULL,
        player {id} NOT NULL,
        from_id {bytes} NOT NULL,  -- the chunk has the packed ids from this one up to the next chunk's
        events {bytes} NOT NULL,  -- MessagePack: [StoredEvent], in the order of their ids
        PRIMARY KEY (board, player, from_id)
    ){clustered};
    CREATE TABLE event_sweep (  -- one row: how far the removal of expired events has got
        started_at bigint NOT NULL,
        board integer,  -- NULL between passes
        player {id} NOT NULL,
        from_id {bytes}  -- NULL while the pass is in `scores`
    );
    INSERT INTO event_sweep VALUES ({now}, NULL, '', NULL);
"""

SQLITE = _STEP.format(id="text", bytes="blob", clustered=" WITHOUT ROWID", now="unixepoch()")
POSTGRES = _STEP.format(
    id='text COLLATE "C"', bytes="bytea", clustered="", now="floor(date_part('epoch', now()))"
).encode()
