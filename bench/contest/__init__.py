"""`shardboard-bench contest`."""
