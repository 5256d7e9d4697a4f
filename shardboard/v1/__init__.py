"""Stubs generated from proto/shardboard/v1."""
