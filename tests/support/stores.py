"""Small folders of logs, and a store's content in a form that can be compared."""

import duckdb

from logs import assistant, chat_log, user, write


def folder_of_logs(folder, count, start=0, padding=0):
    for number in range(start, start + count):
        ask = f"Ask {number}." + "".join(f" w{number}x{word}" for word in range(padding))
        write(folder / f"{number:04}.jsonl", chat_log([user(ask), assistant(f"Reply {number}.")]))
    return folder


def query(path, sql):
    with duckdb.connect(path) as connection:
        return connection.execute(sql).fetchall()


def content(path):
    """Every row of every table, but for the times of loading."""
    names = [name for (name,) in query(path, "SELECT table_name FROM duckdb_tables()")]
    columns = "COLUMNS(lambda c: c <> 'loaded_at')"
    return {name: sorted(query(path, f"SELECT {columns} FROM {name}"), key=repr) for name in names}
