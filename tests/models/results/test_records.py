import pickle
from dataclasses import asdict

import pytest

from inview.ingest import load
from inview.models import InviewError, analyse
from inview.models.results.analysis import Analysis

from logs import block, invocation, native, write


@pytest.fixture
def trace(tmp_path):
    records = native(
        block("ask", "user_message", "Which order is open?"),
        block("call", "tool_call", '{"path": "orders.txt"}', tool="read_file", call_id="1"),
        block("file", "tool_result", "Order ZK48213 is open.", call_id="1", artifact="orders.txt", tokens=40),
        block("reply", "reply", "It is ZK48213."),
        block("unsent", "user_message", "Wait."),
        invocation("one", ["ask"], ["call"], model="gpt-4o", usage={"input_tokens": 1000, "output_tokens": 0}),
        invocation("two", ["ask", "call", "file"], ["reply"]),
        invocation("three", ["ask", "call", "reply"]),
    )
    return load(write(tmp_path / "log", records))[0]


def test_a_result_gives_plain_records(trace):
    result = analyse(trace)
    blocks = {one.id: one for one in result.blocks}
    assert (blocks["file"].tokens, blocks["file"].first_step, blocks["file"].last_step) == (40, 2, 2)
    assert (blocks["unsent"].tokens, blocks["unsent"].first_step) == (None, None)
    assert [(cut.step, cut.blocks) for cut in result.pruning] == [(3, ("file",))]
    [reference] = result.references
    assert (reference.artifact, reference.state, reference.last_resident_step) == ("orders.txt", "admitted", 2)
    [origin] = [one for one in result.origins if one.text == "ZK48213"]
    assert (origin.step, origin.block, origin.origin, origin.holder) == (2, "reply", "copied", "file")
    assert asdict(result.cost)["price_usd_by_step"] == {1: pytest.approx(0.0025), 2: None, 3: None}
    assert (result.cost.price_usd, result.cost.unpriced_calls) == (pytest.approx(0.0025), 2)


def test_any_text_has_an_origin_at_any_step(trace):
    result = analyse(trace)
    later = result.origin("ZK48213", step=3)
    assert (later.origin, later.holder, later.began) == ("relayed", "reply", "file")
    with pytest.raises(InviewError, match="no step 4"):
        result.origin("ZK48213", step=4)


def test_what_is_not_asked_for_is_not_worked_out(trace, monkeypatch):
    for name in ("findings", "origins", "judgements"):
        monkeypatch.delattr(Analysis, name)
    assert analyse(trace).cost.unpriced_calls == 2


def test_a_result_can_be_sent_to_another_process(trace):
    result = analyse(trace)
    findings, origins = result.findings, result.origins
    copy = pickle.loads(pickle.dumps(result))
    assert (copy, copy.findings, copy.origins) == (result, findings, origins)
