"""Who copies SQLite's WAL into the database file."""

from contextlib import closing

from coordinator.ledger.sqlite import checkpoints
from coordinator.ledger.sqlite.schema import connect


def test_the_writer_is_spared_the_backlog_of_a_long_read(tmp_path, monkeypatch):
    for name, pages in {"_PASS_PAGES": 4, "_BACKLOG_PAGES": 20, "_RESTART_PAGES": 50}.items():
        monkeypatch.setattr(checkpoints, name, pages)
    path, by_writer, wal_pages = str(tmp_path / "ledger.db"), [], []
    with closing(connect(path)) as writer, closing(connect(path)) as reader:
        writer.execute("PRAGMA journal_mode = wal; CREATE TABLE t (b)").fetchall()
        with closing(checkpoints.Checkpoints(path)) as copier:
            checkpoint = copier._checkpoint

            def noted(connection):
                by_writer.append(connection is writer)
                checkpoint(connection)

            def after_commit(connection, name, pages):
                wal_pages.append(pages)
                return copier.note_commit(connection, name, pages)

            def commit():
                writer.execute("INSERT INTO t VALUES (zeroblob(20000))")
                copier._pass.result()

            monkeypatch.setattr(copier, "_checkpoint", noted)
            writer.set_wal_hook(after_commit)
            reader.execute("BEGIN; SELECT count(*) FROM t").fetchall()
            for _ in range(30):
                commit()
            reader.execute("COMMIT")
            commit()
            assert wal_pages[-1] > 150
            assert set(by_writer) == {False}
            commit()
            commit()
            assert wal_pages[-1] < 50
