from contextlib import aclosing

import pytest
import redis
from redis.crc import key_slot

from coordinator.local import LocalCluster
from shardboard import FailedPreconditionError, InvalidArgumentError, ShardboardError
from sharding.outside import OutsideRedis


async def test_a_key_is_followed_while_its_slot_moves(own_cluster):
    async with aclosing(OutsideRedis(own_cluster.url, 60, "--url")) as outside:
        _, old = await outside.call(b"k", "SET", "k", "v")
        new = next(address for address in own_cluster.addresses if address != old)
        with redis.Redis.from_url(f"redis://{old}") as giver, redis.Redis.from_url(f"redis://{new}") as taker:
            slot, giver_id, taker_id = (
                key_slot(b"k"),
                *(n.execute_command("CLUSTER MYID") for n in (giver, taker)),
            )
            taker.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", giver_id)
            giver.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", taker_id)
            giver.execute_command("MIGRATE", *new.split(":"), "k", 0, 60_000)
            assert await outside.call(b"k", "GET", "k") == (b"v", new)
            for node in (taker, giver):
                node.execute_command("CLUSTER SETSLOT", slot, "NODE", taker_id)
        assert await outside.call(b"k", "GET", "k") == (b"v", new)
        with pytest.raises(FailedPreconditionError, match="refused ZCARD: WRONGTYPE"):
            await outside.call(b"k", "ZCARD", "k")


async def test_no_error_holds_the_password(tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"^--url must look like") as malformed:
        OutsideRedis("redis://user:s3cret", 60, "--url")
    with LocalCluster(tmp_path, primaries=0) as server:
        async with aclosing(
            OutsideRedis(f"redis://user:s3cret@{server.addresses[0]}", 60, "--url")
        ) as outside:
            with pytest.raises(ShardboardError, match="refuses the user or password") as refused:
                await outside.call(b"k", "GET", "k")
    assert "s3cret" not in f"{malformed.value}{refused.value}"
