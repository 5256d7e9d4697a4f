"""The HTTP API. `application` is an ASGI application, and `server` runs it in uvicorn."""
