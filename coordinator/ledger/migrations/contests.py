"""Format 2: fantasy contests."""

TABLES = ("matches", "contests", "prize_tables", "match_points", "match_blobs")

SQLITE = """
    CREATE TABLE matches (
        id INTEGER PRIMARY KEY,
        name TEXT UNIQUE,  -- NULL once deleted
        state TEXT NOT NULL  -- MatchState as JSON, which names the format of the match's blobs
    );
    CREATE TABLE contests (
        id INTEGER PRIMARY KEY,
        match_id INTEGER NOT NULL,
        prize_table INTEGER NOT NULL
    );
    CREATE INDEX contests_by_match ON contests (match_id, id);
    CREATE TABLE prize_tables (
        match_id INTEGER NOT NULL,
        digest INTEGER NOT NULL,
        prizes TEXT NOT NULL,  -- JSON
        PRIMARY KEY (match_id, digest)
    );
    CREATE TABLE match_points (
        match_id INTEGER NOT NULL,
        version INTEGER NOT NULL,
        points BLOB NOT NULL,
        PRIMARY KEY (match_id, version)
    );
    CREATE TABLE match_blobs (
        match_id INTEGER NOT NULL,
        series TEXT NOT NULL,
        first_key INTEGER NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (match_id, series, first_key)
    );
    """

POSTGRES = b"""
    CREATE TABLE matches (
        id integer PRIMARY KEY,
        name text COLLATE "C" UNIQUE,
        state text NOT NULL
    );
    CREATE TABLE contests (
        id bigint PRIMARY KEY,
        match_id integer NOT NULL,
        prize_table bigint NOT NULL
    );
    CREATE INDEX contests_by_match ON contests (match_id, id);
    CREATE TABLE prize_tables (
        match_id integer NOT NULL,
        digest bigint NOT NULL,
        prizes text NOT NULL,
        PRIMARY KEY (match_id, digest)
    );
    CREATE TABLE match_points (
        match_id integer NOT NULL,
        version bigint NOT NULL,
        points bytea NOT NULL,
        PRIMARY KEY (match_id, version)
    );
    CREATE TABLE match_blobs (
        match_id integer NOT NULL,
        series text COLLATE "C" NOT NULL,
        first_key bigint NOT NULL,
        data bytea NOT NULL,
        PRIMARY KEY (match_id, series, first_key)
    );
    -- The blobs are packed already, and compressing them would take longer than the rest of a write.
    ALTER TABLE match_blobs ALTER data SET STORAGE EXTERNAL;
    """
