"""Workloads, baselines and the capacity planner behind `shardboard-bench`."""
