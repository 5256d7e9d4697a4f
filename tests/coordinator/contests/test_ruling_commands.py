"""A bad match day from the command line."""

import json

import pyarrow.parquet as pq

from tests.coordinator.contests.model import live_match
from tests.coordinator.contests.test_commands import HEADER, TABLE, as_csv


async def test_owners_limits_and_rain(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("coordinator.files.contest_exporter.MAX_PAGE", 2)
    (tmp_path / "teams.csv").write_text(as_csv([["user", *HEADER], *([900, *row] for row in TABLE[:3])]))
    await cli("match create m")
    await cli("contest create m 7 --prize 1=500 --capacity 3 --max-entries-per-owner 2")
    await cli("contest create m 8")
    await cli("match import-teams m teams.csv --owner user")
    await cli("match put-team m 5 0 1 12 2 3 4 5 6 7 8 9 --captain 0 --vice-captain 12 --owner 901")
    await cli("match put-team m 6 0 1 12 2 3 4 5 6 7 8 9 --captain 0 --vice-captain 12")
    assert "which allows 2" in await cli("contest enter 7 102 103 104", 1)
    await cli("match freeze m")
    assert "open" in await cli("match unfreeze m --reason early")
    await cli("contest enter 7 102 103 5")
    await cli("contest enter 8 6")
    assert (await cli("contest list m")).splitlines()[1].split() == ["7", "m", "3", "3", "2", "1=500"]
    await cli("match freeze m")
    assert (await cli("match owner m 901")).splitlines()[1].split() == ["5", "0", "7", "1", "3", "167"]

    for command in ("contest cancel 8", "match cancel m"):
        assert "needs --yes" in await cli(command, 2)
        said = await cli(f"{command} --yes --reason rain")
        assert "match refunds m" in said
        assert ("--contest 8" if "contest" in command else "skip them with --offset") in said
    assert (await cli("match refunds m --limit 1")).splitlines()[-1] == "4 refunds. More: --offset 1"
    for extension in ("csv", "jsonl", "parquet"):
        assert await cli(f"match refunds m r.{extension}") == f"Exported 4 refunds to r.{extension}.\n"
    assert (
        tmp_path / "r.csv"
    ).read_text() == "contest_id,team_id,owner_id\n8,6,\n7,5,901\n7,102,900\n7,103,900\n"
    records = json.loads(await cli("match refunds m --json"))["entries"]
    assert list(map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())) == records
    assert pq.read_table(tmp_path / "r.parquet").to_pylist() == records
    assert json.loads(await cli("match refunds m r.csv --contest 7 --offset 1 --json")) == {"rows": 2}
    assert "rain" in await cli("match actions m --action cancel")


async def test_a_cheat_and_a_scoring_error(cli, api, tmp_path):
    await live_match(api)
    assert "2 athletes that it leaves out: 1, 12." in await cli("match points m 2 0=0", warns=True)
    await cli("match points m 3 0=118 1=45")
    await cli("match points m 4 12=76 --changes-only")
    await cli("match settle m --yes")
    assert "reopen it first" in await cli("match points m 5 12=80 --changes-only", 1)
    await cli("match reopen m --reason appeal")
    assert "--reason" in await cli("contest disqualify 7 101 --yes", 2)
    assert "needs --yes" in await cli("contest disqualify 7 101 --reason bot", 2)
    await cli("contest disqualify 7 101 --reason bot --yes")
    assert "prize-changes" in await cli("match settle m")
    assert (await cli("match prize-changes m")).splitlines() == [
        "Contest  Team    Was    Now  Difference",
        "      7   101  3,001      0      -3,001",
        "      7   103      0  1,000      +1,000",
        "      7   104  3,000  5,001      +2,001",
        "Revision 2 changed 3 prizes.",
    ]
    await cli("match prize-changes m c.csv")
    assert (tmp_path / "c.csv").read_text().splitlines()[:2] == [
        "contest_id,team_id,owner_id,previous_prize,prize",
        "7,101,,3001,0",
    ]
    assert len((await cli("match settlements m")).splitlines()) == 3
    assert "Exported 4 rows" in await cli("match export m r.csv --revision 1")
    assert "Exported 3 rows" in await cli("match export m r.csv")
    assert "no revision 3" in await cli("match export m r.csv --revision 3", 1)
    await cli("match reopen m")
    assert "revision 2 awarded 7,001 in prizes" in await cli("match cancel m --yes", warns=True)
