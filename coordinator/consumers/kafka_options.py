"""Reads the user's options for librdkafka. No error quotes one, because it may be a password."""

import re
from collections.abc import Iterator
from pathlib import Path

from shardboard.errors import InvalidArgumentError

# librdkafka quotes a name that it does not know, so part of a stray password must not pass for one.
_NAME = r"[a-z][a-z0-9_]*(?:\.[a-z0-9_]+)+|acks|debug|log_level|partitioner|retries"
_OPTION = re.compile(rf"\s*({_NAME})\s*=\s*(.*?)\s*", re.DOTALL)
_OWN_OPTIONS = {
    "group.id": "give --group instead",
    "enable.auto.commit": "the consumer commits an offset once the ledger has its event",
    "enable.auto.offset.store": "the consumer commits an offset once the ledger has its event",
}


def read_options(brokers: str, file: Path | None, pairs: list[str]) -> dict[str, str]:
    """`pairs` overrule the file, and `brokers` overrules both."""
    if "@" in brokers:
        raise InvalidArgumentError("--kafka takes HOST:PORT. Put a user and a password in --kafka-config")
    options = {}
    for place, text in *(_lines(file) if file else ()), *(("--kafka-option", pair) for pair in pairs):
        if not (option := _OPTION.fullmatch(text)):
            raise InvalidArgumentError(f"{place} must be NAME=VALUE, such as security.protocol=SASL_SSL")
        name, value = option.groups()
        if name in _OWN_OPTIONS:
            raise InvalidArgumentError(f"{place} must not set {name}: {_OWN_OPTIONS[name]}")
        options[name] = value
    return options | {"bootstrap.servers": brokers}


def _lines(file: Path) -> Iterator[tuple[str, str]]:
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidArgumentError(f"{file} is not UTF-8 text") from None
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield f"line {number} of {file}", line
