"""Converts between the public types and protobuf messages, for clients and servers. Not public API."""

SERVICE = "shardboard.v1.Leaderboards"
CODE_TRAILER = "shardboard-code"
"""Marks an error as the coordinator's own answer, and not the connection's or a proxy's."""
