"""A ledger behind a real PgBouncer."""

import os
import shutil
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psycopg
import pytest

from coordinator import Coordinator
from coordinator.ledger import open_ledger
from coordinator.ledger.transfer import move_to_postgres
from coordinator.local.group import ProcessGroup
from coordinator.local.ports import HOST, free_ports
from shardboard import FailedPreconditionError
from tests.support.model import eventually


@pytest.fixture
def pgbouncer(postgres_url, tmp_path):
    """Starts one with some settings, and returns its URL."""
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    (port,) = free_ports(1)
    url = f"postgresql://postgres@{HOST}:{port}/postgres"

    async def answers():
        try:
            psycopg.connect(url).close()
        except psycopg.OperationalError:
            return False

    async def start(**settings):
        settings |= {"listen_addr": HOST, "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
        if os.geteuid() == 0:  # it refuses to run as root
            settings["user"] = "nobody"
        lines = ["[databases]", f"postgres = host={HOST} port={urlsplit(postgres_url).port} user=postgres"]
        lines += ["[pgbouncer]", *(f"{name} = {value}" for name, value in settings.items())]
        (tmp_path / "pgbouncer.ini").write_text("\n".join(lines))
        process = group.spawn([program, "pgbouncer.ini"], cwd=tmp_path, log=tmp_path / "pgbouncer.log")
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        await eventually(answers, 60)
        return url

    with closing(ProcessGroup()) as group, ExitStack() as cleanup:
        yield start


@pytest.mark.parametrize(
    ("round_robin", "servers"),
    [(0, 1), (0, 3), (1, 2), (1, 3)],
)
async def test_transaction_mode_is_refused_and_left_clean(pgbouncer, postgres, round_robin, servers):
    url = await pgbouncer(pool_mode="transaction", server_round_robin=round_robin)
    with ExitStack() as others:
        for _ in range(servers):
            others.enter_context(psycopg.connect(url)).execute("SELECT 1")

    with pytest.raises(FailedPreconditionError, match="pool_mode to session"):
        await open_ledger(url)

    assert postgres.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'shardboard'") == []
    with psycopg.connect(url, autocommit=True) as other:
        assert {other.execute("SHOW enable_seqscan").fetchone() for _ in range(servers)} == {("on",)}


async def test_a_ledger_is_not_moved_through_statement_mode(pgbouncer, ledger_url, tmp_path):
    await (await open_ledger(ledger_url)).aclose()
    with pytest.raises(FailedPreconditionError, match="pool_mode to session"):
        move_to_postgres(tmp_path / "ledger.db", await pgbouncer(pool_mode="statement"), print)


async def test_session_mode_works(pgbouncer, settings):
    url = await pgbouncer(pool_mode="session")
    for total in (10, 20):  # the second coordinator gets the first one's server connections
        async with Coordinator(settings.model_copy(update={"ledger_url": url})) as api:
            if not await api.list_boards():
                await api.create_board("b", shards=2)
            for _ in range(10):
                assert (await api.submit("b", "ann", delta=1)).visible
            assert [entry.score async for chunk in api.export("b") for entry in chunk] == [total]
