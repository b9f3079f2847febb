"""A trace's revision depends on its content alone."""

import pytest

from inview.ingest import load
from inview.ingest.store.facts import fact_rows
from inview.models.facts.run_trees import tree_of

from logs import block, invocation, native, write
from stores import add_trace

EVERY_OTHER = tuple((number, number + 1) for number in range(0, 100, 2))
LAST = ((101, 102),)


@pytest.fixture
def with_inputs(tmp_path):
    blocks = [block(f"b{number}", "user_message", f"Lamp {number}.") for number in range(102)]
    calls = invocation("one", ["b0"]), invocation("two", ["b0"], parent="one")
    (trace,) = load(write(tmp_path / "log", native(*blocks, *calls)))

    def changed(*inputs):
        calls = (call.model_copy(update={"input": held}) for call, held in zip(trace.invocations, inputs, strict=True))
        return trace.model_copy(update={"invocations": tuple(calls)})

    return changed


def test_the_revision_is_the_same_however_the_inputs_are_held(with_inputs, store):
    tree = tree_of(EVERY_OTHER)
    traces = [
        with_inputs(EVERY_OTHER, EVERY_OTHER + LAST),
        with_inputs(tree, tree + LAST),
        with_inputs(tree, tree_of(EVERY_OTHER + LAST)),
        with_inputs(tree_of(EVERY_OTHER[:7]) + EVERY_OTHER[7:], tree + LAST),
    ]
    assert len({str(fact_rows(trace).by_table["invocations"]) for trace in traces}) > 1
    add_trace(store, traces[0])
    traces.append(store.open(traces[0].id)[0])
    assert len({fact_rows(trace).revision for trace in traces}) == 1


def test_other_blocks_or_another_order_give_another_revision(with_inputs):
    inputs = [EVERY_OTHER, EVERY_OTHER[1:], EVERY_OTHER + LAST, LAST + EVERY_OTHER, EVERY_OTHER[::-1]]
    revisions = {fact_rows(with_inputs(EVERY_OTHER, tree_of(held))).revision for held in inputs}
    assert len(revisions) == len(inputs)
