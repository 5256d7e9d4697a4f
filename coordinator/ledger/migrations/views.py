"""Format 3: views, moderation and profiles."""

TABLES = ("members", "standings", "profiles", "actions")

_STEP = """
    ALTER TABLE boards ADD COLUMN tended integer NOT NULL DEFAULT 1;  -- BoardState.is_tended
    ALTER TABLE boards ADD COLUMN due_at bigint;  -- when a view next needs work
    CREATE INDEX boards_tended ON boards (tended) WHERE tended = 1;
    CREATE INDEX boards_by_due ON boards (due_at) WHERE due_at IS NOT NULL;

    ALTER TABLE events ADD COLUMN missed text;  -- names of windows, with spaces between
    -- Finds a player's events with one probe for each second, and is still written only near its end.
    DROP INDEX events_by_age;
    CREATE INDEX events_by_age ON events (accepted_at, board, player);

    CREATE TABLE members (
        board integer NOT NULL,
        player {id} NOT NULL,
        record text NOT NULL,  -- Member as JSON
        PRIMARY KEY (board, player)
    ){clustered};
    CREATE TABLE profiles (
        board integer NOT NULL,
        player {id} NOT NULL,
        record text NOT NULL,  -- Profile as JSON
        PRIMARY KEY (board, player)
    ){clustered};
    CREATE TABLE standings (  -- an archived view in rank order, a few hundred players to a row
        board integer NOT NULL,
        first_key bigint NOT NULL,
        first_player {id} NOT NULL,
        size integer NOT NULL,
        keys text NOT NULL,  -- JSON
        players text NOT NULL,  -- JSON
        PRIMARY KEY (board, first_key, first_player)
    );
    CREATE TABLE actions (
        board_name {id} NOT NULL,  -- not its id, so that the record outlives the board
        number bigint NOT NULL,
        time bigint NOT NULL,
        action text NOT NULL,
        actor text,
        player {id},
        detail text NOT NULL,
        reason text NOT NULL,
        PRIMARY KEY (board_name, number)
    );
    CREATE INDEX actions_by_player ON actions (board_name, player, number);
"""

SQLITE = _STEP.format(id="text", clustered=" WITHOUT ROWID")
POSTGRES = _STEP.format(id='text COLLATE "C"', clustered="").encode()
