"""`shardboard-bench intake`: how fast scores come in from other systems."""
