"""One transaction's changes to players in any of a board's windows. It runs in the ledger's thread.

A caller loads players' rows, changes them and commits. The commit works out the rest: it copies each key to
the player's segments, and keeps a banned player's key out of every ranking. Rows are always packed by the
board's rules, and are converted for those views that a change of rules has reached already.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Set
from functools import partial
from typing import NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from coordinator.commit import chunks, settlements
from coordinator.commit.log import commit_changes
from coordinator.commit.new_views import new_view
from coordinator.ledger import Session
from coordinator.model.calendar import ROLLING
from coordinator.model.commits import Commits
from coordinator.model.extent import Extent, keys_in
from coordinator.model.packing import conversion
from coordinator.model.state import UNWRITTEN, BoardState, existing
from coordinator.model.views import NOBODY, Member, view_name, windows_prefix
from sharding import small
from sharding.changes import Changes
from sharding.generation import renewed

ALL_TIME = ""

_View: TypeAlias = tuple[str, str]
"""(window, segment)."""
_Edit: TypeAlias = tuple[str, int | None, int | None]
"""(player, their key in the view before, their key after). None means that they are not ranked there."""
_Membership: TypeAlias = tuple[str, str, Member]
"""(window, player, their new record)."""


class Row(Struct, gc=False):
    key: int | None
    """The player's key, even if a ban hides it."""
    member: Member
    ranked_key: int | None
    """This field and `stored` keep what the ledger had, so that the commit can tell what changed."""
    stored: Member


class Stored(NamedTuple):
    """What the ledger has in one window, by player."""

    keys: Mapping[str, int]
    members: Mapping[str, Member]


class Changeset:
    def __init__(self, session: Session, root: BoardState, now: int) -> None:
        self.root = root
        self.now = now
        self.rows: dict[str, dict[str, Row]] = {}
        """By window, then by player."""
        self.has_metadata = False
        """A caller that puts metadata in a row must set it."""
        self._session = session
        self._states: dict[_View, BoardState | None] = {(ALL_TIME, ""): root}
        self._closed: dict[str, bool] = {}

    def load(self, players: Mapping[str, Collection[str]], all_time: Stored | None = None) -> None:
        """Reads the rows of these players in these windows. All of them must be listed for all-time too.

        The caller may have read the `all_time` rows already.
        """
        self._load_states([(window, "") for window in players])
        for window, its_players in players.items():
            rows = self.rows.setdefault(window, {})
            keys, members = all_time if all_time and window == ALL_TIME else self._read(window, its_players)
            for player in its_players:
                key, member = keys.get(player), members.get(player, NOBODY)
                rows[player] = Row(member.held if key is None else key, member, key, member)

    def _read(self, window: str, players: Collection[str]) -> Stored:
        if not (state := self._states[window, ""]) or state.is_dropped:
            return Stored({}, {})
        members = self._session.views.members_of(state.id, players) if self.root.has_members else {}
        keys = self._session.keys(state.id, players)
        if self.root.change and (back := conversion(state.rules, self.root.rules)):
            keys = {player: back.key(key) for player, key in keys.items()}
            members = {player: back.member(member) for player, member in members.items()}
        return Stored(keys, members)

    def load_everywhere(self, player: str) -> dict[str, Row]:
        """The player's row in all-time, and in every window that has anything of theirs."""
        self.load_all_windows([player])
        return {window: rows[player] for window, rows in self.rows.items()}

    def load_all_windows(self, players: Collection[str]) -> None:
        """Rows that are loaded already keep their changes."""
        for state in self._session.views.under_with_players(windows_prefix(self.root.id), players):
            assert state.view
            if not state.is_dropped:
                self._states[state.view.window, ""] = existing(state)
        self.load({w: [p for p in players if p not in self.rows.get(w, ())] for w, _ in self._states})

    def written(self, windows: Collection[str]) -> set[str]:
        """Those of the windows that have had an event."""
        self._load_states([(window, "") for window in windows])
        return {window for window in windows if self._states[window, ""]}

    def view_id(self, window: str) -> int:
        """Of a window that has been loaded. A new one gets its id in the commit."""
        state = self._states[window, ""]
        return state.id if state else UNWRITTEN

    def is_closed(self, window: str) -> bool:
        """Checks the window's record too, because whoever closed it may have a clock ahead of this one."""
        if window not in self._closed:
            state = self._states[window, ""]
            recorded = bool(state and state.view and state.view.closed)
            self._closed[window] = recorded or self.root.calendar.has_closed(window, self.now)
        return self._closed[window]

    def is_dropped(self, window: str) -> bool:
        """Whether its retention has passed, so that nothing may be written to it."""
        state = self._states[window, ""]
        return state.is_dropped if state else self.root.calendar.has_expired(window, self.now)

    def first_rolling_day(self) -> int:
        """As in `is_closed`, the record overrules a clock that is behind."""
        state = self._states.get((ROLLING, ""))
        recorded = state.view.open_from_day if state and state.view else None
        return max(self.root.calendar.first_rolling_day(self.now), recorded or 0)

    def commit(
        self, *, erasing: bool = False, store_all_time: Callable[[Changes], None] | None = None
    ) -> Commits:
        """Stores the players' rows first, so that the board's record is locked only for the log."""
        edits, members = self._differences()
        needed = [view for view, its_edits in edits.items() if its_edits]
        all_time = edits.pop((ALL_TIME, ""), [])
        (store_all_time or partial(self._session.store_keys, self.root.id))(_changes(self.root, all_time))
        self._load_states(edits)
        if self.root.change:
            self._convert(edits, members)
        existed = {view for view, state in self._states.items() if state}
        self._store_rows(existed, edits, members)

        self._lock_records()
        started = self._create_missing([*needed, *((window, "") for window, _, _ in members)])
        self._store_rows(self._states.keys() - existed, edits, members)
        commits = self._commit_root(all_time, [m for _, _, m in members], bool(needed))
        commits.started = [state for state in started if state.storage != "archived"]
        unsaved = {state.id: state for state in started}
        for view, its_edits in edits.items():
            if not (state := self._states[view]):
                continue
            changes = _changes(state, its_edits)
            players = state.players + changes.net_players
            if state.storage == "small" and players > small.MAX_PLAYERS:
                state = state.view_revised(storage="logged")
            if state.storage == "logged":
                unsaved.pop(state.id, None)
                commits.logged.append(commit_changes(self._session, state, changes))
                continue
            if its_edits:
                state = unsaved[state.id] = self._advance_unlogged(state, changes, players, erasing)
            commits.unlogged.append((state, changes))
        self._session.views.save(unsaved.values())
        return commits

    def _convert(self, edits: dict[_View, list[_Edit]], members: list[_Membership]) -> None:
        """Repacks the changes to views that have the new rules, or will be created with them."""
        old, coming = self.root.rules, self.root.coming_rules or self.root.rules
        steps = {
            view: conversion(old, state.rules if state else coming) for view, state in self._states.items()
        }
        for view, its_edits in edits.items():
            if step := steps[view]:
                its_edits[:] = [(player, step.maybe(was), step.maybe(new)) for player, was, new in its_edits]
        members[:] = [(w, p, step.member(m) if (step := steps[w, ""]) else m) for w, p, m in members]

    def _store_rows(
        self, views: Set[_View], edits: dict[_View, list[_Edit]], members: list[_Membership]
    ) -> None:
        ids = {view: state.id for view in views if (state := self._states[view])}
        self._session.views.store_members(
            (ids[window, ""], player, member) for window, player, member in members if (window, "") in ids
        )
        self._session.views.store_keys(
            [
                (view_id, player, new)
                for view, view_id in ids.items()
                for player, _, new in edits.get(view, ())
            ]
        )

    def _lock_records(self) -> None:
        """Reads them again if other transactions may have committed meanwhile, for other players."""
        if (root := existing(self._session.lock_record(self.root))) is not self.root:
            views, self.root, self._states = list(self._states), root, {(ALL_TIME, ""): root}
            self._closed.clear()
            self._load_states(views)

    def _advance_unlogged(self, old: BoardState, changes: Changes, players: int, erasing: bool) -> BoardState:
        state = old.revised(players=players, head=changes.end, heads=(changes.end,), log_start=changes.end)
        if state.storage == "archived":
            chunks.edit(self._session, state.chunks_id, changes)
            if (coming := self.root.coming_rules) and not state.rules.packs_like(coming):
                self._session.append_log(state.id, changes)  # for the job that is making its new chunks
        elif erasing or not players:
            # Retiring the shard ensures that its keys are freed later, even if Redis is unreachable now.
            return replace(state, active=renewed(state.active), retired=state.generations, fenced=False)
        return state

    def _commit_root(self, edits: list[_Edit], members: list[Member], views_change: bool) -> Commits:
        root = replace(
            self.root,
            has_members=self.root.has_members or bool(members),
            has_metadata=self.root.has_metadata or self.has_metadata,
            most_segments=max([self.root.most_segments, *(len(member.segments) for member in members)]),
        )
        if (change := root.change) and not change.rules:
            root = replace(root, change=replace(change, seen=change.seen | self._extent()))
        # A restore is detected from the root's cursors alone, so an edit that changes nothing moves one.
        if only_views := not edits and (views_change or bool(members)):
            player, row = next(iter(self.rows[ALL_TIME].items()))
            edits = [(player, row.ranked_key, row.ranked_key)]
        return Commits(commit_changes(self._session, root, _changes(root, edits)), only_views=only_views)

    def _extent(self) -> Extent:
        rows = [row for by_player in self.rows.values() for row in by_player.values()]
        keys = [row.key for row in rows if row.key is not None]
        return Extent.of(self.root.rules, [*keys, *keys_in(self.root.rules, (row.member for row in rows))])

    def _differences(self) -> tuple[dict[_View, list[_Edit]], list[_Membership]]:
        """Returns the edits for each view, and the member records that changed.

        A view in which nothing changed is listed with no edits, so that it is still checked in Redis.
        """
        edits: dict[_View, list[_Edit]] = defaultdict(list)
        members = []
        banned = {player for player, row in self.rows[ALL_TIME].items() if row.member.banned}
        for window, rows in self.rows.items():
            for player, row in rows.items():
                member, old = row.member, row.ranked_key
                only_key_changed = member is row.stored and old != row.key and member.held is None
                if only_key_changed and player not in banned:  # Nearly every row is one of these.
                    edit = player, old, row.key
                    edits[window, ""].append(edit)
                    for segment in member.segments:
                        edits[window, segment].append(edit)
                    continue
                new, held = (None, row.key) if player in banned else (row.key, None)
                if member.held != held:
                    member = replace(member, held=held)
                if member != row.stored:
                    members.append((window, player, member))
                old_segments = row.stored.segments
                for segment in ("", *member.segments):
                    before = old if not segment or segment in old_segments else None
                    if before != new:
                        edits[window, segment].append((player, before, new))
                    elif new is not None:
                        edits.setdefault((window, segment), [])
                for segment in old_segments:
                    if old is not None and segment not in member.segments:
                        edits[window, segment].append((player, old, None))
                if old == new:  # This may be a repeat of a move whose removals never reached Redis.
                    for segment in member.left:
                        edits.setdefault((window, segment), [])
        return edits, members

    def _load_states(self, views: Collection[_View]) -> None:
        unknown = [view for view in views if view not in self._states]
        found = self._session.views.named([view_name(self.root.id, *view) for view in unknown])
        self._states.update(
            (view, existing(state) if state and not state.is_dropped else state)
            for view, state in zip(unknown, found, strict=True)
        )

    def _existing(self, window: str, segment: str) -> BoardState:
        return existing(self._states[window, segment])

    def _create_missing(self, views: list[_View]) -> list[BoardState]:
        """Returns the views that it created. A backfill's closed windows start archived, outside Redis."""
        calendar = self.root.calendar
        missing = [view for view in dict.fromkeys(views) if not self._states[view]]
        ids = self._session.views.reserve([view_name(self.root.id, *view) for view in missing])
        for (window, segment), view_id in zip(missing, ids, strict=True):
            closed = self.is_closed(window)
            state = new_view(self.root, window, segment, "archived" if closed else "small", view_id)
            if not segment and window == ROLLING:
                midnight = calendar.start_of(calendar.day_of(self.now) + 1)
                state = state.view_revised(due_at=midnight, first_day=calendar.first_rolling_day(self.now))
            elif not segment:
                due_at = calendar.expires_at(window) if closed else calendar.closes_at(window)
                state = state.view_revised(closed=closed, due_at=due_at)
                if closed:  # Its first event came late. An import of old history must set off no payouts.
                    settlements.schedule(self._session, self.root, window, self.now, if_late=False)
            self._states[window, segment] = state
        return [self._existing(*view) for view in missing]


def _changes(state: BoardState, edits: list[_Edit]) -> Changes:
    players, old_keys, new_keys = map(list, zip(*edits, strict=True)) if edits else ([], [], [])
    return Changes(state.head, players, old_keys, new_keys)
