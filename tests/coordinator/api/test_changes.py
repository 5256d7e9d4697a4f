"""A change to a board, over each protocol."""

from datetime import UTC, datetime

B = "/v1/boards/b"


async def test_an_empty_list_is_a_change_and_a_missing_one_is_not(coordinator, client):
    await coordinator.create_board("b", shards=1, windows=["daily"], window_retention_s=60)
    board = await client.update_board("b", grace_s=0)
    assert (board.windows, board.grace_s, board.window_retention_s) == (("daily",), 0, 60)
    board = await client.update_board("b", windows=[], clear=["window_retention_s"])
    assert (board.windows, board.grace_s, board.window_retention_s) == ((), 0, None)


async def test_a_null_turns_off_only_a_field_that_can_be_null(coordinator, http):
    await coordinator.create_board("b", shards=1, windows=["daily"], window_retention_s=60)
    assert (await http.patch(B, json={"grace_s": 5})).json()["window_retention_s"] == 60
    board = (await http.patch(B, json={"windows": None, "window_retention_s": None})).json()
    assert (board["windows"], board["grace_s"], board["window_retention_s"]) == (["daily"], 5, None)


async def test_a_standing_keeps_its_milliseconds(coordinator, client):
    await client.create_board("b", shards=1, ties="earliest", tie_resolution="ms")
    time = datetime.now(UTC).replace(microsecond=123_000)
    await client.submit("b", "a", value=1, time=time)
    assert (await client.rank("b", "a")).time == (await client.top("b", fresh=True)).entries[0].time == time
