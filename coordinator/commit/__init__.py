"""The write path: a group of events becomes one ledger transaction, which is then applied to Redis."""
