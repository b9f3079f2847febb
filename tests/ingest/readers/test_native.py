import json
from pathlib import Path

import jsonschema
import pytest

from inview.ingest import load
from inview.ingest.assembly.native.records import json_schema
from inview.ingest.assembly.native.writer import native_lines
from inview.models import InviewError
from inview.sample_traces import sample_paths

from formats import each_format
from logs import block, cuts_of, invocation, label_of, native, write
from stores import add_trace

PUBLISHED = json.loads((Path(__file__).parents[3] / "docs/native.schema.json").read_text())


def test_the_published_schema_is_current():
    assert json_schema() == PUBLISHED, "run make schema"


def test_exports_and_handwritten_lines_meet_the_schema(tmp_path):
    validator = jsonschema.Draft202012Validator(PUBLISHED)
    records = each_format()["native"] + [
        json.loads(line) for path in sample_paths() for line in path.read_text().splitlines()
    ]
    assert [record for record in records if not validator.is_valid(record)] == []
    assert not validator.is_valid(block("b", "no such kind"))


@pytest.mark.parametrize("path", sample_paths(), ids=lambda path: path.stem)
def test_events_and_contracts_survive_the_store_and_an_export(path, store, tmp_path):
    (trace,) = load(path)
    add_trace(store, trace)
    (tmp_path / "export").write_bytes(b"".join(native_lines(store.open(trace.id)[0])))
    assert load(tmp_path / "export") == [trace]


def test_declarations_are_followed(analyse):
    cut = {"kind": "externalised", "trigger": "size", "blocks": ["record"]}
    analysis = analyse(
        native(
            block("goal", "notice", "The goal.", tokens=7),
            block("record", "tool_result", "A record.", source="business_state", tier="APPLICATION", tokens=50),
            invocation("a", ["goal", "record"], window=1000, output_reserve=100, objective=["goal"]),
            invocation("b", ["goal"], cuts=[cut]),
        )
    )
    assert label_of(analysis, "A record.") == ("business_state", "APPLICATION")
    assert (analysis.budgets[0].allocatable, analysis.budgets[0].objective_guessed) == (893, False)
    assert (cuts_of(analysis), analysis.pruning[0].tokens) == ([(2, "externalised", "declared")], 50)
    assert (analysis.trace.blocks[1].file, analysis.trace.blocks[1].line) == ("log.jsonl", 3)


@pytest.mark.parametrize(
    ("record", "warning", "fidelity"),
    [
        (block("b", "reply", teir="USER"), "block.teir: unknown key", "exact"),
        (block("b", "reply", tier="BOSS"), "block.tier: Input should be", "partial"),
        ({"type": "novel"}, "unknown type 'novel'", "partial"),
        (block("a", "reply"), "repeating an id", "partial"),
    ],
)
def test_a_mistake_is_named_and_a_call_that_lost_a_block_accuses_nobody(analyse, record, warning, fidelity):
    trace = analyse(native(block("a", "user_message"), record, invocation("c", ["a", "b"]))).trace
    assert warning in trace.warnings[0]
    assert "line 3" in trace.warnings[0]
    assert trace.invocations[0].fidelity == fidelity


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (native(inview=2), "needs a newer inview"),
        ([block("a", "reply")], "needs a valid header"),
        (native(id=""), "trace.id"),
    ],
)
def test_a_bad_header_is_refused(tmp_path, records, cause):
    with pytest.raises(InviewError, match=cause):
        load(write(tmp_path / "log", records))


def test_a_time_out_of_range_costs_only_its_record(tmp_path):
    records = native(invocation("a", []), invocation("b", [], time="0001-01-01T00:00:00+14:00"))
    (trace,) = load(write(tmp_path / "log", records))
    assert ([call.id for call in trace.invocations], "out of range" in trace.warnings[0]) == (["a"], True)
