"""A consumer's Prometheus metrics. They have their own registry, which holds none of a coordinator's."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

MESSAGES = Counter("shardboard_consumer_messages", "Messages by outcome.", ["outcome"], registry=REGISTRY)
FAULTS = Counter(
    "shardboard_consumer_faults",
    "Failures to reach the queue or the coordinator.",
    ["peer"],
    registry=REGISTRY,
)
LAG_MESSAGES = Gauge("shardboard_consumer_lag_messages", "Messages not yet acknowledged.", registry=REGISTRY)
LAG_SECONDS = Gauge(
    "shardboard_consumer_lag_seconds", "Age of the oldest message in hand.", registry=REGISTRY
)

# Each series starts at zero, or `increase` would miss its first step.
for outcome in "counted", "duplicate", "stale", "dead_letter", "lost":
    MESSAGES.labels(outcome)
for peer in "queue", "coordinator":
    FAULTS.labels(peer)
