"""The deployment files must ride out an outage or a restart of Redis."""

from pathlib import Path

import httpx
import yaml

from coordinator import Coordinator
from coordinator.api.server import Server
from coordinator.local import LocalCluster

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_each_redis_node_keeps_its_identity_in_a_volume_of_its_own():
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    nodes = [
        service for service in compose["services"].values() if "redis-server" in service.get("command", "")
    ]
    # The image works in /data, so that is where Redis writes nodes.conf.
    kept = [mount.removesuffix(":/data") for node in nodes for mount in node.get("volumes", [])]
    assert len(set(kept) & compose["volumes"].keys()) == len(nodes) == 6


async def test_every_kubernetes_probe_passes_on_a_coordinator_that_starts_without_redis(settings, tmp_path):
    deployment = next(yaml.safe_load_all((DEPLOY / "kubernetes/deployment.yaml").read_text()))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    paths = [container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")]
    with LocalCluster(tmp_path, primaries=0) as stopped:
        settings = settings.model_copy(update={"redis_url": stopped.url})
    async with (
        Coordinator(settings) as coordinator,
        Server(coordinator, settings) as server,
        httpx.AsyncClient(base_url=f"http://{server.http_address}", trust_env=False, timeout=60) as http,
    ):
        assert (await http.get("/readyz")).status_code == 503
        assert [(await http.get(path)).status_code for path in paths] == [200] * 3
