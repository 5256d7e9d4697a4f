"""`shardboard board update`, and the options that it shares with `board create`."""

from typing import Annotated, TypeAlias, TypeVar, cast, get_args

import msgspec
import typer

from coordinator.cli import tiers
from coordinator.cli.board_fields import print_settings
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    UsageError,
    Yes,
    confirm,
    print_json,
    run,
    warn,
)
from coordinator.cli.jobs import job_progress
from coordinator.model.numbers import parse_time
from shardboard.types import Board, Clearable, Leagues, Period, Review, Schedule, TieResolution

T = TypeVar("T")

_NONE = ["none"]


def window_option(metavar: str, text: str, *flags: str) -> object:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel="Windows")


Windows: TypeAlias = Annotated[
    list[str] | None,
    window_option("daily,weekly,monthly", "Any of these, with commas or repeated.", "--windows", "--window"),
]
Schedules: TypeAlias = Annotated[
    list[str] | None,
    window_option(
        "JSON", 'Such as `{"name": "raid", "cron": "0 10 * * 2"}`. Repeat it for more.', "--schedule"
    ),
]
Retention: TypeAlias = Annotated[
    int | None, window_option("SECONDS", "Drop a window so long after it closes.")
]
LeaguesOption: TypeAlias = Annotated[
    str | None,
    window_option(
        "JSON",
        'Such as `{"window": "weekly", "divisions": ["bronze", "gold"], "promote": 5, "demote": 5}`.',
        "--leagues",
    ),
]
ReviewOption: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--review", metavar="JSON", help='Flag events far beyond the usual: `{"factor": 10, "hold": false}`.'
    ),
]
TIE_RESOLUTION = typer.Option(help="How close two times can be and still not tie, with `--ties earliest`.")
MaxScore: TypeAlias = Annotated[
    str | None,
    typer.Option(
        metavar="NUMBER", help="The largest score that can fit. A lower one leaves more room to break ties."
    ),
]
Epoch: TypeAlias = Annotated[
    str | None, typer.Option(metavar="RFC3339", help="The earliest event time, with `--ties earliest`.")
]
DECIMALS = typer.Option(help="Digits after the point, from 0 to 15.")
EXACT_TOP = typer.Option(help="How many ranks `auto` always answers exactly.")
GRACE = window_option("SECONDS", "How long after its end a window still takes live events.")


def update(
    board: BoardName,
    windows: Windows = None,
    schedules: Schedules = None,
    grace_s: Annotated[int | None, GRACE] = None,
    window_retention_s: Retention = None,
    reward: tiers.Rewards = None,
    leagues: LeaguesOption = None,
    review: ReviewOption = None,
    exact_top: Annotated[int | None, EXACT_TOP] = None,
    max_score: MaxScore = None,
    epoch: Epoch = None,
    tie_resolution: Annotated[TieResolution | None, TIE_RESOLUTION] = None,
    decimals: Annotated[int | None, DECIMALS] = None,
    round_times: Annotated[
        bool, typer.Option("--round-times", help="Let times that break ties move to fit the new rules.")
    ] = False,
    clear: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help=f"Turn a field off: {', '.join(get_args(Clearable))}."),
    ] = None,
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Change a live board. A list replaces the one that the board has, and `none` empties it."""
    periods = None if windows is None else given_periods([] if windows == _NONE else windows)
    plans = None if schedules is None else given_schedules([] if schedules == _NONE else schedules)
    rewards = None if reward is None else list(map(tiers.parse_reward, [] if reward == _NONE else reward))
    league_rules, review_rules = given_leagues(leagues), given_review(review)
    origin = None if epoch is None else parse_time(epoch, "--epoch")
    if window_retention_s is not None and not yes:
        confirm(
            "Dropping old windows",
            lambda: f"Drop each window of {board} that has been closed for {window_retention_s:,} s?",
        )
    if round_times and not yes:
        confirm("Rounding times", lambda: f"Round the times of {board} that do not fit the new rules?")
    with job_progress(f"Changing {board}") as on_progress:
        changed = run(
            address,
            lambda client: client.update_board(
                board,
                windows=periods,
                schedules=plans,
                grace_s=grace_s,
                window_retention_s=window_retention_s,
                rewards=rewards,
                leagues=league_rules,
                review=review_rules,
                exact_top=exact_top,
                max_score=max_score,
                epoch=origin,
                tie_resolution=tie_resolution,
                decimals=decimals,
                round_times=round_times,
                on_progress=on_progress,
                clear=[cast(Clearable, name.replace("-", "_")) for name in clear or ()],
            ),
        )
    show(changed, as_json)


def show(board: Board, as_json: bool) -> None:
    for warning in board.warnings:
        warn(f"warning: {warning}")
    if as_json:
        return print_json(board)
    print_settings(board)


def given_periods(options: list[str]) -> list[Period]:
    names = [name.strip() for option in options for name in option.split(",")]
    for name in names:
        if name not in get_args(Period):
            own_flag = {"rolling": " Use --rolling-days for that.", "season": " Use --season for that."}
            raise UsageError(
                f"--windows takes daily, weekly and monthly, not {name!r}.{own_flag.get(name, '')}"
            )
    return cast(list[Period], names)


def given_schedules(options: list[str]) -> list[Schedule]:
    return [_from_json(option, Schedule, "--schedule takes a schedule") for option in options]


def given_leagues(option: str | None) -> Leagues | None:
    return None if option is None else _from_json(option, Leagues, "--leagues takes the rules")


def given_review(option: str | None) -> Review | None:
    return None if option is None else _from_json(option, Review, "--review takes the rules")


def _from_json(option: str, kind: type[T], takes: str) -> T:
    try:
        return msgspec.json.decode(option.encode(errors="replace"), type=kind)
    except msgspec.DecodeError as fault:
        raise UsageError(f"{takes} as a JSON object. {fault}.") from None
