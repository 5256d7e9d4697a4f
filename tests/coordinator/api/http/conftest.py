from tests.support.sockets import call  # noqa: F401
