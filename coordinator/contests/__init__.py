"""Fantasy contests. They share the ledger and the servers with boards, and need no Redis.

Nothing is imported here, so that the commands in `cli` start quickly.
"""
