"""Limits on contest input. They may grow but never shrink. docs/reference/contests.md lists them."""

MAX_ID = 2**63 - 1
MAX_VERSION = 2**53 - 1
MAX_ATHLETES = 256
MAX_TEAM_SIZE = 32

MAX_POINTS = 1_000_000
MAX_MULTIPLIER = 100
MAX_PRIZE_BANDS = 1_000
MAX_PRIZE_TOTAL = 2**53 - 1

MAX_WRITE_ROWS = 250_000
MAX_RESULT_ROWS = 100_000
MAX_LISTED_CONTESTS = 1_000

MAX_REVISIONS = 100
# For each contest, since a read of its standings fetches them all.
MAX_DISQUALIFIED = 10_000

# For each match. Edits, withdrawals and repeats count, since each is a record to replay.
MAX_RECORDS = {"contests": 50_000_000, "teams": 200_000_000, "entries": 500_000_000}

# These are part of the stored format and of the checksum, so they cannot change.
POINT_DECIMALS = 3
MULTIPLIER_DECIMALS = 2
SCORE_DECIMALS = POINT_DECIMALS + MULTIPLIER_DECIMALS
