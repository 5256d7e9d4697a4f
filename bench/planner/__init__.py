"""`shardboard-bench plan`: a short calibration, and a deployment projected from it."""
