"""The operations on matches and contests."""


class ContestOperations:
    pass
