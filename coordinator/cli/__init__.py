"""The `shardboard` command."""
