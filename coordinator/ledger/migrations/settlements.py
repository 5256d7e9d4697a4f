"""Format 5: the settlements of closed windows."""

TABLES = ("settlements", "settled_chunks")

_STEP = """
    CREATE TABLE settlements (
        board integer NOT NULL,
        window_name {id} NOT NULL,
        revision integer NOT NULL,
        number bigint,  -- NULL until it is made
        due_at bigint,  -- NULL once it is made
        record text NOT NULL,  -- SettlementRecord as JSON
        PRIMARY KEY (board, window_name, revision)
    );
    CREATE INDEX settlements_by_number ON settlements (board, number);
    CREATE INDEX settlements_by_due ON settlements (due_at) WHERE due_at IS NOT NULL;
    CREATE TABLE settled_chunks (  -- a settlement's lists of players, a few hundred to a row
        board integer NOT NULL,
        window_name {id} NOT NULL,
        revision integer NOT NULL,
        ordered_by {id} NOT NULL,
        first_key bigint NOT NULL,
        first_player {id} NOT NULL,
        chunk {bytes} NOT NULL,  -- Chunk as MessagePack, compressed with zlib
        PRIMARY KEY (board, window_name, revision, ordered_by, first_key, first_player)
    );
"""
# PostgreSQL would try to compress the chunks again.
_UNCOMPRESSED = "ALTER TABLE settled_chunks ALTER chunk SET STORAGE EXTERNAL;"

SQLITE = _STEP.format(id="text", bytes="blob")
POSTGRES = (_STEP.format(id='text COLLATE "C"', bytes="bytea") + _UNCOMPRESSED).encode()
