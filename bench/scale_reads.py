"""The read phases of `scale`. Their answers are checked together, since a count of 200M takes a while."""

from functools import partial
from itertools import repeat
from random import Random

from bench.checks import Claims
from bench.depth import DEPTHS, KINDS, find_anchors, read_listings
from bench.journal import Journal
from bench.measure import Latency, closed_loop, lone_calls
from bench.rank_sources import RankSources, sources_text, warm_up
from bench.sending import BATCHES, SINGLE_CALLS
from bench.subject import BATCH_PLAYERS, Subject
from shardboard.limits import MAX_PAGE
from shardboard.types import Mode

_CHECKED_OF_RUN = 2_000
_PAGE_CALLERS = 16
_TOP_ROWS = 100
_LEADER_PAGES = 10


async def measure_reads(subject: Subject, journal: Journal, seconds: float, warm_up_s: float | None) -> None:
    board, claims = await subject.stack.client.get_board(subject.board), Claims(subject.population)
    listed_rows = min(board.players, board.exact_top) if board.layout == "tiered" else board.players
    ranked = subject if listed_rows == board.players else await _leaders(subject, listed_rows)

    phases: list[tuple[str, Subject, Mode]] = [("exact", ranked, "exact"), ("estimate", subject, "approx")]
    if ranked is not subject and await warm_up(subject, journal, "warm-up", warm_up_s):
        phases.append(("exact-any-depth", subject, "exact"))
    for name, who, mode in phases:
        sources = RankSources(subject.stack)
        delays = await who.ranks(claims, mode, checked=_CHECKED_OF_RUN).delays(seconds)
        peak, open_loop = delays.lines()
        journal.add(f"{name}-single", delays, peak + sources_text(sources.counts()), open_loop)
        sources = RankSources(subject.stack)
        per_s, counts = await who.batch_ranks_per_s(claims, mode, seconds), sources.counts()
        line = f"{per_s:,.0f}/s, {BATCHES} of {BATCH_PLAYERS:,}{sources_text(counts)}"
        journal.add(f"{name}-batch", {"per_s": per_s, "sources": counts}, line)
    await _measure_top(subject, journal, claims, seconds)
    await _measure_depths(subject, journal, claims, listed_rows, seconds)

    verdict = claims.verify()
    journal.add(
        "answers",
        verdict,
        f"{verdict.exact_answers:,} exact answers equal the generator's count",
        f"{verdict.estimates:,} estimates hold the true rank within their bounds; "
        f"the worst is off by {verdict.worst_estimate_error_points:.4f} percentile points",
    )


async def _leaders(subject: Subject, listed_rows: int) -> Subject:
    """The same board, asked only about players from all over a tiered board's exact top."""
    pool: list[str] = []
    limit = min(MAX_PAGE, listed_rows // _LEADER_PAGES)
    for part in range(_LEADER_PAGES):
        first_row = 1 + part * listed_rows // _LEADER_PAGES
        page = await subject.stack.client.top(subject.board, limit, from_rank=first_row)
        pool += [entry.player_id for entry in page.entries]
    Random(0).shuffle(pool)
    return Subject(subject.stack, subject.board, subject.population, pool)


async def _measure_top(subject: Subject, journal: Journal, claims: Claims, seconds: float) -> None:
    pages = set()

    async def call(fresh: bool) -> None:
        pages.add((await subject.stack.client.top(subject.board, _TOP_ROWS, fresh=fresh)).entries)

    for name, fresh in (("top-cached", False), ("top-fresh", True)):
        busy = await closed_loop(call, repeat(fresh), callers=_PAGE_CALLERS, seconds=seconds / 2)
        lone = await lone_calls(call, repeat(fresh), seconds=seconds / 4)
        _report_pages(journal, name, busy.per_s, lone.latency)
    for entries in pages:
        claims.listing(entries, 1, _TOP_ROWS)


async def _measure_depths(
    subject: Subject, journal: Journal, claims: Claims, listed_rows: int, seconds: float
) -> None:
    places = {depth: await find_anchors(subject, depth, listed_rows) for depth in DEPTHS}
    for kind in KINDS:
        for depth, anchors in places.items():
            read = partial(read_listings, subject, claims, kind, anchors, seconds=seconds / 4)
            busy, lone = await read(callers=_PAGE_CALLERS), await read(callers=1)
            _report_pages(journal, f"{kind}-{depth}", busy.per_s, lone.latency)


def _report_pages(journal: Journal, name: str, per_s: float, lone: Latency) -> None:
    journal.add(
        name,
        {"per_s": per_s, "callers": _PAGE_CALLERS, "lone_call": lone},
        f"{per_s:,.0f}/s, {SINGLE_CALLS} from {_PAGE_CALLERS} callers; "
        f"a lone call takes {lone.p50_ms:.2f} ms (p99 {lone.p99_ms:.2f})",
    )
