from xml.etree import ElementTree

from bench.machine import Machine
from bench.measure import Latency
from bench.report.charts import Bar, bar_chart
from bench.report.page import render
from bench.sweep.results import Case, CaseResult, Cost, Mix, MixResult, Sweep

MARKUP = '"><script>alert(1)</script>'


def sweep_with(text):
    cost = Cost(per_s=1_000, redis_cpu_us=0, coordinator_cpu_us=0, client_cpu_us=0)
    mix = MixResult(
        mix=Mix(write_percent=0, read_mode="exact"),
        peak=cost,
        at_half_peak=Latency.of([0.001]),
        checked_answers=7,
    )
    case = Case(layout="hash", shards=4, players=2_000, distribution="uniform")
    machine = Machine(
        cpu=text,
        cores=1,
        memory_bytes=1,
        system=text,
        python=text,
        redis_server=text,
        redis_primaries=1,
        ledger_filesystem=text,
        packages={text: text},
    )
    return Sweep(
        command=text,
        started_at=text,
        machine=machine,
        local_redis=True,
        callers=1,
        seconds=1,
        planned_cases=1,
        cases=[CaseResult(case=case, load=cost, redis_bytes_per_player=80, mixes=[mix])],
    )


def test_text_from_outside_is_escaped():
    page = render(sweep_with(MARKUP))
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_the_page_needs_no_other_file():
    page = render(sweep_with("plain"))
    assert "All 7 sampled answers" in page
    assert not [word for word in ("src=", "href=", "url(", "@import", "://") if word in page]


def test_bars_start_at_zero_and_are_in_proportion():
    bars = [Bar(MARKUP, "hash", "", solid, 0, MARKUP) for solid in (10, 40, -1)]
    chart = ElementTree.fromstring(bar_chart(MARKUP, bars, 40))
    short, long, negative = (float(group.findall("rect")[1].get("width")) for group in chart.iter("g"))
    assert abs(4 * short - long) < 0.5
    assert long > negative == 0
    assert chart.find("figcaption").text == MARKUP
