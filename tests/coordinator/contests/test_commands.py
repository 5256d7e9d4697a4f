"""`shardboard match` and `shardboard contest`, with their files, and the benchmark."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench.cli import app as bench
from bench.contest import run
from bench.contest.world import World
from coordinator.cli.app import run_command
from tests.coordinator.contests.model import KNOWN, KNOWN_PRIZES, POINTS, TEAMS, live_match, rows

HEADER = ["team_id", "captain", "vice_captain", *(f"athlete_{n}" for n in range(1, 12))]
TABLE = [[team.team_id, team.captain, team.vice_captain, *team.athletes] for team in TEAMS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in TABLE]


def as_csv(table, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in table)


async def test_a_whole_match_from_the_command_line(cli, tmp_path):
    (tmp_path / "teams.csv").write_text(as_csv([HEADER, *TABLE[1:]]))
    (tmp_path / "entries.csv").write_text("Contest,Team ID\n7,101\n7,102\n7,103\n8,101\n")
    await cli("match create m --deadline 2999-01-01T00:00:00Z")
    assert "Deadline" not in await cli("match deadline m none")
    await cli("match import-contests m entries.csv --prize 1=5001 --prize 2-3=1000")
    await cli("contest create m 9")
    assert await cli("match import-teams m teams.csv") == "Imported 3 rows into m.\n"
    await cli("match put-team m 104 0 1 12 2 3 4 5 6 7 8 9 --captain 0 --vice-captain 12")
    await cli("match import-entries m entries.csv")
    await cli("contest enter 7 104")
    await cli("contest withdraw 8 101")
    assert json.loads(await cli("match freeze m --json"))["entries"] == 4
    assert await cli("match points m 1 0=118 1=45 12=76") == "Version 1 is stored. Reads get version 1.\n"

    assert (await cli("contest top 7")).splitlines() == [
        "Rank  Team  Score  Projected prize",
        "   1   101    395            3,001",
        "   1   104    395            3,000",
        "   3   102    374            1,000",
        "   4   103  219.5                0",
        "4 teams, version 1.",
    ]
    assert "   3   102    374            1,000  <" in await cli("contest rank 7 102 --around 1")
    assert "1=5001 2-3=1000" in await cli("contest show 7")
    assert "none" in await cli("contest list m --after 8")
    assert "7,001" in await cli("match settle m --version 1")
    assert (await cli("match team m 101")).split()[-4:] == ["7", "1", "4", "3,001"]
    assert "settled" in await cli("match list")
    assert "Checksum" in await cli("match show m")
    assert "--yes" in await cli("match delete m", 2)
    assert await cli("match delete m --yes") == "Deleted m and its 3 contests.\n"


async def test_mistakes_are_one_line(cli, api):
    await live_match(api)
    assert "not among 0 to 21" in await cli("match points m 2 22=1", 1)
    assert "twice" in await cli("match points m 2 0=1 0=2", 2)
    assert "must look like" in await cli("match points m 2 118 45", 2)
    assert "minor units" in await cli("contest create m 8 --prize 1=49.99", 2)
    assert "not in contest" in await cli("contest rank 7 5", 1)
    assert "until it is settled" in await cli("match export m out.csv", 1)


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.csv"])
async def test_teams_are_read_from_each_format(cli, api, tmp_path, name):
    if name == "t.parquet":
        pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / name)
    elif name == "t.jsonl":
        (tmp_path / name).write_text("\n".join(map(json.dumps, RECORDS)))
    else:
        header = [column.replace("_", " ").title() for column in HEADER]
        sheet = as_csv([["Teams"], header, *TABLE[:2], [""] * 14, *TABLE[2:]], "; ")
        (tmp_path / name).write_text(sheet, "utf-8-sig", newline="\r\n")
    await api.create_match("m")
    await cli(f"match import-teams m {name}")
    await api.create_contests("m", [7])
    await api.enter("m", [(7, team.team_id) for team in TEAMS])
    await api.freeze("m")
    await api.post_points("m", 1, POINTS)
    assert rows(await api.leaderboard(7)) == KNOWN


async def test_a_file_with_a_bad_row_imports_nothing_and_names_the_line(cli, api, tmp_path):
    await api.create_match("m")
    for column, cell, fault in (
        (0, "1.23E+17", "line 4: team '1.23E+17' must be plain digits"),
        (0, 2**63, "line 4: team '9223372036854775808' is not a whole number"),
        (0, "", "line 4: the team is empty"),
        (1, 21, "line 4: team 103 has a captain who is not in it"),
        (5, 22, "line 4: athlete 3 '22' is not a whole number from 0 to 21"),
    ):
        bad = [*TABLE[2][:column], cell, *TABLE[2][column + 1 :]]
        (tmp_path / "t.csv").write_text(as_csv([HEADER, *TABLE[:2], bad, ["Total"]]))
        assert fault in await cli("match import-teams m t.csv", 1)
    for header, fault in (
        (HEADER[:-1], "name one with --athletes"),
        ([*HEADER, "athlete_12"], "are smaller"),
    ):
        (tmp_path / "t.csv").write_text(as_csv([header, *TABLE]))
        assert fault in await cli("match import-teams m t.csv", 1)
    floats = pa.Table.from_pylist(RECORDS).set_column(0, "team_id", pa.array([2.0**24 + 1] * 4, pa.float32()))
    pq.write_table(floats, tmp_path / "t.parquet")
    assert "must be text or integers" in await cli("match import-teams m t.parquet", 1)
    assert (await api.freeze("m")).teams == 0


async def test_results_are_exported_in_each_format_and_only_if_they_match_the_checksum(
    cli, api, tmp_path, monkeypatch
):
    await live_match(api)
    await api.settle("m")
    names = ["contest_id", "team_id", "score", "rank", "prize"]
    table = [[7, *row, prize] for row, prize in zip(KNOWN, KNOWN_PRIZES, strict=True)]
    records = [dict(zip(names, row, strict=True)) for row in table]
    for extension in ("csv", "tsv", "jsonl", "parquet"):
        await cli(f"match export m out.{extension}")
    assert (tmp_path / "out.csv").read_text() == as_csv([names, *table])
    assert (tmp_path / "out.tsv").read_text() == as_csv([names, *table], "\t")
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == records
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == records

    result_rows = api.result_rows

    async def damaged(*arguments):
        return await result_rows(*arguments) + 1

    monkeypatch.setattr(api, "result_rows", damaged)
    assert "do not match their checksum" in await cli("match export m out.csv", 1)
    assert (tmp_path / "out.csv").read_text() == as_csv([names, *table])


@pytest.fixture
def benchmark(monkeypatch, capsys):
    monkeypatch.setattr(run, "_READS", 2)
    monkeypatch.setattr("bench.contest.plain._SMALL_CONTESTS", 2)

    def command(*options):
        monkeypatch.setattr(sys, "argv", ["bench", "contest", "--teams", "3k", "--versions", "2", *options])
        return run_command(bench), capsys.readouterr()

    return command


def test_the_benchmark_verifies_a_match_and_its_baseline(benchmark, tmp_path):
    options = "--entries 30k --teams 6k --largest 5k --workers 2 --limits --verify --baseline"
    status, output = benchmark(*options.split(), "--json", str(tmp_path / "run.json"))
    assert status == 0, output.err
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    assert results["verify"] > 1_000
    assert results["ZINCRBY"]["commands"][0] > 1_000
    assert results["publish"]["ranked_entries"] == 5_000
    assert results["memory, live"]["shared_bytes"] > 8 * 30_000


@pytest.mark.parametrize(("entries", "largest"), [(2_000_000, 100_000), (400_000, 100_000), (3_000, 3_000)])
def test_the_benchmarks_contests_have_no_gap_in_their_sizes(entries, largest):
    sizes = World(100_000, entries, largest, 0).sizes
    assert (sizes.sum(), sizes.max()) == (entries, largest)
    if entries > largest:
        assert all(((low <= sizes) & (sizes < 3 * low)).any() for low in (2, 30, 101, 300, 1_000, 4_000))


def test_the_benchmark_fails_on_a_wrong_answer(benchmark, monkeypatch):
    as_points = run.as_points
    monkeypatch.setattr(run, "as_points", lambda tenths: as_points(tenths + (tenths == tenths.max())))
    status, output = benchmark("--verify")
    assert status == 1
    assert "wrong answer" in output.err
