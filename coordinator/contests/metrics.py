"""Prometheus metrics of contests. Calls are counted with those of boards."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 300)

JOB_SECONDS = Histogram(
    "shardboard_contest_job_seconds", "Time to load, store, publish or settle.", ["kind"], buckets=_SECONDS
)
POINTS = Counter("shardboard_contest_points", "Points vectors: accepted, duplicate or stale.", ["outcome"])
FIELD_BYTES = Gauge(
    "shardboard_contest_field_bytes", "Teams and entries that a worker maps.", multiprocess_mode="livemax"
)
