"""A board's windows and segments. Each is a view: a board of its own in the ledger, fed by its root."""
