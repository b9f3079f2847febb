"""The rows of CSV and Parquet files, as JSON objects with a key for each cell that is not empty.

A CSV cell is always text. Parquet's maps and structs become objects, and its times ISO 8601 text.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import IO, Any

from inview.ingest.files import limits
from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.log_files import LogFile, UnpackedStream, Unreadable, UnusableLog, check_unpacked

Row = tuple[dict[str, Any], Place]

_PARQUET_MARK = b"PAR1"
# Three or more names of columns, with the same separator between them.
_CSV_HEADER = re.compile(r'\ufeff?(?:"?[\w.]*"?)([,;\t])(?:"?[\w.][\w. -]*"?\1)+"?[\w.][\w. -]*"?\1?\r?\n')
_BATCH_ROWS = 64


def is_parquet(start: bytes) -> bool:
    return start.startswith(_PARQUET_MARK)


def csv_separator(first_line: str) -> str | None:
    """What stands between the cells, if the line is the header of a CSV file."""
    header = _CSV_HEADER.match(first_line)
    return header[1] if header else None


def csv_rows(lines: Iterable[str], separator: str, file: LogFile, anomalies: Anomalies) -> Iterator[Row]:
    """Each row, placed at its first line. A row that does not fit the header is counted as lost."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    reader = csv.reader(lines, delimiter=separator, strict=True)
    names = next(reader)
    while True:
        place = Place(file.name, reader.line_num + 1)
        try:
            cells = next(reader)
            if any(map(str.strip, cells)):
                yield {name: cell for name, cell in zip(names, cells, strict=True) if cell}, place
        except StopIteration:
            return
        except (csv.Error, ValueError):
            anomalies.lose("unreadable row", place)


def parquet_rows(stream: IO[bytes], file: LogFile) -> Iterator[Row]:
    """Each row. Its number, from 1, stands in for a line."""
    # Arrow takes long to import, and most commands never need it.
    import pyarrow as pa
    import pyarrow.parquet as pq

    if isinstance(stream, UnpackedStream):
        raise UnusableLog("a Parquet file that is packed again; unpack it first")
    number = 0
    unpacked = 0
    try:
        table = pq.ParquetFile(stream)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_unpacked(sum(group.total_byte_size for group in groups), file.size)
        for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
            # The declared size counts a repeated value only once.
            unpacked += batch.nbytes
            check_unpacked(unpacked, file.size)
            file.on_read(file.size * len(batch) // table.metadata.num_rows)
            for row in batch.to_pylist(maps_as_pydicts="lossy"):
                number += 1
                cells = {name: _as_json(cell) for name, cell in row.items() if cell is not None}
                yield cells, Place(file.name, number)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Unreadable(f"a Parquet file that is damaged or cut off: {str(error).splitlines()[0]}") from None


def _as_json(value: Any) -> Any:
    match value:
        case dict():
            return {str(_as_json(key)): _as_json(inner) for key, inner in value.items()}
        case list() | tuple():
            return [_as_json(inner) for inner in value]
        case None | str() | int() | float():
            return value
        case bytes():
            return value.decode(errors="replace")
        case date():
            return value.isoformat()
        case Decimal():
            return float(value)
    return str(value)
