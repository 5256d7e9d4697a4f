import uuid

import pytest

from coordinator.files import batches, sorter, text
from coordinator.files.importer import import_file
from coordinator.files.options import ImportOptions
from shardboard import InvalidArgumentError


class Board:
    """A board on the real coordinator, and a folder for the files that go in and out of it."""

    def __init__(self, api, name, folder):
        self.api, self.name, self.folder = api, name, folder

    async def load(self, content, name="scores.csv", on_progress=None, **options):
        path = self.folder / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return await import_file(self.api, self.name, path, ImportOptions(**options), on_progress=on_progress)

    async def refusal(self, content, name="scores.csv", **options):
        """Why the file is refused, which must leave the board empty."""
        with pytest.raises(InvalidArgumentError) as caught:
            await self.load(content, name, **options)
        assert await self.entries() == []
        return str(caught.value)

    async def entries(self):
        return list((await self.api.top(self.name, 10_000, fresh=True)).entries)

    async def scores(self):
        return {entry.player_id: entry.score for entry in await self.entries()}


@pytest.fixture
def new_board(coordinator, tmp_path):
    async def make(**settings):
        name = uuid.uuid4().hex
        await coordinator.create_board(name, shards=2, **settings)
        return Board(coordinator, name, tmp_path)

    return make


@pytest.fixture
async def board(new_board):
    return await new_board()


@pytest.fixture
def small_sizes(monkeypatch):
    """Makes a small file span many blocks, runs, pages and batches."""
    monkeypatch.setattr(text, "BLOCK_CHARS", 200)
    monkeypatch.setattr(sorter, "RUN_BYTES", 2000)
    monkeypatch.setattr(sorter, "PAGE_BYTES", 100)
    monkeypatch.setattr(batches, "MAX_BATCH", 50)
