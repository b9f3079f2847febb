"""Codex threads that span files: reverts, forks and subagents."""

import json
import sys

import pytest

from inview.ingest import load

from logs import Rollout, analysed, cuts_of, texts, write

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PROMPT = "You are a test agent."
THREAD, SECOND, THIRD, OTHER = (f"01900000-{n}000-7000-8000-00000000000{n}" for n in range(1, 5))


def rollout(thread=THREAD, base=None, end=0, **meta):
    """A paginated rollout, which continues the first `end` records of `base`."""
    if base:
        meta["history_base"] = {"thread_id": base, "end_ordinal_exclusive": end}
    made = Rollout(thread, history_mode="paginated", **meta)
    made.first = end
    made.total = 100_000 * end
    return made


def save(made, folder, later=None, day="05"):
    name = "_".join(filter(None, [made.records[0]["payload"]["id"], later]))
    records = [record | {"ordinal": ordinal} for ordinal, record in enumerate(made.records, made.first)]
    return write(folder / f"sessions/2026/01/{day}/rollout-2026-01-{day}T10-00-00-{name}.jsonl", records)


@pytest.fixture
def first(tmp_path):
    """Two turns. The first ends before ordinal 5, and the second before 8."""
    made = rollout()
    made.turn("One?", "One.", 1000)
    made.turn("Two?", "Two.", 1010)
    return save(made, tmp_path)


def continued(tmp_path, end, thread=THREAD, later=SECOND, **meta):
    made = rollout(thread, THREAD, end, **meta)
    made.turn("Three?", "Three.", 1020)
    return save(made, tmp_path, later, day="06")


@pytest.mark.parametrize("opened", ["folder", "first", "second"])
def test_a_reverted_thread_is_one_trace_however_it_is_opened(first, tmp_path, opened):
    paths = {"folder": tmp_path / "sessions", "first": first, "second": continued(tmp_path, 5)}
    analysis = analysed(paths[opened])
    assert (analysis.trace.id, analysis.trace.warnings) == (THREAD, ())
    assert texts(analysis, 3) == [PROMPT, "One?", "One.", "Three?"]
    assert analysis.steps[2].call.parent == analysis.steps[0].call.id
    assert cuts_of(analysis) == [(3, "rewound", "declared")]


def test_a_thread_that_only_goes_on_in_another_file_loses_nothing(first, tmp_path):
    analysis = analysed(continued(tmp_path, 8))
    assert texts(analysis, 3) == [PROMPT, "One?", "One.", "Two?", "Two.", "Three?"]
    assert (cuts_of(analysis), analysis.steps[2].call.fidelity) == ([], "replayed")


def test_a_revert_to_the_start_joins_its_thread(first, tmp_path):
    made = rollout()
    made.turn("Again?", "Again.", 990)
    analysis = analysed(save(made, tmp_path, SECOND))
    assert (len(analysis.steps), texts(analysis, 3)) == (3, [PROMPT, "Again?"])


@pytest.mark.parametrize("renamed", [False, True])
def test_a_fork_of_a_later_file_follows_the_whole_chain(first, tmp_path, renamed):
    continued(tmp_path, 5)
    fork = rollout(OTHER, SECOND, 10, forked_from_id=THREAD)
    fork.turn("Four?", "Four.", 1030)
    path = save(fork, tmp_path, day="07")
    if renamed:
        for number, log in enumerate(sorted(tmp_path.rglob("rollout-*"))):
            log.rename(log.with_name(f"{number}.jsonl"))
    traces = {trace.id: trace for trace in load(tmp_path / "sessions" if renamed else path)}
    assert len(traces) == (2 if renamed else 1)
    (call,) = traces[OTHER].invocations
    assert [block.text for block in traces[OTHER].blocks] == [
        PROMPT,
        "One?",
        "One.",
        "Three?",
        "Three.",
        "Four?",
        "Four.",
    ]
    assert (call.fidelity, call.input) == ("replayed", ((0, 6),))


def test_a_forks_base_is_paid_for_in_its_own_trace(first, tmp_path):
    continued(tmp_path, 5, OTHER, None, forked_from_id=THREAD)
    inputs = [[call.usage.input_tokens for call in trace.invocations] for trace in load(tmp_path / "sessions")]
    assert inputs == [[1000, 1010], [1020]]


@pytest.mark.parametrize("fault", ["missing", "cut short"])
def test_without_its_base_a_rollout_is_partial_and_says_so(first, tmp_path, fault):
    if fault == "missing":
        first.unlink()
    else:
        first.write_text("".join(first.read_text().splitlines(keepends=True)[:3]))
    (trace,) = load(continued(tmp_path, 5, OTHER, None, forked_from_id=THREAD))
    assert [call.fidelity for call in trace.invocations] == ["partial"]
    assert f"continuing {THREAD}, whose log is missing or cut short" in trace.warnings[0]


def test_damage_in_the_base_makes_what_continues_it_partial(first, tmp_path):
    first.write_text(first.read_text().replace('"One?"', "oops"))
    assert analysed(continued(tmp_path, 5)).steps[-1].call.fidelity == "partial"


@pytest.mark.parametrize("keeps_plain", [False, True])
def test_a_compressed_and_archived_base_is_found_and_read_once(first, tmp_path, keeps_plain):
    packed = tmp_path / "archived_sessions" / f"{first.name}.zst"
    packed.parent.mkdir()
    packed.write_bytes(zstd.compress(first.read_bytes()))
    if not keeps_plain:
        first.unlink()
    for path in (continued(tmp_path, 8), tmp_path):
        assert [step.reported_tokens for step in analysed(path).steps] == [1000, 1010, 1020]


def spawned(**meta):
    return rollout(THIRD, source={"subagent": {"thread_spawn": {"parent_thread_id": THREAD}}}, **meta)


@pytest.mark.parametrize("mark", ["older turn", "older time", "ordinal"])
def test_a_subagents_copy_of_its_parent_is_no_call(tmp_path, mark):
    child = spawned(**({"subagent_history_start_ordinal": 4} if mark == "ordinal" else {}))
    if mark == "older turn":
        child.add("event_msg", type="task_started", turn_id=SECOND)
    if mark == "older time":
        child.time = "2026-01-05T09:00:00Z"
    child.say("user", "One?")
    child.say("assistant", "One.")
    if mark != "ordinal":
        child.usage(1000)
    child.time = "2026-01-05T10:00:01Z"
    child.add("event_msg", type="task_started", turn_id=OTHER if mark == "older turn" else "1")
    child.turn("Your task.", "My report.", 1300)
    analysis = analysed(save(child, tmp_path))
    assert [step.reported_tokens for step in analysis.steps] == [1300]
    assert texts(analysis, 1) == [PROMPT, "One?", "One.", "Your task."]


@pytest.mark.parametrize("answer", [{"agent_id": THIRD}, {"task_name": "/root/scout"}])
def test_a_subagent_whose_log_is_missing_is_counted(tmp_path, answer):
    parent = rollout()
    parent.add("response_item", type="function_call", name="spawn_agent", call_id="c", arguments="{}")
    parent.output("c", json.dumps(answer))
    parent.usage(1000)
    (alone,) = load(save(parent, tmp_path))
    assert [warning.split()[:2] for warning in alone.warnings] == [["1", "subagent"]]
    child = spawned(agent_path="/root/scout")
    child.turn("Your task.", "My report.")
    save(child, tmp_path)
    (whole,) = load(tmp_path / "sessions")
    assert (len(whole.agents), whole.warnings) == (2, ())
