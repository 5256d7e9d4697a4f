"""The HTTP API. `server` accepts `connections`, and `application` answers each of their requests."""
