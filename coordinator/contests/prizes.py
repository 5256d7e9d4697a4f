"""Prize tables, and how tied teams share them. Pure."""

from collections.abc import Mapping
from hashlib import sha256
from itertools import pairwise

import numpy as np

from coordinator.contests.arrays import paired
from coordinator.model.rules import check_count
from shardboard.contests.columns import INT64, Ints
from shardboard.contests.limits import MAX_PRIZE_BANDS, MAX_PRIZE_TOTAL, MAX_RECORDS
from shardboard.contests.types import Prize
from shardboard.errors import InvalidArgumentError


def checked_table(prizes: tuple[Prize, ...]) -> tuple[Prize, ...]:
    """Checks a prize table, and returns it in the order of ranks."""
    if len(prizes) > MAX_PRIZE_BANDS:
        raise InvalidArgumentError(f"a prize table has at most {MAX_PRIZE_BANDS:,} bands")
    for prize in prizes:
        check_count("a prize's first_rank", prize.first_rank, 1, MAX_RECORDS["teams"])
        check_count("a prize's last_rank", prize.last_rank, prize.first_rank, MAX_RECORDS["teams"])
        check_count("a prize's amount, in minor units,", prize.amount, 0, MAX_PRIZE_TOTAL)
    table = tuple(sorted(prizes, key=lambda prize: prize.first_rank))
    for better, worse in pairwise(table):
        if worse.first_rank <= better.last_rank:
            raise InvalidArgumentError(f"rank {worse.first_rank} has two prizes")
    return table


def total_of(table: tuple[Prize, ...]) -> int:
    return sum((prize.last_rank - prize.first_rank + 1) * prize.amount for prize in table)


def digest_of(table: tuple[Prize, ...]) -> int:
    """Names a table in the ledger, so that a million contests with the same one store it once."""
    bands = np.array([(prize.first_rank, prize.last_rank, prize.amount) for prize in table], INT64)
    return int.from_bytes(sha256(bands.tobytes()).digest()[:8], "little", signed=True)


class PrizeBook:
    """Many tables as one array of bands, so that the ties of many contests are paid at once."""

    def __init__(self, tables: Mapping[int, tuple[Prize, ...]]) -> None:
        self._digests = np.array(sorted(tables), np.int64)
        bands = []
        for number, digest in enumerate(sorted(tables)):
            bands.append((number, 0, 0, 0, paid := 0))
            for prize in tables[digest]:
                ranks = prize.last_rank - prize.first_rank + 1
                bands.append((number, prize.first_rank - 1, ranks, prize.amount, paid))
                paid += ranks * prize.amount
        numbers, self._ranks_before, self._ranks, self._amounts, self._paid_before = np.array(bands).T
        self._keys = paired(numbers, self._ranks_before)

    def pools(self, digests: Ints, ahead: Ints, sizes: Ints) -> Ints:
        """For each tie, the prizes of all the rows that it takes up."""
        numbers = self._digests.searchsorted(digests)
        return self._paid_to_top(numbers, ahead + sizes) - self._paid_to_top(numbers, ahead)

    def _paid_to_top(self, numbers: Ints, rows: Ints) -> Ints:
        band = self._keys.searchsorted(paired(numbers, rows), "right") - 1
        in_band = np.minimum(rows - self._ranks_before[band], self._ranks[band])
        paid: Ints = self._paid_before[band] + in_band * self._amounts[band]
        return paid


def shares(pools: Ints, sizes: Ints, places: Ints) -> Ints:
    """Splits each tie's pool equally. `places` count from 0, and the first ones get any remainder."""
    each, left = np.divmod(pools, sizes)
    won: Ints = each + (places < left)
    return won
