"""A check that keeps passwords out of error messages."""

import re

from shardboard.errors import InvalidArgumentError

_PLAIN = re.compile(r"[\w+]+://([^@/?#]*@)?[^@]*")


def check_credentials_are_quoted(setting: str, url: str) -> None:
    """Otherwise a driver takes part of the password for the host, and names it when it cannot connect."""
    if "@" in url and not _PLAIN.fullmatch(url):
        raise InvalidArgumentError(
            f"{setting} is ambiguous: write any @ / ? or # in a user or password as %40 %2F %3F or %23"
        )
