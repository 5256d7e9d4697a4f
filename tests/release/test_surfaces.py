"""Whatever a release offered is still offered, and means the same."""

import asyncio
import time

import pytest

from tests.release import RELEASES
from tests.release.facts import breaks
from tests.release.snapshots import SURFACES, serving


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
async def test_nothing_released_is_removed_or_changed(release, surface, settings):
    released = (release / f"{surface}.txt").read_text().splitlines()
    assert released
    # Gauges get their labels in the background.
    deadline = time.monotonic() + (30 if surface == "metrics" else 0)
    async with serving(settings) as take:
        while (found := breaks(released, await take(surface))) and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    assert not found, "\n".join(found)
