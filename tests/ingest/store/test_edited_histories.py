from inview.ingest import load
from inview.ingest.assembly.native.writer import native_lines
from inview.ingest.store.facts import fact_tables
from inview.models.facts import runs

from formats import swe_agent
from logs import write


def replayed(folder, calls):
    """A run in which every result but the last two has been replaced."""
    history = list(swe_agent.OPENING)
    for n in range(calls):
        history += swe_agent.turn(f"cat {n}.txt", f"text {n}")
    config = {"agent": {"history_processors": [{"type": "last_n_observations", "n": 2}]}}
    (trace,) = load(write(folder / "run.json", [swe_agent.run(history, None, replay_config=config)]))
    return trace


def test_an_input_of_many_runs_is_stored_as_its_changes(tmp_path):
    trace = replayed(tmp_path, 120)
    tables, _ = fact_tables(trace)
    stored = tables["invocations"]["input"].to_pylist()
    assert len(trace.invocations[-1].input) > 200
    assert max(map(len, stored)) < 50
    held = ()
    for changes, call in zip(stored, trace.invocations, strict=True):
        held = runs.with_changes(held, changes)
        assert held == call.input


def test_an_input_of_many_runs_survives_the_native_format(tmp_path):
    trace = replayed(tmp_path, 30)
    (tmp_path / "native.jsonl").write_bytes(b"".join(native_lines(trace)))
    (again,) = load(tmp_path / "native.jsonl")
    assert [call.input for call in again.invocations] == [call.input for call in trace.invocations]
