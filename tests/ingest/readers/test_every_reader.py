"""What holds for every format."""

import gzip
import json
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inview.ingest import load
from inview.ingest.assembly.native.writer import native_lines
from inview.ingest.loading.scan import LoadedTrace, read_path
from inview.ingest.readers import built_in_readers
from inview.models.results.analysis import Analysis
from inview.viewer.report.json_output import analysis_json, document

from formats import each_format, example
from logs import analysed, texts, write
from stores import add_trace

LOGS = each_format()
pytestmark = pytest.mark.parametrize("name", [reader.name for reader in built_in_readers()])


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def without_places(trace):
    unplaced = {"__all__": {"file", "line"}}
    return trace.model_dump(exclude={"blocks": unplaced, "invocations": unplaced})


def test_is_detected_without_a_file_name(name, tmp_path):
    analysis = analysed(write(tmp_path / "x", LOGS[name]))
    assert (analysis.trace.format, len(analysis.steps), analysis.trace.warnings) == (name, 2, ())
    assert "buy milk" not in "".join(texts(analysis, 1))
    assert "buy milk" in texts(analysis, 2)[-1]
    assert [(r.artifact, r.state, r.first_step) for r in analysis.references] == [("notes.md", "admitted", 2)]


def test_exports_and_reads_back_equal(name, tmp_path):
    (trace,) = load(write(tmp_path / "log", LOGS[name]))
    (tmp_path / "export").write_bytes(b"".join(native_lines(trace)))
    assert load(tmp_path / "export") == [trace]


def test_is_stored_and_reads_back_equal(name, tmp_path, store):
    (trace,) = load(write(tmp_path / "log", LOGS[name]))
    add_trace(store, trace)
    assert store.open(trace.id)[0] == trace


SAVED_AS = {
    "byte-order mark": lambda records: as_lines(records).encode("utf-8-sig"),
    "UTF-16": lambda records: as_lines(records).encode("utf-16"),
    "Windows line ends and blank lines": lambda records: as_lines(records).replace("\n", "\r\n\r\n").encode(),
    "no last line end": lambda records: as_lines(records).strip().encode(),
    "one array": lambda records: json.dumps(records).encode(),
    "a pretty array": lambda records: json.dumps(records, indent=2).encode(),
    "pretty documents": lambda records: "\n".join(json.dumps(record, indent=2) for record in records).encode(),
    "gzip": lambda records: gzip.compress(as_lines(records).encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_reads_the_same_however_it_was_saved(name, form, tmp_path):
    (clean,) = load(write(tmp_path / "clean", LOGS[name]))
    (tmp_path / "saved").write_bytes(SAVED_AS[form](LOGS[name]))
    assert [without_places(trace) for trace in load(tmp_path / "saved")] == [without_places(clean)]


def test_reads_from_a_zip(name, tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("../deep/log.gz", gzip.compress(as_lines(LOGS[name]).encode()))
    assert len(analysed(tmp_path / "logs.zip").steps) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "logs.zip"]


def test_damaged_lines_are_counted_once_and_the_rest_is_read(name, tmp_path):
    first, rest = as_lines(LOGS[name]).split("\n", 1)
    (tmp_path / "log").write_text(f"[INFO] started\n{first}\n{{oops\n{rest}" + '{"half": "a li')
    analysis = analysed(tmp_path / "log")
    assert len(analysis.steps) == 2
    assert analysis.trace.warnings == ("3 unreadable lines, first at line 1 of log",)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_file_that_is_cut_off_gives_its_start_and_says_so(name, indent, tmp_path):
    (whole,) = load(write(tmp_path / "log", LOGS[name]))
    saved = "\n".join(json.dumps(record, indent=indent) for record in LOGS[name])
    (tmp_path / "log").write_text(saved[: saved.rindex("It says to buy milk") + 5])
    (trace,) = load(tmp_path / "log")
    assert (trace.id, trace.invocations[0].id) == (whole.id, whole.invocations[0].id)
    assert trace.warnings
    assert (Analysis(trace).pruning, Analysis(trace).findings) == ([], [])


def test_ids_hold_when_the_log_grows(name, tmp_path):
    (short,), (whole,) = (load(write(tmp_path / "log", records)) for records in (example(name).SHORT, LOGS[name]))
    assert (short.id, [call.id for call in short.invocations]) == (whole.id, [whole.invocations[0].id])
    assert short.block_numbers.keys() <= whole.block_numbers.keys()


def places_in(value):
    if not isinstance(value, dict | list):
        return
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield value, key
        yield from places_in(child)


@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_mangled_log_gives_a_result_or_a_refusal(name, tmp_path, data):
    records = json.loads(json.dumps(LOGS[name]))
    holder, key = data.draw(st.sampled_from(list(places_in(records))))
    holder[key] = data.draw(st.sampled_from([None, "", "x", -1, 10**30, 1.5, True, [], [None], {}, {"type": 3}]))
    results = list(read_path(write(tmp_path / "log", records)))
    assert results
    for found in results:
        if isinstance(found, LoadedTrace):
            analysis = Analysis(found.trace)
            row = analysis_json(analysis, "log", lambda analysis: ())
            assert json.loads(document([row], []))["traces"][0]["invocations"]
        else:
            assert "\n" not in found.message
