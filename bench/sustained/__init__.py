"""`shardboard-bench sustained`: writes for minutes, on a ledger that is full of events."""
