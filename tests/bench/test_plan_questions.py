"""The planner's answers, from an invented calibration whose round figures can be followed by hand."""

import json
import sys
from math import log
from pathlib import Path

import pytest

from bench import cli

EXAMPLE = Path(__file__).parents[2] / "examples" / "machines.toml"
LAYOUTS = ("hash", "range", "tiered")
SMALL = "[machines.small]\ncores = 2\nmemory_gb = 8\ndisk_gb = 100\nprice = 40\n"
VIEWS = ("--windows", "daily=100k", "--segments", "region=4")


def cost(per_s):
    return {"per_s": per_s, "redis_cpu_us": 0, "coordinator_cpu_us": 20, "client_cpu_us": 10}


def released_calibration():
    """Has only the keys that version 0.1.0 saved. A member of a sorted set takes 100 bytes."""
    calls = dict.fromkeys(("exact", "estimate", "write"), cost(40_000))
    layout = {"sorted_members": [62_500] * 16, "load": cost(100_000), "rebuild": cost(100_000)}
    layout |= {"move": {"members": 10**8, "seconds": 1}, "narrow": calls, "wide": calls}
    machine = dict.fromkeys(("cpu", "system", "python", "redis_server", "ledger_filesystem"), "some")
    return {
        "format": 1,
        "started_at": "2026-01-01T00:00:00+00:00",
        "machine": machine | {"cores": 2, "memory_bytes": 10**10, "redis_primaries": 3, "packages": {}},
        "players": 10**6,
        "distribution": "lognormal",
        "empty_node_bytes": 1,
        "curve": {"members": 1024, "bytes_per_member": [100]},
        "ledger": {"score_bytes": 20, "change_bytes": 10, "event_bytes": 40},
        "layouts": {
            name: layout | {"redis_bytes": size, "batch_writes_per_s": 50_000}
            for name, size in zip(LAYOUTS, (100e6, 120e6, 120e6), strict=True)
        },
    }


def aged(ledger, per_s, *, views):
    on_postgres = {"postgres_cpu_us": 50, "locked_us": 10, "locked_share": 0.1} if ledger != "sqlite" else {}
    rounds = [{"cost": cost(rate)} | on_postgres for rate in (1.5 * per_s, per_s)]
    return {
        "workload": {"ledger": ledger} | ({"windows": 1, "segments": [4]} if views else {}),
        "players": 10**6,
        "events": 4 * 10**6,
        "member_bytes": 30 * views,
        "archive_bytes": 25 * views,
        "layouts": {
            name: {"rounds": rounds, "rebuild": cost(100_000 if name == "range" else 50_000)}
            for name in LAYOUTS
        },
    }


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    new = released_calibration()
    new["ledger"] |= {"scattered_score_bytes": 30}
    new["postgres_ledger"] = {"score_bytes": 80, "change_bytes": 10, "event_bytes": 50}
    new["aged"] = [
        aged(ledger, per_s // (1 + 3 * views), views=views)
        for ledger, per_s in (("sqlite", 10_000), ("postgresql", 8_000))
        for views in (False, True)
    ]
    for layout in new["layouts"].values():
        layout["read_rounds_per_s"] = {"exact": [30_000, 44_000]}
    monkeypatch.chdir(tmp_path)
    Path("new.json").write_text(json.dumps(new))
    for name, layout in new["aged"][0]["layouts"].items():
        layout["cold_rounds"] = [{"cost": cost(5_000)}]
        layout["table_rounds"] = [] if name == "range" else [cost(60_000), cost(90_000)]
    for layout in new["aged"][1]["layouts"].values():
        layout["cold_rounds"] = [{"cost": cost(1_000)}]
    Path("full.json").write_text(json.dumps(new))
    Path("old.json").write_text(json.dumps(released_calibration()))

    def run(*options, saved="new.json"):
        words = ["shardboard-bench", "plan", "--players", "1M", "--calibration", saved, *map(str, options)]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def plan(run):
    def plan(*options, **saved):
        code, out, err = run(*options, "--json", **saved)
        assert not code, err
        projected = json.loads(out)["projected"]
        return projected | {"best": projected["layouts"][projected["recommended"]]}

    return plan


@pytest.fixture
def refusal(run):
    def refusal(*options, **saved):
        code, out, err = run(*options, **saved)
        assert code in (1, 2)
        assert not out
        (line,) = err.splitlines()
        return line

    return refusal


def test_a_released_calibration_answers_what_it_can(run, plan, refusal):
    asked = ("--writes", "45k", "--growth", 5, "--max-recovery-minutes", 1, "--retention-hours", 1)
    assert not plan(*asked, "--machines", EXAMPLE, saved="old.json")["unmet"]
    assert "was not aged" in run(saved="old.json")[1]
    assert "was not aged" not in run()[1]
    assert "did not measure writes on PostgreSQL" in refusal("--ledger", "postgresql", saved="old.json")
    assert "with 1 window" in refusal("--windows", "daily", saved="old.json")


def test_other_views_than_the_measured_need_a_new_calibration(refusal):
    assert "segment keys of 400 values" in refusal("--windows", "daily", "--segments", "guild=400")


@pytest.mark.parametrize(("options", "low"), [((), 10_000), (VIEWS, 2_500)])
def test_writes_are_held_to_the_worst_aged_round(plan, options, low):
    fitting = plan("--writes", low, *options)
    assert fitting["best"]["peak_range_per_s"]["write"] == {"low": low, "high": 1.5 * low}
    assert not fitting["unmet"]
    assert "single writer" in plan("--writes", low + 1, *options)["unmet"][0]


def test_reads_range_over_the_rounds(plan):
    assert plan()["best"]["peak_range_per_s"]["exact"] == pytest.approx({"low": 30_000, "high": 44_000})


def test_exact_ranks_come_from_the_table_only_if_it_fits(plan):
    crowded = plan("--players", "200M", saved="full.json")["layouts"]
    assert not any(layout["table_bytes"] for layout in crowded.values())
    assert crowded["hash"]["peak_per_s"]["exact"] == 40_000
    assert "--distinct-scores" in crowded["tiered"]["unmet"][0]

    fitting = plan("--players", "200M", "--distinct-scores", "7M", saved="full.json")
    for name in ("hash", "tiered"):
        layout = fitting["layouts"][name]
        assert layout["peak_range_per_s"]["exact"] == pytest.approx({"low": 60_000, "high": 90_000})
        assert layout["table_bytes"] == pytest.approx({"low": 84e6, "high": 288e6})
        assert not layout["unmet"]
    assert not fitting["layouts"]["range"]["table_bytes"]
    (limit,) = (limit for limit in fitting["fills"] if limit["part"] == "count_table")
    assert limit["players"] == pytest.approx(400e6, rel=1e-4)
    assert plan("--distinct-scores", "1k", saved="old.json")["layouts"]["tiered"]["unmet"]


@pytest.mark.parametrize(
    ("ledger_bytes", "low", "high"),
    [
        (10**8, 10_000, 15_000),
        (2 * 2**27, 6_667, 15_000),  # Twice SQLite's cache.
        (2 * 9.9e9, 5_017, 7_500),  # Twice the memory that Redis leaves.
        (10**14, 5_000, 5_000),
    ],
)
def test_writes_slow_down_as_the_ledger_outgrows_each_cache(plan, ledger_bytes, low, high):
    hours = (ledger_bytes - 20e6) / (1_000 * 40 * 3_600)
    hashed = plan("--writes", "1k", "--retention-hours", hours, saved="full.json")["layouts"]["hash"]
    assert hashed["peak_range_per_s"]["write"] == pytest.approx({"low": low, "high": high}, rel=1e-3)


def test_the_memory_of_views_does_not_cache_the_ledger(plan):
    """The board takes half of the machine's 10 GB, and its views take the rest."""
    hashed = plan("--players", "50M", *VIEWS, saved="full.json")["layouts"]["hash"]
    assert hashed["peak_range_per_s"]["write"] == pytest.approx({"low": 1_024, "high": 1_029}, rel=1e-3)


def test_a_run_is_compared_by_what_it_did(run):
    def figures(options, results):
        shape = {"players": 10**6, "layout": "tiered", "shards": 16, "exact_top": 1_000}
        memory = {"used_bytes_per_player": 100, "full": {"ledger_bytes": 25e6}}
        record = {
            "command": "scale",
            "complete": True,
            "options": shape | {"distribution": "points", "workers": 1} | options,
            "results": {"memory": memory, "load": {"seconds": 9}}
            | {name: {"peak_per_s": 1} for name in ("exact-single", "write-single")}
            | results,
        }
        Path("run.json").write_text(json.dumps(record))
        (against,) = json.loads(run("--against", "run.json", "--json", saved="full.json")[1])["against"]
        return {name: (round(its["projected"]), its["measured"]) for name, its in against["figures"].items()}

    plain = figures({}, {})
    assert (plain["exact_per_s"], plain["write_per_s"]) == ((40_000, 1), (12_500, 1))
    assert (plain["ledger_bytes"], plain["load_s"]) == ((30e6, 25e6), (10, 9))
    assert figures({}, {"exact-batch": {"sources": {"table": 5}}})["exact_per_s"] == (72_000, 1)
    assert figures({}, {"exact-any-depth-single": {"peak_per_s": 2}})["exact_per_s"] == (72_000, 2)
    assert "load_s" not in figures({"baseline": "other"}, {})
    sustained = figures({"events": 10**14}, {"sustained": {"peak": {"slices_per_s": [2, 4]}}})
    assert (sustained["write_per_s"], sustained["ledger_bytes"]) == ((5_000, 3), plain["ledger_bytes"])


def test_views_take_memory_disk_and_time_to_rebuild(plan):
    projected = plan(*VIEWS)
    assert projected["layouts"]["hash"]["board_bytes"] == pytest.approx(2_200_000 * 100)
    # The day and its regions are too small for shards, so they have no buckets.
    assert projected["layouts"]["range"]["board_bytes"] == pytest.approx(2_000_000 * 120 + 200_000 * 100)
    assert projected["layouts"]["hash"]["rebuild_s"] == pytest.approx(2_200_000 / 50_000)
    assert projected["ledger"]["scores_bytes"] == pytest.approx(2_200_000 * 20 + 1_100_000 * 30)
    assert projected["ledger"]["archives_bytes"] == pytest.approx(365 * 100_000 * (2 * (20 + 25) + 30))


@pytest.mark.parametrize(("ledger", "low", "high"), [("sqlite", 194, 240), ("postgresql", 290, 335)])
def test_disk_is_a_range_for_the_chosen_ledger(plan, ledger, low, high):
    disk = plan("--ledger", ledger, "--writes", "1k", "--retention-hours", 1)["ledger"]
    assert disk["used_bytes"] == pytest.approx({"low": low * 1e6, "high": high * 1e6})
    assert disk["total_bytes"] == pytest.approx(1.5 * high * 1e6)


def test_the_recovery_goal_chooses_the_layout_or_is_missed(plan):
    assert plan()["recommended"] == "hash"
    assert plan("--max-recovery-minutes", 0.25)["recommended"] == "range"
    assert "--max-recovery-minutes" in plan("--max-recovery-minutes", 0.1)["unmet"][0]


def test_the_cheapest_machines_that_fit_are_chosen(plan):
    """With headroom the board takes 150 GB: 19 small machines, 5 medium or 3 large."""
    best = plan("--players", "1B", "--machines", EXAMPLE)["best"]
    assert best["machines"] == {
        "redis": {"type": "medium", "count": 5, "price": 650},
        "ledger": {"type": "small", "count": 1, "price": 40},
    }
    assert (best["layout"], best["price"], best["unmet"]) == ("hash", 690, [])


def test_more_shards_are_taken_when_they_allow_cheaper_machines(plan):
    Path("two.toml").write_text(SMALL + "[machines.big]\ncores=2\nmemory_gb=64\ndisk_gb=100\nprice=900")
    best = plan("--players", "1B", "--machines", "two.toml")["best"]
    assert best["shards"] > 16
    assert best["machines"]["redis"]["type"] == "small"


def test_a_shard_that_fits_no_machine_is_priced_on_the_largest(plan):
    best = plan("--players", "10B", "--shards", 4, "--machines", EXAMPLE)["best"]
    assert best["machines"]["redis"] == {"type": "large", "count": 4, "price": 2_400}
    assert "more than any type in --machines" in best["unmet"][0]


def test_a_ledger_that_fits_no_machine_is_not_met(plan):
    Path("small.toml").write_text(SMALL)
    assert "no type in --machines" in plan("--writes", "5k", "--machines", "small.toml")["unmet"][0]


def test_postgresql_gets_workers_up_to_the_limit_of_its_lock(plan):
    asked = ("--ledger", "postgresql", "--retention-hours", 1, "--machines", EXAMPLE)
    best = plan(*asked, "--writes", "30k")["best"]
    assert (best["coordinator_cores"], best["postgres_cores"], best["unmet"]) == (8, 3, [])
    assert best["machines"]["coordinators"] == {"type": "small", "count": 4, "price": 160}
    assert best["machines"]["ledger"]["type"] == "medium"
    assert "the board's lock" in plan(*asked, "--writes", "101k")["unmet"][0]


def test_the_first_part_to_fill_is_dated_by_growth(plan):
    first, *later = plan("--writes", "5k", "--growth", 10)["fills"]
    assert (first["part"], first["used_percent"]) == ("ledger_writes", 50)
    assert (first["players"], first["months"]) == pytest.approx((2e6, log(2) / log(1.1)), rel=1e-4)
    assert all(limit["months"] > first["months"] for limit in later)
    assert plan("--writes", "5k")["fills"][0]["months"] is None
    passed = plan("--writes", "20k")["fills"][0]
    assert (passed["players"], passed["months"]) == pytest.approx((5e5, 0), rel=1e-4)


@pytest.mark.parametrize(
    ("options", "part", "players"),
    [
        ((), "ledger_cpu", 20e6),
        (("--machines", EXAMPLE, "--retention-hours", 1), "ledger_writes", 100e6),
        (("--machines", EXAMPLE), "ledger_disk", 4e12 / 1.5 / (80 + 604.8 * 50 * 1.25)),
    ],
)
def test_one_postgresql_server_ends_at_its_first_limit(plan, options, part, players):
    limit = plan("--ledger", "postgresql", "--writes", "1k", *options)["postgres_limit"]
    assert (limit["part"], limit["players"]) == (part, pytest.approx(players, rel=1e-3))


def test_the_text_marks_each_new_answer_as_projected(run):
    asked = ("--ledger", "postgresql", "--writes", "1k", "--growth", 5, "--machines", EXAMPLE)
    lines = run(*asked, *VIEWS)[1].splitlines()
    for name in (
        "Fills first",
        "One PostgreSQL",
        "Price",
        "Writes",
        "Board's lock",
        "Ledger disk",
        "PostgreSQL cores",
    ):
        assert any(line.startswith(f"{name:<18} projected") for line in lines)


def test_a_byte_order_mark_and_crlf_change_nothing(plan):
    Path("windows.toml").write_text(EXAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert plan("--machines", "windows.toml") == plan("--machines", EXAMPLE)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "such as [machines.small]"),
        ("[machines]", "1 to 100 machine types"),
        ("".join(SMALL.replace("small", f"m{n}") for n in range(101)), "1 to 100 machine types"),
        ("name,cores", "not valid TOML"),
        (SMALL + SMALL, "not valid TOML"),
        ("a = " + "[" * 5_000, "not valid TOML"),
        (SMALL.replace("40", "nan"), "price"),
        (SMALL.replace("40", "inf"), "price"),
        (SMALL.replace("40", "-1"), "price"),
        (SMALL.replace("40", '"$40"'), "price"),
        (SMALL.replace("2", "0"), "cores"),
        (SMALL.replace("memory_gb", "ram"), "machine type 'small'"),
        (SMALL.replace("small", '"a\\u001b"'), "printable"),
        (SMALL.encode("utf-16"), "not UTF-8"),
        (SMALL + "#" * 65_536, "64 KiB"),
    ],
    ids=lambda value: repr(value)[-20:],
)
def test_a_bad_machines_file_is_refused_in_one_line(refusal, content, words):
    Path("bad.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert words in refusal("--machines", "bad.toml")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--machines", "absent.toml"], "No such file"),
        (["--machines", EXAMPLE, "--node-gb", 4], "does not go with"),
        (["--windows", "hourly"], "--windows takes daily"),
        (["--windows", "daily,daily"], "twice"),
        (["--windows", "daily=2M"], "--windows daily must be"),
        (["--segments", "region"], "such as region=8"),
        (["--segments", "region=0"], "--segments region must be"),
        (["--segments", ",".join(f"k{n}=2" for n in range(9))], "at most 8"),
        (["--distinct-scores", "2M"], "--distinct-scores must be"),
        (["--growth", "nan"], "--growth"),
        (["--growth", "1e-323"], "--growth"),
    ],
)
def test_a_bad_option_is_refused_in_one_line(refusal, options, words):
    assert words in refusal(*options)
