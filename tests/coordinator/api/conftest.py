from tests.support.server import channel, client, http, server, stub  # noqa: F401
