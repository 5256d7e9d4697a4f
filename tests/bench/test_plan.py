"""One real calibration serves every test. Its timings are noise, so tests of the sizing replace them."""

import json
import sys
from contextlib import closing

import apsw
import pytest
import redis
from msgspec.structs import replace
from typer.testing import CliRunner

from bench import cli
from bench.planner import model
from bench.planner.aged_stack import CAN_EVICT, AgedStack
from bench.planner.calibration import WORKS, Calibration, Move, SortedCurve, read_json
from bench.planner.model import Shape
from bench.planner.needs import Needs
from bench.planner.sizing import project
from bench.sweep.results import Cost
from coordinator.ledger.sqlite.schema import connect
from coordinator.local import LocalCluster

pytestmark = pytest.mark.timeout(900)

NEEDS = Needs(
    players=200_000_000,
    writes_per_s=1_000,
    reads_per_s=1_000,
    ranks="exact",
    shards=None,
    exact_top=100_000,
    id_bytes=11,
    node_memory_bytes=64 * 10**9,
    headroom_percent=50,
    max_move_s=60,
    retention_s=3_600,
)


def bench(*arguments):
    result = CliRunner().invoke(cli.app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    with LocalCluster(folder) as local, redis.RedisCluster.from_url(local.url) as cluster:
        cluster.set("mine", "kept")
        measuring = ["--calibrate-players", "20k", "--seconds", "0.02", "--redis-url", local.url]
        printed = bench("plan", "--players", "200M", *measuring, "--save", folder / "saved.json", "--json")
        assert cluster.keys(target_nodes=cluster.PRIMARIES) == [b"mine"]
    (folder / "printed.json").write_text(printed)
    return folder / "saved.json"


@pytest.fixture
def calibration(saved):
    """Real sizes, with round costs: a hash rank costs Redis four times as much at four times the shards."""

    def costs(exact_us):
        cost = Cost(per_s=10_000, redis_cpu_us=10, coordinator_cpu_us=20, client_cpu_us=10)
        return dict.fromkeys(WORKS, cost) | {"exact": replace(cost, redis_cpu_us=exact_us)}

    real = read_json(saved, Calibration, "a calibration")
    layouts = {
        name: replace(
            layout,
            narrow=costs(10 if name == "range" else 40),
            wide=costs(10 if name == "range" else 160),
            move=Move(members=10**6, seconds=1),
            batch_writes_per_s=25_000,
        )
        for name, layout in real.layouts.items()
    }
    return replace(real, layouts=layouts, aged=[])


def test_a_saved_calibration_gives_the_same_plan_without_redis(saved, monkeypatch):
    monkeypatch.setenv("SHARDBOARD_REDIS_SERVER", "no-such-program")
    plan = json.loads(bench("plan", "--players", "200M", "--calibration", saved, "--json"))
    assert plan == json.loads(saved.with_name("printed.json").read_text())
    assert list(plan["projected"]["layouts"]) == ["hash", "range", "tiered"]


def test_the_text_says_what_is_measured_and_what_is_not_met(saved):
    text = bench("plan", "--players", "200M", "--writes", "1B", "--calibration", saved)
    for words in ("Projected for 200M", "Measured with 20k", "NOT MET: 1B writes/s", "single writer"):
        assert words in text


def test_the_table_and_a_cold_ledger_are_measured(saved):
    (aged,) = read_json(saved, Calibration, "a calibration").aged
    assert [name for name, layout in aged.layouts.items() if layout.table_rounds] == ["hash", "tiered"]
    assert all(bool(layout.cold_rounds) == CAN_EVICT for layout in aged.layouts.values())


async def test_eviction_makes_other_connections_forget_their_pages(tmp_path):
    async with AgedStack(tmp_path) as stack:
        with closing(connect(str(stack.folder / "ledger.db"))) as other:

            def pages_read():
                other.execute("SELECT count(*) FROM scores").fetchall()
                return other.status(apsw.SQLITE_DBSTATUS_CACHE_MISS, True)[0]

            pages_read()
            await stack.evict()
            assert pages_read()


def test_eviction_does_not_fail_during_another_checkpoint(tmp_path):
    stack, path, evictions = AgedStack(), str(tmp_path / "ledger.db"), []
    stack.folder = tmp_path
    with closing(connect(path)) as writer, closing(connect(path)) as checkpointer:
        writer.pragma("journal_mode", "wal")
        writer.execute("CREATE TABLE scores (player); BEGIN IMMEDIATE")

        def evict(_):
            """A checkpoint holds its own lock while it waits for the writer's."""
            writer.execute("ROLLBACK")
            stack._evict()
            evictions.append(stack._file)
            return True

        checkpointer.pragma("user_version")
        checkpointer.set_busy_handler(evict)
        checkpointer.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_FULL)
    (file,) = evictions
    file.close()


def test_memory_is_predicted_for_a_real_board_of_another_shape(saved, tmp_path):
    run = tmp_path / "scale.json"
    bench("scale", "--players", "70k", "--shards", "1", "--seconds", "0.01", "--json", run)
    arguments = ["plan", "--players", "1M", "--calibration", saved, "--against", run]
    (accuracy,) = json.loads(bench(*arguments, "--json"))["against"]
    assert abs(accuracy["figures"]["board_bytes"]["error_percent"]) < 10
    assert {"exact_per_s", "estimate_per_s", "write_per_s", "load_s", "rebuild_s"} < set(accuracy["figures"])
    assert accuracy["figures"]["ledger_bytes"]["measured"] > 70_000 * 11
    assert "Against a real hash board of 70k" in bench(*arguments)


def test_a_sorted_set_is_read_at_the_same_fill_of_its_hash_table():
    curve = SortedCurve(members=1024, bytes_per_member=[40, 30, 20, 10])
    for members, each in ((1025, 40), (1400, 30), (2048, 10), (2**24, 10), (2**24 + 1, 40), (700, 30)):
        assert model.sorted_bytes(curve, members) == members * each


def test_a_tiered_boards_leaders_are_paid_for_once(calibration):
    """Everyone on the calibrated board was a leader, so scaling its total up would outgrow hash."""
    hashed, tiered = (
        model.redis_bytes(
            calibration, Shape(layout=layout, players=200_000_000, shards=16, exact_top=100_000)
        )
        for layout in ("hash", "tiered")
    )
    assert 200_000_000 * 11 < tiered < hashed / 2


@pytest.mark.parametrize(
    ("changes", "layout"), [({}, "hash"), ({"reads_per_s": 50_000}, "range"), ({"ranks": "approx"}, "tiered")]
)
def test_the_cheapest_layout_that_meets_the_needs_is_recommended(calibration, changes, layout):
    projection = project(calibration, replace(NEEDS, **changes))
    assert (projection.recommended, projection.unmet) == (layout, [])


def test_shards_and_nodes_are_added_until_each_limit_is_met(calibration):
    needs = replace(NEEDS, max_move_s=4, node_memory_bytes=4 * 10**9)
    hashed = project(calibration, needs).layouts["hash"]
    assert (hashed.shards, hashed.move_block_s, hashed.unmet) == (64, 3.125, [])
    assert 1.5 * hashed.redis_bytes / hashed.nodes <= hashed.node_bytes <= needs.node_memory_bytes
    assert len(project(calibration, replace(needs, shards=2)).unmet) == 2


def test_no_deployment_passes_the_ledgers_write_ceiling(calibration):
    assert not project(calibration, replace(NEEDS, writes_per_s=25_000)).unmet
    (problem,) = project(calibration, replace(NEEDS, writes_per_s=26_000)).unmet
    assert "single writer" in problem


def test_each_layout_is_held_to_its_own_write_ceiling(calibration):
    needs = replace(NEEDS, reads_per_s=50_000, writes_per_s=20_000)
    assert project(calibration, needs).recommended == "range"
    slow_range = {"range": replace(calibration.layouts["range"], batch_writes_per_s=15_000)}
    projection = project(replace(calibration, layouts=calibration.layouts | slow_range), needs)
    assert (projection.recommended, projection.unmet) == ("hash", [])
    assert "15k/s" in projection.layouts["range"].unmet[0]


def test_ledger_disk_counts_every_retained_event_id(calibration):
    disk = project(calibration, NEEDS).ledger
    assert 11 < calibration.ledger.score_bytes < calibration.ledger.event_bytes
    assert disk.events_bytes == pytest.approx(3_600_000 * calibration.ledger.event_bytes)
    assert disk.total_bytes > 1.5 * (disk.scores_bytes + disk.events_bytes)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--players", "0"], "--players must be"),
        (["--writes", "fast"], "--writes"),
        (["--node-gb", "nan"], "--node-gb"),
        (["--calibrate-players", "5"], "--calibrate-players must be"),
        (["--save", "absent/saved.json"], "cannot write"),
        (["--calibration", "absent.json"], "No such file"),
        (["--calibration", "other.json"], "is not a calibration"),
        (["--calibration", "other.json", "--seconds", "5"], "--seconds is for a new calibration"),
        (["--against", "other.json"], "is not the JSON of"),
    ],
)
def test_bad_input_is_refused_in_one_line_before_measuring(options, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.json").write_text("{}")
    monkeypatch.setattr(sys, "argv", ["shardboard-bench", "plan", "--players", "1M", *options])
    with pytest.raises(SystemExit, match=r"^[12]$"):
        cli.main()
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
