"""The routes for boards, by path and method."""

from coordinator.api.http_binding import Handler
from coordinator.api.http_boards import BoardRoutes
from coordinator.api.http_players import ModerationRoutes, ProfileRoutes
from coordinator.api.http_scores import ScoreRoutes


class Routes(BoardRoutes, ScoreRoutes, ProfileRoutes, ModerationRoutes):
    """Each handler returns what is to be sent as JSON, or a response of its own."""


_BOARD = "/v1/boards/{board}"
_PLAYER = _BOARD + "/players/{player_id}"

# Paths are tried in order, so the busiest come first.
TABLE: dict[str, dict[str, Handler]] = {
    f"{_BOARD}/scores": {"POST": Routes.submit},
    _PLAYER: {"GET": Routes.rank, "DELETE": Routes.remove},
    f"{_BOARD}/top": {"GET": Routes.top},
    f"{_BOARD}/ranks": {"POST": Routes.ranks},
    f"{_BOARD}/friends": {"POST": Routes.rank_friends},
    f"{_BOARD}/rank-for-score": {"GET": Routes.rank_for_score},
    f"{_BOARD}/score-for-rank": {"GET": Routes.score_for_rank},
    f"{_BOARD}/top/events": {"GET": Routes.watch_top},
    f"{_BOARD}/distribution": {"GET": Routes.get_distribution},
    f"{_BOARD}/windows": {"GET": Routes.list_windows},
    f"{_BOARD}/segments": {"GET": Routes.list_segments},
    f"{_PLAYER}/profile": {
        "GET": Routes.get_profile,
        "PUT": Routes.set_profile,
        "DELETE": Routes.delete_profile,
    },
    f"{_BOARD}/profiles": {"POST": Routes.set_profiles},
    f"{_BOARD}/profiles/lookup": {"POST": Routes.get_profiles},
    f"{_PLAYER}/ban": {"POST": Routes.ban},
    f"{_PLAYER}/unban": {"POST": Routes.unban},
    f"{_PLAYER}/correct": {"POST": Routes.correct},
    f"{_PLAYER}/erase": {"POST": Routes.erase},
    f"{_PLAYER}/history": {"GET": Routes.get_history},
    f"{_BOARD}/actions": {"GET": Routes.list_actions},
    f"{_BOARD}/bounds": {"PUT": Routes.set_bounds},
    f"{_BOARD}/seasons": {"POST": Routes.start_season},
    f"{_BOARD}/export": {"GET": Routes.export},
    f"{_BOARD}/status": {"GET": Routes.get_board_status},
    f"{_BOARD}/verify": {"POST": Routes.verify},
    f"{_BOARD}/rebuild": {"POST": Routes.rebuild},
    f"{_BOARD}/reshard": {"POST": Routes.reshard},
    f"{_BOARD}/rebalance": {"POST": Routes.rebalance},
    _BOARD: {"GET": Routes.get_board, "DELETE": Routes.delete_board},
    "/v1/boards": {"GET": Routes.list_boards, "POST": Routes.create_board},
    "/v1/status": {"GET": Routes.get_status},
    "/v1/doctor": {"GET": Routes.doctor},
}
