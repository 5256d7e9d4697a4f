"""What Shardboard is compared with: the plain ways to do the same work, on redis-py with hiredis."""
