"""Generated from shardboard/operations/ by `make stubs`. Do not edit."""

from shardboard.client.unasync import Blocking, blocking
from shardboard.operations.contests import ContestOperations


class BlockingContests(Blocking):
    create_match = blocking(ContestOperations.create_match)
    get_match = blocking(ContestOperations.get_match)
    list_matches = blocking(ContestOperations.list_matches)
    delete_match = blocking(ContestOperations.delete_match)
    set_deadline = blocking(ContestOperations.set_deadline)
    create_contests = blocking(ContestOperations.create_contests)
    get_contest = blocking(ContestOperations.get_contest)
    list_contests = blocking(ContestOperations.list_contests)
    put_teams = blocking(ContestOperations.put_teams)
    enter = blocking(ContestOperations.enter)
    withdraw = blocking(ContestOperations.withdraw)
    freeze = blocking(ContestOperations.freeze)
    post_points = blocking(ContestOperations.post_points)
    leaderboard = blocking(ContestOperations.leaderboard)
    rank = blocking(ContestOperations.rank)
    team = blocking(ContestOperations.team)
    settle = blocking(ContestOperations.settle)
    results = blocking(ContestOperations.results)
    store_contests = blocking(ContestOperations.store_contests)
    store_teams = blocking(ContestOperations.store_teams)
    store_entries = blocking(ContestOperations.store_entries)
    result_rows = blocking(ContestOperations.result_rows)
    send_part = blocking(ContestOperations.send_part)
