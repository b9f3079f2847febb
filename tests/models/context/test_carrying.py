"""An analysis that uses the last one's work gives what a fresh one gives."""

import gc
import random
import weakref

import pytest
from random_logs import claude_code_records, codex_records
from talkative_logs import talkative_records

from inview.ingest import load
from inview.ingest.loading.rereading import Rereader
from inview.ingest.loading.scan import LoadedTrace, PathScan
from inview.ingest.store.derived import derived_rows
from inview.models.context.memory import Memory, remembered
from inview.models.context.text.lookup import RepeatedSearch
from inview.models.facts.trace import Contract
from inview.models.results.analysis import Analysis
from inview.models.rules.policy import Policy

from logs import Session, block, invocation, native, write


@pytest.fixture
def analyse():
    """Analyses a trace with the memory of the last one, and checks every table and saved part against fresh work."""
    memory = Memory()

    def checked(trace, policy=None, *, may_know_more_sizes=False):
        resumed, fresh = Analysis(trace, policy or Policy()), Analysis(trace, policy or Policy())
        with memory.in_use():
            rows = dict(derived_rows(resumed))
        expected = dict(derived_rows(fresh))
        if may_know_more_sizes:
            for profile, sizes in fresh.estimator.sizes_by_profile.items():
                assert sizes.items() <= resumed.estimator.sizes_by_profile[profile].items()
            for tables in (rows, expected):
                tables["saved_parts"] = [row for row in tables["saved_parts"] if not row["part"].startswith("sizes")]
        assert rows == expected
        assert [one.all_holders for one in resumed.origins] == [one.all_holders for one in fresh.origins]
        return resumed

    return checked


@pytest.fixture
def follow(tmp_path, analyse):
    """Writes a log's records, and a subagent's, and gives the checked analysis. None if there is no call yet."""
    rereader = Rereader()

    def to(records, scouts=(), policy=None):
        path = write(tmp_path / "session-1.jsonl", records)
        if scouts:
            write(tmp_path / "session-1/subagents/agent-scout.jsonl", scouts)
        for group in PathScan(path, lambda share, name: None).groups:
            for result in rereader.read(group):
                if isinstance(result, LoadedTrace):
                    return analyse(result.trace, policy)
        return None

    return to


def every_prefix(follow, records):
    return [follow(records[:count]) for count in range(1, len(records) + 1)][-1]


def verdicts(analysis):
    return [judgement.verdict for judgement in analysis.judgements]


def edited(trace, name, place, **changes):
    """The trace with one block or call changed. The others are the same objects."""
    members = list(getattr(trace, name))
    members[place] = members[place].model_copy(update=changes)
    return trace.model_copy(update={name: tuple(members)})


@pytest.mark.parametrize("seed", range(4))
def test_every_prefix_of_a_talkative_session(follow, seed):
    main, scout = talkative_records(seed, 36)
    for time in sorted(record["timestamp"] for record in main + scout):
        last = follow(*([record for record in log if record["timestamp"] <= time] for log in (main, scout)))
    assert last.judgements
    assert last.origins


@pytest.mark.parametrize("records", [claude_code_records(1, 25), codex_records(1, 25)], ids=["session", "rollout"])
def test_every_prefix_of_a_disorderly_log(follow, records):
    assert every_prefix(follow, records).steps


@pytest.mark.parametrize("seed", range(2))
def test_any_one_block_or_call_may_change(follow, analyse, seed):
    noise, trace = random.Random(seed), follow(*talkative_records(seed, 36)).trace
    for _ in range(10):
        other, call = noise.choice(trace.blocks), noise.choice(trace.invocations)
        changes = noise.choice([{"text": other.text}, {"failed": True}, {"artifact": "app.py"}])
        trace = edited(trace, "blocks", noise.randrange(len(trace.blocks)), **changes)
        analyse(trace, may_know_more_sizes=True)
        changes = noise.choice([{"usage": call.usage}, {"model": "gpt-4.1"}, {"cwd": "/other"}])
        trace = edited(trace, "invocations", noise.randrange(len(trace.invocations)), **changes)
        # A block's size stays known for a model that no longer reads it.
        analyse(trace, may_know_more_sizes=True)


def test_what_did_not_change_is_not_worked_out_again(follow):
    session = Session()
    session.user("Go.")
    session.use("Read", {"file_path": "/repo/app.py"}, "1\tRETRY_LIMIT = 3")
    session.assistant("`app.py` defines `RETRY_LIMIT`.")
    session.user("Go on.")
    session.assistant("Yes.")
    before = follow(session.records)
    session.user("And on.")
    session.assistant("Done.")
    after = follow(session.records)
    for name in ("steps", "deliveries", "origins", "judgements", "bills", "budgets"):
        assert getattr(after, name)[0] is getattr(before, name)[0]


def test_a_file_that_is_written_later_clears_an_earlier_claim(follow):
    session = Session()
    session.user("Go.")
    session.assistant("`app.py` defines `RETRY_LIMIT`.")
    session.user("Go on.")
    session.assistant("Yes.")
    assert verdicts(follow(session.records)) == ["unread"]
    session.use("Write", {"file_path": "/repo/app.py", "content": "RETRY_LIMIT = 3"}, "Written.")
    assert verdicts(every_prefix(follow, session.records)) == ["unknown"]


def test_a_file_that_is_read_later_can_give_an_earlier_word_its_meaning(follow):
    session = Session()
    session.user("Go.")
    session.assistant("`data.weird` defines `RETRY_LIMIT`.")
    session.user("Go on.")
    assert verdicts(follow(session.records)) == []
    session.use("Read", {"file_path": "/repo/data.weird"}, "1\tRETRY_LIMIT = 3")
    assert verdicts(follow(session.records)) == ["unread"]


def test_a_subagents_late_log_changes_where_a_value_began(follow):
    main, scout = Session(), Session(agent="scout")
    main.user("Go.")
    scout.user("Look.")
    scout.assistant("Seen.")
    alone = list(scout.records)
    scout.user("More.")
    scout.assistant("It is ORD-48213.")
    main.assistant("The order is ORD-48213.")
    scout.records[1]["timestamp"] = scout.records[-1]["timestamp"]
    assert follow(main.records, alone).origins[-1].began is None
    scout.records[1]["message"]["content"] = scout.records[-1]["message"]["content"]
    assert follow(main.records, scout.records[:2]).origins[-1].began is not None


def test_what_a_reports_author_had_is_told_anew(tmp_path, analyse):
    blocks = [
        block("file", "file", "RETRY_LIMIT = 3", artifact="app.py"),
        block("task", "task", "Look."),
        block("report", "report", "app.py defines RETRY_LIMIT as the retry limit.", author="scout"),
        block("reply", "reply", "`app.py` defines `RETRY_LIMIT` as the retry limit."),
    ]
    calls = [
        invocation("first", ["file"], agent="other"),
        invocation("look", ["task"], agent="scout"),
        invocation("tell", ["report"], ["reply"]),
        invocation("later", ["file", "task"], agent="scout"),
    ]
    (trace,) = load(write(tmp_path / "trace.jsonl", native(*blocks, *calls)))
    shorter = trace.model_copy(update={"invocations": trace.invocations[:-1]})
    assert "had none of it" in analyse(shorter).judgements[0].reason
    assert "had the whole of it" in analyse(trace).judgements[0].reason


def test_a_reports_tier_follows_its_authors_input(tmp_path, analyse):
    blocks = [
        block("task", "task", "Look."),
        block("page", "tool_result", "Boats leave hourly.", tool="WebFetch"),
        block("report", "report", "They are hourly.", author="scout"),
    ]
    calls = [invocation("look", ["task"], agent="scout"), invocation("tell", ["report"])]
    (trace,) = load(write(tmp_path / "trace.jsonl", native(*blocks, *calls)))
    assert list(analyse(trace).steps[-1].by_tier) == ["RETRIEVED"]
    with_page = edited(trace, "invocations", 0, input=((0, 2),))
    assert list(analyse(with_page).steps[-1].by_tier) == ["EXTERNAL_UNTRUSTED"]


def test_a_later_spelling_of_a_value_leaves_its_origin_alone(follow):
    session = Session()
    session.user("Go.")
    session.assistant({"type": "thinking", "thinking": "The 4 crates of 1200 and 17 more: about 4,817."}, "Wait.")
    session.user("Go on.")
    # This looks like a line's number, so the reply does not count as holding it.
    session.assistant("4817: that is the total.")
    before = follow(session.records).origins[0]
    session.user("Again.")
    session.assistant("It is $4,817.00.")
    after = follow(session.records).origins[0]
    assert (after.origin, after.made_up, after.working) == (before.origin, before.made_up, before.working)


@pytest.fixture
def plain(tmp_path):
    """Three calls. The first writes nothing, and the second a reply and a tool call that has no result."""
    blocks = [
        block("ask", "user_message", "Go."),
        block("reply", "reply", "I will look at the file now."),
        block("use", "tool_call", '{"command": "pytest"}', tool="Bash", call_id="c"),
        block("more", "user_message", "Go on."),
        block("late", "tool_result", "1 failed", call_id="c", failed=True),
    ]
    calls = [
        invocation("first", ["ask"], model="gpt-4.1"),
        invocation("second", ["ask"], ["reply", "use"], parent="first", usage={"output_tokens": 30}),
        invocation("third", ["ask", "reply", "use", "more"], parent="second"),
    ]
    (trace,) = load(write(tmp_path / "trace.jsonl", native(*blocks, *calls)))
    return trace


LATE_CHANGES = {
    "result": (lambda trace: trace.model_copy(update={"blocks": trace.blocks[:-1]}), 1),
    "rest of a response": (lambda trace: edited(trace, "blocks", 2, text='{"command": "pytest -x -q tests"}'), 1),
    "model of the parent": (lambda trace: edited(trace, "invocations", 0, model="claude-sonnet-4-5"), 0),
    "contract": (lambda trace: trace.model_copy(update={"contracts": (Contract(pointer="a.md", payload="more"),)}), 2),
}


@pytest.mark.parametrize(("change", "steps_kept"), LATE_CHANGES.values(), ids=LATE_CHANGES)
def test_a_change_reaches_every_step_that_stands_on_it(plain, analyse, change, steps_kept):
    before = analyse(change(plain))
    after = analyse(plain, may_know_more_sizes=True)
    assert [step for step in after.steps if step in before.steps] == before.steps[:steps_kept]


@pytest.mark.parametrize(
    "policy",
    [Policy(rules=[{"kind": "user_message", "source": "plan"}]), Policy(tools=[{"name": "Read", "action": "none"}])],
)
def test_the_policy_may_change(follow, policy):
    records, _ = talkative_records(0, 36)
    assert dict(derived_rows(follow(records))) != dict(derived_rows(follow(records, policy=policy)))
    follow(records)


def test_a_result_is_kept_only_while_each_analysis_asks_for_it():
    asked = []
    work = remembered(asked.append)
    memory = Memory()
    for texts in (["a", "b", "a"], ["a"], ["a", "b"]):
        with memory.in_use():
            for text in texts:
                work(text)
    work("a")
    assert asked == ["a", "b", "b", "a"]


def test_the_memory_keeps_no_analysis_alive(follow):
    analysis = weakref.ref(follow(*talkative_records(1, 20)))
    gc.collect()
    assert analysis() is None


def test_a_repeated_search_follows_its_strings_and_texts():
    noise, memory = random.Random(0), Memory()
    words = [f"w{number}" for number in range(40)]
    texts = [" ".join(noise.sample(words, 8)).upper() for _ in range(10)]
    strings = set(words[:30])
    for _ in range(30):
        strings ^= set(noise.sample(words, noise.randint(0, 3)))
        with memory.in_use():
            search = RepeatedSearch("words", strings, str.lower)
            for text in noise.sample(texts, 7):
                assert sorted(search.found_in(text)) == sorted(one for one in strings if one in text.lower())
