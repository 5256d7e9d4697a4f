"""A look-up in a large match reads few rows, though PostgreSQL's statistics know only of small matches."""

import pytest

from coordinator.ledger import Session
from coordinator.ledger.postgres import pool, schema
from coordinator.ledger.postgres.dialect import PostgresDialect
from coordinator.model.match import Terms

ROWS, LARGE = 2_000, 1_000
FIRST = LARGE * ROWS
SOME = [FIRST + 7, FIRST + ROWS - 1]
TERMS = Terms(0, 9, 9)

CALLS = {
    "terms": lambda c: c.terms(LARGE, SOME),
    "prize tables": lambda c: c.prize_tables(LARGE, SOME),
    "removals": lambda c: c.entrants(LARGE).removals(1, SOME),
    "owners": lambda c: c.entrants(LARGE).owners(SOME),
    "teams of an owner": lambda c: c.entrants(LARGE).teams_of(SOME[1], 0, 5),
    "seats": lambda c: c.entrants(LARGE).taken_among([(id_, id_, id_) for id_ in SOME]),
    "seats of contests": lambda c: c.entrants(LARGE).seats_taken(SOME),
    "seats of owners": lambda c: c.entrants(LARGE).seats_of_owners([(id_, id_) for id_ in SOME]),
}


def fill(contests, match_id, rows):
    ids, entrants = list(range(match_id * ROWS, match_id * ROWS + rows)), contests.entrants(match_id)
    contests.add_contests(match_id, ids, TERMS)
    contests._sql.execute(
        "INSERT INTO prize_tables SELECT match_id, id, '[]' FROM contests WHERE id >= ?", ids[0]
    )
    entrants.add_owners({id_: id_ for id_ in ids})
    entrants.change_seats({(id_, id_, id_) for id_ in ids}, set(), dict.fromkeys(ids, 1))
    entrants.add_removals([(id_, -1) for id_ in ids], 1)


@pytest.fixture(scope="module")
def contests(postgres):
    postgres.execute("CREATE DATABASE contest_costs")
    with pool.connect(postgres.url("contest_costs"), "writer") as opened:
        contests = Session(PostgresDialect(opened, {}, writing=True)).contests
        with opened.transaction():
            schema.migrate(opened)
            for match_id in range(600):
                fill(contests, match_id, 20)
        opened.execute("VACUUM ANALYZE contests, prize_tables, team_owners, seats, seat_counts, removals")
        with opened.transaction(force_rollback=True):  # Autovacuum cannot see rows that are not committed.
            fill(contests, LARGE, ROWS)
            yield contests
    postgres.execute("DROP DATABASE contest_costs (FORCE)")


@pytest.mark.parametrize("call", CALLS)
def test_it_reads_few_rows_and_pages(contests, call):
    def read():
        return contests._sql.rows(
            """SELECT sum(pg_stat_get_xact_tuples_returned(oid)), sum(pg_stat_get_xact_blocks_fetched(oid))
               FROM pg_class WHERE relnamespace = 'shardboard'::regnamespace"""
        )[0]

    CALLS[call](contests)  # The first use of an index also reads its header.
    rows, pages = read()
    assert CALLS[call](contests)
    rows_after, pages_after = read()
    assert rows_after - rows < 20
    assert pages_after - pages < 15
