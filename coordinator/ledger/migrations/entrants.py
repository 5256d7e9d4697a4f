"""Part of format 5: the owners of teams, the limits of contests, and entries that were taken out."""

TABLES = ("team_owners", "seats", "seat_counts", "removals")

_STEP = """
    ALTER TABLE contests ADD COLUMN capacity bigint;
    ALTER TABLE contests ADD COLUMN per_owner bigint;
    CREATE TABLE team_owners (
        match_id integer NOT NULL,
        team_id bigint NOT NULL,
        owner_id bigint NOT NULL,
        PRIMARY KEY (match_id, team_id)
    ){clustered};
    CREATE INDEX teams_by_owner ON team_owners (match_id, owner_id, team_id);
    CREATE TABLE seats (  -- the entries of the contests that have a limit
        match_id integer NOT NULL,
        contest_id bigint NOT NULL,
        owner_id bigint NOT NULL,  -- -1 unless the contest limits each owner
        team_id bigint NOT NULL,
        PRIMARY KEY (match_id, contest_id, owner_id, team_id)
    ){clustered};
    CREATE TABLE seat_counts (
        match_id integer NOT NULL,
        contest_id bigint NOT NULL,
        taken bigint NOT NULL,
        PRIMARY KEY (match_id, contest_id)
    ){clustered};
    CREATE TABLE removals (  -- disqualified entries and cancelled contests
        match_id integer NOT NULL,
        contest_id bigint NOT NULL,
        team_id bigint NOT NULL,  -- -1 for the whole contest
        number bigint NOT NULL,  -- counts the match's calls that removed something
        PRIMARY KEY (match_id, contest_id, team_id)
    ){clustered};
"""

SQLITE = _STEP.format(clustered=" WITHOUT ROWID")
POSTGRES = _STEP.format(clustered="").encode()
