"""CSV and Parquet files give their rows as records."""

import csv
import gzip
import subprocess
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from inview.ingest import load
from inview.ingest.files import limits
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.log_files import unpack
from inview.ingest.files.records import read_records
from inview.models import InviewError


def rows_of(path):
    anomalies = Anomalies()
    (file,) = unpack(path, path.name)
    return [(record.value, record.place.line) for record in read_records(file, anomalies)], anomalies.warnings()


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_csv_cells_may_be_long_empty_or_span_lines(tmp_path, separator, encoding):
    long = 'é, "x"\n' + "y" * 200_000
    with (tmp_path / "t").open("w", newline="", encoding=encoding) as stream:
        csv.writer(stream, delimiter=separator).writerows([["id", "input", "note"], [1, long, ""], [], [2, "", "n"]])
    assert rows_of(tmp_path / "t") == ([({"id": "1", "input": long}, 2), ({"id": "2", "note": "n"}, 5)], ())


def test_a_csv_row_that_is_cut_or_does_not_fit_is_counted(tmp_path):
    (tmp_path / "t").write_text('a,b,c\n1,2\n1,2,3\n4,5,"six')
    rows, warnings = rows_of(tmp_path / "t")
    assert (rows, warnings) == ([({"a": "1", "b": "2", "c": "3"}, 3)], ("2 unreadable rows, first at line 2 of t",))


def test_a_csv_file_with_a_title_above_its_header_says_so(tmp_path):
    (tmp_path / "t.csv").write_text("My export\na,b,c\n1,2,3\n")
    with pytest.raises(InviewError, match="first line is not the column names"):
        load(tmp_path / "t.csv")


def test_parquet_values_become_json(tmp_path):
    usage = pa.array([[("input", 7)], None], pa.map_(pa.string(), pa.uint64()))
    pq.write_table(pa.table({"at": [datetime(2026, 1, 2), None], "usage": usage, "raw": [b"a", b"b"]}), tmp_path / "t")
    first = {"at": "2026-01-02T00:00:00", "usage": {"input": 7}, "raw": "a"}
    assert rows_of(tmp_path / "t") == ([(first, 1), ({"raw": "b"}, 2)], ())


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda data: data[:-20], "damaged or cut off"), (gzip.compress, "unpack it first"), (bytes, "a table, but not")],
)
def test_a_parquet_file_that_gives_no_trace_says_why(tmp_path, change, cause):
    pq.write_table(pa.table({"role": ["user", "assistant"], "content": ["Hi", "Hello"]}), tmp_path / "t")
    (tmp_path / "t").write_bytes(change((tmp_path / "t").read_bytes()))
    with pytest.raises(InviewError, match=cause):
        load(tmp_path / "t")


def test_parquet_has_the_limit_of_other_packed_files(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ANY_EXPANSION_BYTES", 2**20)
    pq.write_table(pa.table({"text": ["a" * 2**15] * 100}), tmp_path / "t", compression="zstd")
    with pytest.raises(InviewError, match="limit of 500 times its size"):
        load(tmp_path / "t")


@pytest.mark.cluster
def test_reading_logs_does_not_import_arrow():
    code = """
import sys
from inview.ingest import load
from inview.ingest.readers import built_in_readers
list(built_in_readers())
sys.exit("pyarrow" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
