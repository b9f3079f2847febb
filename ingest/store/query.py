"""Runs a user's query over the documented views, within limits."""

import json
import subprocess
import sys
from dataclasses import asdict, dataclass
from typing import Any

from inview.ingest.files.log_files import printable
from inview.ingest.store import sandbox
from inview.ingest.store.library import Store
from inview.ingest.store.views import attachment
from inview.models.facts.errors import InviewError

_STARTUP_SECONDS = 30


class QueryError(InviewError):
    pass


@dataclass(frozen=True, slots=True)
class QueryLimits:
    rows: int = 100_000
    seconds: float = 10
    megabytes: int = 1000


@dataclass(frozen=True, slots=True)
class QueryResult:
    columns: list[str]
    types: list[str]
    rows: list[list[Any]]
    truncated: bool
    """There were more rows than the limit."""


def run_query(store: Store, query: str, limits: QueryLimits) -> QueryResult:
    too_long = QueryError(f"the query was stopped: it ran for more than {limits.seconds:g} s")
    with attachment(store) as setup:
        request = json.dumps({"setup": setup, "query": printable(query), **asdict(limits)})
        try:
            process = subprocess.run(
                [sys.executable, "-P", sandbox.__file__],
                input=request.encode(),
                capture_output=True,
                timeout=limits.seconds + _STARTUP_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise too_long from None
    if process.returncode and b"Timeout (" in process.stderr:
        raise too_long
    if process.returncode:
        cause = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        status = process.returncode
        raise QueryError(f"the query's process ended with status {status}, perhaps for lack of memory. {cause}")
    reply = json.loads(process.stdout)
    if "error" in reply:
        raise QueryError(reply["error"])
    return QueryResult(**reply)
