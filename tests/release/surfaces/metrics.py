"""The metrics, from what `/metrics` answers. A label shows only once it has been used, hence the traffic."""

from collections import defaultdict

from prometheus_client.parser import text_string_to_metric_families

from shardboard.contests import Team
from tests.release.facts import fact, trait


async def exercise(client, http):
    await client.create_board("metered", shards=2)
    for _ in range(2):
        await http.post(
            "/v1/boards/metered/scores", json={"player_id": "ada", "delta": 1, "event_id": "once"}
        )
    await http.get("/v1/boards/metered/players/ada")
    await http.get("/openapi.json")
    await client.rebuild("metered")
    for board in ("metered", "unknown"):
        await http.get(f"/v1/boards/{board}/top")

    contests = client.contests
    await contests.create_match("metered", athletes=2, team_size=2)
    await contests.create_contests("metered", [1])
    await contests.put_teams("metered", [Team(team_id=1, athletes=[0, 1], captain=0, vice_captain=1)])
    await contests.enter("metered", [(1, 1)])
    await contests.freeze("metered")
    for version in (2, 2, 1):
        await contests.post_points("metered", version, [version, 0])
    await contests.settle("metered")


def describe(exposition):
    for family in sorted(text_string_to_metric_families(exposition), key=lambda family: family.name):
        if not family.name.startswith("shardboard_") or family.name.endswith("_created"):
            continue
        name = f"{family.name}_total" if family.type == "counter" else family.name
        yield fact(name, family.type)
        labels = defaultdict(set)
        for sample in family.samples:
            for label in sample.labels.keys() - {"le"}:
                labels[label].add(sample.labels[label])
        yield from (
            fact(f"{name} {label}", trait("label", sorted(labels[label]))) for label in sorted(labels)
        )
