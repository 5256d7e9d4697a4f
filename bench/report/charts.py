"""Bar charts as inline SVG. Colours come from the page's style sheet."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_WIDTH = 440
_ROW_HEIGHT = 20
_BAR_HEIGHT = 13
_GROUP_GAP = 8
# Nothing measures text here, so leave room for the widest likely font.
_CHAR_WIDTH = 6.4
_MARGIN = 6


class Bar(NamedTuple):
    label: str
    series: str
    """The CSS class that colours it."""
    group: str
    """Neighbours of one group are drawn closer together."""
    solid: float
    pale: float
    """Drawn on from the end of the solid part."""
    text: str


def bar_chart(title: str, bars: Sequence[Bar], full_scale: float) -> str:
    """A figure of horizontal bars from zero. Charts that share a `full_scale` can be compared by eye."""
    left = _CHAR_WIDTH * max(len(bar.label) for bar in bars) + _MARGIN
    room = _WIDTH - left - _CHAR_WIDTH * max(11, *(len(bar.text) for bar in bars)) - _MARGIN
    scale = room / full_scale if full_scale > 0 else 0
    rows, top = [], 0
    for previous, bar in zip([bars[0], *bars], bars, strict=False):
        top += _GROUP_GAP * (bar.group != previous.group)
        solid, pale = max(0, bar.solid) * scale, max(0, bar.pale) * scale
        rows.append(
            f'<g class="{escape(bar.series)}" transform="translate({left:.1f} {top})">'
            f'<text class="label" x="-{_MARGIN}" y="14">{escape(bar.label)}</text>'
            f'<rect class="pale" y="3" width="{solid + pale:.1f}" height="{_BAR_HEIGHT}" rx="2"/>'
            f'<rect y="3" width="{solid:.1f}" height="{_BAR_HEIGHT}" rx="2"/>'
            f'<text x="{solid + pale + _MARGIN:.1f}" y="14">{escape(bar.text)}</text></g>'
        )
        top += _ROW_HEIGHT
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {top}" role="img" aria-label="{escape(title)}">'
        f'{"".join(rows)}<line x1="{left:.1f}" x2="{left:.1f}" y2="{top}"/></svg></figure>'
    )
