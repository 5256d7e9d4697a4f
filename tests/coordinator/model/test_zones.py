"""A host whose time zone files disagree with the tzdata package changes no answer."""

import zoneinfo
from importlib.resources import files

import pytest

from coordinator import Coordinator
from coordinator.model import zones
from coordinator.model.calendar import Calendar
from shardboard import InvalidArgumentError
from tests.coordinator.cli.stack import Dev, shardboard
from tests.support.views import at, scores_in

TOKYO = files("tzdata").joinpath("zoneinfo", "Asia", "Tokyo").read_bytes()


@pytest.fixture
def host_zones(tmp_path):
    """This host keeps Tokyo's time in Vancouver, and in a zone that only it has."""
    directory = tmp_path / "zoneinfo"
    for name in ("America/Vancouver", "Office/Annex"):
        (directory / name).parent.mkdir(parents=True)
        (directory / name).write_bytes(TOKYO)

    def search(path):
        zoneinfo.reset_tzpath(path)
        zoneinfo.ZoneInfo.clear_cache()
        zones.zone.cache_clear()

    usual = zoneinfo.TZPATH
    search([directory])
    yield directory
    search(usual)


@pytest.mark.parametrize(
    ("time", "midnight"),
    [
        ("2025-12-26T07:30:00Z", "2025-12-25T08:00:00Z"),
        # Vancouver stays on summer time from 2026, which files from before that year do not know.
        ("2026-12-26T06:30:00Z", "2026-12-25T07:00:00Z"),
        ("2026-12-26T07:30:00Z", "2026-12-26T07:00:00Z"),
    ],
)
async def test_an_event_falls_in_the_day_that_the_package_gives(
    host_zones, coordinator, clock, time, midnight
):
    clock.set(time)
    await coordinator.create_board("b", shards=1, windows=["daily"], timezone="America/Vancouver")
    await coordinator.submit("b", "ada", delta=1)
    (window,) = await coordinator.list_windows("b")
    assert (window.name, window.starts_at) == (f"daily:{midnight[:10]}", at(midnight))
    # A program that embeds the coordinator still gets the host's zones.
    assert clock.time.astimezone(zoneinfo.ZoneInfo("America/Vancouver")).tzname() == "JST"


async def test_a_zone_that_only_the_host_has_is_refused_but_still_opens_if_stored(
    host_zones, settings, clock, monkeypatch
):
    clock.set("2026-10-10T16:00:00Z")
    async with Coordinator(settings) as first:
        with pytest.raises(InvalidArgumentError, match="not an IANA name"):
            await first.create_board("b", windows=["daily"], timezone="Office/Annex")
        with monkeypatch.context() as patch:
            patch.setattr("coordinator.model.calendar_changes.packaged_zones", zoneinfo.available_timezones)
            await first.create_board("b", shards=1, windows=["daily"], timezone="Office/Annex")
    async with Coordinator(settings) as second:
        await second.submit("b", "ada", delta=1)
        assert await scores_in(second, "daily:2026-10-11") == {"ada": 1}


def test_every_name_that_a_board_can_take_opens():
    noon = int(at("2026-10-10T12:00:00Z").timestamp())
    assert {"UTC", "US/Pacific", "Asia/Calcutta", "EST5EDT"} <= zones.packaged_zones()
    for name in zones.packaged_zones():
        calendar = Calendar(timezone=name)
        assert noon - 86_400 < calendar.start_of(calendar.day_of(noon)) <= noon


def test_the_commands_read_and_show_local_times_by_the_package(host_zones, tmp_path):
    (log := tmp_path / "log.csv").write_text(
        "player,score,at\nada,5,2025-12-25 00:30\nbob,1,2025-12-26T07:30:00Z\n"
    )
    zone = ("--timezone", "America/Vancouver")
    with Dev(tmp_path / "data", PYTHONTZPATH=str(host_zones)) as dev:
        for command in (
            ("board", "create", "b", "--windows", "daily", *zone),
            ("import", "b", log, "--player", "player", "--score", "score", "--time", "at", *zone),
            ("windows", "b"),
        ):
            done = shardboard(*command, SHARDBOARD_ADDRESS=dev.address, PYTHONTZPATH=str(host_zones))
            assert done.returncode == 0, done.stderr
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "daily:2025-12-25 archived 2 2025-12-25 00:00 2025-12-26 00:00" in rows
