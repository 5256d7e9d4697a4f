"""`shardboard match` and `shardboard contest`."""
