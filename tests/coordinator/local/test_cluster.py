import os
import socket

import pytest
import redis

from coordinator.local import LocalCluster, node
from shardboard.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError


def ask(address, *command):
    with redis.Redis.from_url(f"redis://{address}", protocol=2, decode_responses=True) as client:
        return client.execute_command(*command)


def test_three_primaries_share_the_slots_evenly(redis_url):
    slots = ask(redis_url.removeprefix("redis://"), "CLUSTER", "SLOTS")
    assert sorted(last - first + 1 for first, last, _ in slots) == [5461, 5461, 5462]
    assert len({port for _, _, (_, port, *_) in slots}) == 3


def test_a_standalone_server_is_private_and_keeps_nothing_on_disk(standalone_url):
    with redis.Redis.from_url(standalone_url, protocol=2, decode_responses=True) as client:
        assert client.info()["cluster_enabled"] == 0
        settings = client.config_get("bind", "save", "appendonly")
    assert settings == {"bind": "127.0.0.1", "save": "", "appendonly": "no"}


def test_a_restarted_node_keeps_its_place_and_loses_its_data(own_cluster):
    addresses, pids = own_cluster.addresses, own_cluster.pids
    identity = ask(addresses[0], "CLUSTER", "MYID")
    ask(addresses[0], "SET", "b", "lost")  # slot 3300
    ask(addresses[2], "SET", "a", "kept")  # slot 15495

    own_cluster.kill_node(0)
    with pytest.raises(ProcessLookupError):
        os.kill(pids[0], 0)
    own_cluster.restart_node(0)

    assert own_cluster.addresses == addresses
    assert own_cluster.pids[0] not in pids
    assert ask(addresses[0], "CLUSTER", "MYID") == identity
    assert ask(addresses[0], "GET", "b") is None
    assert ask(addresses[2], "GET", "a") == "kept"


def test_each_primary_gets_its_replicas(tmp_path):
    with LocalCluster(tmp_path, primaries=2, replicas=1) as cluster:
        views = [ask(address, "INFO", "replication") for address in cluster.addresses]
    assert [view["role"] for view in views] == ["master", "master", "slave", "slave"]
    assert [f"127.0.0.1:{view['master_port']}" for view in views[2:]] == cluster.addresses[:2]
    assert [view["master_link_status"] for view in views[2:]] == ["up", "up"]


def test_config_reaches_a_server_in_a_folder_with_spaces(tmp_path):
    with LocalCluster(tmp_path / "my data", primaries=0, config={"maxmemory": "8mb"}) as server:
        assert ask(server.addresses[0], "INFO", "memory")["maxmemory"] == 8 << 20


def test_a_failed_start_quotes_redis_and_frees_the_folder(tmp_path):
    with pytest.raises(FailedPreconditionError, match=r"(?i)exited: .*no-such-setting"):
        LocalCluster(tmp_path, config={"no-such-setting": "1"}).start()
    with LocalCluster(tmp_path, primaries=0) as server:
        assert ask(server.addresses[0], "PING")


def test_a_folder_in_use_is_refused_and_its_owner_unharmed(tmp_path):
    with LocalCluster(tmp_path, primaries=0) as owner:
        with pytest.raises(FailedPreconditionError, match="in use by another local cluster"):
            LocalCluster(tmp_path).start()
        owner.restart_node(0)
        assert ask(owner.addresses[0], "PING")


def test_a_port_lost_to_another_redis_is_given_up(tmp_path, monkeypatch):
    with LocalCluster(tmp_path / "winner", primaries=0) as winner:
        taken = int(winner.addresses[0].rpartition(":")[2])
        pick_ports, contested = node.free_ports, [[taken, taken]]
        monkeypatch.setattr(node, "free_ports", lambda n: contested.pop() if contested else pick_ports(n))
        monkeypatch.setattr(node, "is_free", lambda port: True)  # as it was an instant earlier
        with LocalCluster(tmp_path / "loser", primaries=0) as loser:
            assert not contested
            assert ask(loser.addresses[0], "INFO", "server")["process_id"] == loser.pids[0]


def test_a_restart_names_a_port_that_was_taken_meanwhile(tmp_path):
    with LocalCluster(tmp_path, primaries=0) as server:
        port = int(server.addresses[0].rpartition(":")[2])
        server.kill_node(0)
        with socket.create_server(("127.0.0.1", port)), pytest.raises(UnavailableError, match=str(port)):
            server.restart_node(0)


@pytest.mark.parametrize(("primaries", "replicas"), [(-1, 0), (3, -1), (0, 1)])
def test_impossible_shapes_are_refused(tmp_path, primaries, replicas):
    with pytest.raises(InvalidArgumentError):
        LocalCluster(tmp_path, primaries=primaries, replicas=replicas)
