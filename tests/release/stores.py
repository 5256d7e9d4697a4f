"""Saves and restores what a release stored: its ledger and its Redis keys, each as a gzip file."""

import gzip
import re
import sqlite3
import subprocess
from contextlib import closing

import msgspec
import redis

# These depend on the version of pg_dump, or need psql.
_NOT_PORTABLE = re.compile(r"^(--|\\|SET |SELECT pg_catalog\.set_config).*\n", re.MULTILINE)


def _write(file, data):
    file.write_bytes(gzip.compress(data, mtime=0))


def _read(file):
    return gzip.decompress(file.read_bytes())


def save_sqlite(folder, path):
    with closing(sqlite3.connect(path)) as ledger:
        ledger.execute("VACUUM")
    _write(folder / "ledger.db.gz", path.read_bytes())


def restore_sqlite(folder, path):
    path.write_bytes(_read(folder / "ledger.db.gz"))


def save_postgres(folder, postgres):
    options = ["--schema=shardboard", "--rows-per-insert=500", "--no-owner", "--no-privileges"]
    dump = subprocess.check_output([postgres.programs / "pg_dump", *options, postgres.url()], text=True)
    _write(folder / "ledger.sql.gz", _NOT_PORTABLE.sub("", dump).encode())


def restore_postgres(folder, postgres):
    postgres.execute(_read(folder / "ledger.sql.gz").decode())


def save_redis(folder, url):
    """Plain contents, since the format of DUMP changes between versions of Redis."""
    with redis.Redis.from_url(url) as server:
        keys = {}
        for key in sorted(server.scan_iter()):
            kind = server.type(key).decode()
            items = server.hgetall(key) if kind == "hash" else server.zrange(key, 0, -1, withscores=True)
            keys[key] = kind, dict(items)
    _write(folder / "redis.msgpack.gz", msgspec.msgpack.encode(keys))


def restore_redis(folder, url):
    with redis.Redis.from_url(url) as server:
        for key, (kind, items) in msgspec.msgpack.decode(_read(folder / "redis.msgpack.gz")).items():
            if kind == "hash":
                server.hset(key, mapping=items)
            else:
                server.zadd(key, items)
