"""Shows a board's settings."""

from coordinator.cli import bounds, tables, tiers
from coordinator.cli.common import counted
from coordinator.files.options import has_windows
from shardboard.types import Board, Leagues, Review, Schedule


def print_settings(board: Board) -> None:
    tables.print_fields(
        {
            "Board": board.name,
            "Players": f"{board.players:,}",
            "Layout": board.layout,
            "Shards": str(board.shards),
            "Order": board.order,
            "Keep": board.keep,
            "Ties": board.ties,
            "Subscore order": board.subscore_order,
            "Max subscore": None if board.max_subscore is None else str(board.max_subscore),
            "Tie resolution": board.tie_resolution,
            "Epoch": tables.time_text(board.epoch),
            "Max time": tables.time_text(board.max_time),
            "Decimals": str(board.decimals),
            "Max score": tables.score_text(board.max_score),
            "Exact top": f"{board.exact_top:,}",
            "Windows": window_kinds(board),
            "Time zone": board.timezone if has_windows(board) else None,
            "Grace": f"{board.grace_s:,} s" if board.windows or board.schedules else None,
            "Retention": None if board.window_retention_s is None else f"{board.window_retention_s:,} s",
            "Rolling days": tables.count_text(board.rolling_days),
            "Season": board.season,
        }
        | {f"Schedule {schedule.name}": _schedule_text(schedule) for schedule in board.schedules}
        | {f"Reward {rule.window}": tiers.rule_text(rule) for rule in board.rewards}
        | {"Leagues": _leagues_text(board.leagues) if board.leagues else None}
        | {"Review": _review_text(board.review) if board.review else None}
        | bounds.bound_fields(board.bounds)
    )


def window_kinds(board: Board) -> str | None:
    kinds = [*board.windows, board.rolling_days and "rolling", board.season and "season"]
    kinds += (schedule.name for schedule in board.schedules)
    return ", ".join(str(kind) for kind in kinds if kind) or None


def _leagues_text(leagues: Leagues) -> str:
    groups = f"groups of {leagues.size}, {leagues.promote} up and {leagues.demote} down"
    return f"{leagues.window}: {groups}, in {' < '.join(leagues.divisions)}"


def _review_text(review: Review) -> str:
    return f"{'holds' if review.hold else 'flags'} at {review.factor:,.7g} times the usual"


def _schedule_text(schedule: Schedule) -> str:
    parts = [
        schedule.cron,
        schedule.duration_s and f"for {schedule.duration_s:,} s",
        schedule.starts_at and f"from {tables.time_text(schedule.starts_at)}",
        schedule.ends_at and f"until {tables.time_text(schedule.ends_at)}",
        schedule.max_attempts and counted(schedule.max_attempts, "attempt"),
    ]
    return ", ".join(str(part) for part in parts if part)
