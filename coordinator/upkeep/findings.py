"""What `doctor` reports."""

from shardboard.types import Finding


def error(check: str, message: str) -> Finding:
    return Finding(check=check, severity="error", message=message)


def warning(check: str, message: str) -> Finding:
    return Finding(check=check, severity="warning", message=message)
