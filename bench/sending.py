"""How the items of a measurement reach the coordinator. Rates differ tenfold by it, so each names its way."""

SINGLE_CALLS = "single calls"
"""Each call on the wire holds one item."""
CLIENT_BATCHED = "client-batched"
"""Each caller gives one item, and the Python client gathers those of concurrent callers into one call."""
BATCHES = "batches"
"""Each caller gives a list."""
