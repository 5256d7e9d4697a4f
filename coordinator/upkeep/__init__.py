"""Background work and checks: repair, rebalancing, archiving, expiry, trimming and verification."""
