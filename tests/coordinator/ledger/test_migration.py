"""A ledger of the first format opens whole, and takes what later formats added."""

import asyncio
import signal
import sys
from contextlib import closing

import apsw
import pytest

from coordinator import Coordinator
from coordinator.ledger import migrations
from coordinator.ledger.postgres.pool import connect
from tests.support.views import scores_in

STATE = """{"id":1,"name":"b","rules":{"order":"desc","keep":"latest","ties":"shared","subscore_order":null,
"decimals":0,"max_units":9007199254740991,"epoch":null,"exact_top":100000},"cursor_secret":"AAAA",
"revision":3,"restores":0,"players":2,"head":2,"log_start":2,"active":{"format":1,"id":"ID","layout":"hash",
"tags":["1","2"],"exact_top":100000,"bounds":[],"versions":[]},"heads":[2,2],"building":null,"retired":[],
"fenced":true,"rebalancing":false,"deleted":false}"""
ROWS = f"""
    INSERT INTO boards VALUES (1, 'b', '{STATE}');
    INSERT INTO scores VALUES (1, 'a', -5), (1, 'z', -7);
    INSERT INTO events VALUES (1, 'm1', 'a', 1, 5, NULL, NULL, 4000000000);
"""
KILLED_MIGRATION = """
import asyncio, os, signal, sys
from coordinator.ledger import open_ledger
from coordinator.ledger.postgres import schema as postgres
from coordinator.ledger.sqlite import schema as sqlite

class Fatal(tuple):
    def __getitem__(self, wanted):
        yield from tuple(self)[wanted][: int(sys.argv[2])]
        os.kill(os.getpid(), signal.SIGKILL)

sqlite.SQLITE_STEPS, postgres.POSTGRES_STEPS = Fatal(sqlite.SQLITE_STEPS), Fatal(postgres.POSTGRES_STEPS)
asyncio.run(open_ledger(sys.argv[1]))
"""


@pytest.mark.parametrize("killed_after_steps", [(), (3, 99)], ids=["at once", "after kill -9"])
@pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])
async def test_the_first_format_is_migrated(ledger_kind, settings, killed_after_steps):
    rows = ROWS.replace('"ID"', f'"first-{ledger_kind}-{len(killed_after_steps)}"')
    if ledger_kind == "sqlite":
        with closing(apsw.Connection(settings.ledger_url.removeprefix("sqlite:///"))) as connection:
            marks = f"PRAGMA user_version = 1; PRAGMA application_id = {int.from_bytes(b'ShBd')}"
            connection.execute(migrations.SQLITE_STEPS[0] + rows + marks)
    else:
        with connect(settings.ledger_url, "scan") as connection:
            first = b"CREATE SCHEMA shardboard;" + migrations.POSTGRES_STEPS[0]
            connection.execute(first + rows.encode() + b"UPDATE format SET version = 1")
    for steps in killed_after_steps:
        command = sys.executable, "-c", KILLED_MIGRATION, settings.ledger_url, str(steps)
        assert await (await asyncio.create_subprocess_exec(*command)).wait() == -signal.SIGKILL

    async with Coordinator(settings) as api:
        assert await scores_in(api) == {"a": 5, "z": 7}
        assert (await api.submit("b", "a", delta=5, event_id="m1")).duplicate
        assert [event.delta for event in (await api.history("b", "a")).events] == [5]
        await api.start_season("b", "s1")
        await api.submit("b", "a", delta=1, segments={"region": "eu"})
        assert await scores_in(api, None, "region=eu") == {"a": 6}
        assert await scores_in(api, "season") == {"a": 1}
