"""The Lua scripts. Each is `lua/shard.lua`, the helpers it names, and its own file."""

from hashlib import sha1
from importlib.resources import files
from typing import NamedTuple


class Script(NamedTuple):
    source: bytes
    sha: str


def _script(*parts: str, flags: str = "") -> Script:
    # The shebang makes a node at maxmemory refuse a writing script before it starts, not halfway.
    shebang = f"#!lua flags={flags}" if flags else "#!lua"
    bodies = ((files("sharding") / "lua" / f"{part}.lua").read_bytes() for part in ("shard", *parts))
    source = b"\n".join((shebang.encode(), *bodies))
    return Script(source, sha1(source, usedforsecurity=False).hexdigest())


COUNT = _script("count", flags="no-writes")
LOOKUP = _script("lookup", flags="no-writes")
WINDOW = _script("points", "window", flags="no-writes")
LIST_BUCKETS = _script("list_buckets", flags="no-writes")
APPLY = _script("points", "leaders", "apply")
SPLIT = _script("split")
REFILL = _script("points", "leaders", "refill")
BEGIN = _script("begin")
PUT = _script("put")
PUBLISH = _script("publish")
DISOWN = _script("disown", flags="allow-oom")
CLEAR = _script("clear", flags="allow-oom")
