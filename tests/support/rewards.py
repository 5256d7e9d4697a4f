"""A plain model of a settlement, and ways to read a real one whole."""

from fractions import Fraction

from coordinator.ledger.settled_chunks import unpacked
from shardboard import Tier
from tests.support.model import load, standings

ONE = "season:one"
TIERS = (Tier(name="gold", max_rank=3), Tier(name="silver", max_percent=29))
EVERYONE = (*TIERS, Tier(name="rest", max_percent=100))


def rewards_of(scores, tiers, order="desc"):
    """(player, score, rank, tier) from first to last, straight from the definition."""

    def is_within(tier, rank):
        if tier.max_rank is not None:
            return rank <= tier.max_rank
        return Fraction(100 * rank, len(scores)) <= Fraction(str(tier.max_percent))

    return [
        (player, score, rank, next((tier.name for tier in tiers if is_within(tier, rank)), None))
        for player, score, rank in standings(scores, order)
    ]


def row(reward):
    return reward and (reward.player_id, reward.score, reward.rank, reward.tier)


async def pages(read, field, **options):
    """Every item of a listing. Only the first page may be empty."""
    found, cursor = [], None
    while True:
        page = await read(cursor=cursor, **options)
        assert getattr(page, field) or not (cursor or page.next_cursor)
        found += getattr(page, field)
        if not (cursor := page.next_cursor):
            return found


async def listed(api, window=ONE, limit=7, **options):
    rewards = await pages(api.list_rewards, "rewards", board="b", window=window, limit=limit, **options)
    return list(map(row, rewards))


async def closed_season(api, scores, board="b", **settings):
    await api.create_board(board, **{"shards": 2, "season": "one"} | settings)
    await load(api, board, scores)
    await api.start_season(board, "two")


async def stored_text(api):
    """All that the ledger has about settlements, uncompressed."""

    def read(session):
        chunks = [(*key, unpacked(data)) for *key, data in session._sql.rows("SELECT * FROM settled_chunks")]
        return repr((chunks, session._sql.rows("SELECT * FROM settlements")))

    return await api._context.ledger.read(read)
