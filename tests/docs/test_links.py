"""Every relative link in the manual resolves, and so does every page that the source names."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.blocks import PAGES, ROOT

SOURCES = [
    "shardboard",
    "histogram",
    "sharding",
    "coordinator",
    "bench",
    "examples",
    "scripts",
    "proto",
    "deploy",
    "Makefile",
]

_FENCED = re.compile(r"^( *(?:`{3,}|~{3,})).*\n(?:.*\n)*?\1 *$", re.MULTILINE)
_CODE_SPAN = re.compile(r"`[^`\n]*`")
_HEADING = re.compile(r"^#{1,6} +(.*?) *$", re.MULTILINE)
# The target of an inline link or image, or of a reference definition.
_TARGET = re.compile(r"(?:\]\(|^\[[^\]]+\]: +)([^\s)]+)", re.MULTILINE)
_NAMED_PAGE = re.compile(r"\bdocs/[\w./-]+\.md(?:#[\w-]+)?")


def prose_of(page):
    return _FENCED.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them: no punctuation, hyphens for spaces, and a number after a repeated one."""
    seen = Counter()
    for heading in _HEADING.findall(prose_of(page)):
        words = re.sub(r"\]\([^)]*\)|[^\w -]", "", heading)
        anchor = words.lower().replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def resolves(link, page):
    """A link to another site is not followed."""
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    return not url.fragment or (target.suffix == ".md" and url.fragment in anchors_of(target))


def broken_links(page):
    links = _TARGET.findall(_CODE_SPAN.sub("", prose_of(page)))
    return [link for link in links if not resolves(link, page)]


def pages_named_in(source):
    assert source.exists()
    for path in source.rglob("*") if source.is_dir() else [source]:
        if path.is_file() and not {"__pycache__", "node_modules"} & set(path.parts):
            for name in _NAMED_PAGE.findall(path.read_text(errors="replace")):
                yield str(path.relative_to(ROOT)), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_every_page_that_the_source_names_exists():
    named = [found for source in SOURCES for found in pages_named_in(ROOT / source)]
    assert named
    assert [(path, name) for path, name in named if not resolves(name, ROOT / "README.md")] == []


def test_broken_links_are_told_from_sound_ones(tmp_path):
    (tmp_path / "other.md").write_text(
        "# A `rank`, and [more](x)\n## Twice\n## Twice\n```sh\n# comment\n```\n"
    )
    (page := tmp_path / "page.md").write_text(
        "# Here\n"
        "[a](#here) [b](other.md#a-rank-and-more) [c](other.md#twice-1) [d](https://example.com/x#y)\n"
        "`[code](absent.md)`\n```\n[code](absent.md)\n```\n"
        "[e](#twice) [`f`](gone.md) ![g](gone.png) [h\ni](other.md#comment) [j](other.md#twice-2)\n"
        "[k]: lost.md\n"
    )
    broken = ["#twice", "gone.md", "gone.png", "other.md#comment", "other.md#twice-2", "lost.md"]
    assert broken_links(page) == broken
