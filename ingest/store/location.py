"""Where a store is. Nothing here imports DuckDB, which is slow to load and which a command with no store can spare."""

from pathlib import Path

from platformdirs import user_data_path


def default_path() -> Path:
    return user_data_path("inview", appauthor=False) / "inview.duckdb"


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(12)[8:] == b"DUCK"
