"""Lets a board change how its keys are packed, with no row rewritten.

A sort key takes 54 of the 64 bits of its column, and the others hold the number of the packing that wrote it.
That number is 0 until the board's packing first changes. A session converts what it reads to the packing that
the board's record has in that transaction, so no other layer sees an old key.
"""

from fractions import Fraction
from typing import TypeVar

from msgspec.structs import replace

from coordinator.ledger.dialect import Dialect
from coordinator.ledger.records import decode_state
from coordinator.model.packing import Conversion, Former
from coordinator.model.state import BoardState
from coordinator.model.views import Member
from sharding.changes import Changes
from sharding.keys import KEY_LIMIT

State = TypeVar("State", BoardState, BoardState | None)
Key = TypeVar("Key", int, int | None)

_KEY_BITS = 54
_NO_SUCH_AMOUNT = 10**18


class Packing:
    """Converts to and from the stored form, for one board or view."""

    def __init__(self, formers: tuple[Former, ...]) -> None:
        self._formers = formers
        self._conversions = [former.conversion for former in formers]
        self._tag = len(formers) << _KEY_BITS

    def stored_key(self, key: Key) -> Key:
        return key if key is None else key + self._tag

    def key(self, stored: int) -> int:
        number = (stored + KEY_LIMIT) >> _KEY_BITS
        key = stored - (number << _KEY_BITS)
        return key if number == len(self._formers) else self._conversions[number].key(key)

    def keys_by_player(self, stored: dict[str, int]) -> dict[str, int]:
        return {player: self.key(key) for player, key in stored.items()}

    @property
    def key_sql(self) -> str:
        """What `key` does, for a statement that sorts or copies the column `sort_key` itself."""
        cases = (
            f"WHEN {number} THEN {_converted(f'(sort_key - {number << _KEY_BITS})', conversion)}"
            for number, conversion in enumerate(self._conversions)
        )
        return (
            f"CASE (sort_key + {KEY_LIMIT}) >> {_KEY_BITS} {' '.join(cases)} ELSE sort_key - {self._tag} END"
        )

    def stored_member(self, member: Member) -> Member:
        return replace(member, packing=len(self._formers)) if member.has_keys else member

    def member(self, stored: Member) -> Member:
        member = replace(stored, packing=0)
        return (
            member
            if stored.packing == len(self._formers)
            else self._conversions[stored.packing].member(member)
        )

    def changes(self, logged: Changes) -> Changes:
        old_keys, new_keys, first = logged.old_keys, logged.new_keys, 0
        for former in self._formers:
            end = max(first, former.through - logged.start)
            for keys in old_keys, new_keys:
                keys[first:end] = map(former.conversion.maybe, keys[first:end])
            first = end
        return logged

    def stored_amount(self, units: int) -> int | str:
        """A retained event's amount is scaled by the board's first `decimals`, so it may be a fraction."""
        digits = self._conversions[0].digits
        return f"{units}e{-digits}" if digits else units

    def amount(self, stored: int | str) -> int:
        """An amount with more decimals than the board has now becomes one that no event can have."""
        units = Fraction(stored) * Fraction(10) ** self._conversions[0].digits
        return int(units) if units.denominator == 1 else _NO_SUCH_AMOUNT


def _converted(key: str, c: Conversion) -> str:
    """`Conversion.key` in SQL, for a key that fits. Division there rounds towards zero."""
    positive = f"({key} + {c.old_span * (KEY_LIMIT // c.old_span + 1)})"
    tie = f"({positive} - {positive} / {c.old_span} * {c.old_span})"
    signed = f"({key} - {tie}) / {c.old_span} * {10 ** max(c.digits, 0)} / {10 ** max(-c.digits, 0)}"
    moment = f"({tie} * {c.old_tick} + ({c.shift}))"
    kept = f"""CASE WHEN {moment} < {c.least} THEN {c.least}
               WHEN {moment} > {c.most} THEN {c.most} ELSE {moment} END"""
    return f"{signed} * {c.new_span} + ({kept}) / {c.grain} * {c.grain // c.new_tick}"


class Packings:
    """Notes each record that a transaction reads or writes, so finding a packing seldom takes a query."""

    def __init__(self, sql: Dialect) -> None:
        self._sql = sql
        self._formers: dict[int, tuple[Former, ...]] = {}

    def note(self, state: State) -> State:
        if state:
            self._formers[state.id] = state.formers
        return state

    def note_new(self, board_ids: list[int]) -> None:
        self._formers.update(dict.fromkeys(board_ids, ()))

    def of(self, board_id: int) -> Packing | None:
        """None if the stored form needs no conversion."""
        if board_id not in self._formers:
            state = decode_state(self._sql.value("SELECT state FROM boards WHERE id = ?", board_id))
            self._formers[board_id] = state.formers if state else ()
        return Packing(formers) if (formers := self._formers[board_id]) else None

    def of_each(self, board_ids: set[int]) -> dict[int, Packing]:
        return {board_id: packing for board_id in board_ids if (packing := self.of(board_id))}

    def key_sql(self, board_id: int) -> str:
        return packing.key_sql if (packing := self.of(board_id)) else "sort_key"
