"""`Coordinator`'s operations on segments, friends and the live top."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from functools import partial
from itertools import chain, islice

from coordinator.base import clock
from coordinator.ledger import Session
from coordinator.ledger.listing import pages_of_views
from coordinator.model.rules import check_choice, check_count
from coordinator.model.state import existing
from coordinator.model.views import segments_prefix
from coordinator.reads.distribution import distribution
from coordinator.reads.metadata import with_metadata
from coordinator.service.registry import OpenBoard
from coordinator.service.running import Running
from shardboard import limits
from shardboard.columns import View
from shardboard.errors import InvalidArgumentError
from shardboard.events import check_text, checked_ids
from shardboard.profiles import standing_with
from shardboard.types import Mode, Page, Standing
from shardboard.view_types import Distribution, Friend, Friends, Segment


class ViewService(Running):
    async def friends(
        self,
        board: str,
        player_ids: Iterable[str],
        *,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
        metadata: bool = False,
    ) -> Friends:
        check_choice("mode", mode, Mode)
        ids = list(dict.fromkeys(checked_ids(player_ids)))
        if len(ids) > limits.MAX_FRIENDS:
            raise InvalidArgumentError(
                f"at most {limits.MAX_FRIENDS:,} friends can be ranked, not {len(ids):,}"
            )

        async def look_up(b: OpenBoard) -> list[tuple[int, Standing]]:
            columns = await b.ranker.rank_players(ids, mode)
            for error in columns.errors.values():
                raise error
            keys = b.rules.keys(
                columns.score_units, columns.subscores, columns.unix_times_ms or columns.unix_times
            )
            by_id = dict(zip(ids, keys, strict=True))
            rows = [row for row in columns.rows(ids) if isinstance(row, Standing)]
            if metadata:
                rows = await with_metadata(self._context.ledger, b.projection.state, rows)
            return [(by_id[row.player_id], row) for row in rows]

        found = await self._boards.read(board, View(window, segment), look_up)
        found.sort(key=lambda pair: (pair[0], pair[1].player_id))
        present = [standing.player_id for _, standing in found]
        if profiles:
            known = await self.get_profiles(board, present)
            found = [(key, standing_with(known, standing)) for key, standing in found]
        ranks: dict[int, int] = {}
        entries = (
            Friend(s.player_id, s.score, ranks.setdefault(key, row), s)
            for row, (key, s) in enumerate(found, 1)
        )
        absent = set(ids).difference(present)
        return Friends(entries=tuple(entries), absent=tuple(filter(absent.__contains__, ids)))

    async def watch(
        self,
        board: str,
        limit: int = 10,
        *,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
        metadata: bool = False,
    ) -> AsyncGenerator[Page, None]:
        check_count("limit", limit, 1, limits.MAX_WATCHED)
        read = partial(
            self.top,
            board,
            limit,
            fresh=True,
            window=window,
            segment=segment,
            profiles=profiles,
            metadata=metadata,
        )
        async with aclosing(
            self._started.feeds.watch(repr((board, limit, window, segment, profiles, metadata)), read)
        ) as pages:
            async for page in pages:
                yield page

    async def distribution(
        self, board: str, buckets: int = 40, *, window: str | None = None, segment: str | None = None
    ) -> Distribution:
        check_count("buckets", buckets, 3, limits.MAX_BUCKETS)
        return await self._boards.read(board, View(window, segment), lambda b: distribution(b, buckets))

    async def list_segments(
        self, board: str, *, window: str | None = None, after: str = "", limit: int = 1_000
    ) -> list[Segment]:
        check_count("limit", limit, 1, limits.MAX_PAGE)
        check_text(after, "after", 0, limits.MAX_ID_BYTES)

        def read(session: Session, board_id: int) -> list[Segment]:
            calendar = existing(session.board(board_id)).calendar
            prefix = segments_prefix(
                board_id, "" if window is None else calendar.resolve(window, clock.now())
            )
            states = chain.from_iterable(pages_of_views(session, prefix, prefix + after))
            found = (Segment(name=s.view.segment, players=s.players) for s in states if s.view and s.players)
            return list(islice(found, limit))

        return await self._in_ledger(board, read)
