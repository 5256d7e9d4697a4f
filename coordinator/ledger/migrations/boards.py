"""Format 1: boards, scores, event ids, the log, histograms and leases."""

TABLES = ("boards", "scores", "events", "log", "histograms", "leases")

SQLITE = """
    CREATE TABLE boards (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT UNIQUE,  -- NULL once deleted
        state TEXT NOT NULL  -- BoardState as JSON
    );
    CREATE TABLE scores (
        board INTEGER NOT NULL,
        player TEXT NOT NULL,
        sort_key INTEGER NOT NULL,
        PRIMARY KEY (board, player)
    ) WITHOUT ROWID;
    CREATE TABLE events (
        board INTEGER NOT NULL,
        event_id TEXT NOT NULL,
        player TEXT NOT NULL,
        is_delta INTEGER NOT NULL,
        amount INTEGER NOT NULL,
        time INTEGER,
        subscore INTEGER,
        accepted_at INTEGER NOT NULL,
        PRIMARY KEY (board, event_id, player)
    ) WITHOUT ROWID;
    CREATE INDEX events_by_age ON events (accepted_at);
    CREATE TABLE log (
        board INTEGER NOT NULL,
        last INTEGER NOT NULL,  -- the position of the commit's last change
        written_at REAL NOT NULL,
        keys BLOB NOT NULL,  -- MessagePack: [old keys, new keys]
        players BLOB NOT NULL  -- MessagePack: [ids]
    );
    CREATE UNIQUE INDEX log_by_position ON log (board, last);
    CREATE TABLE histograms (
        board INTEGER PRIMARY KEY,
        position INTEGER NOT NULL,
        counted_at INTEGER NOT NULL,
        sketch BLOB NOT NULL
    );
    CREATE TABLE leases (
        board INTEGER NOT NULL,
        name TEXT NOT NULL,
        holder TEXT NOT NULL,
        job TEXT NOT NULL,
        pin INTEGER NOT NULL,
        done INTEGER NOT NULL,
        total INTEGER NOT NULL,
        expires_at REAL NOT NULL,
        PRIMARY KEY (board, name)
    ) WITHOUT ROWID;
    """

# The collation "C" orders ids bytewise, as Redis does.
POSTGRES = b"""
    CREATE TABLE format (version integer NOT NULL);
    INSERT INTO format VALUES (0);
    CREATE TABLE boards (
        id integer PRIMARY KEY,
        name text COLLATE "C" UNIQUE,
        state text NOT NULL
    );
    CREATE TABLE scores (
        board integer NOT NULL,
        player text COLLATE "C" NOT NULL,
        sort_key bigint NOT NULL,
        PRIMARY KEY (board, player)
    ) WITH (fillfactor = 90);  -- room for a new key on the same page, which spares the index
    CREATE TABLE events (
        board integer NOT NULL,
        event_id text COLLATE "C" NOT NULL,
        player text COLLATE "C" NOT NULL,
        is_delta smallint NOT NULL,
        amount bigint NOT NULL,
        time bigint,
        subscore bigint,
        accepted_at bigint NOT NULL,
        PRIMARY KEY (board, event_id, player)
    );
    CREATE INDEX events_by_age ON events (accepted_at);
    CREATE TABLE log (
        board integer NOT NULL,
        last bigint NOT NULL,
        written_at double precision NOT NULL,
        keys bytea NOT NULL,
        players bytea NOT NULL,
        PRIMARY KEY (board, last)
    );
    -- Rows live for minutes, so compressing them would cost more than it saves.
    ALTER TABLE log ALTER keys SET STORAGE EXTERNAL, ALTER players SET STORAGE EXTERNAL;
    CREATE TABLE histograms (
        board integer PRIMARY KEY,
        position bigint NOT NULL,
        counted_at bigint NOT NULL,
        sketch bytea NOT NULL
    );
    CREATE TABLE leases (
        board integer NOT NULL,
        name text NOT NULL,
        holder text NOT NULL,
        job text NOT NULL,
        pin bigint NOT NULL,
        done bigint NOT NULL,
        total bigint NOT NULL,
        expires_at double precision NOT NULL,
        PRIMARY KEY (board, name)
    );
    """
