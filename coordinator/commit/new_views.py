"""The record of a view that has had no event yet."""

import hmac

from coordinator.model.state import UNWRITTEN, BoardState
from coordinator.model.views import Storage, ViewRecord
from sharding import small


def new_view(
    root: BoardState, window: str, segment: str, storage: Storage, view_id: int = UNWRITTEN
) -> BoardState:
    rules = root.coming_rules or root.rules
    return BoardState(
        id=view_id,
        name=root.name,
        rules=rules,
        cursor_secret=hmac.digest(root.cursor_secret, f"{window}/{segment}".encode(), "sha256")[:16],
        active=small.small_generation(rules.exact_top),
        heads=(0,),
        view=ViewRecord(root=root.id, window=window, segment=segment, storage=storage),
    )
