"""What the consumer needs from a queue."""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from shardboard.events import Row

Message = TypeVar("Message")

# Only one batch is at the coordinator at a time. Its size makes up for that, since large commits cost less.
BATCH_MESSAGES = 5_000
REASON = "shardboard-reason"
ORIGIN = "shardboard-origin"
"""The two headers or fields that a dead letter has besides those of its message."""


class Refusal(NamedTuple, Generic[Message]):
    message: Message
    reason: str


class Source(ABC, Generic[Message]):
    """One member of a consumer group. A call that raises `UnavailableError` is safe to make again."""

    dead_letter: str | None

    @abstractmethod
    async def read(self) -> list[Message]:
        """The next messages, in order. If none comes for a moment, the list is empty."""

    async def abandoned_before(self, messages: list[Message]) -> list[Message]:
        """Earlier messages that the group has read but not acknowledged. They have to count first."""
        return []

    @abstractmethod
    async def acknowledge(self, messages: list[Message]) -> None:
        """Tells the group that it need not deliver these again."""

    @abstractmethod
    async def set_aside(self, refusals: list[Refusal[Message]]) -> None:
        """Returns once the dead letter has them."""

    @abstractmethod
    async def backlog(self) -> int:
        """How many messages are not acknowledged yet."""

    @abstractmethod
    def event(self, message: Message) -> Row:
        """The message's event as it was sent. Raises `InvalidArgumentError` if it holds none."""

    @abstractmethod
    def time_ms(self, message: Message) -> int | None:
        """The message's own Unix time, if it has one."""

    @abstractmethod
    def position_id(self, message: Message) -> str:
        """An event id that is the same on every delivery, and to every group.

        It is hexadecimal and starts with the time, since the ledger stores and finds such ids most cheaply.
        """

    @abstractmethod
    def origin(self, message: Message) -> str:
        """Where the message is, in words."""
