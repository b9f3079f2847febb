"""Answers one query, as a process of its own: a request on standard input, a reply on standard output.

A read-only DuckDB still reads and writes other files, changes its logging through table functions, allocates strings
beyond its memory limit, and cannot be interrupted inside a function. So the query's syntax tree is checked, the file
system is switched off, and the limits are those of a process. It imports nothing of inview, to start quickly.
"""

import faulthandler
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb

_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
_ONLY_SELECT = "only a SELECT can be run: queries cannot write, change settings or touch files"
_NESTED = {"array", "list", "map", "struct", "tuple"}
_MOST_CHARACTERS = 100_000_000
_SETTINGS: dict[str, Any] = {
    "allow_persistent_secrets": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 2,
}
_SEAL = """SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET enable_external_access = false;
SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"""


class RefusedError(Exception):
    pass


def sealed(setup: str, megabytes: int) -> duckdb.DuckDBPyConnection:
    """A database that has run `setup`, and can then reach no file and change no setting."""
    connection = duckdb.connect(config=_SETTINGS | {"memory_limit": f"{megabytes}MB"})
    return connection.execute(setup).execute(_SEAL)


def _unterminated(query: str) -> str:
    """The query without a last semicolon and the comments after it, so that it can be a subquery."""
    source = query.encode()
    tokens = [start for start, kind in duckdb.tokenize(query) if kind != duckdb.token_type.comment]
    while tokens and source[tokens[-1] :].startswith(b";"):
        source = source[: tokens.pop()]
    return source.decode()


def _check(connection: duckdb.DuckDBPyConnection, query: str) -> None:
    [(serialised,)] = connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    tree = json.loads(serialised)
    if tree["error"]:
        raise RefusedError(tree["error_message"] if tree["error_type"] == "parser" else _ONLY_SELECT)
    if len(tree["statements"]) != 1:
        raise RefusedError("give exactly one statement")
    for node in _nodes(tree):
        kind = node.get("type")
        if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _NODES:
            raise RefusedError(_ONLY_SELECT)
        if kind == "TABLE_FUNCTION" and (name := node["function"].get("function_name")) not in _TABLE_FUNCTIONS:
            raise RefusedError(f"{name} is not allowed: a query reads the views, and {', '.join(_TABLE_FUNCTIONS)}")


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)


def answer(connection: duckdb.DuckDBPyConnection, query: str, most_rows: int) -> dict[str, Any]:
    """Checks the query, runs it, and gives its result as values that JSON can carry."""
    query = _unterminated(query)
    _check(connection, query)
    relation = connection.sql(query).limit(most_rows + 1).project("*")
    casts = [_json_cast(kind.id) for kind in relation.types]
    cells = ", ".join(f"#{number}::{cast}" for number, cast in enumerate(casts, 1))
    rows = []
    size = 0
    for row in relation.project(cells).fetchall():
        size += sum(len(cell) if isinstance(cell, str) else 8 for cell in row)
        if size > _MOST_CHARACTERS:
            raise RefusedError("the result is over 100 MB; ask for less, or use inview dump")
        rows.append(
            [json.loads(cell) if cell and cast == "JSON" else cell for cell, cast in zip(row, casts, strict=True)]
        )
    types = list(map(str, relation.types))
    return {"columns": relation.columns, "types": types, "rows": rows[:most_rows], "truncated": len(rows) > most_rows}


def _json_cast(kind: str) -> str:
    """The type to cast a column to, so that JSON can carry its values."""
    if kind in _NESTED:
        return "JSON"
    if kind == "boolean" or kind.endswith(("int", "integer")):
        return kind
    return "DOUBLE" if kind in ("decimal", "double", "float") else "VARCHAR"


def _limit_memory(megabytes: int) -> None:
    if sys.platform != "win32":
        import resource

        # Twice DuckDB's own limit, and room for the interpreter. A system may have a lower limit already.
        most = (2 * megabytes + 500) * 10**6
        for limit, value in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, most)):
            with suppress(ValueError, OSError):
                resource.setrlimit(limit, (value, value))


def main() -> None:
    request = json.load(sys.stdin)
    try:
        connection = sealed(request["setup"], request["megabytes"])
        _limit_memory(request["megabytes"])
        # This watchdog needs neither the interpreter nor a living parent to end the process.
        faulthandler.dump_traceback_later(request["seconds"], exit=True)
        reply = answer(connection, request["query"], request["rows"])
    except (MemoryError, duckdb.OutOfMemoryException):
        reply = {"error": f"the query was stopped: it needs more than {request['megabytes']:,} MB of memory"}
    except (RefusedError, RecursionError, duckdb.Error) as error:
        # The line that DuckDB quotes is of the query as it was wrapped.
        reply = {"error": str(error).partition("\n\nLINE ")[0][:2000]}
    faulthandler.cancel_dump_traceback_later()
    sys.stdout.write(json.dumps(reply))


if __name__ == "__main__":
    main()
