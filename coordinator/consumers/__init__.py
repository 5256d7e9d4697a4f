"""`shardboard consume`: takes events from Kafka or a Redis Stream to a coordinator, as one of its clients."""
