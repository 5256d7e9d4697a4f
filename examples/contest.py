"""A fantasy match from start to payout. Start `shardboard dev`, then run `python examples/contest.py`."""

import shardboard
from shardboard.contests import Prize, Team

MATCH, CONTEST = "example", 900_001
OTHERS = [2, 3, 4, 5, 6, 7, 8, 9]

TEAMS = [
    Team(team_id=101, athletes=[0, 1, 12, *OTHERS], captain=0, vice_captain=12),
    Team(team_id=102, athletes=[0, 1, 12, *OTHERS], captain=12, vice_captain=0),
    Team(team_id=103, athletes=[10, 1, 12, *OTHERS], captain=12, vice_captain=1),
    Team(team_id=104, athletes=[0, 1, 12, *OTHERS], captain=0, vice_captain=12),
]
PRIZES = [Prize(1, 1, 5_001), Prize(2, 3, 1_000)]
TOTALS_BY_VERSION = {1: {0: 12, 12: 30}, 2: {0: 118, 1: 45, 12: 76}}


def show(client: shardboard.Client) -> None:
    page = client.contests.leaderboard(CONTEST)
    print(f"Version {page.version}{', final' if page.final else ''}")
    for row in page.entries:
        print(f"  {row.rank}. team {row.team_id}: {row.score}{f', wins {row.prize}' if row.prize else ''}")


def play(client: shardboard.Client) -> None:
    contests = client.contests
    contests.create_contests(MATCH, [CONTEST], prizes=PRIZES)
    contests.put_teams(MATCH, TEAMS)
    contests.enter(MATCH, [(CONTEST, team.team_id) for team in TEAMS])
    contests.freeze(MATCH)

    for version, totals in TOTALS_BY_VERSION.items():
        contests.post_points(MATCH, version, [totals.get(athlete, 0) for athlete in range(22)])
        show(client)

    settlement = contests.settle(MATCH, version=2)
    show(client)
    print(f"Paid {settlement.paid}, checksum {settlement.checksum}")


if __name__ == "__main__":
    with shardboard.Client() as client:
        client.contests.create_match(MATCH)
        try:
            play(client)
        finally:
            client.contests.delete_match(MATCH)
