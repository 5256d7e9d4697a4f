"""Takes the ledger's log into Redis: applies commits, replays gaps and builds lost shards."""
