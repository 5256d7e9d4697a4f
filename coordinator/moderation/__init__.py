"""Bounds, bans, corrections and erasure."""
