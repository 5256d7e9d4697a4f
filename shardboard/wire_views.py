"""Converts windows, friends, distributions and moderators' records to and from protobuf. Not public API."""

from collections.abc import Mapping
from datetime import UTC

from shardboard import wire
from shardboard.player_types import Action, History, RetainedEvent
from shardboard.types import Profile
from shardboard.v1 import players_pb2, types_pb2, views_pb2
from shardboard.view_types import Bucket, Distribution, Friend, Friends, Window, WindowState
from shardboard.wire import optional, read_optional_score, read_time, write_optional_score, write_time

_STATES = wire.Choices[WindowState]("window_state", WindowState, views_pb2.WindowState)


def write_friends(friends: Friends) -> views_pb2.Friends:
    entries = (
        views_pb2.Friend(rank=f.rank, standing=wire.write_standing(f.standing)) for f in friends.entries
    )
    return views_pb2.Friends(entries=entries, absent=friends.absent)


def read_friends(message: views_pb2.Friends) -> Friends:
    pairs = ((friend.rank, wire.read_standing(friend.standing)) for friend in message.entries)
    entries = tuple(Friend(s.player_id, s.score, rank, s) for rank, s in pairs)
    return Friends(entries=entries, absent=tuple(message.absent))


def write_distribution(distribution: Distribution) -> views_pb2.Distribution:
    buckets = (
        views_pb2.Bucket(
            low=write_optional_score(b.low), high=write_optional_score(b.high), players=b.players
        )
        for b in distribution.buckets
    )
    return views_pb2.Distribution(buckets=buckets, total=distribution.total, exact=distribution.exact)


def read_distribution(message: views_pb2.Distribution) -> Distribution:
    buckets = tuple(
        Bucket(low=read_optional_score(b, "low"), high=read_optional_score(b, "high"), players=b.players)
        for b in message.buckets
    )
    return Distribution(buckets=buckets, total=message.total, exact=message.exact)


def write_window(window: Window) -> views_pb2.Window:
    return views_pb2.Window(
        name=window.name,
        state=_STATES.number(window.state),
        players=window.players,
        starts_at=write_time(window.starts_at),
        ends_at=write_time(window.ends_at),
    )


def read_window(message: views_pb2.Window) -> Window:
    return Window(
        name=message.name,
        state=_STATES.name(message.state),
        players=message.players,
        starts_at=read_time(message, "starts_at"),
        ends_at=read_time(message, "ends_at"),
    )


def write_profiles(profiles: Mapping[str, Profile]) -> dict[str, types_pb2.Profile]:
    return {player: wire.write_profile(profile) for player, profile in profiles.items()}


def read_profiles(messages: Mapping[str, types_pb2.Profile]) -> dict[str, Profile]:
    return {player: wire.read_profile(message) for player, message in messages.items()}


def write_history(history: History) -> players_pb2.History:
    events = (
        players_pb2.RetainedEvent(
            event_id=event.event_id,
            accepted_at=write_time(event.accepted_at),
            delta=write_optional_score(event.delta),
            value=write_optional_score(event.value),
            time=write_time(event.time),
            subscore=event.subscore,
            missed=event.missed,
        )
        for event in history.events
    )
    return players_pb2.History(
        player_id=history.player_id,
        score=write_optional_score(history.score),
        banned=history.banned,
        segments=history.segments,
        events=events,
    )


def read_history(message: players_pb2.History) -> History:
    events = tuple(
        RetainedEvent(
            event_id=event.event_id,
            accepted_at=event.accepted_at.ToDatetime(UTC),
            delta=read_optional_score(event, "delta"),
            value=read_optional_score(event, "value"),
            time=read_time(event, "time"),
            subscore=optional(event, "subscore"),
            missed=tuple(event.missed),
        )
        for event in message.events
    )
    return History(
        player_id=message.player_id,
        score=read_optional_score(message, "score"),
        banned=message.banned,
        segments=dict(message.segments),
        events=events,
    )


def write_action(action: Action) -> players_pb2.Action:
    return players_pb2.Action(
        number=action.number,
        time=write_time(action.time),
        action=action.action,
        actor=action.actor,
        player_id=action.player_id,
        detail=action.detail,
        reason=action.reason,
    )


def read_action(message: players_pb2.Action) -> Action:
    return Action(
        number=message.number,
        time=message.time.ToDatetime(UTC),
        action=message.action,
        actor=optional(message, "actor"),
        player_id=optional(message, "player_id"),
        detail=message.detail,
        reason=message.reason,
    )
