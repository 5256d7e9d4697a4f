"""The rules and records of boards, views and matches. Nothing here does I/O."""
