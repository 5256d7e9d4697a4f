"""Serves the page's files. They hold no data, so they need no key."""

from collections.abc import Awaitable, Callable
from hashlib import sha256
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

_FOLDER = Path(__file__).parents[1] / "page"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # Trusted Types make it an error to put text where it would be read as markup.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def page_endpoints() -> dict[str, Callable[[Request], Awaitable[object]]]:
    """By path. Each file has a route of its own, so no request names a place on the disk."""
    files = (file for file in _FOLDER.iterdir() if file.suffix in _MEDIA_TYPES)
    return {"/" if file.name == "index.html" else f"/page/{file.name}": _serving(file) for file in files}


def _serving(file: Path) -> Callable[[Request], Awaitable[object]]:
    content = file.read_bytes()
    headers = _HEADERS | {"etag": f'"{sha256(content).hexdigest()[:32]}"'}

    async def page(request: Request) -> object:
        if headers["etag"] in request.headers.get("if-none-match", ""):
            return Response(None, 304, headers)
        return Response(content, 200, headers, _MEDIA_TYPES[file.suffix])

    return page
