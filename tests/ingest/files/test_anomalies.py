import pytest

from inview.ingest.files.anomalies import Anomalies, Place


@pytest.mark.parametrize(
    ("record", "counted"),
    [
        ({"id": "a1", "mode": "plan", "text": ""}, False),
        ({"payload": {"items": [{"content": "Hi"}]}}, True),
        ({"stats": {"inputTokens": 9}}, True),
        ({"memo": "word " * 50}, True),
    ],
)
def test_an_unknown_record_counts_if_it_carries_content_or_usage(record, counted):
    anomalies = Anomalies()
    anomalies.unknown_record("novel", record, Place("log", 3))
    assert anomalies.warnings() == (("1 record of unknown type 'novel', at line 3 of log",) if counted else ())


def test_only_a_record_with_an_identity_can_be_a_repeat():
    anomalies = Anomalies()
    found = [anomalies.is_repeat(name, Place("log", line)) for line, name in enumerate([None, "a", None, "a"], 1)]
    assert found == [False, False, False, True]
    assert anomalies.warnings() == ("1 repeated record counted once, at line 4 of log",)
