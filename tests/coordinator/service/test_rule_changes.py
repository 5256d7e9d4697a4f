"""New rules on a live board, ties to the millisecond, and what happens when a board's times run out."""

from decimal import Decimal

import pytest
from prometheus_client import REGISTRY

from coordinator import Coordinator
from coordinator.commit import writer
from histogram import Sketch
from shardboard import (
    AlreadyExistsError,
    Bounds,
    Event,
    FailedPreconditionError,
    InvalidArgumentError,
    OutOfRangeError,
    Tier,
)
from tests.support.model import all_pages, assert_agrees, eventually, population, triples
from tests.support.server import until
from tests.support.views import at, scores_in, until_archived

pytestmark = pytest.mark.usefixtures("clock")

one_store = pytest.mark.parametrize("stores", [("hash", "sqlite")])


async def test_players_300_ms_apart_do_not_tie(coordinator, create, clock):
    await create(ties="earliest", tie_resolution="ms")
    await coordinator.submit("b", "b", value=10)
    clock.advance(milliseconds=300)
    await coordinator.submit("b", "a", value=10)
    assert await all_pages(coordinator, "b") == [("b", 10, 1), ("a", 10, 2)]
    assert (
        (await coordinator.rank("b", "a")).time == (await coordinator.top("b")).entries[1].time == clock.time
    )
    assert [friend.rank for friend in (await coordinator.friends("b", ["a", "b"])).entries] == [1, 2]


@one_store
async def test_a_board_whose_times_have_run_out_takes_events_and_can_be_given_room(
    coordinator, create, clock
):
    async def is_warned():
        return any(finding.check == "max-time" for finding in await coordinator.doctor())

    def seconds_left():
        return REGISTRY.get_sample_value("shardboard_tie_time_left_seconds")

    board = await create(ties="earliest", max_score=2 * 10**9)
    assert board.max_time.isoformat() in board.warnings[0]
    assert not await is_warned(), "39 days are left"
    clock.advance(days=10)
    assert await is_warned()
    await until(lambda: seconds_left() == (board.max_time - clock.time).total_seconds())

    clock.advance(days=60)
    await coordinator.submit("b", "b", value=10)
    clock.advance(seconds=1)
    await coordinator.submit("b", "a", value=10, time=clock.time)
    assert await all_pages(coordinator, "b") == [("a", 10, 1), ("b", 10, 1)]
    assert (await coordinator.rank("b", "a")).time == board.max_time

    await coordinator.update_board("b", epoch=clock.time)
    for player in "dc":
        clock.advance(seconds=1)
        await coordinator.submit("b", player, value=10)
    assert await all_pages(coordinator, "b") == [("a", 10, 1), ("b", 10, 1), ("d", 10, 3), ("c", 10, 4)]
    with pytest.raises(OutOfRangeError):
        await coordinator.submit("b", "a", value=1, time=board.max_time)
    assert (await coordinator.update_board("b", max_score=1_000)).warnings == ()


async def test_new_rules_hold_at_once_on_a_coordinator_that_has_not_heard_of_them(
    coordinator, create, settings
):
    scores = population(200)
    await create(scores, max_score=100_000, bounds=Bounds(min_score=-7))
    async with Coordinator(settings.model_copy(update={"check_interval_s": 1})) as other:
        await other.submit("b", "a", delta=5, event_id="before")
        first = await other.top("b", 50, fresh=True)
        second = await other.top("b", 50, cursor=first.next_cursor)
        await other.rank("b", "a", mode="approx")
        board = await coordinator.update_board("b", decimals=2, max_score=10**6)
        assert (board.decimals, board.max_score, board.bounds.min_score) == (2, 10**6, -7)
        result = await other.submit("b", "a", delta="500000.25", event_id="after")
        assert (str(result.score), result.visible) == ("500005.25", True)
        await assert_agrees(other, "b", scores | {"a": result.score})
        estimates = await other.ranks("b", list(scores), mode="approx")
        assert triples(estimates) == triples(await other.ranks("b", list(scores), mode="exact"))
        await other.submit("b", "a", value=5)
        assert (await other.top("b", 50, cursor=first.next_cursor)).entries == second.entries

    await coordinator.update_board("b", decimals=0)
    assert (await coordinator.submit("b", "a", delta=5, event_id="before")).duplicate
    with pytest.raises(AlreadyExistsError):
        await coordinator.submit("b", "a", delta=500_000, event_id="after")
    amounts = {event.event_id: event.delta for event in (await coordinator.history("b", "a")).events}
    assert (amounts["before"], amounts["after"]) == (5, Decimal("500000.25"))
    assert [action.detail for action in await coordinator.list_actions("b", limit=2)] == [
        "decimals 2 to 0",
        "max_score 100000 to 1000000, decimals 0 to 2",
    ]
    assert (await coordinator.verify("b")).ok


async def test_exact_top_moves_the_end_of_what_is_exact(coordinator, create, layout):
    await create({f"p{n}": -n for n in range(1, 401)}, exact_top=5)
    assert not (await coordinator.rank("b", "p300")).exact
    await coordinator.update_board("b", exact_top=350)
    assert (await coordinator.rank("b", "p300")).exact
    page = await coordinator.top("b", 400, fresh=True)
    assert (len(page.entries), page.exact) == (350 if layout == "tiered" else 400, True)


@one_store
@pytest.mark.parametrize("hidden_in", ["archive", "ban", "rolling days"])
@pytest.mark.parametrize(("change", "reason"), [({"max_score": 100}, "150.5"), ({"decimals": 0}, "decimals")])
async def test_a_score_that_would_be_lost_is_found_wherever_it_is(
    coordinator, create, clock, hidden_in, change, reason
):
    windows = {"archive": {"windows": ["daily"]}, "ban": {}, "rolling days": {"rolling_days": 7}}[hidden_in]
    await create(decimals=1, **windows)
    await coordinator.submit("b", "a", value="150.5")
    clock.advance(days=1)
    await (coordinator.ban("b", "a") if hidden_in == "ban" else coordinator.submit("b", "a", value=1))
    if hidden_in == "archive":
        await until_archived(coordinator, "daily:2026-10-10")
    before = await coordinator.get_board("b")
    with pytest.raises(FailedPreconditionError, match=reason):
        await coordinator.update_board("b", grace_s=1, **change)
    assert await coordinator.get_board("b") == before
    await coordinator.erase("b", "a")
    assert (await coordinator.update_board("b", grace_s=1, **change)).grace_s == 1


@one_store
@pytest.mark.parametrize("change", [{"tie_resolution": "s"}, {"epoch": at("2026-10-10T12:00:01Z")}])
async def test_a_time_is_rounded_only_if_the_admin_says_so(coordinator, create, clock, change):
    await create(ties="earliest", tie_resolution="ms")
    for player in "ba":
        clock.advance(milliseconds=300)
        await coordinator.submit("b", player, value=1)
    clock.advance(seconds=1)
    with pytest.raises(FailedPreconditionError, match="round_times"):
        await coordinator.update_board("b", **change)
    await coordinator.update_board("b", round_times=True, **change)
    assert await all_pages(coordinator, "b") == [("a", 1, 1), ("b", 1, 1)]


@one_store
async def test_a_shorter_span_moves_the_epoch_as_far_as_the_stored_times_allow(coordinator, create, clock):
    await create(ties="earliest")
    oldest = at("2026-09-10T00:00:00Z")
    await coordinator.submit("b", "a", value=1, time=oldest)
    with pytest.raises(FailedPreconditionError, match="leaves out the present"):
        await coordinator.update_board("b", tie_resolution="ms")
    board = await coordinator.update_board("b", max_score=2 * 10**9)
    assert board.epoch == (await coordinator.rank("b", "a")).time == oldest
    with pytest.raises(FailedPreconditionError, match="leaves out the present"):
        await coordinator.update_board("b", epoch=at("2027-01-01T00:00:00Z"), round_times=True)


@one_store
async def test_a_change_cannot_leave_a_span_that_creation_would_refuse(coordinator, create):
    await create({"a": 1}, ties="earliest", max_score=2 * 10**9)
    with pytest.raises(OutOfRangeError, match="only 4504 seconds"):
        await coordinator.update_board("b", tie_resolution="ms")


@one_store
async def test_an_estimated_score_fits_a_lower_max_score(coordinator, create, monkeypatch):
    """The histogram halves its keys, and so counts the removed score twice as added."""
    monkeypatch.setattr(Sketch.__init__, "__defaults__", (4_096,))
    await create({"cheat": 10**6} | {f"p{n}": n % 100 for n in range(5_000)})
    await coordinator.score_for_rank("b", 1, mode="approx")
    await coordinator.remove("b", "cheat")
    await coordinator.update_board("b", max_score=100)
    assert (await coordinator.score_for_rank("b", 1, mode="approx")).score in (99, 100)


@one_store
@pytest.mark.parametrize("subscore_order", ["asc", "desc"])
async def test_subscores_stay_and_must_fit(coordinator, create, subscore_order):
    await create(ties="subscore", subscore_order=subscore_order)
    await coordinator.submit("b", "a", value=-3, subscore=10_000)
    with pytest.raises(FailedPreconditionError, match="subscore reaches 10000"):
        await coordinator.update_board("b", max_score=10**12)
    await coordinator.update_board("b", max_score=10**11)
    standing = await coordinator.rank("b", "a")
    assert (standing.score, standing.subscore) == (-3, 10_000)


@one_store
async def test_bad_rules_are_refused(coordinator, create):
    board = await create()
    for change, error in [
        ({"tie_resolution": "ms"}, InvalidArgumentError),
        ({"tie_resolution": ""}, InvalidArgumentError),
        ({"epoch": at("2026-01-01T00:00:00Z")}, InvalidArgumentError),
        ({"decimals": 16}, InvalidArgumentError),
        ({"exact_top": 0}, InvalidArgumentError),
        ({"max_score": "1.5"}, InvalidArgumentError),
        ({"max_score": 0}, OutOfRangeError),
        ({"decimals": 1, "grace_s": -1}, InvalidArgumentError),
    ]:
        with pytest.raises(error):
            await coordinator.update_board("b", **change)
    assert await coordinator.get_board("b") == board


async def test_a_settlement_is_right_on_either_side_of_a_change(coordinator, create, clock):
    await create({"a": 3, "b": 2}, windows=["daily"])
    clock.advance(days=1)
    day, tiers = "daily:2026-10-10", [Tier(name="gold", max_rank=1)]
    await coordinator.settle("b", day, tiers)
    await coordinator.update_board("b", decimals=1)
    assert (await coordinator.reward("b", "a", window=day)).score == 3
    late = Event(player_id="b", value="3.5", time=at("2026-10-10T12:00:00Z"))
    await coordinator.submit_many("b", [late], backfill=True)
    assert await scores_in(coordinator, day) == {"a": 3, "b": Decimal("3.5")}
    await coordinator.settle("b", day, tiers, supersedes=1)
    rewards = [await coordinator.reward("b", player, window=day) for player in "ab"]
    assert [(r.score, r.tier) for r in rewards] == [(3, None), (Decimal("3.5"), "gold")]


@pytest.mark.parametrize("stores", [("tiered", "sqlite")])
async def test_a_table_of_counts_is_not_used_under_other_rules(coordinator, create):
    await create({f"p{n}": -n for n in range(1, 401)}, exact_top=5)
    for decimals in 0, 1:
        await coordinator.update_board("b", decimals=decimals)
        standing = await eventually(lambda: coordinator.rank("b", "p300", mode="exact"))
        assert (standing.score, standing.rank, standing.exact) == (-300, 300, True)


@one_store
async def test_a_batch_that_spans_a_change_counts_once_under_the_rules_of_each_part(
    coordinator, create, monkeypatch
):
    await create()
    real_submit = writer.Writer._submit_part

    async def submit_and_change(*args, **options):
        result = await real_submit(*args, **options)
        await coordinator.update_board("b", decimals=1)
        return result

    monkeypatch.setattr(writer, "_VIEW_CHANGES_PER_COMMIT", 2)
    monkeypatch.setattr(writer.Writer, "_submit_part", submit_and_change)
    events = [Event(player_id="a", delta=delta) for delta in ("1", "0.5", "0.5", "2")]
    first, refused, *later = await coordinator.submit_many("b", events)
    assert isinstance(refused, InvalidArgumentError)
    assert [result.score for result in (first, *later)] == [1, Decimal("1.5"), Decimal("3.5")]
