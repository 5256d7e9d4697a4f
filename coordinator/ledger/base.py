"""What the coordinator needs of a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from coordinator.ledger.batches import Batches
from coordinator.ledger.contests import ContestSession
from coordinator.ledger.disk import Disk
from coordinator.ledger.players import PlayerRows
from coordinator.ledger.records import decode_revisions, to_json
from coordinator.ledger.views import ViewRows
from coordinator.model.state import BoardState, Revision
from shardboard.errors import FailedPreconditionError
from sharding.changes import Changes
from sharding.keys import Point

T = TypeVar("T")

EventKey: TypeAlias = tuple[str, str]
"""(event id, player)."""
Payload: TypeAlias = tuple[int, int, int | None, int | None, str | None]
"""(1 for a delta or 0 for a value, scaled amount, Unix time as given, subscore, windows it missed)."""

RENEWALS = 0
"""The lane for renewing leases, which must not wait behind some other board's lock."""


def check_format_is_known(ledger: str, found: int, newest: int) -> None:
    if found > newest:
        raise FailedPreconditionError(
            f"{ledger} has format {found}, and this version of Shardboard reads up to {newest}: upgrade it"
        )


class LeaseRecord(NamedTuple):
    name: str
    holder: str
    job: str
    pin: int
    """The log must keep the changes after this position."""
    done: int = 0
    total: int = 0


class Checkpoint(NamedTuple):
    """A board's histogram sketch."""

    position: int
    counted_at: int
    """The position at which the scores were last counted in full."""
    sketch: bytes


class Session(ABC):
    """One transaction. A read sees one instant of the ledger. Its methods block."""

    connection: object
    """Only to compare. Behind a new connection there may be another copy of the ledger."""
    _batches: Batches

    @property
    def views(self) -> ViewRows:
        return ViewRows(self._batches)

    @property
    def players(self) -> PlayerRows:
        return PlayerRows(self._batches)

    @property
    @abstractmethod
    def contests(self) -> ContestSession:
        """The tables of fantasy contests, in this transaction."""

    @abstractmethod
    def board(self, board_id: int) -> BoardState | None:
        """In a write, nobody else can change the board or its rows from here until the commit."""

    @abstractmethod
    def board_named(self, name: str) -> BoardState | None: ...

    @abstractmethod
    def boards(self) -> list[BoardState]:
        """The tended ones: every board, also if deleted but not yet purged, and some views."""

    def revisions(self, board_ids: Iterable[int]) -> set[Revision]:
        """The records come as one text, of which only three fields are decoded, so thousands cost little."""
        state = "(SELECT state FROM boards WHERE boards.id = given.id)"
        sql = f"SELECT string_agg({state}, ',') FROM {self._batches.each({'id': 'integer'})}"
        ((states,),) = self._batches.rows(sql, to_json([(board_id,) for board_id in board_ids]))
        return decode_revisions(f"[{states or ''}]")

    @abstractmethod
    def reserve_board(self, name: str) -> int | None:
        """A new id for `save_board`, or None if the name is taken."""

    @abstractmethod
    def save_board(self, state: BoardState) -> None:
        """Saving a deleted board frees its name."""

    @abstractmethod
    def purge_board(self, board_id: int, limit: int) -> bool:
        """Deletes some of a board's rows, and returns whether the board itself is gone now."""

    @abstractmethod
    def keys(self, board_id: int, players: Collection[str]) -> dict[str, int]:
        """The sort keys of those players who are on the board."""

    @abstractmethod
    def keys_after(self, board_id: int, player: str, limit: int) -> tuple[list[str], list[int]]:
        """The next players in the order of their ids, and their keys."""

    @abstractmethod
    def bare_keys_after(self, board_id: int, player: str, limit: int) -> tuple[list[int], str]:
        """The same keys, with only the last of the ids."""

    @abstractmethod
    def sample(self, board_id: int, one_in: int) -> list[Point]: ...

    @abstractmethod
    def record(self, board_id: int, changes: Changes) -> None:
        """Stores the new keys, and appends the changes to the log. Each player may appear once."""

    @abstractmethod
    def changes(self, board_id: int, after: int, through: int, limit: int) -> Changes:
        """Whole commits from the one that follows `after`, until there are `limit` changes or more."""

    @abstractmethod
    def changed_keys(self, board_id: int, after: int, limit: int) -> Changes:
        """The same up to the head, with "" for each player."""

    @abstractmethod
    def last_position_before(self, board_id: int, age_s: float) -> int:
        """The end of the newest commit that is at least this old and still in the log, or 0."""

    @abstractmethod
    def trim_log(self, board_id: int, through: int) -> None: ...

    @abstractmethod
    def seen_events(self, board_id: int, events: Collection[EventKey]) -> dict[EventKey, Payload]: ...

    @abstractmethod
    def remember_events(self, board_id: int, events: Iterable[tuple[EventKey, Payload]]) -> None: ...

    @abstractmethod
    def forget_events(self, age_s: float, limit: int) -> int:
        """Deletes up to `limit` event ids older than this, of any board. Returns how many."""

    @abstractmethod
    def checkpoint(self, board_id: int) -> Checkpoint | None: ...

    @abstractmethod
    def checkpoint_positions(self, board_id: int) -> tuple[int, int]:
        """Its `position` and `counted_at`, or zeros."""

    @abstractmethod
    def save_checkpoint(self, board_id: int, checkpoint: Checkpoint) -> None: ...

    @abstractmethod
    def leases(self, board_id: int) -> list[LeaseRecord]:
        """Those that have not expired."""

    @abstractmethod
    def take_lease(self, board_id: int, lease: LeaseRecord, duration_s: float) -> bool:
        """Succeeds if nobody else has an unexpired lease of that name."""

    @abstractmethod
    def renew_lease(self, board_id: int, lease: LeaseRecord, duration_s: float) -> bool:
        """Succeeds if nobody else has taken the lease since its holder did."""

    @abstractmethod
    def release_lease(self, board_id: int, lease: LeaseRecord) -> None: ...


class SortedCopy(Protocol):
    async def next_points(self, limit: int) -> list[Point]: ...


class Ledger(ABC):
    kind: str
    disk: Disk

    @abstractmethod
    async def write(self, work: Callable[[Session], T], lane: int | None = None) -> T:
        """Runs `work` in a thread and commits durably, or rolls back if it raises.

        Writes with the same `lane`, a board's id or `RENEWALS`, keep their order. Others may run beside them.
        """

    @abstractmethod
    async def read(self, work: Callable[[Session], T]) -> T: ...

    @abstractmethod
    async def scan(self, work: Callable[[Session], T]) -> T:
        """A read that may take minutes. It delays no other, and stops when it is cancelled."""

    @abstractmethod
    def sorted_copy(self, board_id: int) -> AbstractAsyncContextManager[SortedCopy]:
        """The board's standings as of now, to be read at any pace."""

    @abstractmethod
    async def old_snapshot(self) -> str | None:
        """Describes a transaction that has been open for long enough to slow every commit."""

    @abstractmethod
    async def aclose(self) -> None: ...
