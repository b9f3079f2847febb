import json

from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import member, read_documents, text_at
from inview.ingest.files.log_files import LogFile


def documents(path, text):
    path.write_text(text)
    return list(read_documents(LogFile("log", 0, lambda: path.open("rb")), Anomalies()))


def test_each_object_has_its_line_whatever_its_strings_hold(tmp_path):
    value = {"note": 'a { and a \\" {', "steps": [{"in": {"a": 1}}, {"b": "}\n{"}]}
    _, second = documents(tmp_path / "log", f"{json.dumps(value, indent=1)}\n" * 2)
    assert [second.at(step).line for step in second.value["steps"]] == [17, 22]


def test_a_document_cut_off_in_a_string_keeps_its_lines(tmp_path):
    text = json.dumps({"steps": [{"a": 1}, {"a": 2}, {"a": '"{' * 100_000}]}, indent=1)
    (document,) = documents(tmp_path / "log", text[:-100])
    assert [document.at(step).line for step in document.value["steps"]] == [3, 6]


def test_a_path_through_the_wrong_shape_leads_to_nothing():
    assert member({"a": [1]}, "a", "b") is None
    assert text_at({"a": {"b": 0}}, "a", "b") == "0"
    assert text_at({"a": ""}, "a") is None
