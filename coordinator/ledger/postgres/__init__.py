"""A ledger in PostgreSQL, which coordinators on any number of hosts can share."""
