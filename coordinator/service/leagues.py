"""`Coordinator`'s read of a player's league."""

from msgspec.structs import replace

from coordinator.base import clock
from coordinator.ledger import Session
from coordinator.model.leagues import moves_in, ranks_of
from coordinator.reads.groups import next_division
from coordinator.reads.metadata import with_metadata
from coordinator.service.registry import OpenBoard
from coordinator.service.running import Running
from shardboard.errors import FailedPreconditionError
from shardboard.events import check_id
from shardboard.profiles import entries_with
from shardboard.view_types import League


class LeagueService(Running):
    async def league(
        self,
        board: str,
        player_id: str,
        *,
        window: str | None = None,
        profiles: bool = False,
        metadata: bool = False,
    ) -> League | None:
        check_id(player_id)
        ledger = self._context.ledger

        async def read(b: OpenBoard) -> League | None:
            root, now = await b.projection.peek(), clock.now()
            if not (leagues := root.leagues):
                raise FailedPreconditionError(f"board {board!r} has no leagues")
            name = root.calendar.resolve(leagues.window if window is None else window, now)

            def division(session: Session) -> str | None:
                member = session.views.members_of(root.id, [player_id]).get(player_id)
                return (
                    None if member and member.banned else next_division(session, root.id, leagues, player_id)
                )

            async def in_window(view: OpenBoard) -> League | None:
                if not (group := await view.groups.read(player_id, leagues.size)):
                    is_current = name == root.calendar.resolve(leagues.window, now)
                    found = await ledger.read(division) if is_current else None
                    return League(window=name, division=found, group=None, entries=()) if found else None
                entries = view.rules.entries(group.points, ranks_of(group.points))
                if player_id not in (listed := {entry.player_id for entry in entries}):
                    return None
                if metadata:
                    entries = await with_metadata(ledger, view.projection.state, entries)
                rules = leagues
                if not group.moves and name not in root.calendar.current_windows(now):
                    rules = (await view.projection.peek()).leagues_or(leagues)
                moves = group.moves or moves_in(rules, group.key.division, group.points)
                return League(
                    window=name,
                    division=group.key.division,
                    group=group.key.number,
                    entries=tuple(entries),
                    promoted=tuple(filter(listed.__contains__, moves.promoted)),
                    demoted=tuple(filter(listed.__contains__, moves.demoted)),
                    final=group.moves is not None,
                )

            return await self._boards.read_view(root, name, "", in_window)

        league = await self._boards.use(board, read)
        if not (league and profiles):
            return league
        found = await self.get_profiles(board, [entry.player_id for entry in league.entries])
        return replace(league, entries=entries_with(found, league.entries))
