"""Format 5: the groups and divisions of leagues."""

TABLES = ("league_groups", "league_seats", "league_careers")

_STEP = """
    CREATE TABLE league_groups (
        board integer NOT NULL,  -- the window's view
        division {id} NOT NULL,
        number integer NOT NULL,
        record text NOT NULL,  -- LeagueGroup as JSON
        PRIMARY KEY (board, division, number)
    );
    CREATE TABLE league_seats (  -- which group a player is in
        board integer NOT NULL,  -- the window's view
        player {id} NOT NULL,
        record text NOT NULL,  -- GroupKey as JSON
        PRIMARY KEY (board, player)
    ){clustered};
    CREATE TABLE league_careers (
        board integer NOT NULL,
        player {id} NOT NULL,
        record text NOT NULL,  -- Career as JSON
        PRIMARY KEY (board, player)
    ){clustered};
"""

SQLITE = _STEP.format(id="text", clustered=" WITHOUT ROWID")
POSTGRES = _STEP.format(id='text COLLATE "C"', clustered="").encode()
