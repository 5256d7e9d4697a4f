"""The calls of `shardboard.v1.Contests`."""


class ContestCalls:
    pass
