"""Prometheus metrics. No label holds a board name or a player id, so their number is bounded."""

from prometheus_client import Counter, Histogram

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_SIZES = (1, 4, 16, 64, 256, 1024, 4096, 16384, 65536)

REQUESTS = Counter("shardboard_requests", "API calls answered.", ["protocol", "operation", "code"])
REQUEST_SECONDS = Histogram(
    "shardboard_request_seconds", "Time to answer an API call.", ["protocol", "operation"], buckets=_SECONDS
)
EVENTS = Counter("shardboard_events", "Events by outcome: accepted, duplicate or refused.", ["outcome"])
INVISIBLE_COMMITS = Counter("shardboard_invisible_commits", "Commits acknowledged before Redis showed them.")
COMMIT_SECONDS = Histogram("shardboard_commit_seconds", "Time for one ledger commit.", buckets=_SECONDS)
BATCH_SIZE = Histogram("shardboard_batch_size", "Items in one coalesced batch.", ["kind"], buckets=_SIZES)
REPLAYED_CHANGES = Counter("shardboard_replayed_changes", "Log changes read again for a lagging shard.")
JOBS = Counter("shardboard_jobs", "Background jobs ended, by outcome: done or failed.", ["job", "outcome"])
MOVED_PLAYERS = Counter("shardboard_moved_players", "Players moved between the bands of a range board.")
