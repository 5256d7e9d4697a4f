"""The page on storage keeps up with the ledger's schema."""

from coordinator.ledger.migrations import TABLES
from tests.docs.blocks import ROOT


def test_every_table_of_the_ledger_is_described():
    rows = (ROOT / "docs/operating/storage.md").read_text().splitlines()
    first_cells = " ".join(row.split("|")[1] for row in rows if row.startswith("|"))
    assert [table for table in TABLES if f"`{table}`" not in first_cells] == []
