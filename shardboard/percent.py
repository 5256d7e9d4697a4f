"""A rank as a share of the board."""

from decimal import Decimal


def top_percent(rank: int, total: int) -> float:
    return 100.0 if rank >= total else 100 * rank / total


def top_label(rank: int, total: int) -> str:
    """`Top 23%`, or under 1% `Top 0.3%`: one significant digit, rounded up in integers."""
    if rank >= total:
        return "Top 100%"
    if 100 * rank >= total:
        return f"Top {-(-100 * rank // total)}%"
    places = 1
    while 100 * rank * 10**places < total:
        places += 1
    digits = -(-100 * rank * 10**places // total)
    return f"Top {Decimal(digits).scaleb(-places).normalize():f}%"
