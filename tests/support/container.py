"""A Redis Cluster in a container, for SHARDBOARD_TEST_REDIS=container."""

import socket
import time
from contextlib import contextmanager

import redis
from testcontainers.core.container import DockerContainer

IMAGE = "redis:8"
CREATE = "redis-cli --cluster create {nodes} --cluster-yes"
SERVER = (
    "redis-server --port {port} --cluster-port {bus_port} --cluster-enabled yes --daemonize yes --save '' "
    "--cluster-config-file {port}.conf --cluster-require-full-coverage no --protected-mode no"
)


@contextmanager
def container_cluster():
    """Yields the URL of three primaries.

    They share one container and each port is published under its own number, so the loopback addresses that
    the nodes announce hold on both sides.
    """
    ports = free_ports(3)
    container = DockerContainer(IMAGE).with_command("sleep infinity")
    for port in ports:
        container.with_bind_ports(port, ("127.0.0.1", port))
    with container:
        for index, port in enumerate(ports):
            run(container, SERVER.format(port=port, bus_port=17_000 + index))
        wait_for(ports, lambda client: client.ping())
        run(container, CREATE.format(nodes=" ".join(f"127.0.0.1:{port}" for port in ports)))
        wait_for(ports, lambda client: client.execute_command("CLUSTER INFO")["cluster_state"] == "ok")
        yield f"redis://127.0.0.1:{ports[0]}"


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def run(container, command):
    status, output = container.exec(["sh", "-c", command])
    assert status == 0, output.decode()


def wait_for(ports, ready):
    deadline = time.monotonic() + 60
    for port in ports:
        with redis.Redis("127.0.0.1", port) as client:  # retries refused connections by itself
            while not ready(client):
                assert time.monotonic() < deadline, f"Redis on port {port} never became ready"
                time.sleep(0.1)
