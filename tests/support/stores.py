"""Small folders of logs, and a store's content in a form that can be compared."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from inview.ingest.assembly.native.writer import native_lines
from inview.ingest.loading.into_store import ingest_path

from logs import assistant, chat_log, user, write


def folder_of_logs(folder, count, start=0, padding=0):
    for number in range(start, start + count):
        ask = f"Ask {number}." + "".join(f" w{number}x{word}" for word in range(padding))
        write(folder / f"{number:04}.jsonl", chat_log([user(ask), assistant(f"Reply {number}.")]))
    return folder


def add_log(store, path, policy=None, shown_as="log"):
    """Loads a log of one trace as `inview ingest` does, and gives the receipt."""
    (receipt,) = ingest_path(store, path, policy, shown_as=shown_as)
    assert receipt.outcome
    return receipt


def add_trace(store, trace, policy=None, shown_as="log"):
    """The same for a trace that a test has made or changed, by way of a native file."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "trace.jsonl"
        path.write_bytes(b"".join(native_lines(trace)))
        return add_log(store, path, policy, shown_as)


def query(path, sql):
    with duckdb.connect(path) as connection:
        return connection.execute(sql).fetchall()


def content(path):
    """Every row of every table, but for the times of loading."""
    columns = "COLUMNS(lambda c: c <> 'loaded_at')"
    with duckdb.connect(path) as connection:
        names = [name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()]
        rows = {name: connection.execute(f"SELECT {columns} FROM {name}").fetchall() for name in names}
    return {name: sorted(found, key=repr) for name, found in rows.items()}
