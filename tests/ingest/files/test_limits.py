"""Past a limit, the refusal names it."""

import gzip
import json
import subprocess
import sys
import zipfile

import pytest

from inview.ingest import load
from inview.ingest.files import limits, records
from inview.models.facts.errors import InviewError

from formats import each_format
from logs import write
from serving import INVIEW

LOG = "".join(json.dumps(record) + "\n" for record in each_format()["chat"]).encode()


def zipped(path, *members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, member in enumerate(members):
            archive.writestr(str(number), member)
    return path


@pytest.mark.parametrize(
    ("limit", "value", "content", "message"),
    [
        ("FILE_BYTES", 2**20, LOG + b" " * 2**20, "limit of 1 MB for a file"),
        ("FILE_BYTES", 2**20, gzip.compress(LOG + b" " * 2**20), "unpacks to more than the limit of 1 MB"),
        ("LINE_CHARACTERS", 2**20, LOG + b"x" * 2**21, "line longer than the limit of 1 MB"),
        ("DOCUMENT_CHARACTERS", 2**20, b"[\n" + b" \n" * 2**20 + b"]", "document longer than the limit of 1 MB"),
        ("DAMAGED_LINES", 10, LOG + b"oops\n" * 11, "limit of 10 unreadable lines"),
    ],
    ids=range(5),
)
def test_a_file_past_a_limit_is_refused(limit, value, content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_PIECE", 2**16)
    monkeypatch.setattr(limits, limit, value)
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(InviewError, match=message):
        load(tmp_path / "log")


def test_a_line_of_several_pieces_reads_whole(tmp_path, monkeypatch):
    (whole,) = load(write(tmp_path / "log", each_format()["chat"]))
    for piece in (7, LOG.index(b"\n"), LOG.index(b"\n") + 1):
        monkeypatch.setattr(records, "_PIECE", piece)
        assert load(tmp_path / "log") == [whole]


def test_an_archive_of_too_many_members_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 2)
    with pytest.raises(InviewError, match="limit of 2 members"):
        load(zipped(tmp_path / "logs", LOG, LOG, LOG))


def test_one_line_that_nests_too_deeply_costs_only_itself(tmp_path):
    (tmp_path / "log").write_bytes(LOG + b'{"a":' * 500 + b"1" + b"}" * 500)
    assert load(tmp_path / "log")[0].warnings[0].startswith("1 line nested deeper than the limit of 200 levels")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
@pytest.mark.parametrize("kind", ["gzip", "zip", "long line"])
@pytest.mark.cluster
def test_a_bomb_is_refused_under_a_memory_cap(kind, tmp_path):
    import resource

    if kind == "gzip":
        (tmp_path / "bomb").write_bytes(gzip.compress(LOG) + gzip.compress(b"a" * 2**24) * 200)
    elif kind == "zip":
        zipped(tmp_path / "bomb", *[b"a" * 2**24] * 3)
    else:
        with (tmp_path / "bomb").open("wb") as stream:
            stream.truncate(2**32)
    run = subprocess.run(
        [*INVIEW, "analyze", tmp_path / "bomb"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29)),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert ("512 MB" if kind == "long line" else "limit of 500 times its size") in run.stderr
