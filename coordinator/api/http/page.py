"""Serves the page's files. They hold no data, so they need no key."""

from pathlib import Path

from coordinator.api.http.caching import PRIVATE, Tagged

_FOLDER = Path(__file__).parents[1] / "page"
_MEDIA_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".svg": b"image/svg+xml",
}
_HEADERS = (
    # Trusted Types make it an error to put text where it would be read as markup.
    b"content-security-policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'\r\n"
    b"x-content-type-options: nosniff\r\n"
    b"referrer-policy: same-origin\r\n"
)


def page_files() -> dict[str, Tagged]:
    """By path. Each file has a route of its own, so no request names a place on the disk."""
    files = (file for file in _FOLDER.rglob("*") if file.suffix in _MEDIA_TYPES)
    by_path = {f"/page/{file.relative_to(_FOLDER).as_posix()}": _read(file) for file in files}
    by_path["/"] = by_path.pop("/page/index.html")
    return by_path


def _read(file: Path) -> Tagged:
    return Tagged(
        file.read_bytes(), b"content-type: %b\r\n%b" % (_MEDIA_TYPES[file.suffix], _HEADERS), PRIVATE
    )
