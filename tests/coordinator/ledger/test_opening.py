"""Which files the ledger opens, and that it leaves the others as they are."""

import asyncio
from contextlib import closing

import apsw
import pytest

from coordinator.ledger import open_ledger
from coordinator.ledger.sqlite.schema import FORMAT
from shardboard import FailedPreconditionError, InvalidArgumentError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.db"


def run_sql(path, script):
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute(script).fetchall()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


async def assert_refused_untouched(path, message):
    before = contents(path.parent)
    with pytest.raises(FailedPreconditionError, match=message):
        await open_ledger(f"sqlite:///{path}")
    assert contents(path.parent) == before


async def test_a_newer_format_is_refused_untouched(path):
    await (await open_ledger(f"sqlite:///{path}")).aclose()
    run_sql(path, f"PRAGMA user_version = {FORMAT + 1}")
    await assert_refused_untouched(path, f"has format {FORMAT + 1}.*reads up to {FORMAT}: upgrade")


@pytest.mark.parametrize(
    "pragma", ["user_version = 0", "user_version = 99", "application_id = 7", "journal_mode = wal"]
)
async def test_another_programs_database_is_refused_untouched(path, pragma):
    run_sql(path, f"PRAGMA {pragma}; CREATE TABLE scores (name); INSERT INTO scores VALUES ('ann')")
    await assert_refused_untouched(path, "some other program's database")


async def test_a_file_that_is_no_database_is_refused_untouched(path):
    path.write_text("player,score\nann,5\n" * 100)
    await assert_refused_untouched(path, "cannot open the ledger .*not a database")


async def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FailedPreconditionError, match=r"cannot open the ledger .*absent"):
        await open_ledger(f"sqlite:///{tmp_path}/absent/ledger.db")


@pytest.mark.parametrize("url", ["", "ledger.db", "sqlite:///", "sqlite:///:memory:", "sqlite://ledger.db"])
async def test_a_url_that_names_no_durable_file_is_refused(url):
    with pytest.raises(InvalidArgumentError, match="ledger_url must be"):
        await open_ledger(url)


async def test_opening_waits_for_another_coordinator_that_is_creating_the_ledger(path):
    with closing(apsw.Connection(str(path))) as other:
        other.execute("BEGIN IMMEDIATE")
        opening = asyncio.ensure_future(open_ledger(f"sqlite:///{path}"))
        await asyncio.wait([opening], timeout=0.3)
        other.execute("ROLLBACK")
    ledger = await opening
    assert await ledger.read(lambda session: session.boards()) == []
    await ledger.aclose()
