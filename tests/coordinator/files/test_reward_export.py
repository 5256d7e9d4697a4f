"""Exports of a settlement's tiers."""

import pyarrow.parquet as pq
import pytest

from coordinator.files import reward_exporter
from coordinator.files.reward_exporter import export_rewards
from shardboard import FailedPreconditionError, Tier, UnavailableError
from tests.support.rewards import ONE, closed_season

TIERS = [Tier(name="=gold", max_rank=1), Tier(name="silver", max_rank=9)]


class Watched:
    """Counts the full pages that an export reads, and fails the one with this number."""

    def __init__(self, api, failing=None):
        self.list_settlements, self._api, self._failing, self.pages = api.list_settlements, api, failing, 0

    async def list_rewards(self, *arguments, limit, **options):
        self.pages += limit > 1
        if self.pages == self._failing:
            raise UnavailableError("the coordinator is away")
        return await self._api.list_rewards(*arguments, limit=limit, **options)


@pytest.fixture
async def out(coordinator, tmp_path, monkeypatch):
    monkeypatch.setattr(reward_exporter, "MAX_PAGE", 2)
    await closed_season(coordinator, {"=1+1": 99} | {f"p{n}": n for n in range(12)}, decimals=1)
    await coordinator.settle("b", ONE, TIERS)
    (folder := tmp_path / "out").mkdir()
    return folder


async def test_each_format_has_the_tier_and_keeps_text_from_being_a_formula(coordinator, out):
    for kind in ("csv", "jsonl", "parquet"):
        assert (await export_rewards(coordinator, "b", ONE, out / f"r.{kind}", tier="=gold")).players == 1
    assert (out / "r.csv").read_text() == "rank,player_id,score,tier,revision\n1,'=1+1,99.0,'=gold,1\n"
    assert (
        out / "r.jsonl"
    ).read_text() == '{"rank":1,"player_id":"=1+1","score":99.0,"tier":"=gold","revision":1}\n'
    assert pq.read_table(out / "r.parquet").to_pylist() == [
        {"rank": 1, "player_id": "=1+1", "score": 99, "tier": "=gold", "revision": 1}
    ]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
async def test_an_interrupted_export_goes_on_from_its_last_whole_page(coordinator, out, kind):
    whole, path = out / f"whole.{kind}", out / f"r.{kind}"
    await export_rewards(coordinator, "b", ONE, whole)
    with pytest.raises(UnavailableError):
        await export_rewards(Watched(coordinator, failing=4), "b", ONE, path)
    assert not path.exists()
    with (out / f".{path.name}.partial").open("a") as unfinished:
        unfinished.write("half a li")

    assert (await export_rewards(again := Watched(coordinator), "b", ONE, path)).players == 9
    assert (again.pages, path.read_bytes()) == (2, whole.read_bytes())
    assert sorted(out.iterdir()) == [path, whole]


async def test_an_export_starts_again_after_a_new_revision_and_shares_its_file_with_no_other(
    coordinator, out
):
    path = out / "r.csv"
    with pytest.raises(UnavailableError):
        await export_rewards(Watched(coordinator, failing=3), "b", ONE, path)
    await coordinator.settle("b", ONE, TIERS, supersedes=1)
    await export_rewards(coordinator, "b", ONE, path)
    assert [line.rpartition(",")[2] for line in path.read_text().split()] == ["revision", *"2" * 9]
    with reward_exporter._resuming(path, "another"), pytest.raises(FailedPreconditionError, match="running"):
        await export_rewards(coordinator, "b", ONE, path)
