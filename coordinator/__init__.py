"""The coordinator. `Coordinator` and `Settings` are its public API, for use inside another process."""
