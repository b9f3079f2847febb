"""Logs that are lists of messages or events: a lost start, repeats, odd times and several runs in a file."""

from copy import deepcopy

import pytest
from openhands_logs import Legacy, Sdk

from inview.ingest import load
from inview.ingest.assembly.native.writer import native_lines

from formats import each_format
from logs import analysed, assistant, texts, user, write

LOGS = each_format()


def result(text, call_id="c"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def chat():
    reading = assistant(None, ("c", "read_file", {"path": "tax.py"}))
    return [user("Look."), reading, result("RATE = 7"), assistant("`tax.py` sets the rate.")]


def sdk_events():
    sdk = Sdk()
    sdk.run("cat tax.py", "RATE = 7")
    sdk.say("assistant", "`tax.py` sets the rate.")
    return sdk.events


def legacy_events():
    log = Legacy()
    log.respond({"cat tax.py": "RATE = 7"})
    log.action("message", content="`tax.py` sets the rate.")
    return log.events


def fidelities(trace):
    return [call.fidelity for call in trace.invocations]


@pytest.mark.parametrize("log", [chat, sdk_events, legacy_events])
@pytest.mark.parametrize("in_a_line", [True, False])
def test_a_log_that_lost_its_start_accuses_nobody(tmp_path, log, in_a_line):
    text = write(tmp_path / "log", log()).read_text()
    cut = text.index("RATE")
    (tmp_path / "log").write_text(text[cut:] if in_a_line else text[text.rindex("\n", 0, cut) :])
    analysis = analysed(tmp_path / "log")
    assert (fidelities(analysis.trace), len(analysis.trace.warnings)) == (["partial"], 1)
    assert [finding.rule for finding in analysis.findings if finding.severity != "note"] == []


def test_noise_above_a_system_prompt_costs_nothing(tmp_path):
    text = write(tmp_path / "log", [{"role": "system", "content": "Help."}, *chat()]).read_text()
    (tmp_path / "log").write_text("starting\n" + text)
    assert fidelities(load(tmp_path / "log")[0]) == ["replayed", "replayed"]


def test_a_fault_in_one_conversation_is_not_anothers(tmp_path):
    broken = {"messages": [user("Hi"), {"role": 7}, assistant("Hello")]}
    first, second = load(write(tmp_path / "log", [[broken, {"messages": chat()}]]))
    assert (fidelities(first), len(first.warnings)) == (["partial"], 1)
    assert (fidelities(second), second.warnings) == (["replayed", "replayed"], ())


def test_a_block_lost_inside_a_native_range_makes_the_call_partial(tmp_path):
    (trace,) = load(write(tmp_path / "log", [*chat()[:3], user("Well?"), chat()[3]]))
    kept = [b"oops\n" if b"RATE" in line else line for line in native_lines(trace)]
    (tmp_path / "log").write_bytes(b"".join(kept))
    assert fidelities(load(tmp_path / "log")[0]) == ["replayed", "partial"]


def test_dated_messages_that_are_logged_again_count_once_and_a_loop_does_not(tmp_path):
    dated = [message | {"timestamp": 1_700_000_000 + number} for number, message in enumerate(chat())]
    (trace,) = load(write(tmp_path / "log", [*dated[:2], *dated[1:], *dated]))
    assert (len(trace.blocks), trace.warnings) == (4, ("5 repeated messages counted once, first at line 3 of log",))
    for stamp in ({}, {"timestamp": 1_700_000_000}):
        (trace,) = load(write(tmp_path / "log", [message | stamp for message in chat()[:3] + chat()[1:]]))
        assert (len(trace.invocations), trace.warnings) == (3, ())


@pytest.mark.parametrize("name", ["atif", "tau", "swe-agent", "mini-swe-agent", "openhands"])
def test_a_run_that_is_in_its_file_twice_counts_once(tmp_path, name):
    (trace,) = load(write(tmp_path / "log", LOGS[name] * 2))
    assert len(trace.invocations) == 2
    assert "counted once" in trace.warnings[0]


ENTRIES = {
    "chat": lambda log: log,
    "openhands": lambda log: log,
    "atif": lambda log: log[0]["steps"],
    "tau": lambda log: log[0]["simulations"][0]["messages"],
    "mini-swe-agent": lambda log: log[0]["messages"],
}


def dated(name, time):
    log = deepcopy(LOGS[name])
    for number, entry in enumerate(ENTRIES[name](log)):
        holder = entry.setdefault("extra", {}) if name == "mini-swe-agent" else entry
        holder["timestamp"] = time.format(number)
        entry.setdefault("step_id", number + 1)
    return log


@pytest.mark.parametrize("name", ENTRIES)
def test_a_time_that_cannot_be_read_is_counted(tmp_path, name):
    (trace,) = load(write(tmp_path / "log", dated(name, "day {}")))
    assert [call.time for call in trace.invocations] == [None, None]
    assert "unreadable times" in trace.warnings[0]


@pytest.mark.parametrize("name", ENTRIES)
def test_entries_that_are_there_twice_count_once(tmp_path, name):
    log = dated(name, "2026-01-01T00:00:{:02}")
    (whole,) = load(write(tmp_path / "log", log))
    entries = ENTRIES[name](log)
    entries += entries[-3:]
    (trace,) = load(write(tmp_path / "log", log))
    assert (trace.blocks, trace.invocations) == (whole.blocks, whole.invocations)
    assert "counted once" in trace.warnings[0]


@pytest.mark.parametrize("name", ["atif", "tau", "chat"])
def test_what_a_log_says_of_the_bill_is_kept(tmp_path, name):
    billed = {"service_tier": "priority", "server_tool_use": {"web_search_requests": 2}}
    log = deepcopy(LOGS[name])
    additions = {
        "atif": {"metrics": {"prompt_tokens": 9, "extra": billed}},
        "tau": {"raw_data": {"usage": billed}},
        "chat": {"usage": billed},
    }
    ENTRIES[name](log)[-1].update(additions[name])
    usage = load(write(tmp_path / "log", log))[0].invocations[-1].usage
    assert (usage.service_tier, usage.web_searches) == ("priority", 2)


def test_an_observation_that_a_condensation_does_not_list_stays(tmp_path):
    sdk = Sdk()
    sdk.say("user", "Go.")
    action, _ = sdk.run("ls", "a.py")
    sdk.condense([action], "Summary.")
    sdk.say("assistant", "Done.")
    assert texts(analysed(write(tmp_path / "log", sdk.events)), 2)[-2:] == ["Summary.", "a.py"]


@pytest.mark.parametrize(("from_condensation", "cuts"), [(True, ["compacted", "rewound"]), (False, [])])
def test_a_branch_has_the_cuts_of_its_own_path(tmp_path, from_condensation, cuts):
    sdk = Sdk()
    ran = sdk.run("ls", "a.py")
    condensed = sdk.condense(ran, "Summary.")
    if from_condensation:
        sdk.say("assistant", "Left.")
    sdk.say("user", "Again.", parent_id=condensed if from_condensation else ran[1])
    sdk.say("assistant", "Right.")
    analysis = analysed(write(tmp_path / "log", sdk.events))
    assert [cut.kind for cut in analysis.trace.invocations[-1].cuts] == cuts
    assert (
        "compacted" in [departure.kind for departure in analysis.pruning if departure.step == 3]
    ) == from_condensation


def test_a_user_who_writes_like_a_tool_is_still_the_user(tmp_path):
    typed = user("Observation: the tax is wrong.")
    customer = {"task_id": 1, "reward": 0, "traj": [user("Hi"), assistant("Hello"), typed, assistant("Sorry.")]}
    for log in ([typed, assistant("Yes.")], [*chat(), typed, assistant("Yes.")], [customer]):
        (trace,) = load(write(tmp_path / "log", log))
        assert trace.blocks[-2].kind == "user_message"


def swe_run(*turns):
    history = [user("Fix it.")]
    for words, action, output in turns:
        history += [assistant(words) | {"action": action}, user(output)]
    return [{"trajectory": [], "history": history, "info": {}}]


def test_words_like_swe_agents_own_are_content(tmp_path):
    page = "[File: other.py (1 lines total)]\n1:pass"
    log = swe_run(("Exit due to a bug, it says.", "cat notes.txt", page), ("Now open it.", "open other.py", page))
    (trace,) = load(write(tmp_path / "log", log))
    assert [block.artifact for block in trace.blocks if block.kind == "tool_result"] == [None, "other.py"]


@pytest.mark.parametrize(
    ("call_id", "result_id"), [("", ""), (None, None), ("same", "same"), ("", None), ("c{}", None)]
)
def test_parallel_results_answer_their_calls_in_order_where_ids_do_not_tell(tmp_path, call_id, result_id):
    names = ["tax.py", "fee.py"]
    calls = [(call_id and call_id.format(name), "read_file", {"path": name}) for name in names]
    results = [result("RATE = 7\nCAP = 9", result_id), result("FEE = 1", result_id)]
    analysis = analysed(write(tmp_path / "log", [user("Look."), assistant(None, *calls), *results, chat()[3]]))
    assert {reference.artifact: reference.state for reference in analysis.references} == dict.fromkeys(
        names, "admitted"
    )
    assert analysis.findings == []
