"""The whole board in one sorted set on a standalone Redis, with one blocking caller."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import redis

KEY = "unsharded"


class Unsharded:
    rank: Callable[[str], int | None]
    """The answer Shardboard gives: tied players share a rank. Two round trips."""
    position: Callable[[str], int | None]
    """One round trip, but with no score, and tied players get different numbers."""

    def __init__(self, url: str) -> None:
        # One connection of its own spares every command a visit to the pool.
        self.redis: Any = redis.Redis.from_url(url, protocol=2, single_connection_client=True)
        try:
            from leaderboard.competition_ranking_leaderboard import CompetitionRankingLeaderboard
            from leaderboard.leaderboard import Leaderboard
        except ImportError:
            self.rank, self.position = self._rank, self._position
            self.rank_call = "ZSCORE then ZCOUNT, as PyPI leaderboard (not installed) sends them"
            self.position_call = "ZREVRANK, as PyPI leaderboard (not installed) sends it"
        else:
            self.rank = CompetitionRankingLeaderboard(KEY, redis_connection=self.redis).rank_for
            self.position = Leaderboard(KEY, redis_connection=self.redis).rank_for
            peer = f"PyPI leaderboard {version('leaderboard')}"
            self.rank_call = f"{peer}, CompetitionRankingLeaderboard.rank_for (ZSCORE then ZCOUNT)"
            self.position_call = f"{peer}, Leaderboard.rank_for (ZREVRANK)"

    def incrementer(self, delta: int) -> Callable[[str], float]:
        """ZINCRBY: neither durable nor safe to retry."""
        return partial(self.redis.zincrby, KEY, delta)

    def close(self) -> None:
        self.redis.close()

    def _rank(self, player: str) -> int:
        return int(self.redis.zcount(KEY, f"({self.redis.zscore(KEY, player)!r}", "+inf")) + 1

    def _position(self, player: str) -> int:
        return int(self.redis.zrevrank(KEY, player)) + 1
