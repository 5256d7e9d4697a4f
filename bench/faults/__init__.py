"""`shardboard-bench faults`: breaks a deployment under traffic, and checks the guarantees."""
