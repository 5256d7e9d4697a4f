"""What contests need of a database."""


class ContestSession:
    pass
