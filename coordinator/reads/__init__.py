"""The read path: ranks, pages and estimates, from Redis or from an archive."""
