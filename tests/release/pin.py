"""Pins a release. Run it with the Python of a checkout of that release, in which `make install` has run:

    RELEASE/.venv/bin/python tests/release/pin.py

It writes the folder `tests/release/vVERSION`. Commit that, and never change it.
"""

import asyncio
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

HERE = Path(__file__).resolve().parent

# The product must come from the release, and these helpers from this checkout.
sys.modules["tests"] = ModuleType("tests")
sys.modules["tests"].__path__ = [str(HERE.parent)]

from coordinator import Settings  # noqa: E402
from coordinator.local import LocalCluster  # noqa: E402
from tests.release import recording  # noqa: E402
from tests.release.snapshots import SURFACES, serving  # noqa: E402


async def write_snapshots(folder, scratch):
    with LocalCluster(scratch, primaries=0) as redis:
        ledger_url = f"sqlite:///{scratch / 'empty.db'}"
        async with serving(
            Settings(redis_url=redis.url, ledger_url=ledger_url, grpc_port=0, http_port=0)
        ) as take:
            await take("metrics")
            await asyncio.sleep(3)  # Gauges get their labels in the background.
            for surface in SURFACES:
                (folder / f"{surface}.txt").write_text("".join(f"{line}\n" for line in await take(surface)))


def main():
    folder = HERE / f"v{version('shardboard')}"
    folder.mkdir()
    recording.write_keys(folder)
    with TemporaryDirectory() as scratch:
        asyncio.run(write_snapshots(folder, Path(scratch)))
        asyncio.run(recording.write_ledgers(folder, Path(scratch)))


if __name__ == "__main__":
    main()
