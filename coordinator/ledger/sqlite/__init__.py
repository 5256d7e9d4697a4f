"""A ledger in one SQLite file, which coordinators on one host can share."""
