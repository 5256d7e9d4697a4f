"""A game server with only the client installed. It prints what it reads from the coordinator in argv."""

import asyncio
import json
import sys

import shardboard
from shardboard.contests import Team

TEAMS = [Team(team_id=n, athletes=list(range(11)), captain=n, vice_captain=10) for n in (1, 2)]
POINTS = [0, 5, 20, *[0] * 19]


def summary(standing, page):
    return {"rank": standing.rank, "teams": [[row.team_id, int(row.score)] for row in page.entries]}


def play_blocking(address):
    with shardboard.Client(address, timeout_s=60) as client:
        client.create_board("blocking", shards=2)
        client.submit("blocking", "ada", delta=120)
        client.submit("blocking", "bob", delta=300)
        client.contests.create_match("blocking")
        client.contests.create_contests("blocking", [1])
        client.contests.put_teams("blocking", TEAMS)
        client.contests.enter("blocking", [(1, 1), (1, 2)])
        client.contests.freeze("blocking")
        client.contests.post_points("blocking", 1, POINTS)
        return summary(client.rank("blocking", "ada"), client.contests.leaderboard(1))


async def play_async(address):
    async with shardboard.AsyncClient(address, timeout_s=60) as client:
        await client.create_board("async", shards=2)
        await client.submit("async", "ada", delta=120)
        await client.submit("async", "bob", delta=300)
        await client.contests.create_match("async")
        await client.contests.create_contests("async", [2])
        await client.contests.put_teams("async", TEAMS)
        await client.contests.enter("async", [(2, 1), (2, 2)])
        await client.contests.freeze("async")
        await client.contests.post_points("async", 1, POINTS)
        return summary(await client.rank("async", "ada"), await client.contests.leaderboard(2))


if __name__ == "__main__":
    print(json.dumps({"blocking": play_blocking(sys.argv[1]), "async": asyncio.run(play_async(sys.argv[1]))}))
