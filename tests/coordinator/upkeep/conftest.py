from tests.support.breakable_settings import settings  # noqa: F401
