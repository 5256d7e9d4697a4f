"""`shardboard-bench run`: the same workloads over a grid of boards."""
