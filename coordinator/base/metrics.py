"""Prometheus metrics. No label holds a board name or a player id, so their number is bounded."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_AGES = (0.1, 0.25, 0.5, 0.75, 1)
_SIZES = (1, 4, 16, 64, 256, 1024, 4096, 16384, 65536)

REQUESTS = Counter("shardboard_requests", "API calls answered.", ["protocol", "operation", "code"])
REQUEST_SECONDS = Histogram(
    "shardboard_request_seconds", "Time to answer an API call.", ["protocol", "operation"], buckets=_SECONDS
)
EVENTS = Counter("shardboard_events", "Events by outcome: accepted, duplicate or refused.", ["outcome"])
INVISIBLE_COMMITS = Counter("shardboard_invisible_commits", "Commits acknowledged before Redis showed them.")
COMMIT_SECONDS = Histogram("shardboard_commit_seconds", "Time for one ledger commit.", buckets=_SECONDS)
COMMIT_PHASE_SECONDS = Counter(
    "shardboard_commit_phase_seconds", "Time in PostgreSQL commits: scoring, waiting or locked.", ["phase"]
)
BATCH_SIZE = Histogram("shardboard_batch_size", "Items in one coalesced batch.", ["kind"], buckets=_SIZES)
REPLAYED_CHANGES = Counter("shardboard_replayed_changes", "Log changes read again for a lagging shard.")
# `kind`, because Prometheus keeps the label `job` for its own.
JOBS = Counter("shardboard_jobs", "Background jobs ended, by outcome: done or failed.", ["kind", "outcome"])
TASK_CRASHES = Counter("shardboard_task_crashes", "Background tasks that hit an unexpected error.", ["task"])
WEBHOOKS = Counter("shardboard_webhooks", "Webhooks by outcome: delivered, failed or expired.", ["outcome"])
MOVED_PLAYERS = Counter("shardboard_moved_players", "Players moved between the bands of a range board.")
EXACT_RANKS = Counter("shardboard_exact_ranks", "Sort keys ranked, by source: table or shards.", ["source"])
HISTOGRAM_AGE = Histogram(
    "shardboard_histogram_age_seconds", "Age of the snapshot behind an estimate.", buckets=_AGES
)


def _worst_of_workers(name: str, description: str, *labels: str) -> Gauge:
    return Gauge(f"shardboard_{name}", description, labels, multiprocess_mode="livemax")


READY = Gauge("shardboard_ready", "1 if the ledger and Redis answer.", multiprocess_mode="livemin")
TIE_TIME_LEFT = Gauge(
    "shardboard_tie_time_left_seconds", "Time until the nearest max_time.", multiprocess_mode="livemin"
)
TIE_TIME_LEFT.set(float("inf"))
LEDGER_FULL = _worst_of_workers("ledger_full", "1 while the ledger's disk has no room for writes.")
PROJECTION_LAG = _worst_of_workers(
    "projection_lag_seconds", "How long the worst board has lagged the ledger."
)
WEBHOOK_BACKLOG = _worst_of_workers("webhook_backlog_seconds", "The age of the oldest undelivered webhook.")
SHARDS = _worst_of_workers("shards", "Shards in each state at their last check.", "state")
COUNTED_KEYS = _worst_of_workers("counted_keys", "Sort keys in the tables of counts of one worker.")
SHARD_SKEW = _worst_of_workers("shard_skew_ratio", "The largest shard over the mean, on the worst board.")
MIGRATION_DONE = _worst_of_workers(
    "migration_done_players", "Players that running jobs have handled.", "kind"
)
MIGRATION_TOTAL = _worst_of_workers("migration_players", "Players that running jobs have to handle.", "kind")
