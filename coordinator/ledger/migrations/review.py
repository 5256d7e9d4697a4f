"""Format 5: the review of unusual events."""

TABLES = ("flags", "review_samples")

_STEP = """
    CREATE TABLE flags (  -- those that no admin has dealt with yet
        board integer NOT NULL,
        number bigint NOT NULL,  -- that of the action which records it
        player {id} NOT NULL,
        record text NOT NULL,  -- FlagRecord as JSON
        PRIMARY KEY (board, number)
    );
    CREATE INDEX flags_by_player ON flags (board, player);
    CREATE TABLE review_samples (
        board integer NOT NULL,
        of_deltas integer NOT NULL,
        record {bytes} NOT NULL,  -- SampleRecord as MessagePack
        PRIMARY KEY (board, of_deltas)
    );
"""

SQLITE = _STEP.format(id="text", bytes="blob")
# A sample is written again by nearly every commit, so compressing it would cost more than it saves.
POSTGRES = _STEP.format(id='text COLLATE "C"', bytes="bytea").encode() + (
    b"ALTER TABLE review_samples ALTER record SET STORAGE EXTERNAL;"
)
