"""`shardboard-bench calls` and `flood`: one item a call, from load generators that are not our client."""
