"""Takes the days that have passed out of the rolling window."""

from functools import partial

from msgspec.structs import replace

from coordinator.base import clock
from coordinator.commit.changeset import ALL_TIME, Changeset
from coordinator.commit.writer import Writer
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model import rolling
from coordinator.model.calendar import ROLLING, Calendar
from coordinator.model.commits import Commits
from coordinator.model.state import BoardState, existing
from coordinator.model.views import NOBODY
from coordinator.projection.leases import Lease

_STEP_PLAYERS = 500


async def expire_days(
    context: Context, writer: Writer, calendar: Calendar, window: BoardState, lease: Lease
) -> None:
    now, view = clock.now(), window.view
    first_day = calendar.first_rolling_day(now)
    assert view

    def begin(session: Session) -> None:
        existing(session.board(view.root))
        session.save_board(existing(session.board(window.id)).view_revised(open_from_day=first_day))

    def find(session: Session, after: str) -> tuple[list[str], str | None]:
        members = session.views.members_after(window.id, after, _STEP_PLAYERS)
        expiring = [p for p, member in members.items() if member.days and member.days[0][0] < first_day]
        return expiring, max(members, default=None)

    def expire(session: Session, players: list[str]) -> tuple[Commits, None]:
        changeset = Changeset(session, existing(session.board(view.root)), now)
        changeset.load({ALL_TIME: players, ROLLING: players})
        for row in changeset.rows[ROLLING].values():
            days = rolling.since(row.member.days, first_day)
            row.key = rolling.key_over(changeset.root.rules, days)
            row.member = replace(row.member, days=days) if days else NOBODY
        return changeset.commit(), None

    def finish(session: Session) -> None:
        midnight = calendar.start_of(calendar.day_of(now) + 1)
        state = existing(session.board(window.id))
        session.save_board(state.view_revised(first_day=first_day, due_at=midnight))

    lease.unpin()
    await context.ledger.write(begin, view.root)
    after: str | None = ""
    while after is not None:
        players, after = await context.ledger.read(partial(find, after=after))
        if players:
            await writer.change(partial(expire, players=players))
    await context.ledger.write(finish)
