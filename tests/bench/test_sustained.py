"""`shardboard-bench sustained`, and the past that it gives a ledger."""

import json
from contextlib import aclosing, closing

import apsw
import pytest
from typer.testing import CliRunner

from bench.cli import app
from bench.population import Population, player_ids
from bench.sustained import aging
from coordinator import Coordinator
from coordinator.ledger import migrations, open_ledger
from tests.support.events import stored_events
from tests.support.model import load

PLAYERS = Population(100)


def test_a_run_reports_every_side(tmp_path):
    options = ["--players", "2k", "--events", "20k", "--seconds", "0.4", "--json", str(tmp_path / "run.json")]
    CliRunner().invoke(app, ["sustained", *options], catch_exceptions=False)
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["complete"]
    assert set(run["results"]["this build runs at"]) == {"blocking ZINCRBY", "PostgreSQL + ZINCRBY"}
    assert all(26 < size <= 50 for size in run["results"]["disk for an event"].values())


async def test_the_added_events_change_no_score_and_a_fifth_have_expired(settings, tmp_path):
    scores = {player: n for n, player in enumerate(player_ids(next(PLAYERS.chunks())))}
    async with Coordinator(settings) as api:
        await api.create_board("b", shards=2)
        await load(api, "b", scores)
    aging.fill_players(tmp_path / "ledger.db", PLAYERS, 5_000)

    async with aclosing(await open_ledger(settings.ledger_url)) as ledger:
        assert await ledger.read(stored_events) == pytest.approx(5_000, rel=0.05)
    async with Coordinator(settings) as api:
        histories = [await api.history("b", player) for player in scores]
    assert {history.player_id: history.score for history in histories} == scores
    assert sum(len(history.events) for history in histories) == pytest.approx(4_000, rel=0.05)


def test_an_older_format_gets_events_that_expire_at_an_even_rate(tmp_path):
    path = tmp_path / "ledger.db"
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute(
            "".join(migrations.SQLITE_STEPS[:3]) + "INSERT INTO boards VALUES (1, 'b', '', 1, 0)"
        )
    assert aging.has_table_of_events(path)
    aging.fill_table(path, PLAYERS, 1_000)
    aging.expire_from_table(path, PLAYERS, per_s=5, start=7 * 86_400, seconds=3)

    with closing(apsw.Connection(str(path))) as connection:
        shape = "SELECT count(*), count(DISTINCT player), min(length(event_id)), max(length(event_id))"
        assert connection.execute(f"{shape} FROM events").get == (1_015, pytest.approx(100, abs=1), 32, 32)
        due = "SELECT accepted_at, count(*) FROM events WHERE accepted_at < unixepoch() - 601500 GROUP BY 1"
        assert connection.execute(due).fetchall() == [(0, 5), (1, 5), (2, 5)]
